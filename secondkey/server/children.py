"""Child processes that serve heavy requests, each with an interpreter of its own.

In the web process, a request that computes for long would delay every other one each time that it needed the
interpreter back, which is dozens of times. A child starts when it is first needed, and ends with its parent.
"""

import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from approvals.transaction import wakeups
from core.errors import Unavailable
from secondkey.operations import logs
from secondkey.server import connections
from secondkey.server.bridge import Answer, Environ, Wsgi
from secondkey.web import waiting
from secondkey.web.http import AUTHENTICATED
from workspaces.policy import sandbox

COUNT = 2
# Longer than the database's time-outs, and than a client waits for an answer.
STUCK_SECONDS = 120
_PROGRAM = f"from secondkey.asgi import application; from {__name__} import serve; serve(application.django)"
_READY = b"+"

log = logging.getLogger(__name__)


@dataclass
class _Probe:
    """Stands in for the caller's `Waiter`, which only the web process can park."""

    seen: str | None
    arrived: float
    would_park: bool = False

    def subscribe(self, topic: str) -> None:
        pass

    def park(self, seen: str, *, wait: float, due: datetime | None) -> bool:
        self.would_park = time.monotonic() < self.arrived + wait
        return self.would_park


@dataclass(frozen=True)
class _Served:
    answer: Answer | None
    authenticated: bool
    topics: set[str]  # to wake
    seconds: float


class Children:
    """Each thread that uses it gets a child of its own."""

    def __init__(self) -> None:
        self._processes: dict[int, subprocess.Popen[bytes]] = {}
        self._has_stopped = False

    def start(self) -> None:
        """Make sure that this thread's child is running."""
        if (child := self._processes.get(threading.get_ident())) and child.poll() is None:
            return
        self._end(threading.get_ident())
        try:
            self._processes[threading.get_ident()] = child = subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            )
        except OSError as error:
            raise self._failure(f"could not start ({error.strerror})") from None
        assert child.stdout
        with _killed_if_stuck(child):
            # `stop` may have missed a child that was just being made.
            if self._has_stopped or child.stdout.read(1) != _READY:
                raise self._failure("could not start")

    def call(self, environ: Environ, request_id: str) -> tuple[Answer | None, float]:
        """Call `start` first. Returns the answer, or None for a long poll that has to wait, and its processor time."""
        child, waiter = self._processes[threading.get_ident()], environ[waiting.ENVIRON_KEY]
        assert child.stdin
        assert child.stdout
        sent = environ | {"wsgi.errors": None, waiting.ENVIRON_KEY: _Probe(waiter.seen, waiter.arrived)}
        with _killed_if_stuck(child) as was_stuck:
            try:
                pickle.dump((sent, request_id), child.stdin)
                child.stdin.flush()
                served: _Served = pickle.load(child.stdout)
            except (EOFError, OSError, pickle.UnpicklingError):
                raise self._failure(f"gave no answer in {STUCK_SECONDS} s" if was_stuck.is_set() else "died") from None
        for listener in wakeups.listeners:
            listener(served.topics)
        environ[AUTHENTICATED] = served.authenticated
        return served.answer, served.seconds

    def stop(self) -> None:
        """Kill them, which frees any thread that waits for one. The database rolls back what they had begun."""
        self._has_stopped = True
        for child in list(self._processes.values()):
            child.kill()

    def close(self) -> None:
        """Call once no thread uses it."""
        for thread in list(self._processes):
            self._end(thread)

    def _failure(self, what: str) -> Unavailable:
        self._end(threading.get_ident())
        log.error("The process that serves heavy requests %s.", what)
        return Unavailable(f"The process that serves heavy requests {what}. Repeat the request.")

    def _end(self, thread: int) -> None:
        if child := self._processes.pop(thread, None):
            with suppress(OSError), child:
                child.kill()


@contextmanager
def _killed_if_stuck(child: subprocess.Popen[bytes]) -> Iterator[threading.Event]:
    """Yields an event that is set if it was."""
    was_stuck = threading.Event()

    def kill() -> None:
        was_stuck.set()
        child.kill()

    timer = threading.Timer(STUCK_SECONDS, kill)
    timer.start()
    try:
        yield was_stuck
    finally:
        timer.cancel()


def serve(django: Wsgi) -> None:
    """The child's loop."""
    # These are for the parent, which may have requests to finish here.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    requests, answers = sys.stdin.buffer, open(os.dup(1), "wb")  # noqa: SIM115 (it lasts as long as the process)
    os.dup2(2, 1)  # a stray print must not pass for an answer
    connections.adopt_thread()
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):  # the parent has gone
        answers.write(_READY)
        while True:
            answers.flush()
            pickle.dump(_answer(django, *pickle.load(requests)), answers)
    os._exit(0)  # nothing is unwritten, and tearing Django down would only delay a shutdown


def _answer(django: Wsgi, environ: Environ, request_id: str) -> _Served:
    began = sandbox.thread_time()
    logs.request_id.set(request_id)
    connections.drop_if_broken()
    head: list[Any] = []
    topics: set[str] = set()
    wakeups.listeners[:] = [topics.update]
    environ["wsgi.errors"] = sys.stderr
    response = django(environ, lambda status, headers, exc_info=None: head.extend([int(status[:3]), headers]))
    try:
        answer = Answer(head[0], head[1], b"".join(response))
    finally:
        getattr(response, "close", lambda: None)()
    would_park, authenticated = environ[waiting.ENVIRON_KEY].would_park, environ.get(AUTHENTICATED, False)
    return _Served(None if would_park else answer, authenticated, topics, sandbox.thread_time() - began)
