import type { Outcome } from "./outcome.js";

interface Details {
  code?: string;
  httpStatus?: number;
}

/** The base of every error here. `code` is the API's error code, or one of the client's own. */
export class SecondkeyError extends Error {
  protected static readonly defaultCode: string = "error";
  override name = "SecondkeyError";
  readonly code: string;
  readonly httpStatus: number | null;

  constructor(message: string, { code, httpStatus }: Details = {}) {
    super(message);
    this.code = code ?? new.target.defaultCode;
    this.httpStatus = httpStatus ?? null;
  }
}

/** The address or the token is missing or wrong, or a gated function has no run. */
export class ConfigurationError extends SecondkeyError {
  protected static override readonly defaultCode = "misconfigured";
  override name = "ConfigurationError";
}

/** The call cannot be made as written, so nobody was asked. */
export class InvalidCall extends SecondkeyError {
  protected static override readonly defaultCode = "invalid_request";
  override name = "InvalidCall";
}

/** The server stayed out of reach for as long as the client was told to retry. */
export class Unavailable extends SecondkeyError {
  protected static override readonly defaultCode = "unavailable";
  override name = "Unavailable";
}

/** Someone has paused this call, so it did not run. The same call works once the pause is lifted. */
export class Paused extends SecondkeyError {
  protected static override readonly defaultCode = "paused";
  override name = "Paused";
  /** People have approved the call. Their approval holds until its deadline. */
  isReviewed = false;
}

/** The answer is not one that the API gives. It counts as a refusal. */
export class UnexpectedAnswer extends SecondkeyError {
  protected static override readonly defaultCode = "unexpected_answer";
  override name = "UnexpectedAnswer";
}

/** A gated function has no result to return. `outcome` says why. */
export class OutcomeError extends SecondkeyError {
  override name = "OutcomeError";
  readonly outcome: Outcome;

  constructor(outcome: Outcome) {
    super(outcome.message, { code: outcome.code ?? "result_omitted" });
    this.outcome = outcome;
  }
}

export function hasCode(error: unknown, ...codes: string[]): error is SecondkeyError {
  return error instanceof SecondkeyError && codes.includes(error.code);
}

/** Plain JavaScript would ignore `call_id` for `callId`, and a rerun would then repeat the call. */
export function checkOptionNames(options: object, known: readonly string[]): void {
  if (typeof options !== "object" || options === null) throw new InvalidCall("The options must be an object.");
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown) throw new InvalidCall(`Unknown option "${unknown}". The options are: ${known.join(", ")}.`);
}
