"""Throughput and latency of the approval cycle, over HTTP, on the production stack.

    python -m benchmarks.cycles [--seconds 6] [--rounds 3] [--embedded]

A cycle submits, waits, approves, claims and sends the receipt: five HTTP requests, in a run of its own. Throughput is
measured twice: with those runs opened beforehand, and with each cycle opening its own, in a sixth request.
"""

import asyncio
import json
import time
from argparse import ArgumentParser
from statistics import median
from typing import Any
from uuid import uuid4

import uvloop

from benchmarks.stack import Stack
from benchmarks.wire import Connection

AT_ONCE = 16
WARM_UP_SECONDS = 1.5
SAMPLES = 100
PARK_SECONDS = 0.03
ARGUMENTS = {"order": "A-1001", "amount": 4200, "note": "x" * 100}


class Pair:
    """A runner and a reviewer, each on a connection of its own."""

    def __init__(self, stack: Stack) -> None:
        self.runner, self.reviewer = Connection(stack.port, stack.runner), Connection(stack.port, stack.reviewer)

    async def open_run(self) -> str:
        return f"/runs/{(await self.runner.post('/runs', key=uuid4().hex))['id']}"

    async def cycle(self, park: float = 0, run: str | None = None) -> float:
        """Returns the time from sending the approval to the waiter having its answer."""
        run = run or await self.open_run()
        asked = await self.runner.post(f"{run}/approvals", call_id="1", tool="refund", arguments=ARGUMENTS)
        path, claim_id = f"/approvals/{asked['id']}", uuid4().hex
        await self.runner.send("GET", f"{path}?wait=30")
        await asyncio.sleep(park)
        decided = time.perf_counter()
        await self.reviewer.send("POST", f"{path}/decision", {"decision": "approve", "digest": asked["digest"]})
        assert (await self.runner.receive())["status"] == "approved"
        woke = time.perf_counter() - decided
        await self.reviewer.receive()
        assert (await self.runner.post(f"{path}/claim", claim_id=claim_id))["grant"]["arguments"] == ARGUMENTS
        await self._receipt(path, claim_id)
        return woke

    async def allowed_call(self, run: str) -> float:
        """Returns the time that the gate adds: a submission that also claims, and the receipt."""
        started, claim_id, arguments = time.perf_counter(), uuid4().hex, ARGUMENTS | {"amount": 5}
        asked = await self.runner.post(
            f"{run}/approvals", call_id=claim_id[:8], tool="refund", arguments=arguments, claim_id=claim_id
        )
        assert asked["grant"]
        await self._receipt(f"/approvals/{asked['id']}", claim_id)
        return time.perf_counter() - started

    async def _receipt(self, path: str, claim_id: str) -> None:
        done = await self.runner.post(f"{path}/receipt", claim_id=claim_id, outcome="succeeded", result="ok")
        assert done["status"] == "succeeded"


async def open_runs(stack: Stack, count: int) -> list[str]:
    async def some(pair: Pair) -> list[str]:
        return [await pair.open_run() for _ in range(count // AT_ONCE)]

    return [run for runs in await asyncio.gather(*(some(Pair(stack)) for _ in range(AT_ONCE))) for run in runs]


async def throughput(stack: Stack, seconds: float, runs: list[str]) -> dict[str, Any]:
    """Once `runs` are used up, each cycle opens its own."""
    done, stop_at = 0, time.monotonic() + WARM_UP_SECONDS + seconds

    async def loop(pair: Pair) -> None:
        nonlocal done
        while time.monotonic() < stop_at:
            await pair.cycle(run=runs.pop() if runs else None)
            done += 1

    async with asyncio.TaskGroup() as group:
        for _ in range(AT_ONCE):
            group.create_task(loop(Pair(stack)))
            # They arrive one by one, as runners do. All at once, most would land in whichever process woke first.
            await asyncio.sleep(WARM_UP_SECONDS / AT_ONCE)
        cpu, before, started = stack.cpu_seconds(), done, time.monotonic()
        await asyncio.sleep(stop_at - started)
        cycles, took, cpu_after = done - before, time.monotonic() - started, stack.cpu_seconds()
    each = {name: round(1000 * (cpu_after[name] - cpu[name]) / cycles, 2) for name in cpu}
    return {"cycles_a_second": round(cycles / took, 1), "cpu_ms_a_cycle": each}


async def latency(stack: Stack) -> dict[str, float]:
    # Several pairs in turn, so that waiter and approver meet in one web process and in two.
    pairs = [Pair(stack) for _ in range(10)]
    woke = [await pairs[n % len(pairs)].cycle(PARK_SECONDS) for n in range(SAMPLES)]
    run = await pairs[0].open_run()
    allowed = [await pairs[0].allowed_call(run) for _ in range(SAMPLES)]
    return {"wake_ms": round(1000 * median(woke), 2), "allowed_call_ms": round(1000 * median(allowed), 2)}


async def measure(stack: Stack, seconds: float, rounds: int) -> None:
    for _ in range(10):  # lets every process finish starting
        await asyncio.gather(*(Pair(stack).cycle() for _ in range(AT_ONCE)))
    for _ in range(rounds):
        opening = await throughput(stack, seconds, [])
        # More than it can use, as a cycle saves only one request in six.
        runs = await open_runs(stack, int(2 * opening["cycles_a_second"] * (WARM_UP_SECONDS + seconds)))
        await asyncio.sleep(2)  # for their events to be sealed
        figures = await throughput(stack, seconds, runs) | {"when_each_opens_its_run": opening["cycles_a_second"]}
        print(json.dumps(figures | await latency(stack)), flush=True)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=6)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--embedded", action="store_true", help="measure one process on SQLite instead")
    arguments = parser.parse_args()
    with Stack(workers=1, embedded=True) if arguments.embedded else Stack() as stack:
        uvloop.run(asyncio.wait_for(measure(stack, arguments.seconds, arguments.rounds), 900))


if __name__ == "__main__":
    main()
