"""Keeps one caller's requests from holding up another's: it chooses each request's queue, lane and process."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

from secondkey.server import callers, workers
from secondkey.server.bridge import LARGE_BYTES, Answer, Disconnected, Environ, Receive
from secondkey.server.callers import Caller
from secondkey.server.threads import Threads
from secondkey.web.http import AUTHENTICATED

# Whatever decides a call, stops one, or says how one that has started is doing. Each is a POST.
_URGENT = re.compile(
    r"/api/v1/(approvals/[^/]+/(decision|receipt|cancel)|runs/[^/]+/heartbeat|pauses)"
    r"|/(requests/[^/]+/(decide|cancel)|runs/[^/]+/cancel|decide|pauses/new)/"
    r"|/channels/.*"
)


class _Misplaced(Exception):
    """While a request was queued, its caller became known, or its route turned out to be heavy."""


class Scheduler:
    """Use it from the event loop."""

    def __init__(self, threads: Threads) -> None:
        self._threads, self._callers = threads, callers.Callers()
        self._workers = workers.Workers()
        # Each of these threads only waits for its worker process.
        self._worker_threads: Threads | None = None

    @asynccontextmanager
    async def using_workers(self) -> AsyncIterator[None]:
        try:
            async with Threads(workers.COUNT, lambda: None, "worker") as self._worker_threads:
                yield
        finally:
            await asyncio.to_thread(self._workers.stop)

    def caller_of(self, environ: Environ) -> Caller | None:
        return self._callers.find(callers.credential_of(environ))

    async def call(
        self, view: Callable[[], Answer | None], environ: Environ, receive: Receive, request_id: str
    ) -> Answer | None:
        """Run `view` on a request thread, or else the same request in a worker. Its body must have been read."""
        credential, urgent, may_move = callers.credential_of(environ), is_urgent(environ), bool(self._worker_threads)
        while True:
            caller = self._callers.find(credential)
            try:
                if may_move and _is_heavy(environ, caller):
                    if answer := await self._in_worker(environ, credential, caller, receive, request_id):
                        return answer
                    may_move = False  # it is a long poll with nothing to say yet, which costs little
                else:
                    work = partial(self._on_thread, view, environ, credential, caller, may_move)
                    return await self._threads.run(work, caller=caller, urgent=urgent, gone=receive)
            except _Misplaced:
                pass

    def _on_thread(
        self,
        view: Callable[[], Answer | None],
        environ: Environ,
        credential: int,
        caller: Caller | None,
        may_move: bool,
    ) -> Answer | None:
        if self._callers.find(credential) is not caller or (may_move and caller and caller.has_overspent(environ)):
            raise _Misplaced
        began = time.thread_time()
        if answer := view():  # a stream cannot move to a worker, so it is not charged
            self._learn(environ, credential, caller, answer, time.thread_time() - began)
        return answer

    async def _in_worker(
        self, environ: Environ, credential: int, caller: Caller | None, receive: Receive, request_id: str
    ) -> Answer | None:
        def work() -> Answer | None:
            if self._callers.find(credential) is not caller:
                raise _Misplaced
            self._workers.start()
            if gone.done() and not urgent:  # starting takes a while
                raise Disconnected
            answer, seconds = self._workers.call(environ, request_id)
            if answer:
                # A large body moves by its size. Charging for it would move the route's small requests too.
                self._learn(environ, credential, caller, answer, 0 if _is_large(environ) else seconds)
            return answer

        assert self._worker_threads
        urgent, gone = is_urgent(environ), asyncio.ensure_future(receive())
        try:
            # A body that had to wait for memory may be from a caller who left long ago, which shows only after it.
            await asyncio.wait([gone], timeout=0.001)
            return await self._worker_threads.run(
                work, caller=caller, urgent=urgent, gone=partial(asyncio.shield, gone)
            )
        finally:
            gone.cancel()

    def _learn(self, environ: Environ, credential: int, caller: Caller | None, answer: Answer, seconds: float) -> None:
        if environ.get(AUTHENTICATED):
            (caller or self._callers.add(credential)).charge(environ, seconds)
        elif caller and answer.status == 401:
            self._callers.forget(credential)


def is_urgent(environ: Environ) -> bool:
    return environ["REQUEST_METHOD"] == "POST" and bool(_URGENT.fullmatch(environ["PATH_INFO"]))


def _is_large(environ: Environ) -> bool:
    return int(environ["CONTENT_LENGTH"]) > LARGE_BYTES


def _is_heavy(environ: Environ, caller: Caller | None) -> bool:
    return _is_large(environ) or bool(caller and caller.has_overspent(environ))
