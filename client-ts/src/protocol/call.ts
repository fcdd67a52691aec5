/** The steps of one call: submit, wait, claim, execute, record. */

import { randomBytes } from "node:crypto";
import { isSame } from "../base/digest.js";
import { hasCode, Paused } from "../base/errors.js";
import { type JsonObject, withBigIntsOf } from "../base/json.js";
import { isIn, isWaiting, OPEN, type Outcome } from "../base/outcome.js";
import { LONG_POLL_SECONDS, now, onAbort, POLL_SECONDS, sleep, stopwatch } from "../base/time.js";
import { activeGrant, type Grant } from "../execution/grant.js";
import { type Receipt, receiptOfError, receiptOfNotRun } from "../execution/receipts.js";
import { type RunState, read, readDeciders, readOptional, readRequest, unexpected } from "../http/responses.js";
import { type ApiSession, type Body, BRIEF_SECONDS } from "../http/session.js";
import { takeTurn } from "./claim-queue.js";
import * as keptReceipts from "./kept-receipts.js";
import { objectCopy, type Proposal } from "./proposal.js";
import { ReceiptSender } from "./receipt-sender.js";
import { Twin } from "./twins.js";
import { untilWithdrawn } from "./withdrawal.js";

/** How long an aborted caller waits for its tool to stop. */
const STOPPING_SECONDS = 1;

/** Runs the tool with the granted arguments. */
export type Execute = (args: JsonObject) => Promise<Receipt>;

/** This process's handle on one approval request. Call `leave` when done with it. */
export class Call {
  readonly callId: string;
  readonly #api: ApiSession;
  readonly #run: RunState;
  readonly #proposal: Proposal;
  readonly #signal: AbortSignal | undefined;
  readonly #twin: Twin;
  readonly #claimId = randomBytes(24).toString("base64url");
  readonly #stopTool = new AbortController();
  #outcome: Outcome | undefined;
  #grant: Grant | undefined;
  #isReviewed = false;
  #endTurn = () => {};

  constructor(api: ApiSession, run: RunState, proposal: Proposal, callId: string, signal: AbortSignal | undefined) {
    this.callId = callId;
    this.#api = api;
    this.#run = run;
    this.#proposal = proposal;
    this.#signal = signal;
    this.#twin = new Twin(proposal, signal);
  }

