/**
 * Finds the request that belongs to a framework's tool call.
 *
 * One run can hold several conversations, such as a subagent's, whose histories say nothing of each other's ids. So a
 * receipt names the conversation that it came from, and a call that finds its id taken by another one uses a longer id.
 */

import { AsyncLocalStorage } from "node:async_hooks";
import { digest } from "../base/digest.js";
import { hasCode } from "../base/errors.js";
import { isObject, type JsonObject } from "../base/json.js";
import type { Outcome } from "../base/outcome.js";
import { LONG_POLL_SECONDS, POLL_SECONDS, sleep } from "../base/time.js";
import { activeGrant } from "../execution/grant.js";
import { readRequest } from "../http/responses.js";
import { derivedId } from "../protocol/call-ids.js";
import type { RunProtocol } from "../protocol/run.js";
import type { Position } from "./history.js";

/** Names the gated call whose tool is running, for an agent inside that tool. */
const outerCall = new AsyncLocalStorage<string>();

export class CallIdentity {
  /** The id that `ask` last tried. */
  callId: string;
  readonly #run: RunProtocol;
  readonly #position: Position;
  readonly #signal: AbortSignal | undefined;
  readonly #outer: string | null;
  readonly #conversation: string | null;

  constructor(run: RunProtocol, position: Position, signal: AbortSignal | undefined) {
    this.callId = position.callId;
    this.#run = run;
    this.#position = position;
    this.#signal = signal;
    // Without a turn id, a state that is resumed from inside another call would pass for a new conversation.
    this.#outer = position.turnId ? (outerCall.getStore() ?? null) : null;
    this.#conversation = position.prompts && this.#nameOf(position.prompts);
  }

  /** For the receipt, which only the runner can read. */
  get origin() {
    const { turnId, item, previousItem } = this.#position;
    return { conversation: this.#conversation, turn: turnId ?? null, item, previousItem };
  }

  running<T>(tool: () => T): T {
    return outerCall.run(digest([this.#conversation, this.#position.callId]), tool);
  }

  /** Submit the call under the first of its possible ids that is not another call's. */
  async ask(submit: (callId: string) => Promise<Outcome>): Promise<Outcome> {
    const { callId, previousItem } = this.#position;
    const longer = (...parts: string[]) => `${callId}:${derivedId(this.#run.state, this.#conversation, ...parts)}:1`;
    for (const next of previousItem ? [longer(), longer(previousItem)] : [longer()]) {
      try {
        const outcome = await submit(this.callId);
        if (!(await this.#isAnotherCall(outcome))) return outcome;
      } catch (error) {
        const mayBeTheOuterCalls = this.callId === callId && activeGrant.getStore();
        if (!hasCode(error, "call_conflict") || !(mayBeTheOuterCalls || (await this.#mayPassConflict()))) throw error;
      }
      this.callId = next;
    }
    return submit(this.callId);
  }

  /** False if the id's holder may be this call with other arguments, whose effect must not be repeated. */
  async #mayPassConflict(): Promise<boolean> {
    const signal = this.#signal;
    let holder = await this.#run.find(this.callId, signal);
    // Such as a parallel subagent's call, whose receipt will tell.
    while (holder?.status === "running") {
      await sleep(POLL_SECONDS, signal);
      const path = `/approvals/${holder.id}?wait=${LONG_POLL_SECONDS}`;
      holder = readRequest(await this.#run.api.request(path, { longPoll: LONG_POLL_SECONDS, signal }));
    }
    if (!holder) return false;
    return originOf(holder) ? this.#isAnotherCall(holder) : /^(denied|expired|failed)$/.test(holder.status);
  }

  async #isAnotherCall(holder: Outcome): Promise<boolean> {
    const origin = originOf(holder);
    if (!origin?.conversation || !this.#conversation) return false;
    const { turnId, previousItem } = this.#position;
    if (origin.conversation !== this.#conversation) return !origin.turn || origin.turn !== turnId;
    if (!previousItem || previousItem === origin.previousItem) return false;
    // Either the history was trimmed and the holder is an earlier call, or this is a rerun, whose items all have new
    // names. Only in the first case did the previous item really run, after prompts that this history has lost.
    const ranIt = (request: JsonObject) => originOf(readRequest(request))?.item === previousItem;
    const previous = await this.#run.findWhere(ranIt, this.#signal);
    return previous !== null && !this.#continues(originOf(previous)?.conversation);
  }

  /** Whether this conversation's prompts start with all of that one's. */
  #continues(conversation: unknown): boolean {
    const prompts = this.#position.prompts ?? [];
    return prompts.some((_, count) => this.#nameOf(prompts.slice(0, count)) === conversation);
  }

  #nameOf(prompts: string[]): string {
    return digest([this.#outer, prompts]);
  }
}

function originOf(outcome: Outcome): Record<string, unknown> | null {
  const { origin } = storedResult(outcome);
  return isObject(origin) ? origin : null;
}

export function storedResult(outcome: Outcome): Record<string, unknown> {
  return outcome.replayed && isObject(outcome.result) ? outcome.result : {};
}
