"""The I/O operations ("effects") that the protocol can ask for: send a request, sleep, call a function.

The protocol is sans-I/O: generators (`Steps`) yield these objects. A blocking or async driver performs each one, and
sends its result or throws its exception into the generator. So both clients share one implementation.
"""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar


@dataclass(frozen=True)
class SendRequest:
    """Make one HTTP request. Results in a `Response`, or raises `Outage`."""

    method: str
    path: str
    body: bytes | None = field(repr=False)
    timeout: float


@dataclass(frozen=True)
class Sleep:
    seconds: float


@dataclass(frozen=True)
class CallFunction:
    """Call the user's code. With `may_block`, the async driver runs it in a worker thread."""

    function: Callable[[], Any]
    may_block: bool
    #: These run concurrently with an async function. When one returns a reason, the function is cancelled.
    stop_conditions: Sequence["Steps[str]"] = ()


@dataclass(frozen=True)
class ReserveThread:
    """Wait at most `seconds` for a thread slot for a sync tool. Results in a function that releases the slot."""

    seconds: float


@dataclass(frozen=True)
class Response:
    status: int
    body: bytes = field(repr=False)


class Outage(Exception):
    """A temporary failure, worth a retry. The server may or may not have acted on the request."""


T = TypeVar("T")
Effect: TypeAlias = SendRequest | Sleep | CallFunction | ReserveThread
Steps: TypeAlias = Generator[Effect, Any, T]
