/** The crash storm's runner in TypeScript. It keeps the same journals as benchmarks/chaos/runner.py. */

import { randomBytes } from "node:crypto";
import { appendFileSync, existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { Client, currentGrant, type Outcome, SecondkeyError, Unavailable } from "secondkey-client";

/** From benchmarks/chaos/plan.py, which alone decides what is asked. */
interface Plan {
  runner: number;
  tasks: number;
  url: string;
  callsInARun: number;
  amounts: number[];
  forsakenAmount: number;
  forsakenSeconds: number;
  waitSeconds: number;
}

const plan: Plan = JSON.parse(process.argv[2] ?? "");
const runsJournal = `runs-${plan.runner}`;
const client = new Client({ url: plan.url, onWait: note, onWarning: () => {} });

const ended = new Map(entriesOf(runsJournal).map((entry) => [entry.key, entry.ended]));
const unfinished = [...ended.keys()].filter((key) => !ended.get(key));
const later: string[] = [];
let runsBegun = ended.size;

function add(journal: string, entry: object, { flush = false } = {}): void {
  // A kill can cut a write short. The first newline keeps that from spoiling the next entry.
  const at = (Date.now() + 1) / 1000; // rounded up, as the checks ask that no effect came before its approval
  appendFileSync(`${journal}.jsonl`, `\n${JSON.stringify({ ...entry, at })}\n`, { flush });
}

function contentOf(path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return "";
  }
}

function entriesOf(journal: string): { key: string; ended: boolean }[] {
  const lines = contentOf(`${journal}.jsonl`).split("\n");
  return lines.filter((line) => line.endsWith("}")).map((line) => JSON.parse(line));
}

function note<T extends Outcome>(outcome: T): T {
  const { callId: call, id, status, result, recorded, replayed } = outcome;
  add("answers", { call, id, status, result, recorded, replayed });
  return outcome;
}

async function refund(args: { order: string; amount: number }) {
  const result = { transfer: randomBytes(8).toString("hex") };
  add("effects", { call: args.order, arguments: args, result, key: currentGrant().idempotencyKey }, { flush: true });
  const [set, sprung] = [`trap-${plan.runner}.set`, `trap-${plan.runner}.sprung`];
  if (existsSync(set)) {
    renameSync(set, sprung);
    writeFileSync(sprung, args.order);
    while (contentOf(sprung) === args.order) await setTimeout(10);
  }
  return result;
}

function nextKey(): string | undefined {
  if (unfinished.length > 0) return unfinished.shift();
  if (existsSync("stop")) return later.shift();
  const number = runsBegun++;
  const key = `${plan.runner}.${number}`;
  add(runsJournal, { key, ended: false });
  if (number % 8 === 1) unfinished.push(key); // a second task races this one for every claim of the run
  return key;
}

async function forsake(key: string): Promise<void> {
  const deadline = () => new Date(Date.now() + plan.forsakenSeconds * 1000);
  await client.run(`${key}.empty`, { deadline: deadline() });
  const run = await client.run(key, { deadline: deadline() });
  await run.call(refund, { order: key, amount: plan.forsakenAmount }, { callId: key, wait: 0 }).then(note, (error) => {
    if (error.code !== "run_ended") throw error; // an outage can outlast the deadline
  });
}

async function finishes(key: string): Promise<boolean> {
  if (key.endsWith("0")) await forsake(`${key}.forsaken`);
  const run = await client.run(key);
  let isOpen = false;
  for (let place = 0; place < plan.callsInARun; place++) {
    const callId = `${key}.${place}`;
    const amount = plan.amounts[(Number(key.split(".")[1]) * plan.callsInARun + place) % plan.amounts.length] ?? 0;
    const { status } = note(await run.call(refund, { order: callId, amount }, { callId, wait: plan.waitSeconds }));
    isOpen ||= ["pending", "approved", "running"].includes(status);
  }
  if (isOpen) return false;
  await run.end();
  add(runsJournal, { key, ended: true });
  return true;
}

async function work(): Promise<void> {
  for (let key = nextKey(); key; key = nextKey()) {
    try {
      if (!(await finishes(key))) later.push(key);
    } catch (error) {
      // A client gives up early on a server that has never answered it.
      if (error instanceof Unavailable) later.push(key);
      else if (!(error instanceof SecondkeyError)) throw error;
      else add("errors", { error: `Run ${key}: ${error.message}`, run: key, code: error.code });
    }
  }
}

// Die with the storm.
process.stdin.on("end", () => process.exit(1)).resume();
await Promise.all(Array.from({ length: plan.tasks }, work));
process.exit(0);
