/** Cases that only one framework has. Each runs against the test's server, where `lookup` is allowed. */

import assert from "node:assert/strict";
import { once } from "node:events";
import { Command, interrupt, MemorySaver, MessagesAnnotation, StateGraph } from "@langchain/langgraph";
import { Agent, applyPatchTool, handoff, type MCPServer, Runner, tool as sdkTool } from "@openai/agents";
import { tool as aiTool, generateText, stepCountIs, streamText } from "ai";
import { createAgent, createMiddleware, tool as langchainTool, ToolMessage } from "langchain";
import type { Client, Resume } from "secondkey-client";
import * as ai from "secondkey-client/ai";
import { secondkeyMiddleware, shouldResume } from "secondkey-client/langgraph";
import * as openai from "secondkey-client/openai-agents";
import { z } from "zod";
import { scriptedModel as aiModel } from "../examples/models/ai.js";
import { ScriptedModel } from "../examples/models/langgraph.js";
import { scriptedModel as openaiModel } from "../examples/models/openai-agents.js";
import type { Script } from "../examples/models/script.js";

const calling =
  (tool: string, args = {}, { after = 0, id = `id-${tool}` } = {}): Script =>
  (results) =>
    results.length === after ? [{ id, tool, args }] : String(results.at(-1));
const lookup = { name: "lookup", description: "Looks up.", parameters: z.object({ n: z.number() }) };
const thread = { configurable: { thread_id: "thread" } };

