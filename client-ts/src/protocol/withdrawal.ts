/** Detects that a running tool must be told to stop. */

import { SecondkeyError } from "../base/errors.js";
import { LONG_POLL_SECONDS, POLL_SECONDS, sleep } from "../base/time.js";
import type { Grant } from "../execution/grant.js";
import { type RunState, read, readRequest } from "../http/responses.js";
import type { ApiSession } from "../http/session.js";

const OVERDUE_POLL_SECONDS = 1;

interface Watch {
  api: ApiSession;
  run: RunState;
  requestId: string;
  grant: Grant;
  /** Ends the watch, which then rejects. */
  signal: AbortSignal;
}

/** Gives the reason. The end of the grant alone stops nothing: the tool's late receipt settles the request. */
export async function untilWithdrawn(watch: Watch): Promise<string> {
  for (;;) {
    // Sleep first, so that a quick tool costs no request. The server long-polls only while the call is `running`,
    // so this sleep also paces the checks on an overdue one.
    await sleep(watch.grant.secondsLeft ? POLL_SECONDS : OVERDUE_POLL_SECONDS, watch.signal);
    try {
      if (await isWithdrawn(watch)) return "its request was cancelled, or its run ended";
    } catch (error) {
      // A failed check is no reason to interrupt a tool halfway. But without a valid token, no cancellation could
      // reach it. Until its grant ends, allow for a token that was only rotated.
      if (error instanceof SecondkeyError && error.httpStatus === 401 && !watch.grant.secondsLeft) {
        return "its grant ended, and Secondkey no longer accepts the runner's token";
      }
    }
  }
}

async function isWithdrawn({ api, run, requestId, signal }: Watch): Promise<boolean> {
  const longPoll = LONG_POLL_SECONDS;
  const document = await api.requestOnce(`/approvals/${requestId}?wait=${longPoll}`, { longPoll, signal });
  const { id, status } = readRequest(document);
  if (id !== requestId || status === "running") return false;
  if (document.overdue !== true) return true;
  // The end of a run leaves an overdue request as it is. Another process may have completed the run meanwhile.
  const latest = await api.requestOnce(`/runs/${run.id}`, { signal });
  const isStopped = ["cancelled", "failed", "abandoned"].includes(read(latest, "status", "string"));
  return isStopped || read(latest, "attempt", "number") !== run.attempt;
}
