import { Agent, type AgentInputItem, RunState, run } from "@openai/agents";
import { gate, lookAgain, shouldResume, tool } from "secondkey-client/openai-agents";
import { scriptedModel } from "../../examples/models/openai-agents.js";
import { kept, type Setup, type Stage } from "./stage.js";

export async function stage(setup: Setup): Promise<Stage> {
  const tools = Object.entries(setup.tools).map(([name, execute]) =>
    tool({
      name,
      description: name,
      strict: false,
      parameters: { type: "object", properties: {}, required: [], additionalProperties: true },
      execute: (args, _, details) => execute(args as Record<string, unknown>, details?.signal),
    }),
  );
  const plain = new Agent({ name: "Support", model: scriptedModel(setup.script), tools });
  const agent = setup.gate ? gate(plain, setup.gate) : plain;
  const load = (saved: string) => RunState.fromString<undefined, Agent>(agent, saved);
  const goOn = async (input: AgentInputItem[] | RunState<undefined, Agent>) =>
    (await run(agent, input, { signal: setup.signal })).state.toString();
  return {
    say: async (content, saved) =>
      goOn([...(saved ? kept((await load(saved)).history, setup) : []), { role: "user", content }]),
    resume: async (saved) => goOn(await lookAgain(await load(saved))),
    async force(saved) {
      const state = await load(saved);
      for (const item of state.getInterruptions()) state.approve(item);
      return goOn(state);
    },
    shouldResume: async (saved, command) => shouldResume(await load(saved), command),
  };
}
