"""Holds callers while their calls go through Secondkey. A possible retry shares its original's flight."""

import math
import time
from collections.abc import Sequence

import anyio
from anyio.abc import TaskGroup
from mcp import MCPError, types

from .._base.errors import SecondkeyError, Unavailable
from .._base.json import digest
from .._protocol.run import RunProtocol
from . import answers
from .callers import Caller
from .flight import Flight
from .ledger import Ledger
from .operations import Operation
from .runner import Runner
from .upstream import Upstream

_TICK_SECONDS = 5


class ComeBack(Exception):
    """The result is kept, as this reply cannot carry it."""

    def __init__(self, answer: answers.Answer) -> None:
        self.answer = answer


class Gate:
    def __init__(
        self, runner: Runner, upstreams: Sequence[Upstream], ledger: Ledger, hold: float, tasks: TaskGroup
    ) -> None:
        self.runner, self.upstreams = runner, upstreams
        self._ledger, self._hold, self._tasks = ledger, hold, tasks
        self._joinable: list[Flight] = []
        self._flying: set[Flight] = set()
        self._is_closing = False

    def upstream_for(self, name: str) -> Upstream | None:
        return next((each for each in self.upstreams if name.startswith(each.prefix)), None)

    async def call(self, operation: Operation, caller: Caller) -> answers.Answer:
        leave_at = time.monotonic() + self._hold
        # Only policy's verdict on an identical call shows whether this one is separate, so it meets each in turn.
        passed: list[Flight] = []
        while True:
            try:
                flight = self._board(await self.runner.run(), operation, caller, passed)
            except SecondkeyError as error:
                return answers.of_error(error)
            flight.callers.append(caller)
            try:
                await self._wait(flight, caller, leave_at)
                if not flight.is_separate(caller):
                    return self._deliver(flight, caller)
                passed.append(flight)
            finally:
                flight.leave(caller)
                if not flight.callers and not flight.is_committed:
                    self._close_boarding(flight)
                    flight.scope.cancel()

    async def drain(self) -> None:
        """Take no more calls, send the waiting callers away, and let the calls that have started finish."""
        self._is_closing = True
        for flight in self._flying:
            if not flight.is_committed:
                flight.scope.cancel()
        while self._flying:
            await next(iter(self._flying)).changed.wait()

    def _board(self, run: RunProtocol, operation: Operation, caller: Caller, passed: list[Flight]) -> Flight:
        """An outcome that nobody waits for comes first, then a flight with other callers, then a new request."""
        if self._is_closing:
            raise Unavailable("It is shutting down. Call again later.")
        upstream = operation.upstream
        unscoped_key = digest([run.state.id, upstream.target.identity, operation.tool, operation.arguments])
        key = digest([unscoped_key, upstream.name, upstream.target.settings])
        flights = [each for each in self._joinable if each.key == key and each not in passed]
        taken = {each.entry.request_id for each in (*flights, *passed) if each.entry}
        entries = [each for each in self._ledger.find(key, unscoped_key) if each.request_id not in taken]
        if caller.collects:
            flights = [each for each in flights if each.entry and each.entry.request_id == caller.collects]
            entries = [each for each in entries if each.request_id == caller.collects]
            if not flights and not entries:
                raise MCPError(types.INVALID_PARAMS, "The call ran, but its result is no longer kept.")

        emptiest = min(flights, key=lambda each: len(each.callers), default=None)
        if emptiest and not (emptiest.callers and entries):
            return emptiest
        twin = next(iter([*passed, *(each for each in self._flying if each.key == key and each.is_answered)]), None)
        flight = Flight(key, operation, self.runner, run, self._ledger, entry=next(iter(entries), None), twin=twin)
        self._joinable.append(flight)
        self._flying.add(flight)
        self._tasks.start_soon(self._fly, flight)
        return flight

    def _deliver(self, flight: Flight, caller: Caller) -> answers.Answer:
        answer = flight.answer_for(caller)
        if flight.has_result:
            self._close_boarding(flight)
            flight.hand_over(caller, taken=(fits := caller.can_take(answer)))
            if not fits:
                raise ComeBack(answer)
        return answer

    async def _fly(self, flight: Flight) -> None:
        try:
            await flight.fly()
        finally:
            self._flying.remove(flight)
            self._close_boarding(flight)

    def _close_boarding(self, flight: Flight) -> None:
        if flight in self._joinable:
            self._joinable.remove(flight)

    async def _wait(self, flight: Flight, caller: Caller, leave_at: float) -> None:
        next_tick = 0.0
        while flight in self._flying and not flight.has_result and not flight.is_separate(caller):
            now, changed, outcome = time.monotonic(), flight.changed, flight.outcome
            is_busy = now < flight.busy_until(caller)
            if now >= leave_at and not is_busy:
                return
            if outcome and not is_busy and now >= next_tick:
                next_tick = now + _TICK_SECONDS
                waits_for = "approval" if outcome.status == "pending" else "the result"
                await caller.tick(f"Waiting for {waits_for}: {outcome.url}")
                continue
            wake_at = flight.busy_until(caller) if is_busy else min(leave_at, next_tick if outcome else math.inf)
            with anyio.move_on_after(wake_at - now):
                await changed.wait()
