/** The steps of a run: open, call, restart, end. */

import { checkOptionNames, hasCode, InvalidCall, Paused, SecondkeyError } from "../base/errors.js";
import type { JsonObject } from "../base/json.js";
import { isIn, OPEN, type Outcome } from "../base/outcome.js";
import { errorText } from "../base/redaction.js";
import { deadlineOf } from "../base/time.js";
import { isRunOpen, type RunState, read, readCursor, readRequest, readRun } from "../http/responses.js";
import type { ApiSession } from "../http/session.js";
import { Call, type Execute } from "./call.js";
import { CallIds, type TakenId } from "./call-ids.js";
import { startHeartbeat } from "./heartbeat.js";
import * as keptReceipts from "./kept-receipts.js";
import { type CallOptions, objectCopy, type Proposal, proposalOf } from "./proposal.js";

export type EndStatus = "completed" | "failed" | "cancelled";
export type OnWait = (outcome: Outcome) => unknown;

export interface RunOptions {
  /** Shown to reviewers. */
  title?: string;
  runtime?: string;
  /** An email. Rules that separate duties bar this person. */
  onBehalfOf?: string;
  /** Patterns that narrow the runner's list of tools. */
  tools?: readonly string[];
  /** Past it the run is abandoned. */
  deadline?: Date;
  /** The run is abandoned this long after its process dies. */
  heartbeatSeconds?: number;
  /** With `fail`, a person's denial or an expiry fails the run. */
  onDeny?: "continue" | "fail";
  /** Lets the agent exit while it waits, and be woken by a resume worker. */
  resumable?: boolean;
  /** Stops the attempt to open the run. */
  signal?: AbortSignal;
}

export const RUN_OPTIONS = [
  ...["title", "runtime", "onBehalfOf", "tools", "deadline", "heartbeatSeconds", "onDeny", "resumable", "signal"],
];

export interface Connection {
  readonly api: ApiSession;
  readonly onWait: OnWait | null;
}

export class RunProtocol {
  readonly key: string;
  readonly api: ApiSession;
  readonly #onWait: OnWait | null;
  readonly #announced = new Set<string>();
  /** The ids of calls that keep the run open. */
  readonly #unsettled = new Set<string>();
  #state: RunState;
  #callIds = new CallIds();
  #stopHeartbeat: (() => void) | undefined;

  static async open(connection: Connection, key: string, options: RunOptions): Promise<RunProtocol> {
    checkOptionNames(options, RUN_OPTIONS);
    const { onBehalfOf, heartbeatSeconds, onDeny, deadline, signal, ...sameInTheApi } = options;
    const renamed = { on_behalf_of: onBehalfOf, heartbeat_seconds: heartbeatSeconds, on_deny: onDeny };
    const body = objectCopy({ key, ...sameInTheApi, ...renamed, deadline: timestamp(deadline) }, "options");
    const state = readRun(await connection.api.request("/runs", { body, signal }), key);
    const protocol = new RunProtocol(connection, key, state);
    await keptReceipts.sendAll(connection.api);
    return protocol;
  }

  private constructor({ api, onWait }: Connection, key: string, state: RunState) {
    this.key = key;
    this.api = api;
    this.#onWait = onWait;
    this.#state = state;
    this.#adopt(state);
  }

  get state(): RunState {
    return this.#state;
  }

  async refresh(): Promise<void> {
    const fresh = readRun(await this.api.request(`/runs/${this.#state.id}`), this.key);
    // Taking over a later attempt would let a superseded process act again.
    this.#state = { ...fresh, attempt: this.#state.attempt };
  }

