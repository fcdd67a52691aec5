/** Sends the receipt of a tool that has run. The caller gets the result even if sending fails. */

import { ConfigurationError, SecondkeyError, Unavailable, UnexpectedAnswer } from "../base/errors.js";
import type { JsonObject } from "../base/json.js";
import type { Outcome } from "../base/outcome.js";
import { type Receipt, storedForm } from "../execution/receipts.js";
import { readRequest, unexpected } from "../http/responses.js";
import type { ApiSession } from "../http/session.js";
import { Outage } from "../http/transport.js";
import * as keptReceipts from "./kept-receipts.js";

const CODES = { succeeded: null, failed: "tool_execution_failed", unknown: "tool_outcome_unknown" };

export class ReceiptSender {
  readonly #api: ApiSession;
  readonly #request: Outcome;
  readonly #claimId: string;
  readonly #signal: AbortSignal | undefined;
  #isKept = false;

  /** `signal` ends the retries, and never the first try. */
  constructor(api: ApiSession, request: Outcome, claimId: string, signal: AbortSignal | undefined) {
    this.#api = api;
    this.#request = request;
    this.#claimId = claimId;
    this.#signal = signal;
  }

  async record(receipt: Receipt): Promise<Outcome> {
    let { fields, loss } = storedForm(receipt);
    const stored = await this.#store(receipt, fields)
      .catch((error) => {
        if (!("result" in fields && keptReceipts.isAboutTheResult(error))) throw error;
        fields = { result_omitted: true };
        loss = `is not stored (${error.message})`;
        return this.#store(receipt, fields);
      })
      .catch((error) => this.#unrecorded(receipt, error));
    if (loss) this.#api.warn(`The result of ${stored.tool} ${loss}. A rerun will not get it whole. See ${stored.url}`);
    return { ...stored, result: receipt.result, resultOmitted: !("result" in fields), replayed: false };
  }

  async #store({ outcome }: Receipt, fields: JsonObject): Promise<Outcome> {
    const body = { claim_id: this.#claimId, outcome, ...fields };
    let hasFailed = false;
    const attempt = () =>
      this.#send(body).catch(async (error) => {
        // Save it to disk at the first failure, as the process may be killed during the retries.
        if (!hasFailed && mayBeAcceptedLater(error)) {
          hasFailed = true;
          this.#isKept = await keptReceipts.keep(this.#api, this.#request.id, body);
        }
        throw error;
      });
    const stored = await this.#api.retrying(attempt, { signal: this.#signal });
    await this.#forget();
    return stored;
  }

  async #send(body: JsonObject): Promise<Outcome> {
    const { id } = this.#request;
    try {
      const brief = this.#signal?.aborted;
      const stored = readRequest(await this.#api.requestOnce(`/approvals/${id}/receipt`, { body, brief }));
      if (stored.id !== id || stored.status !== body.outcome) throw unexpected("does not confirm the receipt");
      return stored;
    } catch (error) {
      if (!(error instanceof UnexpectedAnswer) || error.httpStatus === 413) throw error;
      // The tool has already run, so a malformed answer is retried like an outage.
      throw new Outage("an answer that does not confirm the receipt");
    }
  }

  async #forget(): Promise<void> {
    if (this.#isKept) await keptReceipts.forget(this.#api, this.#request.id);
    this.#isKept = false;
  }

  async #unrecorded({ outcome: status }: Receipt, cause: unknown): Promise<Outcome> {
    if (!mayBeAcceptedLater(cause)) await this.#forget();
    const message = [
      `The outcome of ${this.#request.tool} is '${status}', but Secondkey has not confirmed its receipt`,
      "and may show it as unknown. Do not repeat the call.",
      ...(this.#isKept ? ["The receipt is kept on this machine, and will be sent later."] : []),
      ...(cause instanceof SecondkeyError ? [cause.message] : []),
    ].join(" ");
    this.#api.warn(`${message} See ${this.#request.url}`);
    return { ...this.#request, status, ok: status === "succeeded", code: CODES[status], message, recorded: false };
  }
}

/** Whether a receipt is worth keeping: it did not arrive, or only the token was refused. */
function mayBeAcceptedLater(error: unknown): boolean {
  return !(error instanceof SecondkeyError) || error instanceof Unavailable || error instanceof ConfigurationError;
}
