import { deserialize, serialize } from "node:v8";
import { Command, MemorySaver, MessagesAnnotation, StateGraph } from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { createAgent, tool } from "langchain";
import { secondkeyMiddleware, secondkeyToolNode, shouldResume } from "secondkey-client/langgraph";
import { z } from "zod";
import { ScriptedModel } from "../../examples/models/langgraph.js";
import type { Setup, Stage } from "./stage.js";

/** With `createAgent` and the middleware, or else with a graph of its own and a `ToolNode`. */
export async function stage(setup: Setup, { ownGraph = false } = {}): Promise<Stage> {
  const tools = Object.entries(setup.tools).map(([name, run]) =>
    tool((args, { signal }) => run(args, signal), { name, description: name, schema: z.looseObject({}) }),
  );
  const { run: thread = "ungated", ...options } = setup.gate ?? {};
  const [model, checkpointer] = [new ScriptedModel(setup.script), new MemorySaver()];
  const middleware = setup.gate ? [secondkeyMiddleware(options)] : [];
  const node = setup.gate ? secondkeyToolNode(tools, options) : new ToolNode(tools);
  const graph = ownGraph
    ? new StateGraph(MessagesAnnotation)
        .addNode("model", async ({ messages }) => ({ messages: [await model.invoke(messages)] }))
        .addNode("tools", node)
        .addEdge("__start__", "model")
        .addConditionalEdges("model", toolsCondition)
        .addEdge("tools", "model")
        .compile({ checkpointer })
    : createAgent({ model, tools, middleware, checkpointer });
  const config = { configurable: { thread_id: thread }, signal: setup.signal };
  const load = (saved?: string) => saved && Object.assign(checkpointer, deserialize(Buffer.from(saved, "base64")));
  const goOn = async (input: unknown, saved?: string) => {
    load(saved);
    await graph.invoke(input as never, config);
    return serialize({ storage: checkpointer.storage, writes: checkpointer.writes }).toString("base64");
  };
  return {
    say: (prompt, saved) => goOn({ messages: [prompt] }, saved),
    resume: (saved) => goOn(null, saved),
    force: (saved) => goOn(new Command({ resume: { approved: true } }), saved),
    shouldResume(saved, command) {
      load(saved);
      return shouldResume(graph, config, command);
    },
  };
}
