"""`Grant`: the server's permission to start one call, for a limited time."""

import time
from contextvars import ContextVar
from typing import Any

from .._base.errors import ConfigurationError
from .._base.record import Record


class Stopwatch:
    def __init__(self) -> None:
        self._monotonic, self._wall = time.monotonic(), time.time()

    def elapsed(self) -> float:
        # The monotonic clock stands still while a laptop sleeps, and the wall clock can be set back.
        return max(time.monotonic() - self._monotonic, time.time() - self._wall)


class Grant(Record):
    arguments: dict[str, Any]
    scope: dict[str, str]
    idempotency_key: str
    _seconds: float
    _since_asked: Stopwatch

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._seconds - self._since_asked.elapsed())

    def __repr__(self) -> str:
        return f"Grant(scope={self.scope!r}, idempotency_key={self.idempotency_key!r})"


active_grant: ContextVar[Grant | None] = ContextVar("secondkey_grant", default=None)


def current_grant() -> Grant:
    """The grant of the tool that is running, for its idempotency key and its remaining time."""
    grant = active_grant.get()
    if grant is None:
        raise ConfigurationError("current_grant() works only inside a tool that Secondkey has released.")
    return grant
