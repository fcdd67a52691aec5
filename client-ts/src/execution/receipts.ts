/** Builds a receipt from a tool's return value or exception. */

import { types } from "node:util";
import { isSame } from "../base/digest.js";
import { encode, isObject, type Json, type JsonObject, mapValues, plain } from "../base/json.js";
import { errorText, isSecretKey, MASK, safeError } from "../base/redaction.js";
import { leavesDoubt } from "./doubts.js";

const MAX_RESULT = 4 * 2 ** 20;
// More than for an exception, as a returned error often holds a program's output.
const MAX_RETURNED_TEXT = 8000;

export interface Receipt {
  readonly outcome: "succeeded" | "failed" | "unknown";
  /** The tool's return value, unconverted, for the caller. */
  readonly result: unknown;
  readonly error?: unknown;
  readonly isReturnedError?: boolean;
  /** It failed before its tool was entered, so it had no effect. */
  readonly notRun?: boolean;
}

export function receiptOfReturn(value: unknown): Receipt {
  if (value instanceof Error || types.isNativeError(value)) return receiptOfError(value);
  if (reportsError(value)) return { outcome: "failed", result: value, isReturnedError: true };
  return { outcome: "succeeded", result: value };
}

export function receiptOfError(error: unknown): Receipt {
  return { outcome: leavesDoubt(error) ? "unknown" : "failed", result: { error: errorText(error) }, error };
}

export function receiptOfNotRun(why: string): Receipt {
  return { outcome: "failed", result: { error: safeError(`The tool was not run: ${why}`) }, notRun: true };
}

/**
 * The receipt's result fields, and a warning if a replay will not get the whole result.
 * The result is copied, so that every retry sends the same body.
 */
export function storedForm(receipt: Receipt): { fields: JsonObject; loss: string | null } {
  let cause = "it is over the limit of 4 MiB";
  try {
    const whole = plain(receipt.result, "result", { convert: true });
    const result = receipt.isReturnedError ? maskedReport(whole) : whole;
    if (Buffer.byteLength(encode(result)) <= MAX_RESULT) {
      const isWhole = result === whole || isSame(result, whole);
      return {
        fields: receipt.notRun ? { result, not_run: true } : { result },
        loss: isWhole ? null : "is an error, so it is stored masked and cut",
      };
    }
  } catch (error) {
    // Reading a result can run the user's code, and the receipt must be sent whatever that throws.
    cause = errorText(error);
  }
  return { fields: { result_omitted: true }, loss: `is not stored (${cause})` };
}

export function reportsError(value: unknown): boolean {
  if (!isObject(value)) return false;
  try {
    const isFromSpawnSync = "pid" in value && "signal" in value && "output" in value;
    const exitCodes = [value.exitCode, value.exit_code, value.returncode];
    return (
      value.isError === true ||
      value.is_error === true ||
      exitCodes.some((code) => typeof code === "number" && code !== 0) ||
      (isFromSpawnSync && value.status !== 0)
    );
  } catch {
    return false;
  }
}

/** A returned error, with its text masked and cut. */
export function maskedReport(value: Json, key = ""): Json {
  if (typeof value === "string") {
    return isSecretKey(key) ? MASK : safeError(value, { limit: MAX_RETURNED_TEXT, escapeControls: false });
  }
  if (Array.isArray(value)) return value.map((item) => maskedReport(item, key));
  if (typeof value !== "object" || value === null) return value;
  // An MCP image or blob is not text, and a cut would make it invalid.
  const binary = "mimeType" in value ? ["data", "blob"] : "uri" in value ? ["blob"] : [];
  return mapValues(value, (item, name) => (binary.includes(name) ? item : maskedReport(item, name)));
}
