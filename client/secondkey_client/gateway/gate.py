"""Holds callers while their calls go through Secondkey. A possible retry joins the original's `SharedCall`."""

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
from .ledger import Ledger
from .operations import Operation
from .runner import Runner
from .shared_call import SharedCall
from .upstream import Upstream

_TICK_SECONDS = 5


class ResultTooLarge(Exception):
    """The result does not fit this reply. It is kept until the caller asks again."""

    def __init__(self, answer: answers.Answer) -> None:
        self.answer = answer


class UnknownState(MCPError):
    def __init__(self) -> None:
        problem = "This requestState is not of a call with these arguments, or the call's result is no longer kept."
        super().__init__(types.INVALID_PARAMS, problem)


class Gate:
    def __init__(
        self, runner: Runner, upstreams: Sequence[Upstream], ledger: Ledger, hold_seconds: float, tasks: TaskGroup
    ) -> None:
        self.runner, self.upstreams = runner, upstreams
        self._ledger, self._hold_seconds, self._tasks = ledger, hold_seconds, tasks
        self._joinable: list[SharedCall] = []
        self._active: set[SharedCall] = set()
        self._is_closing = False

    def upstream_for(self, name: str) -> Upstream | None:
        return next((each for each in self.upstreams if name.startswith(each.prefix)), None)

    async def call(self, operation: Operation, caller: Caller) -> answers.Answer:
        leave_at = time.monotonic() + self._hold_seconds
        # Whether this call is a retry depends on policy's verdict on each identical call, so it joins them in turn.
        passed: list[SharedCall] = []
        while True:
            try:
                shared = self._join_or_start(await self.runner.run(), operation, caller, passed)
            except SecondkeyError as error:
                return answers.of_error(error)
            shared.enter(caller)
            try:
                await self._wait(shared, caller, leave_at)
                if not shared.is_separate(caller):
                    return self._deliver(shared, caller)
                passed.append(shared)
            finally:
                shared.leave(caller)
                if not shared.callers and not shared.is_committed:
                    self._close_to_new_callers(shared)
                    shared.scope.cancel()

    async def drain(self) -> None:
        """Take no more calls, send the waiting callers away, and let the calls that have started finish."""
        self._is_closing = True
        for shared in self._active:
            if shared.dialogue:
                shared.dialogue.end("the gateway is shutting down")
            if not shared.is_committed:
                shared.scope.cancel()
        while self._active:
            await next(iter(self._active)).changed.wait()

    def _join_or_start(
        self, run: RunProtocol, operation: Operation, caller: Caller, passed: list[SharedCall]
    ) -> SharedCall:
        """Prefers an outcome that nobody waits for, then a call with other callers, then a new request."""
        if self._is_closing:
            raise Unavailable("It is shutting down. Call again later.")
        upstream = operation.upstream
        unscoped_key = digest([run.state.id, upstream.target.identity, operation.tool, operation.arguments])
        key = digest([unscoped_key, upstream.name, upstream.target.settings])
        candidates = [each for each in self._joinable if each.key == key and each not in passed]
        taken = {each.entry.request_id for each in (*candidates, *passed) if each.entry}
        entries = [each for each in self._ledger.find(key, unscoped_key) if each.request_id not in taken]
        if caller.collects:
            candidates = [each for each in candidates if each.entry and each.entry.request_id == caller.collects]
            entries = [each for each in entries if each.request_id == caller.collects]
            if not candidates and not entries:
                raise UnknownState

        emptiest = min(candidates, key=lambda each: len(each.callers), default=None)
        if emptiest and not (emptiest.callers and entries):
            return emptiest
        twin = next(iter([*passed, *(each for each in self._active if each.key == key and each.is_answered)]), None)
        shared = SharedCall(key, operation, self.runner, run, self._ledger, entry=next(iter(entries), None), twin=twin)
        self._joinable.append(shared)
        self._active.add(shared)
        self._tasks.start_soon(self._process, shared)
        return shared

    def _deliver(self, shared: SharedCall, caller: Caller) -> answers.Answer:
        answer = shared.answer_for(caller)
        if shared.has_result:
            self._close_to_new_callers(shared)
            shared.hand_over(caller, taken=(fits := caller.can_take(answer)))
            if not fits:
                raise ResultTooLarge(answer)
        return answer

    async def _process(self, shared: SharedCall) -> None:
        try:
            await shared.process()
        finally:
            self._active.remove(shared)
            self._close_to_new_callers(shared)

    def _close_to_new_callers(self, shared: SharedCall) -> None:
        if shared in self._joinable:
            self._joinable.remove(shared)

    async def _wait(self, shared: SharedCall, caller: Caller, leave_at: float) -> None:
        next_tick = 0.0
        while shared in self._active and not shared.has_result and not shared.is_separate(caller):
            if question := shared.question_for(caller):
                await question.send()
                continue
            now, changed, outcome = time.monotonic(), shared.changed, shared.outcome
            is_busy = now < shared.busy_until(caller)
            if now >= leave_at and not is_busy:
                return
            if outcome and not is_busy and now >= next_tick:
                next_tick = now + _TICK_SECONDS
                waits_for = "approval" if outcome.status == "pending" else "the result"
                await caller.tick(f"Waiting for {waits_for}: {outcome.url}")
                continue
            wake_at = shared.busy_until(caller) if is_busy else min(leave_at, next_tick if outcome else math.inf)
            with anyio.move_on_after(wake_at - now):
                await changed.wait()
