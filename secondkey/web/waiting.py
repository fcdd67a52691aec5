"""Parked callers. One holds neither a thread nor a database connection.

A view takes the request's `Waiter`, subscribes, looks, and either answers or asks to be parked. When the
waiter wakes, the view is called again from the start, so it authenticates and renders as it always does.
"""

import asyncio
import threading
import time
from collections.abc import Collection
from datetime import datetime

from django.http import HttpRequest

from core import clock

ENVIRON_KEY = "secondkey.waiter"


class Waiter:
    def __init__(self, hub: "Hub") -> None:
        self._hub = hub
        self.arrived = time.monotonic()
        self._woken = asyncio.Event()
        self.topic: str | None = None
        # The state that the view saw when it asked to be parked, in the form that `approvals.queries.poll` gives.
        self.seen: str | None = None
        self.park_seconds = 0.0

    def subscribe(self, topic: str) -> None:
        """Call before looking, or a change between the look and the parking would be missed."""
        self.topic = topic
        self._hub.add(self)

    def park(self, seen: str, *, wait: float, due: datetime | None) -> bool:
        """Ask to be called again on a change, at `due`, or `wait` seconds after the caller arrived."""
        left = 0.0 if self._hub.draining else self.arrived + wait - time.monotonic()
        if left > 0 and due:
            left = min(left, max((due - clock.now()).total_seconds(), 0.01))
        self.seen, self.park_seconds = seen, left
        return left > 0

    def reset(self) -> None:
        self.park_seconds = 0.0
        self._woken.clear()

    def wake(self) -> None:
        self._woken.set()

    async def sleep(self) -> None:
        timer = asyncio.get_running_loop().call_later(self.park_seconds, self.wake)
        try:
            await self._woken.wait()
        finally:
            timer.cancel()


class Hub:
    """This process's waiters, by topic."""

    def __init__(self) -> None:
        self.draining = False
        self.loop = asyncio.get_running_loop()
        self._lock = threading.Lock()
        self._waiters: dict[str, set[Waiter]] = {}

    def add(self, waiter: Waiter) -> None:
        with self._lock:
            self._waiters.setdefault(waiter.topic or "", set()).add(waiter)

    def discard(self, waiter: Waiter) -> None:
        with self._lock:
            if waiter.topic in self._waiters:
                self._waiters[waiter.topic].discard(waiter)
                if not self._waiters[waiter.topic]:
                    del self._waiters[waiter.topic]

    def waiters(self, topics: Collection[str] | None = None) -> list[Waiter]:
        with self._lock:
            wanted = self._waiters if topics is None else topics
            return [waiter for topic in wanted for waiter in self._waiters.get(topic, ())]

    def wake(self, topics: Collection[str] | None = None) -> None:
        """Safe from any thread."""
        for waiter in self.waiters(topics):
            self.loop.call_soon_threadsafe(waiter.wake)

    def drain(self) -> None:
        """Answer every waiter now, so that a shutdown need not wait for them."""
        self.draining = True
        self.wake()


def waiter_of(request: HttpRequest) -> Waiter | None:
    """None under a plain WSGI server such as `manage.py runserver`, where a wait answers at once."""
    waiter: Waiter | None = request.META.get(ENVIRON_KEY)
    return waiter