  async end(status: EndStatus, { brief = false } = {}): Promise<void> {
    const body = objectCopy({ status, attempt: this.#state.attempt }, "options");
    this.#adopt(readRun(await this.api.request(`/runs/${this.#state.id}/end`, { body, brief }), this.key));
  }

  async restart(options: Pick<RunOptions, "runtime" | "deadline">): Promise<void> {
    checkOptionNames(options, ["runtime", "deadline"]);
    const attempt = this.#state.attempt + 1;
    const body = objectCopy({ attempt, runtime: options.runtime, deadline: timestamp(options.deadline) }, "options");
    this.#adopt(readRun(await this.api.request(`/runs/${this.#state.id}/restart`, { body }), this.key));
    this.#callIds = new CallIds();
    this.#unsettled.clear();
  }

  /** Complete the run, unless that would cancel an open request. Errors are logged, so the caller keeps its results. */
  async leave({ clean }: { clean: boolean }): Promise<void> {
    try {
      if (!clean) return;
      await keptReceipts.sendAll(this.api);
      if (!isRunOpen(this.#state.status) || this.#unsettled.size > 0 || (await this.#hasOpenRequest())) return;
      this.#stopHeartbeat?.();
      await this.end("completed", { brief: true });
    } catch (error) {
      this.api.warn(`Run ${JSON.stringify(this.key)} was not ended: ${errorText(error)}`);
    } finally {
      this.#stopHeartbeat?.();
    }
  }

  /** The id is taken before the first `await`, so parallel calls are numbered in the order of the source. */
  async call(tool: string, execute: Execute, args: unknown, options: CallOptions): Promise<Outcome> {
    const proposal = proposalOf(tool, args, options);
    const until = deadlineOf(options.wait);
    const { callId, giveBack } = this.idFor(proposal, options.callId);
    const call = this.begin(proposal, callId, options.signal);
    let outcome: Outcome | undefined;
    try {
      await this.submit(call, { claim: true });
      await this.announce(call);
      outcome = await call.finish(execute, until);
      return outcome;
    } finally {
      this.release(call);
      if (!outcome || isIn(OPEN, outcome.status)) giveBack();
    }
  }

  idFor({ tool, arguments: args, scope }: Proposal, given: string | undefined): TakenId {
    if (typeof given === "string") return { callId: given, giveBack: () => {} };
    return this.#callIds.take(this.#state, tool, args, scope);
  }

  /** A call whose steps the caller takes one by one, and then passes to `release`. */
  begin(proposal: Proposal, callId: string, signal: AbortSignal | undefined): Call {
    return new Call(this.api, this.#state, proposal, callId, signal);
  }

  release(call: Call, options?: { willReturn: boolean }): void {
    call.leave(options);
    if (call.isSettled) this.#unsettled.delete(call.callId);
  }

  /** A dry run of `submit`. A paused call keeps the run open here too, so that it can be made later. */
  async check(call: Call): Promise<void> {
    await call.check().catch((error) => {
      if (error instanceof Paused) this.#unsettled.add(call.callId);
      throw error;
    });
  }

  /** Submit the call, which keeps the run open until `release` finds it settled. */
  async submit(call: Call, options: { claim: boolean; queued?: boolean }): Promise<void> {
    const isNew = !this.#unsettled.has(call.callId);
    this.#unsettled.add(call.callId);
    await call.submit(options).catch((error) => {
      const mayBeMadeLater = hasCode(error, "paused", "unavailable", "unexpected_answer");
      if (isNew && error instanceof SecondkeyError && !mayBeMadeLater) this.#unsettled.delete(call.callId);
      if (hasCode(error, "run_ended")) {
        error.message += ` Run ${JSON.stringify(this.key)} takes no new calls: use a new key, or restart it.`;
      }
      throw error;
    });
  }

  /** Call `onWait`, once for each request that has to wait. */
  async announce(call: Call): Promise<void> {
    if (!call.mustWait || this.#announced.has(call.outcome.id)) return;
    this.#announced.add(call.outcome.id);
    await this.#onWait?.(call.outcome);
  }

  /** The run's request with this call id, if it has one. */
  find(callId: string, signal: AbortSignal | undefined): Promise<Outcome | null> {
    return this.findWhere((request) => request.call_id === callId, signal);
  }

  async findWhere(matches: (request: JsonObject) => boolean, signal: AbortSignal | undefined): Promise<Outcome | null> {
    const query = new URLSearchParams({ run: this.#state.id });
    for (;;) {
      const page = await this.api.request(`/approvals?${query}`, { signal });
      const found = (read(page, "results", "array") as JsonObject[]).find(matches);
      const cursor = readCursor(page);
      if (found || cursor === null) return found ? readRequest(found) : null;
      query.set("cursor", cursor);
    }
  }

  /** Other processes may share the run. Statuses are read in lifecycle order, so one that advances is seen. */
  async #hasOpenRequest(): Promise<boolean> {
    for (const status of OPEN) {
      const page = await this.api.request(`/approvals?run=${this.#state.id}&status=${status}`, { brief: true });
      if (read(page, "results", "array").length > 0) return true;
    }
    return false;
  }

  #adopt(state: RunState): void {
    this.#state = state;
    this.#stopHeartbeat?.();
    const needsBeats = isRunOpen(state.status) && state.heartbeatSeconds;
    this.#stopHeartbeat = needsBeats ? startHeartbeat(this.api, state) : undefined;
  }
}

function timestamp(deadline: Date | undefined): string | undefined {
  if (deadline === undefined || deadline === null) return undefined;
  if (!(deadline instanceof Date) || Number.isNaN(deadline.getTime()))
    throw new InvalidCall("deadline must be a Date.");
  return deadline.toISOString();
}
