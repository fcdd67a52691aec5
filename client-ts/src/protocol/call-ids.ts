/**
 * Default call ids. They are deterministic, so a script that is run again finds its earlier requests.
 * Any change to the derivation would make the rerun of an existing run repeat its calls.
 */

import { digest } from "../base/digest.js";
import { type Json, type JsonObject, mapValues } from "../base/json.js";
import { isSecretKey, MASK, masked } from "../base/redaction.js";
import { activeGrant } from "../execution/grant.js";
import type { RunState } from "../http/responses.js";

export interface TakenId {
  readonly callId: string;
  /** The caller never learned how this call ended, so the next identical call is a retry of it. */
  giveBack(): void;
}

/** Numbers the identical calls of one run object in the order in which they are made. */
export class CallIds {
  readonly #counts = new Map<string, number>();
  /** The numbers that were given back, in order, for each exact call. */
  readonly #unfinished = new Map<string, number[]>();

  take(run: RunState, tool: string, args: JsonObject, scope: JsonObject): TakenId {
    // A replayed tool does not repeat the calls nested in it, so their ids depend on the outer call's key.
    const outer = activeGrant.getStore()?.idempotencyKey ?? null;
    const stem = `${tool}:${derivedId(run, outer, withoutSecrets(args), withoutSecrets(scope))}`;
    // Calls that differ only in their secrets share a stem.
    const exact = digest([stem, args, scope]);
    const count = this.#counts.get(stem) ?? 0;
    const number = this.#unfinished.get(exact)?.shift() ?? count + 1;
    this.#counts.set(stem, Math.max(number, count));
    return {
      callId: `${stem}:${number}`,
      giveBack: () => {
        const numbers = [...(this.#unfinished.get(exact) ?? []), number].sort((a, b) => a - b);
        this.#unfinished.set(exact, numbers);
      },
    };
  }
}

/** The digest in a call id. It is keyed, so that nobody can test a guess at the parts against it. */
export function derivedId(run: RunState, ...parts: Json[]): string {
  // In a run from before keyed ids, the seed is the public run id. `auto-` tells the server that this one is secret.
  return (run.callIdSeed === run.id ? "" : "auto-") + digest([run.callIdSeed, ...parts]).slice(0, 20);
}

/** Masks secrets, so that a rerun with a renewed token or one-time code gets the same call id. */
function withoutSecrets(value: Json): Json {
  if (typeof value === "string") return masked(value);
  if (Array.isArray(value)) return value.map(withoutSecrets);
  if (typeof value !== "object" || value === null) return value;
  return mapValues(value, (item, key) => (isSecretKey(key) ? MASK : withoutSecrets(item)));
}
