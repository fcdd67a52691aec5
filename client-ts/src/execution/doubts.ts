/** Decides whether a tool's exception means `unknown` (the remote side may have acted) rather than `failed`. */

import { isObject } from "../base/json.js";

type Link = Record<string, unknown>;

/** Raised before anything was sent. */
const NO_CONNECTION = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "UND_ERR_CONNECT_TIMEOUT"];
const DOUBTFUL_CODES = [
  ...["ECONNRESET", "ECONNABORTED", "EPIPE", "ETIMEDOUT", "ESOCKETTIMEDOUT", "EHOSTUNREACH", "ENETUNREACH"],
  ...["ABORT_ERR", "ERR_CANCELED", "ERR_STREAM_PREMATURE_CLOSE", "ERR_HTTP2_STREAM_ERROR", "ERR_HTTP2_SESSION_ERROR"],
  ...["UND_ERR_SOCKET", "UND_ERR_HEADERS_TIMEOUT", "UND_ERR_BODY_TIMEOUT", "UND_ERR_ABORTED"],
  "PROTOCOL_CONNECTION_LOST",
];
const DOUBTFUL_NAME = /Timeout|Abort|Connection|Network/;
/** Libraries that throw a plain Error or TypeError: `fetch`, `pg`, and many a hand-made time limit. */
const DOUBTFUL_MESSAGE = /^(fetch failed|terminated)$|connection (terminated|closed|lost)|socket hang up|timed out/i;

/** The whole chain counts: a retry that cannot connect may follow a first try that timed out. */
export function leavesDoubt(error: unknown): boolean {
  try {
    // A wrapper such as "fetch failed" is thrown whether or not a connection was made. Its causes say which.
    return chainOf(error).some((link) => looksDoubtful(link) && !chainOf(link).some(neverConnected));
  } catch {
    return true;
  }
}

function looksDoubtful(link: Link): boolean {
  return (
    DOUBTFUL_CODES.includes(String(link.code)) ||
    DOUBTFUL_NAME.test(`${link.name} ${link.constructor?.name}`) ||
    DOUBTFUL_MESSAGE.test(String(link.message)) ||
    link.killed === true || // a child process that was stopped halfway
    link.timedOut === true ||
    link.isInDoubt === true
  );
}

function neverConnected(link: Link): boolean {
  return NO_CONNECTION.includes(String(link.code)) || link.syscall === "connect";
}

/** The error, and every error that it wraps. */
export function chainOf(error: unknown): Link[] {
  const found = new Set([error].filter(isObject));
  for (const link of found) {
    const members = Array.isArray(link.errors) ? link.errors : [];
    for (const each of [link.cause, link.error, link.detail, ...members].filter(isObject)) found.add(each);
  }
  return [...found];
}
