/** `callAll`: every call is validated before any is submitted, and decided before any runs. */

import { hasCode, InvalidCall, Paused, SecondkeyError } from "../base/errors.js";
import { isIn, OPEN, type Outcome } from "../base/outcome.js";
import { now } from "../base/time.js";
import type { Call, Execute } from "./call.js";
import type { Proposal } from "./proposal.js";
import type { RunProtocol } from "./run.js";

/** Between tries at submitting a call after `too_many_pending`. */
const ROOM_POLL_SECONDS = 2;

export interface PreparedCall {
  readonly proposal: Proposal;
  readonly callId: string | undefined;
  readonly execute: Execute;
}

interface Member extends PreparedCall {
  readonly call: Call;
  giveBack(): void;
}

export async function callAll(
  run: RunProtocol,
  batch: PreparedCall[],
  until: number,
  signal: AbortSignal | undefined,
): Promise<Outcome[]> {
  const members = batch.map((prepared): Member => {
    const { callId, giveBack } = run.idFor(prepared.proposal, prepared.callId);
    return { ...prepared, giveBack, call: run.begin(prepared.proposal, callId, signal) };
  });
  let isFinished = false;
  try {
    const ids = new Set<string>();
    for (const [index, { call }] of members.entries()) {
      if (ids.has(call.callId))
        throw atIndex(index, new InvalidCall("An earlier call of the batch has the same callId."));
      ids.add(call.callId);
      // Check now: a refusal during submission would leave the earlier calls waiting for reviewers.
      await run.check(call).catch((error) => Promise.reject(atIndex(index, error)));
    }
    const outcomes = await submitAndFinish(run, members, until);
    isFinished = !outcomes.some(({ status }) => isIn(OPEN, status));
    return outcomes;
  } finally {
    for (const { call, giveBack } of members) {
      run.release(call);
      // The caller will repeat the whole batch, and each call must then get the same id again.
      if (!isFinished) giveBack();
    }
  }
}

/** The error, with the place in the batch that it is about. */
export function atIndex(index: number, error: unknown): unknown {
  if (error instanceof SecondkeyError) error.message = `calls[${index}]: ${error.message}`;
  return error;
}

async function submitAndFinish(run: RunProtocol, members: Member[], until: number): Promise<Outcome[]> {
  const calls: Call[] = [];
  const outcomes = () => calls.map((call) => call.outcome);
  for (const { call } of members) {
    if (!(await submitWhenThereIsRoom(run, call, calls, until))) {
      return [...outcomes(), ...members.slice(calls.length).map(notAsked)];
    }
    calls.push(call);
  }
  for (const call of calls) await run.announce(call);
  for (const call of calls) await call.wait(until);
  if (calls.some(isPending)) {
    // Once one call has used up the wait, the later ones are not polled, so their status is stale.
    for (const call of calls.filter(isPending)) await call.reread();
    return outcomes();
  }
  for (const { call, execute } of members) {
    try {
      // If another process is still running this call, stop, so that the calls run in order.
      if (isIn(OPEN, (await call.finish(execute, until)).status)) break;
    } catch (error) {
      if (!(error instanceof Paused)) throw error;
      // Throwing it would cost the caller the results of the earlier calls.
      const { code, message } = error;
      return outcomes().map((each) => (each === call.outcome ? { ...each, code, message } : each));
    }
  }
  return outcomes();
}

/** Retries `too_many_pending` while this batch has pending requests of its own. False if `until` came first. */
async function submitWhenThereIsRoom(run: RunProtocol, call: Call, earlier: Call[], until: number): Promise<boolean> {
  for (;;) {
    const pending = earlier.filter(isPending);
    try {
      await run.submit(call, { claim: false, queued: true });
      return true;
    } catch (error) {
      if (!hasCode(error, "too_many_pending") || pending.length === 0) throw error;
    }
    for (const each of pending) await run.announce(each);
    if (now() >= until) return false;
    // A short wait, because a decision on any other request also makes room.
    await pending[0]?.wait(Math.min(until, now() + ROOM_POLL_SECONDS));
  }
}

function isPending(call: Call): boolean {
  return call.outcome.status === "pending";
}

function notAsked({ call, proposal }: Member): Outcome {
  return {
    status: "pending",
    ok: false,
    code: "too_many_pending",
    message: "This call has not been asked for yet, as too many others wait for a decision. Repeat the batch.",
    result: null,
    replayed: false,
    resultOmitted: false,
    recorded: true,
    edited: false,
    reason: null,
    retry: false,
    id: "",
    callId: call.callId,
    tool: proposal.tool,
    url: "",
    expiresAt: null,
  };
}
