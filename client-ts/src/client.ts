/** `Client`, `Run` and `gated`. Each only hands its work to the protocol. */

import { AsyncLocalStorage } from "node:async_hooks";
import { ConfigurationError, checkOptionNames, InvalidCall, OutcomeError } from "./base/errors.js";
import { printNotice, printWarning } from "./base/notice.js";
import type { Outcome, OutcomeOf } from "./base/outcome.js";
import { deadlineOf, isSeconds } from "./base/time.js";
import { receiptOfReturn } from "./execution/receipts.js";
import { ApiSession } from "./http/session.js";
import { loadSettings } from "./http/settings.js";
import { atIndex, callAll, type PreparedCall } from "./protocol/batch.js";
import type { Execute } from "./protocol/call.js";
import { type CallOptions, PROPOSAL_OPTIONS, proposalOf, toolNameOf } from "./protocol/proposal.js";
import { type Connection, type EndStatus, type OnWait, type RunOptions, RunProtocol } from "./protocol/run.js";

export interface ClientOptions {
  /** Default: SECONDKEY_URL. */
  url?: string;
  /** Default: SECONDKEY_TOKEN, or else the token of `secondkey-client login`. */
  token?: string;
  /** How long an outage is ridden out. Default: 300. */
  retrySeconds?: number;
  /** Hears once of each call that has to wait. Default: its review link goes to stderr. Null is silent. */
  onWait?: OnWait | null;
  /** Default: stderr. */
  onWarning?: (message: string) => void;
}

/** Any function of one object. */
type AnyTool = (args: never) => unknown;
type Waiting = Pick<CallOptions, "wait" | "signal">;
export type BatchEntry = readonly [tool: AnyTool, args?: object, options?: Omit<CallOptions, keyof Waiting>];
export type GatedOptions = Pick<CallOptions, "tool" | "scope"> & { run?: Run };

/** The run whose `withRun` encloses the running code. */
const currentRun = new AsyncLocalStorage<Run>();
/** For each function that `gated` made: the function inside it, and the tool and scope of its calls. */
const gates = new WeakMap<AnyTool, { inner: AnyTool; defaults: CallOptions }>();

/** For the adapters and the resume worker. The package does not export these. */
export let connectionOf: (client: Client) => Connection;
export let protocolOf: (run: Run) => RunProtocol;

export class Client {
  readonly #connection: Connection;

  static {
    connectionOf = (client) => client.#connection;
  }

  constructor(options: ClientOptions = {}) {
    checkOptionNames(options, ["url", "token", "retrySeconds", "onWait", "onWarning"]);
    const { retrySeconds = 300, onWait = printNotice, onWarning = printWarning } = options;
    if (!isSeconds(retrySeconds)) throw new ConfigurationError("retrySeconds must be a number, 0 or more.");
    this.#connection = { api: new ApiSession(loadSettings(options), retrySeconds, onWarning), onWait };
  }

  /** Open the run with this key, or pick it up as it stands. It stays open until `end`. */
  async run(key: string, options: RunOptions = {}): Promise<Run> {
    return new Run(await RunProtocol.open(this.#connection, key, options));
  }

  /** Open the run for `work`, and complete it if `work` returns with no request open. */
  async withRun<T>(key: string, work: (run: Run) => T, options: RunOptions = {}): Promise<Awaited<T>> {
    const run = await this.run(key, options);
    let clean = false;
    try {
      const result = await currentRun.run(run, work, run);
      clean = true;
      return result;
    } finally {
      await protocolOf(run).leave({ clean });
    }
  }
}

/** One piece of an agent's work, from `Client.run`. Concurrent calls may share it. */
export class Run {
  readonly #protocol: RunProtocol;

  static {
    protocolOf = (run) => run.#protocol;
  }

  constructor(protocol: RunProtocol) {
    this.#protocol = protocol;
  }

  get id(): string {
    return this.#protocol.state.id;
  }

  get key(): string {
    return this.#protocol.key;
  }

  get attempt(): number {
    return this.#protocol.state.attempt;
  }

  /** As of the last open, `refresh`, `restart` or `end`. */
  get status(): string {
    return this.#protocol.state.status;
  }

  /** Ask for the call, wait for the decision, run `tool` at most once, and store its receipt. */
  call<Result>(tool: () => Result, args?: object, options?: CallOptions): Promise<OutcomeOf<Result>>;
  call<Args extends object, Result>(
    tool: (args: Args) => Result,
    args: Args,
    options?: CallOptions,
  ): Promise<OutcomeOf<Result>>;
  async call(tool: AnyTool, args?: object, given: CallOptions = {}): Promise<Outcome> {
    const { name, execute, options } = resolve(tool, given);
    return this.#protocol.call(name, execute, args, options);
  }

  /** Ask for every call, wait for all the decisions, then run the approved ones in order. */
  async callAll(calls: Iterable<BatchEntry>, waiting: Waiting = {}): Promise<Outcome[]> {
    checkOptionNames(waiting, ["wait", "signal"]);
    const batch = [...calls].map((entry, index): PreparedCall => {
      try {
        if (!Array.isArray(entry)) throw new InvalidCall("It must be [tool, args] or [tool, args, options].");
        const [tool, args, given = {}] = entry;
        checkOptionNames(given, PROPOSAL_OPTIONS);
        const { name, execute, options } = resolve(tool, given);
        return { proposal: proposalOf(name, args, options), callId: options.callId, execute };
      } catch (error) {
        throw atIndex(index, error);
      }
    });
    return callAll(this.#protocol, batch, deadlineOf(waiting.wait), waiting.signal);
  }

  /** Read the run's `status` again. */
  refresh(): Promise<void> {
    return this.#protocol.refresh();
  }

  /** Start the next attempt. Waiting requests become `stale`; finished calls still replay. */
  restart(options: Pick<RunOptions, "runtime" | "deadline"> = {}): Promise<void> {
    return this.#protocol.restart(options);
  }

  /** End the run now, which cancels its waiting requests. */
  end(status: EndStatus = "completed"): Promise<void> {
    return this.#protocol.end(status);
  }
}

/** `tool` behind the gate. It gives the result, fresh or replayed, and throws `OutcomeError` if there is none. */
export function gated<Args extends object, Result>(
  tool: (args: Args) => Result,
  options: GatedOptions = {},
): (args: Args) => Promise<Awaited<Result>> {
  checkOptionNames(options, ["tool", "scope", "run"]);
  const { run: givenRun, ...given } = options;
  const { name, inner, options: defaults } = resolve(tool, given);
  const call = async (args: Args): Promise<Awaited<Result>> => {
    const run = givenRun ?? currentRun.getStore();
    if (!run) throw new ConfigurationError(`${name} was not run: call it inside client.withRun, or give gated a run.`);
    const outcome = await run.call(call, args);
    if (!outcome.ok || (outcome.replayed && outcome.resultOmitted)) throw new OutcomeError(outcome);
    return outcome.result as Awaited<Result>;
  };
  gates.set(call, { inner, defaults: { ...defaults, tool: name } });
  return call;
}

/** A gated function is unwrapped, so that it asks only once. */
function resolve(tool: AnyTool, given: CallOptions) {
  const { inner, defaults } = gates.get(tool) ?? { inner: tool, defaults: {} };
  checkOptionNames(given, [...PROPOSAL_OPTIONS, "wait", "signal"]);
  const options = { ...given, tool: given.tool ?? defaults.tool, scope: given.scope ?? defaults.scope };
  const execute: Execute = async (args) => receiptOfReturn(await inner(args as never));
  return { name: toolNameOf(inner, options.tool), inner, execute, options };
}
