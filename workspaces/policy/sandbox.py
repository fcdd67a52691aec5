"""Runs a check whose cost a caller's arguments can drive up in a child process, under limits.

Neither library can be interrupted, and neither bounds its work: CEL counts steps but not what each costs, and a schema
can recurse exponentially or look ahead quadratically. Children are kept for the next check, and end with their parent.
"""

import os
import pickle
import resource
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any, NoReturn, TypeVar

from core.errors import Unavailable

# Processor time, so that a busy machine does not change a verdict.
SECONDS = 1.0
MEMORY_BYTES = 2**30
# Up to here a check without loops is quick whatever the call holds, and is not worth a child.
SMALL = 8192
# Of a check's time, so that a step can be given up while the child still lives.
_STEP_SHARE = 0.8
_READY = b"+"
# Sent before a job: it stands alone, starts a session, or goes on with the child's latest one.
_ALONE, _FIRST, _NEXT = b"a", b"f", b"n"

T = TypeVar("T")
_idle: deque["_Child"] = deque()
_is_child = False
os.register_at_fork(after_in_child=_idle.clear)


class TooCostly(Exception):
    pass


class _Usage(threading.local):
    seconds = 0.0


_usage = _Usage()


def thread_time() -> float:
    """As `time.thread_time`, plus the processor time of the checks that children have run for this thread."""
    return time.thread_time() + _usage.seconds


class _Child(subprocess.Popen[bytes]):
    #: Stands for the session whose values it holds.
    ticket: object = None


class Session:
    """Checks of one call. They go to one child if it is free, which then is sent no object twice.

    The objects must not change meanwhile.
    """

    child: _Child | None = None
    _ticket: object = None

    def send(self, child: _Child, job: object) -> None:
        assert child.stdin
        if child is self.child and child.ticket is self._ticket:
            child.stdin.write(_NEXT)
        else:
            child.stdin.write(_FIRST)
            # A pickler remembers what it has sent, and from then on only refers to it.
            self.child, self._pickler = child, pickle.Pickler(child.stdin)
            child.ticket = self._ticket = object()
        self._pickler.dump(job)


def size(value: Any) -> int:
    """About its length as JSON. Counting stops at `SMALL`."""
    total, left = 0, [value]
    while left and total < SMALL:
        item = left.pop()
        total += 1 + (len(item) if isinstance(item, str | list | dict) else 0)
        if total < SMALL and isinstance(item, list | dict):
            left += [*item, *item.values()] if isinstance(item, dict) else item
    return total


def is_small(value: Any) -> bool:
    return size(value) < SMALL


def run(function: Callable[..., T], *arguments: Any, imports: Sequence[str] = (), session: Session | None = None) -> T:
    """Return or raise what the function does. Its module must load without Django.

    `imports` are modules that the function loads late. The child loads them before it starts to count time.
    """
    if _is_child:
        return function(*arguments)
    child, job = _take(session.child if session else None), (function, arguments, imports)
    assert child.stdin
    assert child.stdout
    try:
        if session:
            session.send(child, job)
        else:
            child.stdin.write(_ALONE)
            pickle.dump(job, child.stdin)
        child.stdin.flush()
        error, value, seconds = pickle.load(child.stdout)
    except (EOFError, OSError, pickle.UnpicklingError):
        # Out of time, or an allocation failed. Any other death says nothing about the call.
        if _end(child) in (-signal.SIGPROF, -signal.SIGABRT, -signal.SIGSEGV):
            _usage.seconds += SECONDS
            raise TooCostly from None
        raise Unavailable("The process that checks costly calls died. Repeat the request.") from None
    _idle.append(child)
    _usage.seconds += seconds
    if error:
        raise TooCostly if isinstance(error, MemoryError) else error
    result: T = value
    return result


@contextmanager
def interruptible() -> Iterator[None]:
    """In a child, raise TooCostly in a step that is about to use up the time, so that the next check can skip it."""
    if not _is_child:
        yield
        return
    signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS * _STEP_SHARE)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _interrupt(*_: object) -> NoReturn:
    raise TooCostly


def _take(preferred: _Child | None) -> _Child:
    if preferred and preferred.poll() is None:
        with suppress(ValueError, IndexError):  # another thread has it, or is changing the queue
            _idle.remove(preferred)
            return preferred
    with suppress(IndexError):
        while (child := _idle.pop()).poll() is not None:
            _end(child)
        return child
    with suppress(OSError):
        child = _Child(
            [sys.executable, "-P", "-c", f"import {__name__} as sandbox; sandbox.serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # a crash could quote the call
            env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=True,  # a Ctrl-C is for its parent, which may have requests to finish
        )
        if child.stdout and child.stdout.read(1) == _READY:
            return child
        _end(child)
    raise Unavailable("The process that checks costly calls could not start. Repeat the request.")


def _end(child: _Child) -> int:
    with suppress(OSError), child:  # closing its input ends it
        pass
    return child.wait()


def serve() -> None:
    """The child's loop."""
    global _is_child
    _is_child = True
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError, OSError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    jobs, answers = sys.stdin.buffer, sys.stdout.buffer
    answers.write(_READY)
    answers.flush()
    signal.signal(signal.SIGVTALRM, _interrupt)
    while kind := jobs.read(1):
        if kind == _FIRST:
            session = pickle.Unpickler(jobs)
        function, arguments, imports = pickle.load(jobs) if kind == _ALONE else session.load()
        for name in imports:
            import_module(name)
        began = time.thread_time()
        signal.setitimer(signal.ITIMER_PROF, SECONDS)  # its signal kills, even inside a library
        try:
            outcome = None, function(*arguments)
        except Exception as error:
            outcome = error, None  # type: ignore[assignment]
        signal.setitimer(signal.ITIMER_PROF, 0)
        pickle.dump((*outcome, time.thread_time() - began), answers)
        answers.flush()
