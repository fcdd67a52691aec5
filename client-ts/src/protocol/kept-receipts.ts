/**
 * An outbox on disk for receipts that the server has not yet accepted. The Python client shares it.
 *
 * A file holds the result and the claim id, so only its owner may read it. The claim id must be sent only in the
 * receipt: a claim with it would release the call a second time.
 */

import { randomBytes } from "node:crypto";
import { mkdir, open, readdir, readFile, rename, stat, unlink } from "node:fs/promises";
import { join } from "node:path";
import { digest } from "../base/digest.js";
import { InvalidCall, SecondkeyError, UnexpectedAnswer } from "../base/errors.js";
import { decode, encode, type JsonObject } from "../base/json.js";
import { errorText } from "../base/redaction.js";
import { stateFolder } from "../base/state.js";
import type { ApiSession } from "../http/session.js";
import { Outage } from "../http/transport.js";

const NAME = /^(\w{16})-(\w{16})-([0-9a-f-]{36})\.json$/;
// A receipt that the server does not know may be another runner's, so it is left for that runner this long.
const KEEP_MILLISECONDS = 30 * 86400 * 1000;

/** Whether the receipt is safely on disk. */
export async function keep(api: ApiSession, requestId: string, body: JsonObject): Promise<boolean> {
  const folder = stateFolder("receipts");
  const partial = join(folder, `partial-${randomBytes(8).toString("hex")}`);
  try {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    const file = await open(partial, "wx", 0o600);
    try {
      await file.writeFile(encode(body));
      await file.sync();
    } finally {
      await file.close();
    }
    await rename(partial, pathOf(api, requestId));
    return true;
  } catch (error) {
    await remove(partial);
    api.warn(`The receipt of request ${requestId} could not be kept for later: ${errorText(error)}`);
    return false;
  }
}

export function forget(api: ApiSession, requestId: string): Promise<void> {
  return remove(pathOf(api, requestId));
}

/** Try once to send each of this server's receipts. Failures are not thrown, as they belong to other calls. */
export async function sendAll(api: ApiSession): Promise<void> {
  const folder = stateFolder("receipts");
  for (const name of (await readdir(folder).catch(() => [])).sort()) {
    const [, server, token, requestId] = NAME.exec(name) ?? [];
    // One match is enough, since a token can be replaced and a server can have two addresses.
    const isOurs = server === tag(api.settings.url) || token === tag(api.settings.token);
    if (!requestId || !isOurs || api.refusedReceipts.has(name)) continue;
    const path = join(folder, name);
    try {
      if (await send(api, requestId, path)) await remove(path);
    } catch (error) {
      if (error instanceof Outage) return;
      // Another process has sent the file meanwhile, or a proxy gave its error page.
      if (!(error instanceof SecondkeyError) || error instanceof UnexpectedAnswer) continue;
      api.refusedReceipts.add(name);
      if (error.code === "receipt_conflict" || (await isOld(path))) {
        api.warn(`The server refused the kept receipt of request ${requestId}: ${error.message}`);
        await remove(path);
      }
    }
  }
}

/** Whether the same receipt might be accepted without its result. */
export function isAboutTheResult(error: unknown): error is SecondkeyError {
  return error instanceof InvalidCall || (error instanceof SecondkeyError && error.httpStatus === 413);
}

async function send(api: ApiSession, requestId: string, path: string): Promise<boolean> {
  const body = decode(await readFile(path, "utf8"));
  if (!body) throw new SecondkeyError(`${path} is damaged.`);
  const route = `/approvals/${requestId}/receipt`;
  const answer = await api.requestOnce(route, { body, brief: true }).catch((error) => {
    if (!isAboutTheResult(error)) throw error;
    api.warn(`The kept result of request ${requestId} was not stored: ${error.message}`);
    const bare = { claim_id: body.claim_id, outcome: body.outcome, result_omitted: true };
    return api.requestOnce(route, { body: bare, brief: true });
  });
  return answer.id === requestId;
}

async function isOld(path: string): Promise<boolean> {
  const details = await stat(path).catch(() => null);
  return details !== null && Date.now() - details.mtimeMs > KEEP_MILLISECONDS;
}

function remove(path: string): Promise<void> {
  return unlink(path).catch(() => {});
}

function pathOf({ settings }: ApiSession, requestId: string): string {
  return join(stateFolder("receipts"), `${tag(settings.url)}-${tag(settings.token)}-${requestId}.json`);
}

function tag(text: string): string {
  return digest(["kept receipt", text]).slice(0, 16);
}
