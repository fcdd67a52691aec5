"""The I/O operations ("effects") that the protocol can ask for: send a request, sleep, call a function.

The protocol is sans-I/O: generators (`Steps`) yield these objects. A blocking or async driver performs each one, and
sends its result or throws its exception into the generator. So both clients share one implementation.
"""

import time
from collections.abc import Callable, Generator, Sequence
from types import CoroutineType
from typing import Any, TypeAlias, TypeVar, cast

from .._base.record import Record


class SendRequest(Record):
    """Make one HTTP request. Results in a `Response`, or raises `Outage`."""

    method: str
    path: str
    body: bytes | None
    timeout: float


class Sleep(Record):
    seconds: float


class CallFunction(Record):
    """Call the user's code. With `may_block`, the async driver runs a sync function in a worker thread."""

    function: Callable[[], Any]
    may_block: bool
    #: These run concurrently with an async function. When one returns a reason, the function is cancelled.
    stop_conditions: Sequence["Steps[str]"] = ()


class ReserveThread(Record):
    """Wait at most `seconds` for a thread slot for a sync tool. Results in a function that releases the slot."""

    seconds: float


class Response(Record):
    status: int
    body: bytes


class Outage(Exception):
    """A temporary failure, worth a retry. The server may or may not have acted on the request."""


T = TypeVar("T")
Effect: TypeAlias = SendRequest | Sleep | CallFunction | ReserveThread
Steps: TypeAlias = Generator[Effect, Any, T]


def drive_blocking(steps: Steps[T], send: Callable[[SendRequest], Response]) -> T:
    """The loop of the blocking drivers, which differ only in how they `send`."""
    resume: Callable[[Any], Effect] = steps.send
    value: Any = None
    while True:
        try:
            effect = resume(value)
        except StopIteration as done:
            return cast(T, done.value)
        try:
            resume, value = steps.send, send(effect) if isinstance(effect, SendRequest) else _perform_blocking(effect)
        except BaseException as error:
            resume, value = steps.throw, error


def _perform_blocking(effect: Sleep | CallFunction | ReserveThread) -> Any:
    if isinstance(effect, Sleep):
        return time.sleep(effect.seconds)
    if isinstance(effect, ReserveThread):
        # The tool runs in the caller's own thread.
        return lambda: None
    if isinstance(value := effect.function(), CoroutineType):
        value.close()
        raise TypeError("The function returned a coroutine, which only AsyncClient can run.")
    return value
