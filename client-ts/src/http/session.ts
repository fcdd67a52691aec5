/** The API session: sends requests, turns HTTP errors into exceptions, and retries outages with backoff. */

import {
  ConfigurationError,
  InvalidCall,
  Paused,
  SecondkeyError,
  Unavailable,
  UnexpectedAnswer,
} from "../base/errors.js";
import { decode, encode, type JsonObject } from "../base/json.js";
import { oneLine } from "../base/redaction.js";
import { now, sleep } from "../base/time.js";
import type { Settings } from "./settings.js";
import { exchange, Outage } from "./transport.js";

export const BRIEF_SECONDS = 5;
// A server that has never answered is more likely a wrong address than a restart.
const FIRST_CONTACT_SECONDS = 10;
const RESPONSE_SECONDS = 30;
const FIRST_BACKOFF_SECONDS = 0.1;
const LONGEST_BACKOFF_SECONDS = 3;
const MAX_BODY = 16 * 2 ** 20;

export type Body = { [field: string]: JsonObject[string] | undefined };

export interface RequestOptions {
  /** Makes it a POST. Fields that are null or undefined are left out. */
  body?: Body;
  /** Give up soon, so as not to delay a process that is exiting. */
  brief?: boolean;
  /** How many seconds the server may wait before it answers. */
  longPoll?: number;
  signal?: AbortSignal;
}

export class ApiSession {
  /** The kept receipts that the server has refused from this token, which are not sent again. */
  readonly refusedReceipts = new Set<string>();
  readonly #settings: Settings;
  readonly #retrySeconds: number;
  readonly #onWarning: (message: string) => void;
  #hasAnswered = false;

  constructor(settings: Settings, retrySeconds: number, onWarning: (message: string) => void) {
    this.#settings = settings;
    this.#retrySeconds = retrySeconds;
    this.#onWarning = onWarning;
  }

  get settings(): Settings {
    return this.#settings;
  }

  warn(message: string): void {
    try {
      this.#onWarning(message);
    } catch {
      // A broken logger must not cost a caller the result of a tool that has run.
    }
  }

  /** Retries through outages, which is safe because every route is idempotent. */
  request(path: string, options: RequestOptions = {}): Promise<JsonObject> {
    return this.retrying(() => this.requestOnce(path, options), options);
  }

  async retrying<T>(attempt: () => Promise<T>, { brief, signal }: RequestOptions = {}): Promise<T> {
    const patience = brief ? BRIEF_SECONDS : this.#hasAnswered ? Infinity : FIRST_CONTACT_SECONDS;
    const limit = Math.min(this.#retrySeconds, patience);
    let since: number | undefined;
    let hasWarned = false;
    for (let backoff = FIRST_BACKOFF_SECONDS; ; backoff = Math.min(backoff * 2, LONGEST_BACKOFF_SECONDS)) {
      let cause: string;
      try {
        return await attempt();
      } catch (error) {
        if (!(error instanceof Outage)) throw error;
        cause = error.message;
      }
      since ??= now();
      const lasted = now() - since;
      if (lasted >= limit) {
        throw new Unavailable(
          `Secondkey at ${this.#settings.url} gave no answer in ${limit} s of trying (${cause}). ` +
            "Check that it is running, and that SECONDKEY_URL is its address.",
        );
      }
      if (lasted > 1 && !hasWarned) {
        hasWarned = true;
        this.warn(`${this.#settings.url} is not answering (${cause}). Trying for up to ${limit} s.`);
      }
      // Jitter keeps the clients of a restarted server from all coming back at once.
      await sleep(Math.min((backoff * (1 + Math.random())) / 2, limit - lasted), signal);
    }
  }

  async requestOnce(path: string, { body, brief, longPoll = 0, signal }: RequestOptions = {}): Promise<JsonObject> {
    const timeoutSeconds = longPoll + (brief ? BRIEF_SECONDS : RESPONSE_SECONDS);
    const response = await exchange(this.#settings, { path, body: body && encoded(body), timeoutSeconds, signal });
    const { status } = response;
    if ([502, 503, 504].includes(status)) throw new Outage(`HTTP ${status}`);
    const document = decode(response.body) ?? {};
    if ([200, 201].includes(status) && Object.keys(document).length > 0) {
      this.#hasAnswered = true;
      return document;
    }
    if (status >= 400 && status < 500 && typeof document.code === "string") throw this.#refusal(status, document);
    throw new UnexpectedAnswer(
      `${this.#settings.url} answered ${path} with HTTP ${status} and no document of Secondkey's API. ` +
        "Check that SECONDKEY_URL is the server's address; redirects are not followed.",
      { httpStatus: status },
    );
  }

  #refusal(httpStatus: number, problem: JsonObject): SecondkeyError {
    const code = oneLine(String(problem.code)).slice(0, 100);
    const detail = oneLine(String(problem.detail || "The request was refused.")).slice(0, 1000);
    if (httpStatus === 401) {
      return new ConfigurationError(
        `Secondkey at ${this.#settings.url} does not accept this token. Check that SECONDKEY_TOKEN is a current ` +
          `token of an enabled runner, or run \`secondkey-client login\` again. It said: ${detail}`,
        { code, httpStatus },
      );
    }
    const Kind = [400, 413].includes(httpStatus) ? InvalidCall : code === "paused" ? Paused : SecondkeyError;
    return new Kind(`${detail} (${code})`, { code, httpStatus });
  }
}

function encoded(body: Body): string {
  const given = Object.entries(body).filter(([, value]) => value !== undefined && value !== null);
  const text = encode(Object.fromEntries(given) as JsonObject);
  // A server may hang up on an oversized body, which would pass for an outage.
  if (Buffer.byteLength(text) > MAX_BODY) {
    throw new InvalidCall("The request is over the limit of 16 MiB.", { code: "too_large" });
  }
  return text;
}