  /** The request as the server last reported it. */
  get outcome(): Outcome {
    if (!this.#outcome) throw new Error("This call has not been submitted.");
    return this.#outcome;
  }

  /** People are deciding, or another executor is running the tool. */
  get mustWait(): boolean {
    return !this.#grant && isWaiting(this.outcome);
  }

  get isSettled(): boolean {
    return this.#outcome !== undefined && !isIn(OPEN, this.#outcome.status) && this.#outcome.recorded;
  }

  /** With `willReturn`, the caller has not given up on its open request, so its twins are still twins. */
  leave({ willReturn = false } = {}): void {
    this.#twin.isSettled = willReturn || (this.isSettled && this.outcome.status !== "unknown");
    this.#twin.leave();
    this.#endTurn();
  }

  /** A dry run of `submit`: throws for an invalid call or a used id, and creates no request. */
  async check(): Promise<void> {
    const { preconditions } = this.#proposal;
    const body = { ...this.#submission(), preconditions: typeof preconditions === "function" ? null : preconditions };
    await this.#api.request(`/runs/${this.#run.id}/check`, { body, signal: this.#signal });
  }

  /** With `claim`, a call that policy allows is granted in the same round trip. `queued` is as in the API. */
  async submit({ claim, queued }: { claim: boolean; queued?: boolean }): Promise<void> {
    // Preconditions that can change must be read afresh for each try at a claim.
    const claims = claim && typeof this.#proposal.preconditions !== "function";
    const body = {
      ...this.#submission(),
      preconditions: await this.#preconditions(),
      claim_id: claims ? this.#claimId : null,
      twin_group: this.#twin.group,
      queued,
    };
    const send = async () => {
      // Unsent receipts go first, as this call may repeat one whose outcome the server does not know yet.
      await keptReceipts.sendAll(this.#api);
      await this.#post(`/runs/${this.#run.id}/approvals`, body);
    };
    await (claims ? this.#claiming(send) : this.#retrying(send));
  }

  /** Long-poll for as long as the call must wait. `until` is a value of `now()`. */
  async wait(until: number): Promise<Outcome> {
    while (this.mustWait && now() < until) {
      const [before, asked] = [this.outcome.status, now()];
      this.#accept(await this.#retrying(() => this.#longPoll(until)));
      // A server that is shutting down answers at once, and must not be asked in a tight loop.
      if (this.outcome.status === before && now() - asked < POLL_SECONDS) {
        await sleep(Math.min((0.4 + 0.6 * Math.random()) * POLL_SECONDS, until - now()), this.#signal);
      }
    }
    return this.outcome;
  }

  async reread(): Promise<void> {
    this.#accept(await this.#api.request(`/approvals/${this.outcome.id}`, { signal: this.#signal }));
  }

  /** Every step after `submit`, to be taken once. The outcome is still open only if `until` came first. */
  async finish(execute: Execute, until: number): Promise<Outcome> {
    while (!this.#grant && (await this.wait(until)).status === "approved") await this.#claim();
    const grant = this.#grant;
    if (!grant) return this.outcome;
    const execution = this.#execute(execute, grant);
    // An adapter reaches its tool after a few promises, which all settle before this.
    setImmediate(this.#endTurn);
    const recording = execution.then((receipt) => this.#record(receipt, grant));
    // A promise cannot be cancelled. A tool that ignores its signal runs on, and its receipt is sent when it ends.
    const receipt = await unlessAborted(execution, this.#signal, STOPPING_SECONDS);
    await recording;
    if (receipt.outcome === "unknown" || receipt.notRun) this.#signal?.throwIfAborted();
    return this.outcome;
  }

  #submission(): Body {
    const { tool, arguments: args, scope, context } = this.#proposal;
    const stated = Object.keys(scope).length > 0 ? scope : null;
    return { ...context, tool, arguments: args, scope: stated, call_id: this.callId, attempt: this.#run.attempt };
  }

  #retrying<T>(attempt: () => Promise<T>): Promise<T> {
    return this.#api.retrying(attempt, { signal: this.#signal });
  }

  /** Each try waits for its turn. One that gets the grant keeps its turn until the tool has started. */
  #claiming(attempt: () => Promise<void>): Promise<void> {
    return this.#retrying(async () => {
      this.#endTurn = await takeTurn(this.#run.id, this.#signal);
      try {
        await attempt();
      } finally {
        if (!this.#grant) this.#endTurn();
      }
    });
  }

  async #preconditions(): Promise<JsonObject | undefined> {
    const source = this.#proposal.preconditions;
    return typeof source === "function" ? objectCopy(await source(), "What preconditions returns") : source;
  }

  async #longPoll(until: number): Promise<JsonObject> {
    const left = Math.max(0, Math.min(LONG_POLL_SECONDS, until - now()));
    if (left < 1) await sleep(left, this.#signal);
    // Its executor may be another process on this machine, which could not send the receipt.
    if (this.outcome.status === "running") await keptReceipts.sendAll(this.#api);
    const longPoll = Math.floor(left);
    return this.#api.requestOnce(`/approvals/${this.outcome.id}?wait=${longPoll}`, { longPoll, signal: this.#signal });
  }

  /** Gets the grant, unless the request was taken or closed first. */
  async #claim(): Promise<void> {
    try {
      await this.#claiming(async () => {
        const preconditions = await this.#preconditions();
        const body = { claim_id: this.#claimId, attempt: this.#run.attempt, preconditions };
        await this.#post(`/approvals/${this.outcome.id}/claim`, body);
      });
    } catch (error) {
      if (error instanceof Paused) error.isReviewed = this.#isReviewed;
      if (!hasCode(error, "not_claimable", "stale_attempt", "run_ended")) throw error;
      await this.reread();
      if (this.outcome.status === "pending" || this.outcome.status === "approved") throw error;
      return;
    }
    if (!this.#grant) throw unexpected("to a claim holds no grant");
  }

  async #post(path: string, body: Body): Promise<void> {
    this.#signal?.throwIfAborted();
    const elapsed = stopwatch();
    // An abort lets the answer arrive. If it holds a grant, the receipt can then say that the tool never started.
    const document = await unlessAborted(this.#api.requestOnce(path, { body }), this.#signal, BRIEF_SECONDS);
    this.#accept(document);
    const granted = body.claim_id ? readOptional(document, "grant", "object") : null;
    if (granted) this.#grant = this.#readGrant(granted, elapsed);
  }

  #accept(document: JsonObject): void {
    const outcome = readRequest(document);
    const isOurs =
      document.run === this.#run.id &&
      outcome.tool === this.#proposal.tool &&
      outcome.callId === this.callId &&
      outcome.id === (this.#outcome ?? outcome).id;
    if (!isOurs) throw unexpected("is about another call");
    this.#outcome = outcome;
    this.#isReviewed = readDeciders(document).length > 0;
  }

  #readGrant(document: JsonObject, elapsed: () => number): Grant {
    const args = read(document, "arguments", "object");
    const scope = readOptional(document, "scope", "object") ?? {};
    const seconds = read(document, "seconds", "number");
    if (this.outcome.status !== "running") throw unexpected("grants a call that is not running");
    if (!isSame(scope, this.#proposal.scope)) throw unexpected("grants another scope");
    if (!this.outcome.edited && !isSame(args, this.#proposal.arguments)) {
      throw unexpected("grants other arguments, which nobody edited");
    }
    return {
      arguments: withBigIntsOf(this.#proposal.arguments, args) as JsonObject,
      scope: scope as Record<string, string>,
      idempotencyKey: read(document, "idempotency_key", "string"),
      signal: this.#stopTool.signal,
      get secondsLeft() {
        return Math.max(0, seconds - elapsed());
      },
    };
  }

  /** The one place where a tool starts. It never rejects. */
  async #execute(execute: Execute, grant: Grant): Promise<Receipt> {
    // The tool gets a copy, so that the grant still says what was released.
    const args = structuredClone(grant.arguments) as JsonObject;
    if (this.#signal?.aborted) return receiptOfNotRun("its caller gave up before it could start.");
    if (grant.secondsLeft <= 0) return receiptOfNotRun("its grant ran out before it could start.");
    const stopListening = onAbort(this.#signal, () => this.#stopTool.abort(this.#signal?.reason));
    const ended = new AbortController();
    untilWithdrawn({ api: this.#api, run: this.#run, requestId: this.outcome.id, grant, signal: ended.signal }).then(
      (why) => this.#stopTool.abort(new DOMException(`The tool was stopped: ${why}.`, "AbortError")),
      () => {},
    );
    const receipt = await activeGrant.run(grant, execute, args).catch(receiptOfError);
    ended.abort();
    stopListening();
    // Whatever a stopped tool throws, it was stopped halfway.
    return grant.signal.aborted && "error" in receipt ? { ...receipt, outcome: "unknown" } : receipt;
  }

  async #record(receipt: Receipt, grant: Grant): Promise<void> {
    this.#twin.hasGivenUp = receipt.outcome === "unknown";
    const outcome = await new ReceiptSender(this.#api, this.outcome, this.#claimId, this.#signal).record(receipt);
    // Not enumerable, so that logging an outcome prints no secret of theirs.
    this.#outcome = Object.defineProperties(outcome, {
      arguments: { value: grant.arguments },
      error: { value: receipt.error },
    });
  }
}

/** `work`, unless it is still unsettled `graceSeconds` after the signal aborts. Then the signal's reason is thrown. */
function unlessAborted<T>(work: Promise<T>, signal: AbortSignal | undefined, graceSeconds: number): Promise<T> {
  return new Promise((resolve, reject) => {
    let timer: NodeJS.Timeout | undefined;
    const stopListening = onAbort(signal, () => {
      timer = setTimeout(() => reject(signal?.reason), graceSeconds * 1000);
    });
    void work.then(resolve, reject).finally(() => {
      stopListening();
      clearTimeout(timer);
    });
  });
}
