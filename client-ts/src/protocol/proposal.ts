/** What a caller asks for, checked and copied before anyone is asked. */

import { types } from "node:util";
import { checkOptionNames, InvalidCall } from "../base/errors.js";
import { isObject, type Json, type JsonObject, NotJson, plain } from "../base/json.js";

// The characters of `prompt` and of `reason` that the server keeps. More could take the request over its size limit.
const MAX_CONTEXT = 1_100_000;

type Strings = Record<string, string>;
/** Text, bytes, or null for no file. */
type Side = string | { base64: string } | null;

export interface CallOptions {
  /** Default: the function's name. */
  tool?: string;
  /** Identifies the call within its run. Default: derived from the call, and the same on a rerun. */
  callId?: string;
  /** Where the call acts. */
  scope?: Strings;
  /** Context for the reviewer. */
  prompt?: string;
  reason?: string;
  /** For a diff. */
  changes?: readonly { path: string; before: Side; after: Side }[];
  /** Read at submission and again at the claim. A difference makes the request `stale`. */
  preconditions?: Strings | (() => Strings | Promise<Strings>);
  /** Seconds to wait for a decision, or for another executor's result. Default: until the request's deadline. */
  wait?: number;
  /** Stops the wait, which leaves the request open, or aborts the running tool's `currentGrant().signal`. */
  signal?: AbortSignal;
}

export const PROPOSAL_OPTIONS = ["tool", "callId", "scope", "prompt", "reason", "changes", "preconditions"] as const;

export interface Proposal {
  readonly tool: string;
  readonly arguments: JsonObject;
  readonly scope: JsonObject;
  /** What is only shown to reviewers. */
  readonly context: JsonObject;
  readonly preconditions: JsonObject | (() => unknown) | undefined;
}

export function proposalOf(tool: string, args: unknown, options: CallOptions): Proposal {
  checkOptionNames(options, [...PROPOSAL_OPTIONS, "wait", "signal"]);
  if (options.signal !== undefined && !(options.signal instanceof AbortSignal)) {
    throw new InvalidCall("signal must be an AbortSignal.");
  }
  if (typeof (options.callId ?? "") !== "string") throw new InvalidCall("callId must be a string.");
  const { prompt, reason, changes, preconditions } = options;
  return {
    tool,
    arguments: objectCopy(args ?? {}, "arguments"),
    scope: objectCopy(options.scope ?? {}, "scope"),
    context: objectCopy({ prompt: kept(prompt), reason: kept(reason), changes }, "options"),
    preconditions:
      typeof preconditions === "function" ? preconditions : preconditions && objectCopy(preconditions, "preconditions"),
  };
}

function kept(text: unknown): unknown {
  if (typeof text !== "string" || text.length <= MAX_CONTEXT) return text;
  return Array.from(text.slice(0, 2 * MAX_CONTEXT))
    .slice(0, MAX_CONTEXT)
    .join("");
}

export function toolNameOf(tool: unknown, given: string | undefined): string {
  if (typeof tool !== "function") throw new InvalidCall(`A tool must be a function, not of type ${typeof tool}.`);
  const name = given ?? tool.name.replace(/^(bound )+/, "");
  if (typeof name !== "string" || !name) {
    throw new InvalidCall("This function has no name of its own. Name the tool with the `tool` option.");
  }
  if (types.isGeneratorFunction(tool)) {
    throw new InvalidCall(`${name} is a generator, whose work would happen after its receipt. Return an array.`);
  }
  return name;
}

export function objectCopy(value: unknown, name: string, { wasParsed = false } = {}): JsonObject {
  if (!isObject(value)) throw new InvalidCall(`${name} must be an object.`);
  let copy: Json;
  try {
    copy = plain(value, name, { wasParsed });
  } catch (error) {
    throw error instanceof NotJson ? new InvalidCall(`${error.message}.`) : error;
  }
  return copy as JsonObject;
}
