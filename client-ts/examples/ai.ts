/** A Vercel AI SDK agent that exits while its refund is in review, and is finished by another process. */

import { generateText, type ModelMessage, stepCountIs, tool } from "ai";
import { type Gated, gate, shouldResume } from "secondkey-client/ai";
import { z } from "zod";
import { load, main, save } from "./files.js";
import { scriptedModel } from "./models/ai.js";
import { refundScript } from "./models/script.js";

const model = scriptedModel(refundScript);
const tools = {
  refund: tool({
    description: "Refund an order.",
    inputSchema: z.object({ order: z.string(), amount: z.number() }),
    execute: async ({ order, amount }) => `Refunded ${amount} for ${order}.`,
  }),
};

async function goOn(run: string, gated: Gated<typeof tools>, messages: ModelMessage[]) {
  const result = await generateText({ model, messages, stopWhen: stepCountIs(10), ...gated });
  save(run, JSON.stringify([...messages, ...result.responseMessages]));
  console.log(result.text || "Suspended.");
}

await main(
  async (run) => goOn(run, await gate(tools, { run, suspend: true }), [{ role: "user", content: "Refund A-1." }]),
  async (command) => {
    const saved: ModelMessage[] = JSON.parse(String(load(command.runKey)));
    if (!shouldResume(saved, command)) return;
    const gated = await gate(tools, { run: command.runKey, suspend: true });
    const messages = await gated.lookAgain(saved);
    if (messages) await goOn(command.runKey, gated, messages);
  },
);
