"""The request threads.

Threads that run Python at once only take the interpreter from each other, and each switch costs. So only a few take
work, each holding a semaphore slot. A slow request, such as one waiting for a lock, loses its slot to a spare thread.
"""

import asyncio
import threading
import time
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, Self, TypeVar

SLOTS = 3
PATIENCE_SECONDS = 0.02

T = TypeVar("T")


class Threads:
    """Use it from the event loop."""

    def __init__(self, count: int, prepare: Callable[[], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._jobs: SimpleQueue[tuple[asyncio.Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        self._slots = threading.Semaphore(SLOTS)
        # When each job began, while its thread holds a semaphore slot. Whoever removes the entry takes over the slot:
        # the watcher releases it, and the thread keeps it for its next job.
        self._began: dict[asyncio.Future[Any], float] = {}
        self._unfinished = 0
        self.is_watching = False
        self._threads = [threading.Thread(target=self._work, args=[prepare], name=f"request_{n}") for n in range(count)]

    async def __aenter__(self) -> Self:
        for thread in self._threads:
            thread.daemon = True
            thread.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        for _thread in self._threads:
            self._jobs.put(None)
            self._slots.release()
        for thread in self._threads:
            await asyncio.to_thread(thread.join)  # a stream cannot end unless the loop runs

    def run(self, job: Callable[[], T]) -> asyncio.Future[T]:
        future: asyncio.Future[T] = self._loop.create_future()
        self._jobs.put((future, job))
        self._unfinished += 1
        if not self.is_watching:
            self._watch()
        return future

    def _watch(self) -> None:
        slow = time.monotonic() - PATIENCE_SECONDS
        for future, began in self._began.copy().items():
            if began < slow and self._began.pop(future, None) is not None:
                self._slots.release()
        self.is_watching = self._unfinished > 0
        if self.is_watching:
            self._loop.call_later(PATIENCE_SECONDS / 2, self._watch)

    def _work(self, prepare: Callable[[], None]) -> None:
        prepare()
        self._slots.acquire()
        while taken := self._jobs.get():
            kept_slot = self._do(*taken)
            del taken  # an idle thread must not keep a large body or answer alive
            if not kept_slot:
                self._slots.acquire()

    def _do(self, future: asyncio.Future[Any], job: Callable[[], Any]) -> bool:
        self._began[future] = time.monotonic()
        try:
            outcome = future.set_result, None if future.cancelled() else job()
        except BaseException as error:
            outcome = future.set_exception, error
        self._loop.call_soon_threadsafe(self._finish, future, *outcome)
        return self._began.pop(future, None) is not None

    def _finish(self, future: asyncio.Future[Any], settle: Callable[[Any], None], value: Any) -> None:
        self._unfinished -= 1
        if not future.cancelled():
            settle(value)
