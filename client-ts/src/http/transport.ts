/** One HTTP exchange. It uses Node's own modules, so an application's patched `fetch` never sees the token. */

import http from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { ConfigurationError } from "../base/errors.js";
import { systemCode } from "../base/state.js";
import { onAbort } from "../base/time.js";
import type { Settings } from "./settings.js";

/** The request may or may not have arrived, and is safe to send again. */
export class Outage extends Error {
  override name = "Outage";
}

export interface Exchange {
  path: string;
  /** With a body it is a POST, and without one a GET. */
  body: string | undefined;
  timeoutSeconds: number;
  signal: AbortSignal | undefined;
}

// Node's global agent may go through a proxy, which could not reach this machine's server and would see the token.
// The time limit closes idle connections before the server does.
const direct = new http.Agent({ keepAlive: true, timeout: 2000 });
const LOOPBACK = /^(localhost|\[::1\]|127(\.\d+){3})$/;

export async function exchange(
  settings: Settings,
  { path, body, timeoutSeconds, signal }: Exchange,
): Promise<{ status: number; body: string }> {
  signal?.throwIfAborted();
  const url = new URL(`${settings.url}/api/v1${path}`);
  const isPlain = url.protocol === "http:";
  const request = (isPlain ? http : https).request(url, {
    method: body === undefined ? "GET" : "POST",
    agent: isPlain && LOOPBACK.test(url.hostname) ? direct : undefined,
    headers: {
      Authorization: `Bearer ${settings.token}`,
      Accept: "application/json, application/problem+json",
      "Content-Type": "application/json",
      "User-Agent": "secondkey-client-ts",
    },
  });
  let timer = setTimeout(() => {
    // After a tool has blocked the event loop, timers fire before an answer that has long since arrived is read.
    timer = setTimeout(() => request.destroy(new Outage("a timeout")), 100);
  }, timeoutSeconds * 1000);
  const stopListening = onAbort(signal, () => request.destroy());
  try {
    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      request.on("response", resolve).on("error", reject).end(body);
    });
    return { status: response.statusCode ?? 0, body: await text(response) };
  } catch (error) {
    signal?.throwIfAborted();
    if (error instanceof Outage) throw error;
    const code = systemCode(error);
    if (/CERT|UNABLE_TO_VERIFY/.test(code)) {
      throw new ConfigurationError(
        `The certificate of ${settings.url} is not trusted (${code}). NODE_EXTRA_CA_CERTS can name your own authority.`,
      );
    }
    throw new Outage(code || "a broken connection");
  } finally {
    clearTimeout(timer);
    stopListening();
  }
}
