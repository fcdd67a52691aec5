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
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, TypeVar

from core.errors import Unavailable

# Processor time, so that a busy machine does not change a verdict.
SECONDS = 1.0
MEMORY_BYTES = 2**30
# Up to here a check without loops is quick whatever the call holds, and is not worth a child.
_SMALL = 8192
_READY = b"+"

T = TypeVar("T")
_idle: deque["subprocess.Popen[bytes]"] = deque()
_is_child = False
os.register_at_fork(after_in_child=_idle.clear)


class TooCostly(Exception):
    pass


def is_small(value: Any) -> bool:
    room, left = _SMALL, [value]
    while left and room > 0:
        item = left.pop()
        room -= 1 + (len(item) if isinstance(item, str | list | dict) else 0)
        if room > 0 and isinstance(item, list | dict):
            left += [*item, *item.values()] if isinstance(item, dict) else item
    return room > 0


def run(function: Callable[..., T], *arguments: Any, imports: Sequence[str] = ()) -> T:
    """Return or raise what the function does. Its module must load without Django.

    `imports` are modules that the function loads late. The child loads them before it starts to count time.
    """
    if _is_child:
        return function(*arguments)
    child = _take()
    assert child.stdin
    assert child.stdout
    try:
        pickle.dump((function, arguments, imports), child.stdin)
        child.stdin.flush()
        error, value = pickle.load(child.stdout)
    except (EOFError, OSError, pickle.UnpicklingError):
        # Out of time, or an allocation failed. Any other death says nothing about the call.
        if _end(child) in (-signal.SIGPROF, -signal.SIGABRT, -signal.SIGSEGV):
            raise TooCostly from None
        raise Unavailable("The process that checks costly calls died. Repeat the request.") from None
    _idle.append(child)
    if error:
        raise TooCostly if isinstance(error, MemoryError) else error
    result: T = value
    return result


def _take() -> "subprocess.Popen[bytes]":
    with suppress(IndexError):
        while (child := _idle.pop()).poll() is not None:
            _end(child)
        return child
    with suppress(OSError):
        child = subprocess.Popen(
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


def _end(child: "subprocess.Popen[bytes]") -> int:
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
    while True:
        try:
            function, arguments, imports = pickle.load(jobs)
        except EOFError:
            return
        for name in imports:
            import_module(name)
        signal.setitimer(signal.ITIMER_PROF, SECONDS)  # its signal kills, even inside a library
        try:
            outcome = None, function(*arguments)
        except Exception as error:
            outcome = error, None  # type: ignore[assignment]
        signal.setitimer(signal.ITIMER_PROF, 0)
        pickle.dump(outcome, answers)
        answers.flush()
