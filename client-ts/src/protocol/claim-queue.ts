/**
 * Lets a run's calls claim one at a time, each once the one before it has started its tool.
 *
 * A tool that blocks the event loop, as `execSync` does, would otherwise use up the grants of the calls made beside it.
 */

import { onAbort } from "../base/time.js";

/** A reply that hangs holds up the run's other calls for no longer than this. */
const LONGEST_TURN_SECONDS = 10;

/** For each run with a queue: resolves when its last member is done. */
const tails = new Map<string, Promise<unknown>>();

/** Waits for the caller's turn, and gives the function that ends it. */
export async function takeTurn(runId: string, signal: AbortSignal | undefined): Promise<() => void> {
  const before = tails.get(runId) ?? Promise.resolve();
  let end = () => {};
  const ended = new Promise<void>((resolve) => {
    end = resolve;
  });
  const tail = before.then(() => ended);
  tails.set(runId, tail);
  void tail.then(() => tails.get(runId) === tail && tails.delete(runId));

  await new Promise((resolve) => {
    const stopListening = onAbort(signal, () => resolve(null));
    void before.then(stopListening).then(resolve);
  });
  const timer = setTimeout(end, LONGEST_TURN_SECONDS * 1000).unref();
  return () => {
    clearTimeout(timer);
    end();
  };
}
