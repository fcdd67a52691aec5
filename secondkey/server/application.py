"""The ASGI application."""

import asyncio
import re
import signal
import threading
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext, suppress
from functools import partial
from types import FrameType
from typing import Any

from django.conf import settings
from django.db import connection

from approvals import uptime
from approvals.transaction import wakeups
from core.errors import DomainError, SetupError, Unavailable
from secondkey import startup
from secondkey.api import health, problems
from secondkey.channels.courier import Courier
from secondkey.operations import logs, readiness
from secondkey.operations.models import require_in_service
from secondkey.server import background, bridge, caller_limits, connections, open_files
from secondkey.server.bridge import Answer, Receive, Scope, Send
from secondkey.server.buffers import Buffers, Room
from secondkey.server.scheduler import Scheduler
from secondkey.server.threads import SLOTS, Threads
from secondkey.server.tracing import Trace
from secondkey.web.waiting import ENVIRON_KEY, Hub, Waiter

_LONG_POLL = re.compile(rb"(?:^|&)wait=(?!0(?:&|$))")


class Application:
    def __init__(self, django: bridge.Wsgi, *, sweep: bool | None = None, use_children: bool = True) -> None:
        """By default the server sweeps and delivers unless there is a Redis, and so a Celery, to do it."""
        self.django, self._use_children = django, use_children
        self._sweep = not settings.REDIS_URL if sweep is None else sweep

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._lifespan(receive, send)
        elif scope["type"] == "http" and scope["path"] == "/healthz":
            # Not on a thread: when the store stalls they all do, and a supervisor would kill a healthy process.
            response = health.alive()
            await Answer(response.status_code, list(response.items()), response.content).send(send)
        elif scope["type"] == "http":
            with suppress(bridge.Disconnected):
                await self._serve(scope, receive, Trace(scope, send))

    async def _serve(self, scope: Scope, receive: Receive, trace: Trace) -> None:
        room = Room(self._buffers, scope)
        try:
            answer = await self._read_and_answer(scope, receive, trace, room)
        finally:
            room.give_back()
        if answer and len(answer.body) > bridge.LARGE_BYTES:
            await self._send_large(answer, trace, room)
        elif answer:
            await (trace.quoted_in(answer) if answer.status == 500 else answer).send(trace.send)

    async def _read_and_answer(self, scope: Scope, receive: Receive, trace: Trace, room: Room) -> Answer | None:
        try:
            body = await bridge.read_body(scope, receive, self._require_known_caller, room.for_body)
        except DomainError as error:
            room.give_back()
            await _refusal(error).send_early(receive, trace.send)
            return None
        try:
            may_wait = _LONG_POLL.search(scope["query_string"])
            with self._waiter_slots.long_poll(partial(self._known_token, scope)) if may_wait else nullcontext():
                answer = await self._answer(scope, body, receive, trace)
        except DomainError as error:
            answer = _refusal(error)
            answer.headers.append(("Connection", "close"))  # or a refused waiter would still hold an open file
        return answer

    def _known_token(self, scope: Scope) -> str | None:
        environ = bridge.environ(scope, b"")
        return caller_limits.token_of(environ) if self.scheduler.caller_of(environ) else None

    async def _send_large(self, answer: Answer, trace: Trace, room: Room) -> None:
        try:
            room.for_answer(len(answer.body))
            await answer.send_and_wait(trace.send)
        except Unavailable as error:
            await _refusal(error).send(trace.send)
        finally:
            room.give_back()

    async def _answer(self, scope: Scope, body: bytes, receive: Receive, trace: Trace) -> Answer | None:
        """Call the view, and again after each wait that it asks for. None if it streamed its answer."""
        loop, waiter, token = asyncio.get_running_loop(), Waiter(self.hub), None
        try:
            while True:
                waiter.reset()
                environ = bridge.environ(scope, body) | {ENVIRON_KEY: waiter}
                view = partial(self._call, environ, trace, receive, loop)
                answer = await self.scheduler.call(view, environ, receive, trace.id)
                if answer and answer.status == 503:
                    readiness.doubt()
                if waiter.park_seconds <= 0:
                    return answer
                if token is None:
                    token = caller_limits.token_of(environ)
                    self._waiter_slots.take(token, waiter)
                del environ, view, answer  # a parked caller should cost as little as possible
                await _sleep_while_connected(waiter, receive)
        finally:
            self.hub.discard(waiter)
            if token is not None:
                self._waiter_slots.give_back(token, waiter)

    async def _require_known_caller(self, scope: Scope) -> None:
        environ = bridge.environ(scope, b"")
        await self.threads.run(partial(caller_limits.require_known, environ), caller=self.scheduler.caller_of(environ))

    def _call(
        self, environ: bridge.Environ, trace: Trace, receive: Receive, loop: asyncio.AbstractEventLoop
    ) -> Answer | None:
        logs.request_id.set(trace.id)
        connections.drop_if_broken()
        return bridge.call(self.django, environ, partial(bridge.send_while_connected, trace.send, receive), loop)

    async def _lifespan(self, receive: Receive, send: Send) -> None:
        await receive()
        try:
            async with self._running():
                await send({"type": "lifespan.startup.complete"})
                await receive()
        except SetupError as error:
            await send({"type": "lifespan.startup.failed", "message": f"secondkey: {error}"})
        else:
            await send({"type": "lifespan.shutdown.complete"})

    @asynccontextmanager
    async def _running(self) -> AsyncIterator[None]:
        self.hub = Hub()
        self._waiter_slots = caller_limits.WaiterSlots(open_files.connection_limit())
        # SQLite has no server to wait for, and gives up the interpreter at each step, so a second slot only contends.
        slots = 1 if connection.vendor == "sqlite" else SLOTS
        self.threads = Threads(settings.THREADS, connections.adopt_thread, slots=slots)
        self.scheduler, self._buffers = Scheduler(self.threads), Buffers()
        async with self.threads, AsyncExitStack() as stack:
            if self._use_children:
                await stack.enter_async_context(self.scheduler.using_children())
            background_threads = stack.enter_context(ThreadPoolExecutor(2, thread_name_prefix="background"))
            await background.in_thread(background_threads, startup.prepare)
            await background.in_thread(background_threads, require_in_service)
            if self._sweep:
                await background.in_thread(background_threads, uptime.note_gap)
            loops = [background.recheck(self.hub, background_threads), background.purge_sessions(background_threads)]
            loops += [background.sweep(background_threads)] if self._sweep else []
            if settings.REDIS_URL:
                loops += [background.listen(self.hub), background.publish_deferred_hints()]
                loops += [background.note_serving(self.hub, self.threads)]
            tasks = [background.start(loop) for loop in loops]
            courier = Courier()
            if self._sweep:
                courier.start()
            wakeups.listeners.append(self.hub.wake)
            _drain_on_signals(self.hub)
            try:
                yield
            finally:
                wakeups.listeners.remove(self.hub.wake)
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)
                await asyncio.to_thread(courier.stop)


def _refusal(error: DomainError) -> Answer:
    response = problems.respond(error)
    return Answer(response.status_code, list(response.items()), response.content)


async def _sleep_while_connected(waiter: Waiter, receive: Receive) -> None:
    # The body has been read, so the only message still to come is the disconnection.
    gone = asyncio.ensure_future(receive())
    gone.add_done_callback(lambda task: None if task.cancelled() else waiter.wake_now())
    try:
        await waiter.sleep()
        if gone.done():
            raise bridge.Disconnected
    finally:
        gone.cancel()


def _drain_on_signals(hub: Hub) -> None:
    """The server waits for open requests before it reports a shutdown, so we listen for its signals too."""
    if threading.current_thread() is not threading.main_thread():
        return
    for number in (signal.SIGINT, signal.SIGTERM):
        if callable(servers := signal.getsignal(number)):

            def handle(number: int, frame: FrameType | None, servers: Any = servers) -> None:
                hub.drain()
                servers(number, frame)

            signal.signal(number, handle)
