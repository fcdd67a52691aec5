"""Keeps one caller's requests from holding up another's: it chooses each request's queue, lane and process."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing
from enum import Enum, auto
from functools import partial

from secondkey.operations import logs
from secondkey.server import callers, children
from secondkey.server.bridge import LARGE_BYTES, Answer, Disconnected, Environ, Receive
from secondkey.server.callers import Caller
from secondkey.server.threads import Threads
from secondkey.web.http import AUTHENTICATED
from workspaces.policy import sandbox

# Whatever decides a call, stops one, or says how one that has started is doing. Each is a POST.
_URGENT = re.compile(
    r"/api/v1/(approvals/[^/]+/(decision|receipt|cancel)|runs/[^/]+/heartbeat|pauses)"
    r"|/(requests/[^/]+/(decide|cancel)|runs/[^/]+/cancel|decide|pauses/new)/"
    r"|/channels/.*"
)


class _Requeue(Enum):
    #: While it was queued, its route turned out to be expensive.
    HEAVY = auto()
    #: It is a long poll with nothing to say yet, which costs little, and which only this process can park.
    WOULD_PARK = auto()


class Scheduler:
    """Use it from the event loop."""

    def __init__(self, threads: Threads) -> None:
        self._threads, self._callers = threads, callers.Callers()
        # Each of these threads only waits for its child process.
        self.child_threads: Threads | None = None

    @asynccontextmanager
    async def using_children(self) -> AsyncIterator[None]:
        """Leave it only once requests have had their time to end."""
        self._children = children.Children()
        with closing(self._children):
            async with Threads(children.COUNT, lambda: None, "child") as self.child_threads:
                try:
                    yield
                finally:
                    self.child_threads = None
                    self._children.stop()

    def caller_of(self, environ: Environ) -> Caller | None:
        return self._callers.find(callers.credential_of(environ))

    async def call(
        self, view: Callable[[], Answer | None], environ: Environ, receive: Receive, request_id: str
    ) -> Answer | None:
        """Run `view` on a request thread, or else the same request in a child. Its body must have been read."""
        credential, may_move = callers.credential_of(environ), bool(self.child_threads)
        while True:
            outcome: Answer | _Requeue | None
            if may_move and self._is_heavy(environ, credential):
                outcome = await self._in_child(environ, credential, receive, request_id)
            else:
                work, caller = partial(self._here, view, environ, credential, may_move), self._callers.find(credential)
                urgent, is_cpu_bound = is_urgent(environ), bool(caller and caller.was_cpu_bound(environ))
                outcome = await self._threads.run(
                    work, caller=caller, urgent=urgent, is_cpu_bound=is_cpu_bound, gone=receive
                )
            if not isinstance(outcome, _Requeue):
                return outcome
            may_move = outcome is _Requeue.HEAVY

    def _is_heavy(self, environ: Environ, credential: int) -> bool:
        caller = self._callers.find(credential)
        return _is_large(environ) or bool(caller and caller.has_overspent(environ))

    def _here(
        self, view: Callable[[], Answer | None], environ: Environ, credential: int, may_move: bool
    ) -> Answer | _Requeue | None:
        if may_move and self._is_heavy(environ, credential):
            return _Requeue.HEAVY
        began = sandbox.thread_time()
        if answer := view():  # a stream cannot move to a child, so it is not charged
            self._learn(environ, credential, answer, sandbox.thread_time() - began)
        return answer

    async def _in_child(
        self, environ: Environ, credential: int, receive: Receive, request_id: str
    ) -> Answer | _Requeue:
        def work() -> Answer | _Requeue:
            logs.request_id.set(request_id)
            self._children.start()
            if gone.done() and not urgent:  # starting takes a while
                raise Disconnected
            answer, seconds = self._children.call(environ, request_id)
            if not answer:
                return _Requeue.WOULD_PARK
            # A large body moves by its size. Charging for it would move the route's small requests too.
            self._learn(environ, credential, answer, 0 if _is_large(environ) else seconds)
            return answer

        assert self.child_threads
        caller, urgent, gone = self._callers.find(credential), is_urgent(environ), asyncio.ensure_future(receive())
        try:
            # A body that had to wait for memory may be from a caller who left long ago, which shows only after it.
            await asyncio.wait([gone], timeout=0.001)
            return await self.child_threads.run(work, caller=caller, urgent=urgent, gone=partial(asyncio.shield, gone))
        finally:
            gone.cancel()

    def _learn(self, environ: Environ, credential: int, answer: Answer, seconds: float) -> None:
        if environ.get(AUTHENTICATED):
            (self._callers.find(credential) or self._callers.add(credential)).charge(environ, answer, seconds)
        elif answer.status == 401:
            self._callers.forget(credential)


def is_urgent(environ: Environ) -> bool:
    return environ["REQUEST_METHOD"] == "POST" and bool(_URGENT.fullmatch(environ["PATH_INFO"]))


def _is_large(environ: Environ) -> bool:
    return int(environ["CONTENT_LENGTH"]) > LARGE_BYTES
