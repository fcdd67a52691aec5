/**
 * Digests of JSON values. The text that is hashed is that of Python's `json.dumps(value, sort_keys=True)`, so both
 * clients name call ids and kept receipts alike. A change here would make a rerun repeat its calls.
 */

import { createHash } from "node:crypto";
import type { Json } from "./json.js";

export function digest(value: Json): string {
  return createHash("sha256").update(canonical(value)).digest("hex");
}

/** Equal as the server sees it: the order of keys does not count, and neither does `1` against `1n`. */
export function isSame(one: Json, other: Json): boolean {
  return canonical(one) === canonical(other);
}

function canonical(value: Json): string {
  if (typeof value === "string") {
    return JSON.stringify(value).replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  }
  if (typeof value === "number") {
    if (Number.isInteger(value)) return String(BigInt(value));
    return Math.abs(value) < 1e-4 ? value.toExponential().replace(/e-(\d)$/, "e-0$1") : String(value);
  }
  if (typeof value !== "object" || value === null) return String(value);
  if (Array.isArray(value)) return `[${value.map(canonical).join(", ")}]`;
  const byCodePoint = Object.entries(value).sort(([a], [b]) => Buffer.compare(Buffer.from(a), Buffer.from(b)));
  return `{${byCodePoint.map(([key, item]) => `${canonical(key)}: ${canonical(item)}`).join(", ")}}`;
}
