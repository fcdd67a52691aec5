/**
 * What only the TypeScript client has to get right. tests/client/typescript/test_package.py runs this file against the
 * packed package, outside the checkout, with a server on which `lookup` is allowed and `refund` gets approved.
 */

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { test } from "node:test";
import { inspect } from "node:util";
import { Client, ConfigurationError, currentGrant, gated, InvalidCall, ResumeWorker } from "secondkey-client";

const client = new Client({ onWarning: () => {} });
const run = await client.run("invoice-42");
const lookup = (args: object) => args;
const allowed = { tool: "lookup" };

test("a reviewed call runs", async () => {
  const refund = ({ amount }: { order: string; amount: number }) => ({ refunded: amount });
  const outcome = await run.call(refund, { order: "A-1", amount: 120 }, { callId: "refund-A-1" });
  assert.deepEqual(
    [outcome.status, outcome.code, outcome.result, outcome.replayed],
    ["succeeded", null, { refunded: 120 }, false],
  );
});

test("a tool that blocks the event loop uses up no grant of the calls made beside it", async () => {
  const blocking = await client.run("blocking");
  const script = `
    const headers = { Authorization: "Bearer " + process.env.SECONDKEY_TOKEN };
    const response = await fetch(process.env.SECONDKEY_URL + "/api/v1/approvals?run=${blocking.id}", { headers });
    console.log((await response.json()).results.length);`;
  const countClaimed = (_: object) => Number(spawnSync(process.execPath, ["--input-type=module", "-e", script]).stdout);
  const outcomes = await Promise.all([1, 2, 3].map((n) => blocking.call(countClaimed, { n }, allowed)));
  assert.deepEqual(
    outcomes.map(({ result }) => result),
    [1, 2, 3],
  );
});

test("what cannot be sent as written is refused before anyone is asked", async () => {
  const loop: Record<string, unknown> = {};
  loop.loop = loop;
  for (const value of [2 ** 53, -(2 ** 63), Number.NaN, new Date(), new Map(), [undefined], "\ud800", () => 1, loop]) {
    await assert.rejects(run.call(lookup, { value }), InvalidCall);
  }
  await assert.rejects(run.call(lookup, [1]), /must be an object/);
  await assert.rejects(run.call(lookup, {}, { call_id: "1" } as never), /Unknown option "call_id"/);
  await assert.rejects(run.call(lookup, {}, { wait: -1 }), InvalidCall);
  await assert.rejects(
    run.call(() => 1),
    /no name/,
  );
  await assert.rejects(
    run.call(async function* lookup() {}),
    /generator/,
  );
  await assert.rejects(run.call(lookup, {}, { signal: AbortSignal.abort("Gone.") }), /Gone/);
  await assert.rejects(client.run("other", { deadline: 60 as never }), /must be a Date/);
  await assert.rejects(gated(lookup)({}), ConfigurationError);
  assert.throws(currentGrant, ConfigurationError);
});

test("the tool gets the arguments as they were at the call, with their types", async () => {
  const args = { small: 5n, large: [2n ** 64n], float: 1e21, absent: undefined };
  const outcome = run.call(lookup, args);
  args.large.push(1n);
  assert.deepEqual((await outcome).result, { small: 5n, large: [2n ** 64n], float: 1e21 });
});

test("the caller gets the tool's own value, and a replay its JSON form", async () => {
  class Order {
    at = new Date(0);
    ids = [2 ** 60, 2n ** 60n + 1n];
  }
  const order = new Order();
  const call = () => run.call(() => order, {}, { ...allowed, callId: "order" });
  assert.equal((await call()).result, order);
  assert.deepEqual((await call()).result, { at: "1970-01-01T00:00:00.000Z", ids: order.ids });
});

test("a connection that broke is unknown, and one that was never made has failed", async () => {
  const server = createServer((request) => request.socket.destroy()).listen(0, "127.0.0.1");
  await once(server, "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  assert.equal((await run.call(() => fetch(url), { n: 1 }, allowed)).status, "unknown");
  await once(server.close(), "close");
  assert.equal((await run.call(() => fetch(url), { n: 2 }, allowed)).status, "failed");
  assert.equal((await run.call(() => spawnSync("false"), { n: 3 }, allowed)).status, "failed");
  assert.equal((await run.call(() => Promise.reject(null), { n: 4 }, allowed)).status, "failed");
});

test("a tool that ignores an abort lets its caller go, and its result is still recorded", async () => {
  const caller = new AbortController();
  const finished = new EventTarget();
  const stubborn = async () => {
    caller.abort();
    await once(finished, "go");
    return "late";
  };
  await assert.rejects(run.call(stubborn, { n: 5 }, { ...allowed, signal: caller.signal }), { name: "AbortError" });
  finished.dispatchEvent(new Event("go"));
  const { result, replayed } = await run.call(stubborn, { n: 5 }, allowed);
  assert.deepEqual([result, replayed], ["late", true]);
});

test("printing shows no token, arguments or unmasked error", async () => {
  const outcome = await run.call(() => Promise.reject(new Error("password=hunter2")), { key: "hunter2" }, allowed);
  assert.deepEqual([String(outcome.error), outcome.arguments], ["Error: password=hunter2", { key: "hunter2" }]);
  const printed = inspect([client, run, outcome], { depth: 9 }) + JSON.stringify([client, run, outcome]);
  assert.ok(!printed.includes("hunter2") && !printed.includes(String(process.env.SECONDKEY_TOKEN)));
});

test("an abort ends the resume worker", async () => {
  await new ResumeWorker(() => assert.fail(), client).run({ signal: AbortSignal.timeout(20) });
});
