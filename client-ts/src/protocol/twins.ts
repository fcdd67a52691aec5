/**
 * Tells parallel identical calls ("twins") from retries.
 *
 * The server holds a call for review while an identical one is running, because a model that gave up waiting tends to
 * ask again. Identical calls in this process share a random group name for as long as none of their callers has given
 * up, and the server does not hold a call on account of one in its own group.
 */

import { randomUUID } from "node:crypto";
import { digest } from "../base/digest.js";
import type { JsonObject } from "../base/json.js";

/** For each call that is in progress, the members of its current group. */
const groups = new Map<string, Set<Twin>>();

/** One caller's membership of a group of identical calls, until it leaves. */
export class Twin {
  readonly group: string;
  /** Set once the caller has an answer that leaves no doubt. Leaving without one ends the group. */
  isSettled = false;
  /** The call is in doubt, so the next identical one may be a retry. */
  hasGivenUp = false;
  readonly #key: string;
  readonly #members: Set<Twin>;
  readonly #signal: AbortSignal | undefined;

  constructor(call: { tool: string; arguments: JsonObject; scope: JsonObject }, signal: AbortSignal | undefined) {
    this.#key = digest([call.tool, call.arguments, call.scope]);
    this.#signal = signal;
    const current = [...(groups.get(this.#key) ?? [])];
    // An aborted call can take a while to unwind, and its retry may start meanwhile.
    const [first] = current.some((each) => each.hasGivenUp || each.#signal?.aborted) ? [] : current;
    this.group = first?.group ?? randomUUID();
    this.#members = (first ? first.#members : new Set<Twin>()).add(this);
    groups.set(this.#key, this.#members);
  }

  leave(): void {
    this.#members.delete(this);
    const goesOn = this.isSettled && this.#members.size > 0;
    if (groups.get(this.#key) === this.#members && !goesOn) groups.delete(this.#key);
  }
}
