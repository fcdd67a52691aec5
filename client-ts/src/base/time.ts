/** Clocks and sleeps, all in seconds. */

import { setTimeout } from "node:timers/promises";
import { InvalidCall } from "./errors.js";

/** Between long polls that the server answers at once, and before the first check on a running tool. */
export const POLL_SECONDS = 0.5;
/** Shorter than the minute after which many proxies drop a silent connection. */
export const LONG_POLL_SECONDS = 25;
/** Between tries at claiming an approved call that is paused. */
export const PAUSE_POLL_SECONDS = 2;

/** A monotonic clock. */
export function now(): number {
  return performance.now() / 1000;
}

export function isSeconds(value: unknown): value is number {
  return typeof value === "number" && value >= 0;
}

/** The value of `now()` at which a caller's `wait` is over. */
export function deadlineOf(wait: number | undefined): number {
  if (wait === undefined) return Infinity;
  if (!isSeconds(wait)) throw new InvalidCall("wait must be a number of seconds, 0 or more.");
  return now() + wait;
}

/** Rejects with the signal's own reason. */
export async function sleep(seconds: number, signal?: AbortSignal): Promise<void> {
  await setTimeout(Math.max(0, seconds * 1000), undefined, { signal }).catch(() => signal?.throwIfAborted());
}

/** Calls `listener` when the signal aborts, or at once if it has. Gives the function that stops listening. */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (signal?.aborted) listener();
  else signal?.addEventListener("abort", listener, { once: true });
  return () => signal?.removeEventListener("abort", listener);
}

/** Gives a function that tells the seconds since this call. */
export function stopwatch(): () => number {
  const [monotonic, wall] = [now(), Date.now()];
  // The monotonic clock stands still while a laptop sleeps, and the wall clock can be set back.
  return () => Math.max(now() - monotonic, (Date.now() - wall) / 1000);
}
