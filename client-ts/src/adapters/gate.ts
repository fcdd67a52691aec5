/** Takes a framework's tool call through the client's protocol, and picks the answer that the framework gets. */

import { ConfigurationError, checkOptionNames, hasCode, InvalidCall, Paused } from "../base/errors.js";
import type { JsonObject } from "../base/json.js";
import type { Outcome } from "../base/outcome.js";
import { PAUSE_POLL_SECONDS, sleep } from "../base/time.js";
import { Client, connectionOf, protocolOf, Run } from "../client.js";
import { leavesDoubt } from "../execution/doubts.js";
import { currentGrant } from "../execution/grant.js";
import { type Receipt, receiptOfError, receiptOfNotRun } from "../execution/receipts.js";
import { objectCopy, proposalOf } from "../protocol/proposal.js";
import { RUN_OPTIONS, type RunOptions, RunProtocol } from "../protocol/run.js";
import { isAllowed } from "./allowlists.js";
import { CallIdentity, storedResult } from "./call-identity.js";
import {
  editNote,
  type FrameworkCall,
  NotStarted,
  type ProposedCall,
  type ToolOutput,
  withNote,
} from "./framework-call.js";

export interface GateOptions extends Omit<RunOptions, "heartbeatSeconds" | "signal"> {
  /** A run key, or an open run. */
  run?: string | Run;
  /** Default: `new Client()`. */
  client?: Client;
  /** A call that needs review stops the agent, so that its process can exit. By default it waits in place. */
  suspend?: boolean;
}

/** Holds no state of a call, so conversations may share it. */
export class Gate {
  readonly suspends: boolean;
  /** `key` is the framework's id for the conversation, where it has one. */
  readonly #open: (key: unknown, signal?: AbortSignal) => Promise<RunProtocol>;
  readonly #isOpenRun: boolean;

