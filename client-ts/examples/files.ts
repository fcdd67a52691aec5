/** Keeps each run's saved state in the current folder. A real agent would use its database. */

import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { NotSuspended, type Resume, ResumeWorker } from "secondkey-client";

const pathOf = (runKey: string) => `${encodeURIComponent(runKey)}.state`;

export function save(runKey: string, state: string | Buffer): void {
  writeFileSync(pathOf(runKey), state);
}

export function load(runKey: string): Buffer {
  if (!existsSync(pathOf(runKey))) throw new NotSuspended();
  return readFileSync(pathOf(runKey));
}

/** The examples' command line: `ask KEY`, or `resume`. */
export async function main(ask: (runKey: string) => Promise<void>, resume: (command: Resume) => Promise<void>) {
  const [command, runKey] = process.argv.slice(2);
  if (command === "ask" && runKey) await ask(runKey);
  else if (command === "resume") await new ResumeWorker(resume).runOnce({ wait: 60 });
  else {
    console.error("Give `ask KEY` or `resume`.");
    process.exitCode = 2;
  }
}
