"""Waiting out a pause, for a caller that could not come back to a call that people have approved.

A model's retry has a new call id, so it would need a new review.
"""

import math
import time
from collections.abc import Callable

from .._base import timings
from .._base.errors import Paused
from .._base.log import logger
from .._http.effects import Sleep, Steps, T


class PauseWait:
    def __init__(self) -> None:
        self._met: Paused | None = None

    def repeat(self, attempt: Callable[[], Steps[T]], until: float = math.inf) -> Steps[T]:
        """Repeat it while a pause holds back its reviewed call. Raises `Paused` for any other call, and at `until`."""
        while True:
            try:
                return (yield from attempt())
            except Paused as error:
                if not error.is_reviewed or time.monotonic() >= until:
                    raise
                if self._met is None:
                    logger().warning("An approved call waits for a pause to be lifted. %s", error)
                self._met = error
            yield Sleep(max(0, min(timings.PAUSE_POLL, until - time.monotonic())))

    def explained(self, status: str, message: str) -> str:
        """The call's message, with the pause if that made it expire."""
        if self._met and status == "expired":
            return f"{message} It was approved, but a pause held it back. {self._met}"
        return message
