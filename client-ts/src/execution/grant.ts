import { AsyncLocalStorage } from "node:async_hooks";
import { ConfigurationError } from "../base/errors.js";

/** The server's permission to start one call, for a limited time. */
export interface Grant {
  readonly arguments: Record<string, unknown>;
  readonly scope: Record<string, string>;
  /** Pass it to the service that the tool calls. A rerun gets the same one. */
  readonly idempotencyKey: string;
  readonly secondsLeft: number;
  /** Aborts when the caller's signal does, the request is cancelled, or the run is stopped or restarted. */
  readonly signal: AbortSignal;
}

export const activeGrant = new AsyncLocalStorage<Grant>();

/** The grant of the tool that is running, for its idempotency key, its signal and its remaining time. */
export function currentGrant(): Grant {
  const grant = activeGrant.getStore();
  if (!grant) throw new ConfigurationError("currentGrant() works only inside a tool that Secondkey has released.");
  return grant;
}