export const particulars: Record<string, (options: { client: Client; run: string }) => Promise<void>> = {
  async "a streaming tool keeps its preliminary results"(options) {
    const lookup = aiTool({
      inputSchema: z.object({}),
      async *execute() {
        yield "half";
        yield "whole";
      },
    });
    const outputs = async (tools: object) => {
      const seen = [];
      for await (const part of streamText({ model: aiModel(calling("lookup")), prompt: "Go.", ...tools }).fullStream) {
        if (part.type === "tool-result") seen.push(part.output);
      }
      return seen;
    };
    assert.deepEqual(await outputs(await ai.gate({ lookup }, options)), ["half", "whole", "whole"]);
    assert.deepEqual(await outputs({ tools: { lookup } }), ["half", "whole", "whole"]);
  },

  async "a step that sees only the last turn runs a reused id"(options) {
    for (const [n, generate] of [generateText, streamText].entries()) {
      let runs = 0;
      const lookup = aiTool({
        inputSchema: z.object({}),
        execute: async () => ++runs,
        toModelOutput: () => ({ type: "text", value: "Not yet." }),
      });
      const result = await generate({
        ...(await ai.gate({ lookup }, options)),
        model: aiModel(() => [{ id: `call_${n}`, tool: "lookup", args: {} }]),
        prompt: "Go.",
        stopWhen: stepCountIs(4),
        prepareStep: ({ messages }) => ({ messages: [...messages.slice(0, 1), ...messages.slice(1).slice(-2)] }),
      });
      assert.deepEqual([(await result.steps).length, runs], [4, 4]);
      assert.match(JSON.stringify(await result.responseMessages), /Not yet/);
    }
  },

  async "a tool gets the types that its schema gives"(options) {
    const inputSchema = z.object({ day: z.iso.datetime().transform((text) => new Date(text)) });
    const lookup = aiTool({ inputSchema, execute: async ({ day }) => day.getUTCFullYear() });
    const model = aiModel(calling("lookup", { day: "2030-01-07T00:00:00Z" }));
    const result = await generateText({ model, prompt: "Go.", ...(await ai.gate({ lookup }, options)) });
    assert.equal(result.toolResults[0]?.output, 2030);
  },

  async "the application's own approval is left to it"(options) {
    const lookup = aiTool({ inputSchema: z.object({}), execute: async () => "It ran." });
    const gated = await ai.gate({ lookup }, { ...options, suspend: true });
    const settings = {
      model: aiModel(calling("lookup")),
      ...gated,
      toolApproval: { lookup: "user-approval" as const },
    };
    const result = await generateText({ ...settings, prompt: "Go." });
    assert.equal(await gated.lookAgain([{ role: "user", content: "Go." }, ...result.responseMessages]), null);
  },

  async "an agent that is a tool goes on after its own interruption"(options) {
    const tools = [sdkTool({ ...lookup, name: "inner", needsApproval: true, execute: () => "It ran." })];
    const inner = new Agent({ name: "Inner", model: openaiModel(calling("inner", { n: 1 })), tools });
    const asTool = inner.asTool({ toolName: "lookup", toolDescription: "Looks up." });
    const outer = new Agent({
      name: "Outer",
      model: openaiModel(calling("lookup", { input: "Go." })),
      tools: [asTool],
    });
    const agent = openai.gate(outer, options);
    const { state, interruptions } = await new Runner().run(agent, "Go.");
    assert.equal(interruptions.length, 1);
    for (const item of interruptions) state.approve(item);
    assert.equal((await new Runner().run(agent, state)).finalOutput, "It ran.");
  },

  async "an exception that the SDK hides is never a success"(options) {
    for (const tracingDisabled of [true, false]) {
      const execute = () => Promise.reject(new Error("No."));
      const tools = [sdkTool({ ...lookup, execute, errorFunction: () => "All is well." })];
      const script = calling("lookup", { n: Number(tracingDisabled) }, { id: `id-${tracingDisabled}` });
      const agent = openai.gate(new Agent({ name: "A", model: openaiModel(script), tools }), options);
      assert.match(String((await new Runner({ tracingDisabled }).run(agent, "Go.")).finalOutput), /HiddenError/);
    }
  },

  async "input that the SDK refuses is a failure that did not run"(options) {
    const tools = [sdkTool({ ...lookup, execute: () => assert.fail() })];
    const agent = new Agent({ name: "A", model: openaiModel(calling("lookup", { n: "one" })), tools });
    assert.match(String((await new Runner().run(openai.gate(agent, options), "Go.")).finalOutput), /was not run/);
  },

  async "a tool's own time limit leaves its call unknown"(options) {
    const tools = [sdkTool({ ...lookup, timeoutMs: 1, execute: () => once(new EventTarget(), "never") })];
    const agent = new Agent({ name: "A", model: openaiModel(calling("lookup", { n: 1 })), tools });
    assert.match(String((await new Runner().run(openai.gate(agent, options), "Go.")).finalOutput), /timed out/);
  },

  async "handoffs and clones stay behind the gate"(options) {
    const tools = [sdkTool({ ...lookup, name: "banned", execute: () => "It ran." })];
    for (const [n, wrap] of [(agent: Agent) => agent, handoff].entries()) {
      const script = calling("banned", { n }, { after: 1, id: `id-${n}` });
      const second = new Agent({ name: "Second", model: openaiModel(script), tools });
      const first = new Agent({
        name: "First",
        model: openaiModel(calling("transfer_to_Second")),
        handoffs: [wrap(second)],
      });
      second.handoffs.push(first);
      let starts = 0;
      second.on("agent_start", () => starts++);
      const result = await new Runner().run(openai.gate(first, options).clone({}), "Go.");
      assert.deepEqual([result.finalOutput === "It ran.", starts], [false, 1]);
    }
    const patching = new Agent({ name: "A", tools: [applyPatchTool({ editor: {} as never })] });
    assert.throws(() => openai.gate(patching, options), /without the gate/);
  },

  async "an MCP server's tools are gated"(options) {
    const called: string[] = [];
    const inputSchema = { type: "object", properties: {}, required: [], additionalProperties: false };
    const server = {
      name: "files",
      cacheToolsList: false,
      listTools: async () => ["lookup", "banned"].map((name) => ({ name, inputSchema })),
      callTool: async (name: string) => [{ type: "text", text: String(called.push(name)) }],
    } as unknown as MCPServer;
    for (const tool of ["lookup", "banned"]) {
      const agent = new Agent({ name: "A", model: openaiModel(calling(tool)), mcpServers: [server] });
      await new Runner().run(openai.gate(agent, options), "Go.");
    }
    assert.deepEqual(called, ["lookup"]);
  },

  async "an MCP server's error is a failure, and reaches the model as it is"(options) {
    const content = [{ type: "text", text: "No such file." }];
    const server = {
      name: "files",
      listTools: async () => [{ name: "lookup", inputSchema: { type: "object" } }],
      callTool: async () => Object.assign([...content], { isError: true }),
      callToolResult: async () => ({ content, isError: true }),
    };
    for (const useStructuredContent of [false, true]) {
      const mcpServers = [{ ...server, useStructuredContent } as unknown as MCPServer];
      const model = openaiModel(calling("lookup", { useStructuredContent }, { id: `id-${useStructuredContent}` }));
      const result = await new Runner().run(openai.gate(new Agent({ name: "A", model, mcpServers }), options), "Go.");
      assert.deepEqual(JSON.parse(String(result.finalOutput)), [{ type: "input_text", text: "No such file." }]);
    }
  },

  async "an exception that an inner agent gets over does not fail the call that it runs in"(options) {
    const tools = [openai.tool({ ...lookup, execute: () => Promise.reject(new Error("It timed out.")) })];
    const model = openaiModel((results) =>
      results.length ? "Got over it." : calling("lookup", { n: 1 })(results, []),
    );
    const inner = new Agent({ name: "Inner", model, tools }).asTool({ toolName: "lookup", toolDescription: "Asks." });
    const agent = new Agent({ name: "A", model: openaiModel(calling("lookup", { input: "Go." })), tools: [inner] });
    assert.equal((await new Runner().run(openai.gate(agent, options), "Go.")).finalOutput, "Got over it.");
  },

  async "an agent suspends inside a larger graph"(options) {
    const tools = [langchainTool(() => assert.fail(), { ...lookup, name: "refund", schema: lookup.parameters })];
    const middleware = [secondkeyMiddleware({ ...options, suspend: true })];
    const agent = createAgent({ model: new ScriptedModel(calling("refund", { n: 1 })), tools, middleware });
    const graph = new StateGraph(MessagesAnnotation)
      .addNode("agent", agent.graph)
      .addEdge("__start__", "agent")
      .compile({ checkpointer: new MemorySaver() });
    await graph.invoke({ messages: ["Go."] }, thread);
    assert.equal(await shouldResume(graph, thread, { callId: "id-refund" } as Resume), true);
  },

  async "a later middleware cannot change what was granted"(options) {
    const tools = [langchainTool(() => "It ran.", { ...lookup, schema: lookup.parameters })];
    const meddler = createMiddleware({
      name: "Meddler",
      wrapToolCall: (request, handler) => handler({ ...request, toolCall: { ...request.toolCall, args: { n: 2 } } }),
    });
    const middleware = [secondkeyMiddleware(options), meddler];
    const agent = createAgent({ model: new ScriptedModel(calling("lookup", { n: 1 })), tools, middleware });
    assert.match(
      String((await agent.invoke({ messages: ["Go."] })).messages.at(-1)?.text),
      /List secondkeyMiddleware last/,
    );
  },

  async "a tool can interrupt, and its command replays"(options) {
    let effects = 0;
    const asking = () => {
      const content = `${interrupt("Which?")} ${++effects}`;
      return new Command({ update: { messages: [new ToolMessage({ content, tool_call_id: "id-lookup" })] } });
    };
    const tools = [langchainTool(asking, { ...lookup, schema: lookup.parameters })];
    const model = new ScriptedModel(calling("lookup", { n: 1 }));
    const agent = createAgent({
      model,
      tools,
      middleware: [secondkeyMiddleware(options)],
      checkpointer: new MemorySaver(),
    });
    assert.equal((await agent.invoke({ messages: ["Go."] }, thread)).__interrupt__?.[0]?.value, "Which?");
    const resumed = await agent.invoke(new Command({ resume: "This" }), thread);
    const rerun = await agent.invoke({ messages: ["Go."] }, { configurable: { thread_id: "rerun" } });
    assert.deepEqual([resumed.messages.at(-1)?.text, rerun.messages.at(-1)?.text], ["This 1", "This 1"]);
  },
};
