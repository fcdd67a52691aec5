/** `FrameworkCall`, with which an adapter translates one tool call of its framework. */

import { isSame } from "../base/digest.js";
import { encode, isObject, type Json, type JsonObject, mapValues, plain } from "../base/json.js";
import type { Outcome } from "../base/outcome.js";
import { safeError } from "../base/redaction.js";
import { maskedReport } from "../execution/receipts.js";
import type { Position } from "./history.js";

export interface ProposedCall {
  readonly tool: string;
  readonly arguments: unknown;
  readonly position: Position;
  readonly signal?: AbortSignal;
}

/** How a tool ended, in its framework's terms. */
export interface ToolOutput<Answer> {
  /** Returns or throws what the framework is given. */
  answer(): Answer;
  /** Makes the JSON from which `replayed` rebuilds the answer, masked if it is an error. If it throws, none is stored. */
  dump(): unknown;
  readonly failed?: boolean;
  /** The exception behind a failure, which says whether the effect is in doubt. */
  readonly cause?: unknown;
  /** The tool stopped to ask something, and its framework will start it again. */
  readonly paused?: boolean;
}

/** Each method that answers the framework returns what it expects of a tool, or throws what it expects. */
export interface FrameworkCall<Answer> extends ProposedCall {
  /** Runs the tool. `note` explains an edit, and must reach the model. */
  start(args: JsonObject, note: string | null): Promise<ToolOutput<Answer>>;
  replayed(stored: unknown): Answer;
  /** The tool succeeded, but its result is not stored. */
  succeeded(message: string): Answer;
  /** The call was refused, or it failed. `error` is what the tool threw here, if anything. */
  unsuccessful(message: string, error?: unknown): Answer;
  /** Without it, a call that needs review waits in place. */
  readonly suspend?: (outcome: Outcome) => never;
}

/** Thrown by `start` before it enters the tool. The message says why. */
export class NotStarted extends Error {}

export function editNote(asked: JsonObject, granted: JsonObject): string | null {
  const changed = Object.entries(granted).filter(
    ([name, value]) => !Object.hasOwn(asked, name) || !isSame(asked[name] ?? null, value),
  );
  const removed = Object.keys(asked).filter((name) => !Object.hasOwn(granted, name));
  const parts = [
    ...(changed.length > 0 ? [`set ${encode(Object.fromEntries(changed))}`] : []),
    ...(removed.length > 0 ? [`removed ${removed.join(", ")}`] : []),
  ];
  if (parts.length === 0) return null;
  return `A reviewer edited this call, and it ran as edited. They ${safeError(parts.join(" and "))}.`;
}

export function withNote(text: string, note: string | null): string {
  return note ? `${text}\n\n${note}` : text;
}

/** A returned error as it is stored. The model gets the original, unless the call is replayed. */
export function maskedError(error: unknown): Json {
  return maskedReport(plain(error, "result", { convert: true }));
}

/** A schema can turn a model's text into a Date or a URL. Reviewers see those as text again. */
export function asReviewed(value: unknown): unknown {
  if (value instanceof Date || value instanceof URL) return value.toJSON();
  if (Array.isArray(value)) return value.map(asReviewed);
  return isObject(value) && Object.getPrototypeOf(value) === Object.prototype ? mapValues(value, asReviewed) : value;
}
