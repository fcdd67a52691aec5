/** An OpenAI Agents SDK agent that exits while its refund is in review, and is finished by another process. */

import { Agent, RunState, run } from "@openai/agents";
import { gate, lookAgain, shouldResume, tool } from "secondkey-client/openai-agents";
import { z } from "zod";
import { load, main, save } from "./files.js";
import { scriptedModel } from "./models/openai-agents.js";
import { refundScript } from "./models/script.js";

const refund = tool({
  name: "refund",
  description: "Refund an order.",
  parameters: z.object({ order: z.string(), amount: z.number() }),
  execute: async ({ order, amount }) => `Refunded ${amount} for ${order}.`,
});
const support = new Agent({ name: "Support", model: scriptedModel(refundScript), tools: [refund] });

async function goOn(runKey: string, agent: Agent, input: string | RunState<undefined, Agent>) {
  const result = await run(agent, input);
  save(runKey, result.state.toString());
  console.log(result.interruptions.length > 0 ? "Suspended." : result.finalOutput);
}

await main(
  (runKey) => goOn(runKey, gate(support, { run: runKey, suspend: true }), "Refund A-1."),
  async (command) => {
    const agent = gate(support, { run: command.runKey, suspend: true });
    const state = await RunState.fromString<undefined, Agent>(agent, String(load(command.runKey)));
    if (shouldResume(state, command)) await goOn(command.runKey, agent, await lookAgain(state));
  },
);
