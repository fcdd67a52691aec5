"""Parked callers. One holds neither a thread nor a database connection.

A view takes the request's `Waiter`, subscribes, looks, and either answers or asks to be parked. When the
waiter wakes, the view is called again from the start, so it authenticates and renders as it always does.
"""

import asyncio
import math
import threading
import time
from collections.abc import Collection
from datetime import datetime

from django.http import HttpRequest

from core import clock
from core.errors import Unavailable

ENVIRON_KEY = "secondkey.waiter"
WAKES_A_SECOND = 2000
WAKES_AT_ONCE = 50
# At a shutdown, there is time to call the view again for this many.
ANSWERED_AT_SHUTDOWN = 2000


class Pace:
    """A leaky bucket for one token's wake-ups. Thousands at once would hold up the event loop for seconds."""

    def __init__(self) -> None:
        self._next_at = -math.inf

    def delay(self) -> float:
        now = time.monotonic()
        self._next_at = max(self._next_at, now - WAKES_AT_ONCE / WAKES_A_SECOND) + 1 / WAKES_A_SECOND
        return self._next_at - now


class Waiter:
    def __init__(self, hub: "Hub") -> None:
        self._hub = hub
        self.arrived = time.monotonic()
        self._woken = asyncio.Event()
        self.topic: str | None = None
        # The state that the view saw when it asked to be parked, in the form that `approvals.queries.poll` takes.
        self.seen: str | None = None
        self.park_seconds = 0.0
        self.pace: Pace | None = None
        self._is_delayed = False
        self._refusal: str | None = None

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
        if not self._refusal:
            self._woken.clear()

    def wake(self) -> None:
        if self._is_delayed or self._woken.is_set():
            return
        if self.pace and (delay := self.pace.delay()) > 0:
            self._is_delayed = True
            self._hub.loop.call_later(delay, self.wake_now)
        else:
            self.wake_now()

    def wake_now(self) -> None:
        self._is_delayed = False
        self._woken.set()

    def turn_away(self, reason: str) -> None:
        """End its wait with a 503, without calling the view again."""
        self._refusal = reason
        self.wake_now()

    async def sleep(self) -> None:
        timer = self._hub.loop.call_later(self.park_seconds, self.wake)
        try:
            await self._woken.wait()
        finally:
            timer.cancel()
        if self._refusal:
            raise Unavailable(self._refusal)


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
        if waiters := self.waiters(topics):
            self.loop.call_soon_threadsafe(_wake_each, waiters)

    def drain(self) -> None:
        """Answer every waiter now, so that a shutdown need not wait for them. Safe from any thread."""
        self.draining = True
        self.loop.call_soon_threadsafe(self._end_all_waits)

    def _end_all_waits(self) -> None:
        waiters = self.waiters()
        for waiter in waiters[ANSWERED_AT_SHUTDOWN:]:
            waiter.turn_away("This server is shutting down. Repeat the request.")
        for waiter in waiters[:ANSWERED_AT_SHUTDOWN]:
            waiter.wake_now()


def _wake_each(waiters: list[Waiter]) -> None:
    for waiter in waiters:
        waiter.wake()


def waiter_of(request: HttpRequest) -> Waiter | None:
    """None under a plain WSGI server such as `manage.py runserver`, where a wait answers at once."""
    waiter: Waiter | None = request.META.get(ENVIRON_KEY)
    return waiter
