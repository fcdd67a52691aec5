"""Child processes that serve heavy requests, each with an interpreter of its own.

In the web process, a request that computes for long would delay every other one each time that it needed the
interpreter back, which is dozens of times. A child starts when it is first needed, and ends with its parent.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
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

COUNT = 2
_PROGRAM = f"from secondkey.asgi import application; from {__name__} import serve; serve(application.django)"
_READY = b"+"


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

    def start(self) -> None:
        """Make sure that this thread's child is running."""
        if (child := self._processes.get(threading.get_ident())) and child.poll() is None:
            return
        self._end(threading.get_ident())
        with suppress(OSError):
            self._processes[threading.get_ident()] = child = subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            )
            if child.stdout and child.stdout.read(1) == _READY:
                return
        self._end(threading.get_ident())
        raise Unavailable("The process that serves heavy requests could not start. Repeat the request.")

    def call(self, environ: Environ, request_id: str) -> tuple[Answer | None, float]:
        """Call `start` first. Returns the answer, or None for a long poll that has to wait, and its processor time."""
        child, waiter = self._processes[threading.get_ident()], environ[waiting.ENVIRON_KEY]
        assert child.stdin
        assert child.stdout
        sent = environ | {"wsgi.errors": None, waiting.ENVIRON_KEY: _Probe(waiter.seen, waiter.arrived)}
        try:
            pickle.dump((sent, request_id), child.stdin)
            child.stdin.flush()
            served: _Served = pickle.load(child.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            self._end(threading.get_ident())
            raise Unavailable("The process that serves heavy requests died. Repeat the request.") from None
        for listener in wakeups.listeners:
            listener(served.topics)
        environ[AUTHENTICATED] = served.authenticated
        return served.answer, served.seconds

    def stop(self) -> None:
        for thread in list(self._processes):
            self._end(thread)

    def _end(self, thread: int) -> None:
        if child := self._processes.pop(thread, None):
            with suppress(OSError), child:  # closing its input ends it
                pass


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
    began = time.thread_time()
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
    return _Served(None if would_park else answer, authenticated, topics, time.thread_time() - began)
