/** Runs each framework's agent as tests/client/typescript/test_frameworks.py says. */

import { once } from "node:events";
import { Client, type Resume } from "secondkey-client";
import type { Call, Script } from "../examples/models/script.js";
import { emit, serve } from "./commands.js";
import { particulars } from "./particulars.js";
import { stage as ai } from "./stages/ai.js";
import { stage as langgraph } from "./stages/langgraph.js";
import { stage as openaiAgents } from "./stages/openai-agents.js";
import type { Setup } from "./stages/stage.js";

interface Step {
  framework: keyof typeof STAGES;
  step: "say" | "resume" | "force" | "shouldResume";
  /** The model's calls, turn by turn. */
  turns: Call[][];
  /** Take the turns one by one. By default the count of tool results says which is next, as it must after a resume. */
  inOrder?: boolean;
  trims?: boolean;
  gate: { run: string; suspend?: boolean; tools?: string[] } | null;
  prompt: string;
  saved: string;
  resume: Resume;
}

const STAGES = {
  ai,
  "openai-agents": openaiAgents,
  langgraph,
  "tool-node": (setup: Setup) => langgraph(setup, { ownGraph: true }),
};
const callers = new Map<number, AbortController>();
let client: Client;

async function execute(args: Record<string, unknown>, signal: AbortSignal | undefined) {
  emit({ event: "ran", args });
  if (args.does === "throw") throw new Error("No: password=hunter2");
  if (args.does === "time out") throw new TypeError("fetch failed", { cause: { code: "UND_ERR_HEADERS_TIMEOUT" } });
  if (args.does === "hold" && signal) await once(new EventTarget(), "never", { signal });
  return args;
}

serve({
  connect({ stateHome, ...settings }: { stateHome: string; url: string; token: string; retrySeconds: number }) {
    for (const caller of callers.values()) caller.abort();
    process.env.XDG_STATE_HOME = stateHome;
    client = new Client({ ...settings, onWait: ({ id }) => emit({ event: "waits", id }), onWarning: () => {} });
  },
  abort: ({ call }: { call: number }) => callers.get(call)?.abort(),
  particular: ({ name }: { name: string }) => particulars[name]?.({ client, run: "job" }),
  async agent({ framework, step, turns, inOrder, trims, gate, prompt, saved, resume }: Step, id) {
    let told: string[] | null = null;
    let offered: string[] = [];
    const script: Script = (results, tools) => {
      offered = tools;
      const next = inOrder
        ? turns.shift()
        : turns.find((_, index) => turns.slice(0, index).flat().length === results.length);
      if (!next) told = results;
      return next ?? "Done.";
    };
    const caller = new AbortController();
    callers.set(id, caller);
    const tools = { lookup: execute, refund: execute, banned: execute };
    const setup = { script, tools, trims, gate: gate && { ...gate, client }, signal: caller.signal };
    const stage = await STAGES[framework](setup);
    if (step === "shouldResume") return stage.shouldResume(saved, resume);
    return { saved: await (step === "say" ? stage.say(prompt, saved) : stage[step](saved)), told, offered };
  },
});
