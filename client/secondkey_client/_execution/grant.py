"""`Grant`: the server's permission to start one call, for a limited time."""

import time
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from .._base.errors import ConfigurationError


@dataclass(frozen=True)
class Stopwatch:
    _monotonic: float = field(default_factory=lambda: time.monotonic())
    _wall: float = field(default_factory=lambda: time.time())

    def elapsed(self) -> float:
        # The monotonic clock stands still while a laptop sleeps, and the wall clock can be set back.
        return max(time.monotonic() - self._monotonic, time.time() - self._wall)


@dataclass(frozen=True)
class Grant:
    arguments: dict[str, Any] = field(repr=False)
    scope: dict[str, str]
    idempotency_key: str
    _seconds: float = field(repr=False)
    _since_asked: Stopwatch = field(repr=False)

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._seconds - self._since_asked.elapsed())


active_grant: ContextVar[Grant | None] = ContextVar("secondkey_grant", default=None)


def current_grant() -> Grant:
    """The grant of the tool that is running, for its idempotency key and its remaining time."""
    grant = active_grant.get()
    if grant is None:
        raise ConfigurationError("current_grant() works only inside a tool that Secondkey has released.")
    return grant
