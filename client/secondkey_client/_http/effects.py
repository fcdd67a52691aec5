"""The things that the protocol asks of the outside world.

The protocol is written once, as generators that yield these. A driver performs each one, blocking or not, and
sends back its value or throws in its exception.
"""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar


@dataclass(frozen=True)
class Send:
    """One HTTP exchange. Gives a `Reply`, or raises `Outage`."""

    method: str
    path: str
    body: bytes | None = field(repr=False)
    timeout: float


@dataclass(frozen=True)
class Sleep:
    seconds: float


@dataclass(frozen=True)
class Invoke:
    """Call the user's code, and give what it returns. Code that may block is kept off an event loop."""

    function: Callable[[], Any]
    may_block: bool
    #: Run beside async code, which is cancelled when one of them returns its reason.
    watchers: Sequence["Steps[str]"] = ()


@dataclass(frozen=True)
class Reserve:
    """Queue, for at most `seconds`, until a plain tool may start. Gives a function that frees the place."""

    seconds: float


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes = field(repr=False)


class Outage(Exception):
    """A failure that may pass. The server may or may not have acted on the request."""


T = TypeVar("T")
Effect: TypeAlias = Send | Sleep | Invoke | Reserve
Steps: TypeAlias = Generator[Effect, Any, T]
