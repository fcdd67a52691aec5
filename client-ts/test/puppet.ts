/**
 * Does what the scenarios in tests/client/scenarios say, with the TypeScript client. `puppet.py` there is its twin, and
 * describes the commands.
 */

import { once } from "node:events";
import {
  type BatchEntry,
  type CallOptions,
  Client,
  currentGrant,
  gated,
  ResumeWorker,
  type Run,
} from "secondkey-client";
import { emit, serve } from "./commands.js";

interface CallCommand extends Omit<CallOptions, "signal"> {
  tool: string;
  args: Record<string, unknown>;
  does?: string;
  /** What the preconditions function gives, call after call. */
  readings?: Record<string, string>[];
}

const runs = new Map<string, Run>();
const callers = new Map<number, AbortController>();
const held: (() => void)[] = [];

function toolThat(does = "return") {
  return async (args: Record<string, unknown>) => {
    const { idempotencyKey, signal } = currentGrant();
    emit({ event: "ran", args, idempotencyKey });
    if (does === "die") process.kill(process.pid, "SIGKILL");
    if (does === "throw") throw new Error(String(args.text));
    if (does === "time out") await once(new EventTarget(), "never", { signal: AbortSignal.timeout(1) });
    if (does === "give no JSON") return new Set([1]);
    if (does === "hold") {
      await new Promise<void>((resolve, reject) => {
        held.push(resolve);
        signal.addEventListener("abort", () => reject(signal.reason));
      });
    }
    return args;
  };
}

function entryOf({ args, does, readings, ...options }: CallCommand) {
  const preconditions = readings && (() => readings.shift() ?? {});
  return [toolThat(does), args, { ...options, preconditions }] as const satisfies BatchEntry;
}

function opened(key: string): Run {
  const run = runs.get(key);
  if (!run) throw new Error(`No run ${key} is open.`);
  return run;
}

let client: Client;

serve({
  connect({ stateHome, ...settings }: { stateHome: string; url?: string; token?: string; retrySeconds: number }) {
    for (const caller of callers.values()) caller.abort();
    process.env.XDG_STATE_HOME = stateHome;
    client = new Client({ ...settings, onWait: ({ id }) => emit({ event: "waits", id }), onWarning: () => {} });
  },
  async open({ key, ...options }: { key: string }) {
    runs.set(key, await client.run(key, options));
    return opened(key).id;
  },
  call({ key, ...call }: CallCommand & { key: string }, id) {
    const [tool, args, options] = entryOf(call);
    callers.set(id, new AbortController());
    return opened(key).call(tool, args, { ...options, signal: callers.get(id)?.signal });
  },
  batch: ({ key, calls, wait }: { key: string; calls: CallCommand[]; wait?: number }) =>
    opened(key).callAll(calls.map(entryOf), { wait }),
  script: ({ key, tool, args }: CallCommand & { key: string }) =>
    client.withRun(key, () => gated(toolThat(), { tool })(args)),
  abort: ({ call }: { call: number }) => callers.get(call)?.abort(),
  release() {
    for (const resolve of held.splice(0)) resolve();
  },
  end: ({ key }: { key: string }) => opened(key).end(),
  restart: ({ key }: { key: string }) => opened(key).restart(),
  resumes: ({ fails }: { fails: boolean }) =>
    new ResumeWorker(() => (fails ? Promise.reject(new Error("No.")) : undefined), client).runOnce(),
});
