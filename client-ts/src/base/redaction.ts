/** Makes other people's text safe to show: no terminal controls, no obvious secrets, bounded. */

import { isObject } from "./json.js";
import { TOKEN } from "./token-shapes.js";

export const MASK = "[masked]";
const MAX_ERROR = 2000;

// Controls other than tab and newline, bidi overrides, line separators, lone surrogates and tag characters.
const CONTROLS = /(?![\t\n])[\p{Cc}\u2028-\u202e\u2066-\u2069\p{Surrogate}\u{e0000}-\u{e007f}]/gu;
const SECRET_NAME =
  "pass(?:word|wd|phrase)|pwd|secret|token|credentials?|authorization|cookie|(?:api|access|private)[_-]?key";
const SECRET_KEY = new RegExp(`${SECRET_NAME}|(?<![a-z])(?:pass|pin|otp|cvv|cvc|auth)(?![a-z])`, "i");
// Each pattern's first group is kept, such as `password=`. The rest of the match is masked.
const SECRETS = [
  /()-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----.*?(?:-----END [A-Z ]{0,30}KEY-----|$)/gs,
  /(:\/\/[^\s/:@]{0,256}:)[^\s/]{1,512}(?=@)/g,
  /(\b(?:bearer|basic) )(?=[a-z]{0,64}[\d_=+/.~-]|[a-z]{16})[\w.~+/=-]{8,}/gi,
  new RegExp(
    String.raw`((?:${SECRET_NAME})[\w-]{0,32}["']?[ \t]{0,4}[=:][ \t]{0,4}|--(?:${SECRET_NAME})["', ]{1,4})` +
      String.raw`(?:"[^"\n]{0,512}"|'[^'\n]{0,512}'|(?:(?:bearer|basic|token) )?[^\s&]+)`,
    "gi",
  ),
  /()\b(?:[sr]k[_-]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|whsec_|hf_|npm_|AIza|eyJ)[\w.-]{16,}/g,
  /()secondkey_[\w-]{43}/g,
  /()\b(?:AKIA|ASIA)[A-Z0-9]{16}\b/g,
  /()(?<!\d)\d{8,12}:[\w-]{35}/g,
];

export function printable(text: string): string {
  return text.replace(CONTROLS, (control) => `\\u{${control.codePointAt(0)?.toString(16)}}`);
}

export function oneLine(text: string): string {
  return printable(text).replaceAll("\n", "\\n");
}

export function isSecretKey(key: string): boolean {
  return SECRET_KEY.test(key);
}

/**
 * Call ids are derived from this and `isSecretKey`, so neither may ever change its answer: if an id shifted, a script
 * that is run again would repeat its call. New shapes go in token-shapes.ts.
 */
export function masked(text: string): string {
  return SECRETS.reduce((rest, pattern) => rest.replace(pattern, `$1${MASK}`), text);
}

/** Anything can be thrown, even an object whose properties throw. */
export function errorText(error: unknown): string {
  try {
    if (!isObject(error)) return safeError(String(error));
    const name = typeof error.name === "string" ? error.name : "Error";
    const detail = typeof error.message === "string" ? error.message : JSON.stringify(error);
    return safeError(detail ? `${name}: ${detail}` : name);
  } catch {
    return "Error";
  }
}

export function safeError(whole: string, { limit = MAX_ERROR, escapeControls = true } = {}): string {
  // Mask before cutting, so that a secret that straddles the limit is still recognised.
  const hidden = masked(cut(whole, limit * 10).replace(TOKEN, MASK));
  const text = escapeControls ? printable(hidden) : hidden;
  const isCut = text.length > limit || whole.length > limit * 10;
  return isCut ? `${cut(text, limit)}... (cut from ${whole.length} characters)` : text;
}

/** Never between the halves of a surrogate pair, which the server would refuse. */
function cut(text: string, length: number): string {
  return text.slice(0, length).replace(/[\ud800-\udbff]$/, "");
}
