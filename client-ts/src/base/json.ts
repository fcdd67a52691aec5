/** Strict JSON: it refuses values that would not survive a round trip, and keeps large integers exact as bigints. */

import { randomUUID } from "node:crypto";

export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

// Stops cycles and runaway recursion. The server applies its own, lower limit.
const MAX_DEPTH = 100;
// From here on JavaScript writes a number with an exponent, so nobody takes it for an exact integer.
const FIRST_WITH_EXPONENT = 1e21;

/** Names the place and the type of the offending value, and never quotes it. */
export class NotJson extends Error {
  override name = "NotJson";
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function mapValues<From, To>(
  object: Record<string, From>,
  change: (value: From, key: string) => To,
): Record<string, To> {
  // `fromEntries` keeps a key named `__proto__` as data.
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));
}

/**
 * A copy made of JSON's own types, which later changes to `value` cannot reach. Undefined properties are left out.
 * With `convert`, it accepts what `JSON.stringify` has a faithful form for, such as a Date.
 * With `wasParsed`, it came from `JSON.parse`, so even a number with an exponent may be a rounded integer.
 */
export function plain(value: unknown, path: string, { convert = false, wasParsed = false } = {}, depth = 0): Json {
  const inner = (item: unknown, step: string) => plain(item, path + step, { convert, wasParsed }, depth + 1);
  if (depth > MAX_DEPTH) throw new NotJson(`${path.slice(0, 60)}... is nested too deeply, or contains itself`);
  if (value === null || typeof value === "boolean" || typeof value === "bigint") return value;
  if (value === undefined && convert) return null;
  if (typeof value === "string") return checkedText(value, path);
  if (typeof value === "number") {
    if (!Number.isFinite(value)) throw new NotJson(`${path} is ${value}, which JSON cannot hold`);
    if (!convert && (wasParsed || Math.abs(value) < FIRST_WITH_EXPONENT) && isUnsafeInteger(value)) {
      throw new NotJson(`${path} is an integer past 2^53, which may have lost digits. Give it as a string or a bigint`);
    }
    return value;
  }
  if (Array.isArray(value)) return Array.from(value, (item, index) => inner(item, `[${index}]`));
  if (isObject(value)) {
    if (convert && typeof value.toJSON === "function") return inner(value.toJSON(), "");
    const prototype = Object.getPrototypeOf(value);
    const isLiteral = prototype === null || Object.getPrototypeOf(prototype) === null;
    if (isLiteral || (convert && Object.prototype.toString.call(value) === "[object Object]")) {
      const entries = Object.entries(value).filter(([, item]) => item !== undefined);
      return Object.fromEntries(
        entries.map(([key, item]) => [checkedText(key, path), inner(item, `[${JSON.stringify(key.slice(0, 60))}]`)]),
      );
    }
  }
  const type = isObject(value) ? value.constructor?.name : typeof value;
  throw new NotJson(`${path} is of type ${type}, which JSON cannot hold`);
}

export function encode(value: Json): string {
  if (typeof value === "bigint") return String(value);
  // Without the exponent it would be read back as a bigint, whose last digits the number never had.
  if (typeof value === "number" && isUnsafeInteger(value)) return value.toExponential();
  if (Array.isArray(value)) return `[${value.map(encode).join(",")}]`;
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  const members = Object.entries(value).map(([key, item]) => `${JSON.stringify(key)}:${encode(item)}`);
  return `{${members.join(",")}}`;
}

/** The object in `text`, or null if it holds anything else. An integer past 2^53 becomes a bigint. */
export function decode(text: string): JsonObject | null {
  try {
    const document: unknown = /\d{16}/.test(text) ? parseWithBigInts(text) : JSON.parse(text);
    return isObject(document) ? (document as JsonObject) : null;
  } catch {
    return null;
  }
}

/** `value`, with a bigint wherever `model` has one. JSON alone would turn `5n` into `5`. */
export function withBigIntsOf(model: Json | undefined, value: Json): Json {
  if (typeof model === "bigint" && Number.isSafeInteger(value)) return BigInt(value as number);
  if (Array.isArray(model) && Array.isArray(value)) {
    return value.map((item, index) => withBigIntsOf(model[index] ?? model[0], item));
  }
  if (!isObject(model) || !isObject(value)) return value;
  return mapValues(value, (item, key) => withBigIntsOf(model[key], item));
}

// Node 20 does not give a reviver the source text, so large integers pass through the parser as marked strings.
function parseWithBigInts(text: string): unknown {
  const marker = randomUUID();
  let isInString = false;
  const marked = text.replace(/\\.|"|-?\d[\d.eE+-]*/g, (token) => {
    if (token === '"') isInString = !isInString;
    const isLarge = !isInString && /^-?\d{16,}$/.test(token) && !Number.isSafeInteger(Number(token));
    return isLarge ? `"${marker}${token}"` : token;
  });
  return JSON.parse(marked, (_, value) =>
    typeof value === "string" && value.startsWith(marker) ? BigInt(value.slice(marker.length)) : value,
  );
}

function isUnsafeInteger(value: number): boolean {
  return Number.isInteger(value) && !Number.isSafeInteger(value);
}

function checkedText(text: string, path: string): string {
  if (/\p{Surrogate}/u.test(text)) throw new NotJson(`${path} holds a lone surrogate, which is not text`);
  return text;
}
