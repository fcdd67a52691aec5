/** Parses the API's responses. A missing or mistyped field throws `UnexpectedAnswer`. */

import { UnexpectedAnswer } from "../base/errors.js";
import { isObject, type Json, type JsonObject } from "../base/json.js";
import { EXECUTED, isIn, OPEN, type Outcome, REFUSED } from "../base/outcome.js";
import { oneLine, printable } from "../base/redaction.js";

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

export interface RunState {
  readonly id: string;
  readonly attempt: number;
  readonly status: string;
  readonly heartbeatSeconds: number | null;
  readonly allowlists: string[][];
  readonly callIdSeed: string;
}

interface Kinds {
  string: string;
  number: number;
  object: JsonObject;
  array: Json[];
}

export function unexpected(what: string): UnexpectedAnswer {
  return new UnexpectedAnswer(
    `The server's answer ${what}, so it counts as a refusal. Is SECONDKEY_URL a Secondkey server?`,
  );
}

export function readOptional<Kind extends keyof Kinds>(document: Json, name: string, kind: Kind): Kinds[Kind] | null {
  const value = isObject(document) ? (document[name] ?? null) : null;
  if (value === null || (Array.isArray(value) ? "array" : typeof value) === kind) return value as Kinds[Kind] | null;
  throw unexpected(`has no valid \`${name}\``);
}

export function read<Kind extends keyof Kinds>(document: Json, name: string, kind: Kind): Kinds[Kind] {
  const value = readOptional(document, name, kind);
  if (value === null) throw unexpected(`has no valid \`${name}\``);
  return value;
}

export function readText(document: Json, name: string): string | null {
  const text = readOptional(document, name, "string");
  return text === null ? null : printable(text.replaceAll("\r\n", "\n"));
}

export function readId(document: Json, name = "id"): string {
  const id = read(document, name, "string");
  if (!UUID.test(id)) throw unexpected(`has no valid \`${name}\``);
  return id;
}

export function isRunOpen(status: string): boolean {
  return status === "running" || status === "waiting";
}

export function readRun(document: JsonObject, key: string): RunState {
  if (document.key !== key) throw unexpected("is not the run that was asked for");
  return {
    id: readId(document),
    attempt: read(document, "attempt", "number"),
    status: oneLine(read(document, "status", "string")),
    heartbeatSeconds: readOptional(document, "heartbeat_seconds", "number"),
    allowlists: (readOptional(document, "allowlists", "array") ?? []) as string[][],
    callIdSeed: read(document, "call_id_seed", "string"),
  };
}

export function readRequest(document: JsonObject): Outcome {
  const status = read(document, "status", "string");
  if (!isIn([...OPEN, ...EXECUTED, ...REFUSED], status))
    throw unexpected("has a `status` that this client does not know");
  const result = document.result ?? null;
  let message = readText(document, "message") || `The call's status is ${status}.`;
  // An adapter stores an exception with its origin.
  if (status !== "succeeded" && isObject(result) && /^error(,origin)?$/.test(Object.keys(result).sort().join())) {
    message += ` ${printable(typeof result.error === "string" ? result.error : "").slice(0, 2100)}`;
  }
  const expiry = readOptional(document, "expires_at", "string");
  if (expiry !== null && Number.isNaN(Date.parse(expiry))) throw unexpected("has no valid `expires_at`");
  const decision = readOptional(document, "decision", "object");
  return {
    status,
    ok: status === "succeeded",
    code: readText(document, "code"),
    message,
    result,
    replayed: isIn(EXECUTED, status),
    // A person who reconciles a call says how it ended, but cannot supply what it returned.
    resultOmitted: Boolean(document.result_omitted || (document.reconciled && result === null)),
    recorded: true,
    edited: document.edited === true,
    reason: readText(decision, "reason") || null,
    retry: decision?.retry === true,
    id: readId(document),
    callId: readOptional(document, "call_id", "string"),
    tool: read(document, "tool", "string"),
    url: oneLine(read(document, "url", "string")),
    expiresAt: expiry === null ? null : new Date(expiry),
  };
}

/** The emails of those who decided. There are none where policy did. */
export function readDeciders(document: Json): string[] {
  const emails = readOptional(readOptional(document, "decision", "object"), "by", "array") ?? [];
  return emails.map((email) => oneLine(String(email)));
}

/** The cursor of a list's next page. Only that is taken, so the token goes to no address but the configured one. */
export function readCursor(page: JsonObject): string | null {
  const next = readOptional(page, "next", "string");
  if (next === null) return null;
  const cursor = new URLSearchParams(next.split("?")[1]).get("cursor");
  if (cursor === null) throw unexpected("has no valid `next`");
  return cursor;
}
