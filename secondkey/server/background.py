"""The loops that run beside a web process's requests."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Executor
from functools import partial
from typing import Any, TypeVar

from django.conf import settings
from django.contrib.sessions.backends.db import SessionStore
from django.db import close_old_connections

from approvals import sweeps, uptime
from approvals.queries import poll
from approvals.transaction import wakeups
from secondkey.server import connections
from secondkey.server.threads import Threads
from secondkey.web.waiting import Hub

RECHECK_SECONDS = 1.0
DEFER_SECONDS = 0.1
PURGE_SECONDS = 3600

T = TypeVar("T")
log = logging.getLogger(__name__)


def start(loop: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    """asyncio reports a task's exception only when the task is collected, and these are kept until shutdown."""

    def report(task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()):
            log.error("The background loop %s has stopped. Restart this process.", task.get_name(), exc_info=error)

    task = asyncio.create_task(loop, name=getattr(loop, "__name__", None))
    task.add_done_callback(report)
    return task


async def in_thread(threads: Executor, work: Callable[[], T]) -> T:
    def with_connection() -> T:
        try:
            return work()
        finally:
            close_old_connections()

    return await asyncio.get_running_loop().run_in_executor(threads, with_connection)


async def sweep(threads: Executor) -> None:
    """Embedded mode's stand-in for Celery beat."""
    while True:
        try:
            await in_thread(threads, sweeps.run_pass)
        except Exception:
            log.exception("A pass of the sweeps failed.")
        await asyncio.sleep(settings.SWEEP_SECONDS)


async def note_serving(hub: Hub, request_threads: Threads) -> None:
    """Tell Celery's sweeps that heartbeats can arrive. It queues behind them, so an overload counts as an outage."""

    def note(starting: bool) -> None:
        connections.drop_if_broken()
        try:
            if starting:  # however quick the restart was, it may have lost a heartbeat
                uptime.note_gap()
            uptime.note_serving()
        finally:
            close_old_connections()

    starting = True
    while not hub.draining:
        try:
            await request_threads.catch_up()
            await request_threads.run(partial(note, starting), caller=note, urgent=True)
            starting = False
        except Exception as error:
            log.warning("The store cannot be written to, so missed heartbeats go unnoticed: %s", error)
        await asyncio.sleep(settings.SWEEP_SECONDS)


async def purge_sessions(threads: Executor) -> None:
    while True:
        try:
            await in_thread(threads, SessionStore.clear_expired)
        except Exception:
            log.exception("Expired sessions could not be purged.")
        await asyncio.sleep(PURGE_SECONDS)


async def recheck(hub: Hub, threads: Executor) -> None:
    """Wake the waiters whose hint was lost, or came from a process that could send none."""
    took = 0.0
    while True:
        # With very many waiters it backs off, so as to take at most a twentieth of the time.
        await asyncio.sleep(min(max(RECHECK_SECONDS, took * 20), 10))
        try:
            started = time.monotonic()
            await recheck_once(hub, threads)
            took = time.monotonic() - started
        except Exception as error:
            log.warning("Waiters could not be rechecked: %s", error)


async def listen(hub: Hub) -> None:
    """Pass other processes' hints on to this one's waiters."""
    import redis.asyncio  # slow to import, and an embedded installation never needs it

    while True:
        client = redis.asyncio.from_url(settings.REDIS_URL, socket_connect_timeout=2, socket_keepalive=True)
        try:
            async with client, client.pubsub(ignore_subscribe_messages=True) as subscription:
                await subscription.subscribe(wakeups.CHANNEL)
                while True:
                    if message := await subscription.get_message(timeout=30):
                        hub.wake(message["data"].decode(errors="replace").split())
        except (redis.RedisError, OSError) as error:
            log.warning("Redis is unreachable, so waiters wake more slowly: %s", error)
            await asyncio.sleep(2)


async def publish_deferred_hints() -> None:
    """Send the hints that no urgent one has taken along."""
    with wakeups.deferring():
        while True:
            await asyncio.sleep(DEFER_SECONDS)
            if wakeups.has_deferred():
                await asyncio.to_thread(wakeups.publish_deferred)


async def recheck_once(hub: Hub, threads: Executor) -> None:
    def look() -> None:
        parked = [each for each in hub.waiters() if each.park_seconds > 0]
        hub.wake(poll.changed((each.topic, each.seen) for each in parked if each.topic and each.seen))

    if hub.waiters():
        await in_thread(threads, look)
