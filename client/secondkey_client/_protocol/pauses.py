"""Waiting out a pause, for a caller that could not come back to a call that people have approved.

A model's retry has a new call id, so it would need a new review.
"""

import math
import time
from collections.abc import Callable
from dataclasses import replace

from .._base import timings
from .._base.errors import Paused
from .._base.outcome import Outcome
from .._http.effects import Sleep, Steps
from .._http.wire import logger


def waiting_out(attempt: Callable[[], Steps[Outcome]], until: float = math.inf) -> Steps[Outcome]:
    """Repeat `attempt` while a pause holds back its reviewed call. Raises `Paused` for any other, and at `until`."""
    met: Paused | None = None
    while True:
        try:
            outcome = yield from attempt()
            break
        except Paused as error:
            if not error.is_reviewed or time.monotonic() >= until:
                raise
            if met is None:
                logger.warning("An approved call waits for a pause to be lifted. %s", error)
            met = error
        yield Sleep(max(0, min(timings.PAUSE_POLL, until - time.monotonic())))
    if met and outcome.status == "expired":
        return replace(outcome, message=f"{outcome.message} It was approved, but a pause held it back. {met}")
    return outcome
