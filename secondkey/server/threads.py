"""The request threads.

Threads that run Python at once only take the interpreter from each other, and each switch costs. So only a few jobs run
at a time, each in a slot, and the rest wait in a fair queue. A slow job, such as one waiting for a lock, loses its
slot, and a spare thread starts the next.
"""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, Self, TypeVar

from secondkey.server.bridge import Disconnected
from secondkey.server.fair_queue import FairQueue

SLOTS = 3
PATIENCE_SECONDS = 0.02
# How long a flood stands still for someone else's job.
GIVE_WAY_SECONDS = 0.1
_TICK_SECONDS = 0.01
# If threads ran further ahead of the event loop, a flood of cheap requests would queue there, where nothing is fair.
_MOST_UNDELIVERED = 4
# Listening for a disconnection takes a task, which a job that starts sooner is spared.
LISTEN_AFTER_SECONDS = 0.05
# A denial or a receipt is worth recording after its sender has gone, unless this many of that sender's are waiting.
URGENT_KEPT = 100

T = TypeVar("T")


@dataclass(eq=False, slots=True)
class _Job:
    work: Callable[[], Any] | None  # None once it has begun, or was dropped
    caller: Hashable
    is_cpu_bound: bool
    future: asyncio.Future[Any]


class Threads:
    """Use it from the event loop."""

    def __init__(self, count: int, prepare: Callable[[], None], name: str = "request", slots: int = SLOTS) -> None:
        self.slots = slots
        self._loop = asyncio.get_running_loop()
        self._inboxes: list[SimpleQueue[tuple[_Job, Callable[[], Any]] | None]] = [SimpleQueue() for _ in range(count)]
        self._threads = [
            threading.Thread(target=self._work, args=[prepare, inbox], name=f"{name}_{n}", daemon=True)
            for n, inbox in enumerate(self._inboxes)
        ]
        self._unfinished: set[asyncio.Future[Any]] = set()
        self.is_watching = False

        self._lock = threading.Lock()  # for everything below
        self._queue: FairQueue[_Job] = FairQueue(count)
        # A stack, so that a thread that ends a job takes the next one itself, without a switch.
        self._idle = self._inboxes.copy()
        # The jobs that hold a slot, and since when.
        self._in_slots: dict[_Job, float] = {}
        # The jobs that a flood gives way to, and since when: from their start until their answer is sent.
        self._working: dict[_Job, float] = {}
        # How many results the event loop has yet to take.
        self._undelivered = 0
        # The queued jobs whose disconnection nobody listens for yet, oldest first.
        self._unwatched: dict[_Job, tuple[float, Callable[[], Awaitable[object]]]] = {}

    async def __aenter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._unfinished:
            await asyncio.wait(self._unfinished)
        for inbox in self._inboxes:
            inbox.put(None)
        for thread in self._threads:
            await asyncio.to_thread(thread.join)  # a stream cannot end unless the loop runs

    @property
    def unfinished(self) -> int:
        """How many jobs are queued or running."""
        return len(self._unfinished)

    def run(
        self,
        work: Callable[[], T],
        *,
        caller: Hashable = None,
        urgent: bool = False,
        is_cpu_bound: bool = False,
        gone: Callable[[], Awaitable[object]] | None = None,
    ) -> asyncio.Future[T]:
        """If `gone()` completes while the job is queued, it never runs, and the future raises `Disconnected`."""
        job = _Job(work, caller, is_cpu_bound, self._loop.create_future())
        self._unfinished.add(job.future)
        with self._lock:
            waiting = self._queue.put(job, urgent=urgent)
            if gone and (not urgent or waiting > URGENT_KEPT):
                self._unwatched[job] = time.monotonic(), gone
            self._dispatch()
        if not self.is_watching:
            self.is_watching = True
            self._loop.call_later(_TICK_SECONDS, self._watch)
        return job.future

    async def catch_up(self) -> None:
        """Wait for the urgent jobs that are queued now."""
        with self._lock:
            futures = [job.future for job in self._queue.last_urgent()]
        if futures:
            await asyncio.wait(futures)

    def _dispatch(self) -> None:
        """Call it holding the lock."""
        while self._idle and len(self._in_slots) < self.slots and self._undelivered < _MOST_UNDELIVERED:
            if not (job := self._queue.take([each.caller for each in self._working], self._in_slots)):
                return
            self._unwatched.pop(job, None)
            work, job.work = job.work, None
            if work:
                self._in_slots[job] = self._working[job] = time.monotonic()
                self._idle.pop().put((job, work))
            else:
                self._queue.done(job.caller)

    def _watch(self) -> None:
        now, waited = time.monotonic(), []
        with self._lock:
            self._in_slots = {job: began for job, began in self._in_slots.items() if now - began < PATIENCE_SECONDS}
            self._working = {job: began for job, began in self._working.items() if now - began < GIVE_WAY_SECONDS}
            self._dispatch()
            for job, (queued_at, gone) in self._unwatched.items():
                if now - queued_at < LISTEN_AFTER_SECONDS:
                    break
                waited.append((job, gone))
            for job, _ in waited:
                del self._unwatched[job]
        for job, gone in waited:
            self._drop_when(asyncio.ensure_future(gone()), job)
        self.is_watching = bool(self._unfinished)
        if self.is_watching:
            self._loop.call_later(_TICK_SECONDS, self._watch)

    def _drop_when(self, gone: asyncio.Future[object], job: _Job) -> None:
        def drop(_: object) -> None:
            with self._lock:
                work, job.work = job.work, None
            if work:
                self._finish(job.future, job.future.set_exception, Disconnected())

        gone.add_done_callback(drop)
        job.future.add_done_callback(lambda _: gone.cancel())

    def _work(self, prepare: Callable[[], None], inbox: SimpleQueue[Any]) -> None:
        prepare()
        while taken := inbox.get():
            self._do(inbox, *taken)
            del taken  # an idle thread must not keep a large body or answer alive

    def _do(self, inbox: SimpleQueue[Any], job: _Job, work: Callable[[], Any]) -> None:
        future = job.future
        try:
            outcome = future.set_result, None if future.cancelled() else work()
        except BaseException as error:
            outcome = future.set_exception, error
        with self._lock:
            self._in_slots.pop(job, None)
            self._queue.done(job.caller)
            self._idle.append(inbox)
            self._undelivered += 1
            self._dispatch()
        self._loop.call_soon_threadsafe(self._deliver, job, *outcome)

    def _deliver(self, job: _Job, settle: Callable[[Any], None], value: Any) -> None:
        self._finish(job.future, settle, value)
        self._loop.call_soon(self._delivered, job)  # after whoever awaits it has sent the answer

    def _delivered(self, job: _Job) -> None:
        with self._lock:
            self._undelivered -= 1
            self._working.pop(job, None)
            self._dispatch()

    def _finish(self, future: asyncio.Future[Any], settle: Callable[[Any], None], value: Any) -> None:
        self._unfinished.discard(future)
        if not future.cancelled():
            settle(value)
