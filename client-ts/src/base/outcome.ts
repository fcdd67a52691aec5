export const OPEN = ["pending", "approved", "running"] as const;
export const EXECUTED = ["succeeded", "failed", "unknown"] as const;
export const REFUSED = ["denied", "expired", "cancelled", "stale"] as const;

export type Status = (typeof OPEN | typeof EXECUTED | typeof REFUSED)[number];

/** Where a call stands. `message`, `reason` and `url` are safe to print. */
export interface Outcome {
  readonly status: Status;
  /** `status` is `succeeded`. */
  readonly ok: boolean;
  readonly code: string | null;
  readonly message: string;
  /** What the tool returned; on a replay, its JSON form. For an exception, `{ error: text }`. */
  readonly result: unknown;
  /** The tool ran earlier or elsewhere, and this is its stored receipt. */
  readonly replayed: boolean;
  /** The server does not hold the result, so a replay will not have it. */
  readonly resultOmitted: boolean;
  /** False if the tool ran here but the server has not confirmed its receipt. */
  readonly recorded: boolean;
  /** A reviewer changed the arguments. */
  readonly edited: boolean;
  /** The granted arguments, if the tool ran here. Like `error`, it is left out when an outcome is printed. */
  readonly arguments?: Record<string, unknown>;
  /** What the tool threw, if it ran here. Unlike `message`, it is not masked. */
  readonly error?: unknown;
  /** The reason given with the decision. */
  readonly reason: string | null;
  /** The denial asks for changes, and invites a new call. */
  readonly retry: boolean;
  readonly id: string;
  readonly callId: string | null;
  readonly tool: string;
  readonly url: string;
  readonly expiresAt: Date | null;
}

/** An outcome whose `result` has the tool's type once `ok` is checked. It is null if a replay lacks it. */
export type OutcomeOf<Result> = Outcome & ({ ok: true; result: Awaited<Result> | null } | { ok: false });

export function isIn(statuses: readonly Status[], status: string): status is Status {
  return statuses.some((each) => each === status);
}

/** People are deciding, or an executor has claimed the call. */
export function isWaiting(outcome: Outcome): boolean {
  return outcome.status === "pending" || outcome.status === "running";
}
