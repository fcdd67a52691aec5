/** The worker loop that wakes suspended agents when their requests have been decided. */

import { checkOptionNames, hasCode, InvalidCall, Paused } from "./base/errors.js";
import type { Json } from "./base/json.js";
import { EXECUTED, isIn } from "./base/outcome.js";
import { errorText } from "./base/redaction.js";
import { isSeconds, LONG_POLL_SECONDS, now, PAUSE_POLL_SECONDS, sleep } from "./base/time.js";
import { Client, connectionOf } from "./client.js";
import { chainOf } from "./execution/doubts.js";
import { isRunOpen, read, readCursor, readDeciders, readId, readOptional, readText } from "./http/responses.js";
import type { ApiSession } from "./http/session.js";

/** Between passes that finish no command. */
const POLL_SECONDS = 1;
const FIRST_BACKOFF_SECONDS = 0.25;
const LONGEST_BACKOFF_SECONDS = 60;

/** A hint to look at a run again. It releases nothing: the resumed agent asks Secondkey itself. */
export interface Resume {
  readonly id: string;
  readonly run: string;
  readonly runKey: string;
  readonly runStatus: string;
  readonly approval: string;
  readonly callId: string | null;
  /** The request's status when the command was written. */
  readonly status: string;
  /** `approve` or `deny`, and null where the request ended without a decision. */
  readonly verdict: string | null;
  /** The emails of those who decided. */
  readonly decidedBy: readonly string[];
  readonly reason: string | null;
  /** Who recorded what became of an unknown outcome. */
  readonly reconciledBy: string | null;
}

/** Thrown by a resume function when no saved state knows of the call yet. The command is tried again. */
export class NotSuspended extends Error {
  override name = "NotSuspended";
}

/** Calls `resume` with each of the runner's resume commands, and acknowledges those for which it returns. */
export class ResumeWorker {
  readonly #resume: (command: Resume) => unknown;
  readonly #api: ApiSession;
  /** For each command that could not be finished: its last backoff, and when that is over. */
  readonly #postponed = new Map<string, { backoff: number; until: number }>();

  constructor(resume: (command: Resume) => unknown, client: Client = new Client()) {
    this.#resume = resume;
    this.#api = connectionOf(client).api;
  }

  /** Work until `signal` aborts. Outages are ridden out, and a rejected token is thrown. */
  async run(options: { signal?: AbortSignal } = {}): Promise<void> {
    checkOptionNames(options, ["signal"]);
    const { signal } = options;
    while (!signal?.aborted) {
      let done: Resume[] = [];
      try {
        done = await this.runOnce({ wait: LONG_POLL_SECONDS, signal });
      } catch (error) {
        if (signal?.aborted) return;
        if (!hasCode(error, "unavailable", "unexpected_answer")) throw error;
        this.#api.warn(`The resume worker will try again: ${error.message}`);
      }
      // The long poll returns at once while any command is listed, postponed or not.
      if (done.length === 0) await sleep(POLL_SECONDS, signal).catch(() => {});
    }
  }

  /** One pass, after waiting up to `wait` seconds (at most 60) for a command. Gives those acknowledged. */
  async runOnce(options: { wait?: number; signal?: AbortSignal } = {}): Promise<Resume[]> {
    checkOptionNames(options, ["wait", "signal"]);
    const { wait = 0, signal } = options;
    if (!isSeconds(wait)) throw new InvalidCall("wait must be a number of seconds, 0 or more.");
    const longPoll = Math.floor(Math.min(wait, 60));
    const done: Resume[] = [];
    const unlisted = new Set(this.#postponed.keys());
    for (let query: string | null = `wait=${longPoll}`; query !== null; ) {
      const page = await this.#api.request(`/resumes?${query}`, { longPoll, signal });
      for (const command of read(page, "results", "array").map(readCommand)) {
        signal?.throwIfAborted();
        unlisted.delete(command.id);
        if (!(await this.#deliver(command, signal))) continue;
        // Sent even after an abort, as the work is done.
        const ack = () => this.#api.requestOnce(`/resumes/${command.id}/ack`, { body: {} });
        await this.#api.retrying(ack, { signal });
        done.push(command);
      }
      const cursor = readCursor(page);
      query = cursor === null ? null : `cursor=${encodeURIComponent(cursor)}`;
    }
    for (const id of unlisted) this.#postponed.delete(id);
    return done;
  }

  async #deliver(command: Resume, signal: AbortSignal | undefined): Promise<boolean> {
    const { backoff, until } = this.#postponed.get(command.id) ?? { backoff: 0, until: 0 };
    if (now() < until) return false;
    let longer = Math.min(Math.max(backoff * 2, FIRST_BACKOFF_SECONDS), LONGEST_BACKOFF_SECONDS);
    const run = `Run ${JSON.stringify(command.runKey)}`;
    try {
      await this.#resume(command);
      return true;
    } catch (error) {
      // A framework may wrap what a tool throws.
      const paused = chainOf(error).find((link) => link instanceof Paused);
      if (error instanceof NotSuspended) {
        if (await this.#isMoot(command, backoff === LONGEST_BACKOFF_SECONDS, signal)) return true;
        if (backoff < longer && longer === LONGEST_BACKOFF_SECONDS) {
          this.#api.warn(`${run} has no saved state that waits for call ${JSON.stringify(command.callId)}.`);
        }
      } else if (paused) {
        if (!backoff) this.#api.warn(`${run} waits for a pause to be lifted. ${paused.message}`);
        longer = PAUSE_POLL_SECONDS; // no backoff: the approval's deadline runs on
      } else {
        this.#api.warn(`${run} was not resumed, and is due in ${longer} s: ${errorText(error)}`);
      }
    }
    this.#postponed.set(command.id, { backoff: longer, until: now() + longer });
    return false;
  }

  /** Whether no state will ever wait for the call: its agent has run it, or its run is long over. */
  async #isMoot(command: Resume, isOverdue: boolean, signal: AbortSignal | undefined): Promise<boolean> {
    if (isOverdue && !isRunOpen(command.runStatus)) return true;
    const request = await this.#api.request(`/approvals/${command.approval}`, { signal });
    return isIn(EXECUTED, read(request, "status", "string"));
  }
}

function readCommand(document: Json): Resume {
  const decision = readOptional(document, "decision", "object");
  return {
    id: readId(document),
    run: readId(document, "run"),
    runKey: read(document, "run_key", "string"),
    runStatus: read(document, "run_status", "string"),
    approval: readId(document, "approval"),
    callId: readOptional(document, "call_id", "string"),
    status: read(document, "status", "string"),
    verdict: readOptional(decision, "verdict", "string"),
    decidedBy: readDeciders(document),
    reason: readText(decision, "reason"),
    reconciledBy: readText(document, "reconciled_by"),
  };
}
