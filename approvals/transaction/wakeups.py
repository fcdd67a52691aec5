"""Hints that something changed, sent after the commit. Waiters also recheck, so a lost hint only costs time."""

import hashlib
import logging
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING
from uuid import UUID

from django.conf import settings

if TYPE_CHECKING:
    from redis import Redis

CHANNEL = "secondkey:wakeups"
_PAUSE_SECONDS = 2.0

log = logging.getLogger(__name__)
listeners: list[Callable[[Collection[str]], None]] = []
_paused_until = 0.0
# The topics that wait for this process's next message to Redis.
_deferred: list[str] = []
_deferred_lock = threading.Lock()
_is_deferring = False


def request_topic(request_id: UUID) -> str:
    return f"request:{request_id}"


def resumes_topic(runner_id: int, person: str) -> str:
    """An address can hold a space, which separates topics in Redis, so it is hashed."""
    whose = f":{hashlib.sha256(person.encode()).hexdigest()[:16]}" if person else ""
    return f"resumes:{runner_id}{whose}"


def announce(topics: Collection[str], *, is_urgent: bool) -> None:
    """A message costs every web process some work, so a hint that is not urgent may wait for the next one."""
    for listener in listeners:
        listener(topics)
    if settings.REDIS_URL:
        with _deferred_lock:
            _deferred.extend(topics)
        if is_urgent or not _is_deferring:
            publish_deferred()


@contextmanager
def deferring() -> Iterator[None]:
    """Let hints wait, in a process that calls `publish_deferred` regularly meanwhile."""
    global _is_deferring
    _is_deferring = True
    try:
        yield
    finally:
        _is_deferring = False
        publish_deferred()


def has_deferred() -> bool:
    return bool(_deferred)


def publish_deferred() -> None:
    with _deferred_lock:
        message = " ".join(_deferred)
        _deferred.clear()
    if message:
        _publish(message)


def _publish(message: str) -> None:
    from redis import RedisError  # slow to import, and an embedded installation never needs it

    global _paused_until
    if time.monotonic() < _paused_until:
        return
    try:
        _client(settings.REDIS_URL).publish(CHANNEL, message)
    except RedisError as error:
        # Without the pause, every decision would wait out the time-out of a Redis that hangs.
        _paused_until = time.monotonic() + _PAUSE_SECONDS
        log.warning("Redis is unreachable, so waiters wake more slowly: %s", error)


@cache
def _client(url: str) -> "Redis":
    from redis import Redis, backoff, retry

    once_more = retry.Retry(backoff.NoBackoff(), 1)
    return Redis.from_url(url, socket_timeout=0.25, socket_connect_timeout=0.25, retry=once_more)
