import { generateText, type ModelMessage, stepCountIs, tool } from "ai";
import { gate, shouldResume } from "secondkey-client/ai";
import { z } from "zod";
import { scriptedModel } from "../../examples/models/ai.js";
import { kept, type Setup, type Stage } from "./stage.js";

export async function stage(setup: Setup): Promise<Stage> {
  const tools = Object.fromEntries(
    Object.entries(setup.tools).map(([name, run]) => [
      name,
      tool({ inputSchema: z.looseObject({}), execute: (args, { abortSignal }) => run(args, abortSignal) }),
    ]),
  );
  const gated = setup.gate && (await gate(tools, setup.gate));
  const goOn = async (messages: ModelMessage[]) => {
    const settings = { model: scriptedModel(setup.script), stopWhen: stepCountIs(10), abortSignal: setup.signal };
    const result = await generateText({ ...settings, messages, tools, ...gated });
    return JSON.stringify([...messages, ...result.responseMessages]);
  };
  return {
    say: (content, saved = "[]") => goOn([...kept<ModelMessage>(JSON.parse(saved), setup), { role: "user", content }]),
    async resume(saved) {
      const messages = await gated?.lookAgain(JSON.parse(saved));
      return messages ? goOn(messages) : saved;
    },
    force(saved) {
      const ids = [...saved.matchAll(/"approvalId":"(.*?)"/g)].map((match) => String(match[1]));
      const content = ids.map((approvalId) => ({ type: "tool-approval-response", approvalId, approved: true }));
      return goOn([...JSON.parse(saved), { role: "tool", content }]);
    },
    shouldResume: async (saved, command) => shouldResume(JSON.parse(saved), command),
  };
}