  constructor(options: GateOptions) {
    checkOptionNames(options, ["run", "client", "suspend", ...RUN_OPTIONS]);
    const { run, client, suspend = false, ...runOptions } = options;
    this.suspends = suspend;
    this.#isOpenRun = run instanceof Run;
    if (run instanceof Run) {
      if (client || Object.keys(runOptions).length > 0) {
        throw new ConfigurationError("An open run already has its client and options. Give those to client.run.");
      }
      this.#open = async () => protocolOf(run);
      return;
    }
    if ("heartbeatSeconds" in runOptions)
      throw new ConfigurationError("Heartbeats need an open run. Pass that as run.");
    if (typeof (run ?? "") !== "string") throw new ConfigurationError("run must be a key, or `await client.run(key)`.");
    const connection = connectionOf(client ?? new Client());
    // Opened afresh each time, to see the allowlist and the attempt as they stand.
    this.#open = async (conversation, signal) => {
      const key = run ?? conversation;
      if (key === undefined || key === null)
        throw new ConfigurationError("This agent has no run key. Pass one as run.");
      const protocol = await RunProtocol.open(connection, String(key), { resumable: suspend, ...runOptions, signal });
      await protocol.leave({ clean: false });
      return protocol;
    };
  }

  /** Gives a test of whether the run may call a tool, for hiding the others from the model. */
  async allowlist(key?: unknown): Promise<(tool: string) => boolean> {
    const run = await this.#open(key);
    if (this.#isOpenRun) await run.refresh();
    return (tool) => isAllowed(run.state.allowlists, tool);
  }

  /** Whether the run has a request for the call. */
  async hasAsked({ position }: ProposedCall): Promise<boolean> {
    return (await (await this.#open(undefined)).find(position.callId, undefined)) !== null;
  }

  /** Ask, but claim nothing: for a framework that decides to suspend before it calls the tool. */
  async isPending({ tool, arguments: args, position }: ProposedCall): Promise<boolean> {
    if (!this.suspends) return false;
    const run = await this.#open(undefined);
    const submit = async (callId: string) => {
      const call = run.begin(proposalOf(tool, modelArguments(args), {}), callId, undefined);
      try {
        await run.submit(call, { claim: false });
      } finally {
        run.release(call, { willReturn: true });
      }
      if (call.outcome.status === "pending") await run.announce(call);
      return call.outcome;
    };
    try {
      return (await new CallIdentity(run, position, undefined).ask(submit)).status === "pending";
    } catch (error) {
      if (isForTheModel(error)) return false;
      throw error;
    }
  }

  async call<Answer>(call: FrameworkCall<Answer>, key?: unknown): Promise<Answer> {
    const run = await this.#open(key, call.signal);
    const execution = new Execution(call, new CallIdentity(run, call.position, call.signal));
    const { identity } = execution;
    const submit = (callId: string) => this.#submitAndFinish(run, execution, callId);
    let outcome: Outcome;
    try {
      outcome = await identity.ask(submit);
      // A claim is good for one start, so each new start of a tool that paused is a request of its own.
      for (let start = 2; storedResult(outcome).paused; start++) outcome = await submit(`${identity.callId}#${start}`);
    } catch (error) {
      if (!isForTheModel(error)) throw error;
      return call.unsuccessful(`This call did not run: ${error.message}`);
    }
    if (outcome.error !== undefined) run.api.warn(`${call.tool}: ${outcome.message} See ${outcome.url}`);
    return execution.answer(outcome);
  }

  async #submitAndFinish<Answer>(run: RunProtocol, execution: Execution<Answer>, callId: string): Promise<Outcome> {
    const { tool, signal, suspend } = execution.call;
    const ask = (wait?: number) => run.call(tool, execution.execute, execution.asked, { callId, wait, signal });
    for (let pause: Paused | undefined; ; await sleep(PAUSE_POLL_SECONDS, signal)) {
      try {
        let outcome = await ask(suspend ? 0 : undefined);
        // No resume command follows another executor's receipt, so even an agent that suspends waits for that here.
        if (outcome.status === "running") outcome = await ask();
        if (!pause || outcome.status !== "expired") return outcome;
        return {
          ...outcome,
          message: `${outcome.message} It was approved, but a pause held it back. ${pause.message}`,
        };
      } catch (error) {
        // A model's retry has a new call id and would need a new review, so an approved call waits the pause out.
        // An agent that suspends must not block its resume worker, which gets `Paused` and tries again.
        if (!(error instanceof Paused && error.isReviewed) || this.suspends) throw error;
        if (!pause) run.api.warn(`An approved call waits for a pause to be lifted. ${error.message}`);
        pause = error;
      }
    }
  }
}

function modelArguments(parsed: unknown): JsonObject {
  return objectCopy(parsed, "arguments", { wasParsed: true });
}

/** What the protocol runs: the framework's tool, with its output turned into a receipt. */
class Execution<Answer> {
  readonly call: FrameworkCall<Answer>;
  readonly identity: CallIdentity;
  #asked: JsonObject | undefined;
  #output: ToolOutput<Answer> | undefined;
  #note: string | null = null;

  constructor(call: FrameworkCall<Answer>, identity: CallIdentity) {
    this.call = call;
    this.identity = identity;
  }

  get asked(): JsonObject {
    this.#asked ??= modelArguments(this.call.arguments);
    return this.#asked;
  }

  readonly execute = async (args: JsonObject): Promise<Receipt> => {
    const note = editNote(this.asked, args);
    let output: ToolOutput<Answer>;
    try {
      output = await this.identity.running(() => this.call.start(args, note));
    } catch (error) {
      if (error instanceof NotStarted) return receiptOfNotRun(error.message);
      this.#note = note;
      return this.#receiptOfError(error);
    }
    this.#note = note;
    // The framework's own text would invite the model to repeat what may have happened.
    if (output.cause !== undefined && (leavesDoubt(output.cause) || currentGrant().signal.aborted)) {
      return this.#receiptOfError(output.cause);
    }
    this.#output = output;
    const { paused = false, failed } = output;
    // Dumped as the receipt is encoded, where a result that is not JSON is left out with a warning.
    const result = { output: { toJSON: () => output.dump() }, paused, origin: this.identity.origin };
    return { outcome: failed || paused ? "failed" : "succeeded", result };
  };

  #receiptOfError(error: unknown): Receipt {
    const receipt = receiptOfError(error);
    return { ...receipt, result: { ...(receipt.result as object), origin: this.identity.origin } };
  }

  answer(outcome: Outcome): Answer {
    const { call } = this;
    if (this.#output) return this.#output.answer();
    if (outcome.status === "pending") call.suspend?.(outcome);
    const stored = storedResult(outcome);
    if ("output" in stored) return call.replayed(stored.output);
    if (outcome.ok) return call.succeeded(outcome.message);
    return call.unsuccessful(withNote(outcome.message, this.#note), outcome.error);
  }
}

function isForTheModel(error: unknown): error is Error {
  // An answer would end a reviewed call, and waste its approval.
  if (error instanceof Paused) return !error.isReviewed;
  return error instanceof InvalidCall || hasCode(error, "call_conflict", "too_many_pending");
}
