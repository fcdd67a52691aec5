/** A LangGraph.js agent that exits while its refund is in review, and is finished by another process. */

import { deserialize, serialize } from "node:v8";
import { MemorySaver } from "@langchain/langgraph";
import { createAgent, tool } from "langchain";
import { secondkeyMiddleware, shouldResume } from "secondkey-client/langgraph";
import { z } from "zod";
import { load, main, save } from "./files.js";
import { ScriptedModel } from "./models/langgraph.js";
import { refundScript } from "./models/script.js";

const refund = tool(async ({ order, amount }) => `Refunded ${amount} for ${order}.`, {
  name: "refund",
  description: "Refund an order.",
  schema: z.object({ order: z.string(), amount: z.number() }),
});
// Copied to and from a file below. A real agent would use a database's checkpointer.
const checkpointer = new MemorySaver();
const middleware = [secondkeyMiddleware({ suspend: true })];
const agent = createAgent({ model: new ScriptedModel(refundScript), tools: [refund], middleware, checkpointer });

const thread = (runKey: string) => ({ configurable: { thread_id: runKey } });

async function goOn(runKey: string, input: { messages: string[] } | null) {
  const result = await agent.invoke(input, thread(runKey));
  save(runKey, serialize({ storage: checkpointer.storage, writes: checkpointer.writes }));
  console.log(result.__interrupt__ ? "Suspended." : result.messages.at(-1)?.text);
}

await main(
  (runKey) => goOn(runKey, { messages: ["Refund A-1."] }),
  async (command) => {
    Object.assign(checkpointer, deserialize(load(command.runKey)));
    if (await shouldResume(agent, thread(command.runKey), command)) await goOn(command.runKey, null);
  },
);
