import { Worker } from "node:worker_threads";
import { errorText } from "../base/redaction.js";
import type { RunState } from "../http/responses.js";
import type { ApiSession } from "../http/session.js";

/** Beats from a thread, so that a tool that blocks the event loop does not get its run abandoned. Gives its stop. */
export function startHeartbeat(api: ApiSession, run: RunState): () => void {
  const workerData = { settings: api.settings, run };
  // Some of the parent's options, such as --input-type, would keep a worker from starting.
  const worker = new Worker(new URL("./heartbeat-thread.js", import.meta.url), { workerData, execArgv: [] });
  let isStopped = false;
  worker.on("error", (error) => {
    if (!isStopped) api.warn(`The heartbeats of run ${run.id} have stopped: ${errorText(error)}`);
  });
  worker.unref();
  return () => {
    isStopped = true;
    void worker.terminate();
  };
}
