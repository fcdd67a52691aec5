/** The worker thread that tells the server that a run's process is alive. A refusal ends it. */

import { workerData } from "node:worker_threads";
import { UnexpectedAnswer } from "../base/errors.js";
import { sleep } from "../base/time.js";
import type { RunState } from "../http/responses.js";
import { ApiSession } from "../http/session.js";
import type { Settings } from "../http/settings.js";
import { Outage } from "../http/transport.js";

// With four, two in a row can be lost without harm.
const BEATS_PER_TIMEOUT = 4;

const { settings, run } = workerData as { settings: Settings; run: RunState };
const api = new ApiSession(settings, 0, () => {});

for (;;) {
  try {
    await api.requestOnce(`/runs/${run.id}/heartbeat`, { body: { attempt: run.attempt }, brief: true });
  } catch (error) {
    // The next beat is the retry.
    if (!(error instanceof Outage || error instanceof UnexpectedAnswer)) throw error;
  }
  await sleep(Math.max(Number(run.heartbeatSeconds) / BEATS_PER_TIMEOUT, 0.05));
}
