"""Very many waiting callers, in processes of their own, as each takes an open file."""

import asyncio
import multiprocessing
from contextlib import ExitStack
from typing import Any
from uuid import UUID

import uvloop

from benchmarks.wire import Connection

IN_A_PROCESS = 5000
ARRIVING_AT_ONCE = 25
_ARRIVED, _WAITING, _ANSWERED = range(3)


class Crowd(ExitStack):
    """Each caller waits for one request, and again when a wait ends unchanged. One that gets a 503 gives up."""

    def __init__(self, port: int, token: str, ids: list[UUID]) -> None:
        super().__init__()
        self._size, self._counts, context = len(ids), [], multiprocessing.get_context("spawn")
        for number, start in enumerate(range(0, len(ids), IN_A_PROCESS)):
            self._counts.append(counts := context.RawArray("i", 3))
            # One address has too few ports for 50,000 connections.
            options = (port, token, f"127.0.0.{number + 2}", ids[start : start + IN_A_PROCESS], counts)
            process = context.Process(target=_hold, args=options, daemon=True)
            process.start()
            self.callback(process.kill)

    def has_arrived(self) -> bool:
        return self._total(_ARRIVED) == self._size

    def waiting(self) -> int:
        return self._total(_WAITING)

    def answered(self) -> int:
        return self._total(_ANSWERED)

    def _total(self, which: int) -> int:
        return sum(counts[which] for counts in self._counts)


def _hold(port: int, token: str, source: str, ids: list[UUID], counts: Any) -> None:
    async def wait(connection: Connection, path: str) -> None:
        counts[_WAITING] += 1
        try:
            while (await connection.receive())["status"] == "pending":
                await connection.send("GET", path)
            counts[_ANSWERED] += 1
        except (RuntimeError, EOFError, OSError):
            pass
        finally:
            counts[_WAITING] -= 1
            connection.close()

    async def arrive() -> None:
        async with asyncio.TaskGroup() as group:
            for start in range(0, len(ids), ARRIVING_AT_ONCE):
                for each in (batch := ids[start : start + ARRIVING_AT_ONCE]):
                    connection, path = Connection(port, token, source), f"/approvals/{each}?wait=60"
                    await connection.send("GET", path)
                    group.create_task(wait(connection, path))
                probe = Connection(port, token, source)
                await probe.get(f"/approvals/{each}")  # it queues behind them, so they are parked when it is answered
                probe.close()
                counts[_ARRIVED] += len(batch)

    uvloop.run(arrive())
