"""Prints the default notice on stderr while a call waits for review."""

import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from .redaction import one_line
from .request_state import RequestState

if TYPE_CHECKING:
    from .outcome import Outcome


def print_notice(outcome: "Outcome | RequestState") -> None:
    if outcome.status == "pending":
        state = "is waiting for approval"
        if outcome.expires_at:
            state += f" until {outcome.expires_at.astimezone():%Y-%m-%d %H:%M:%S %Z}"
    else:
        state = "was started by an earlier or parallel call; waiting for its outcome"
    # A closed stderr must not fail the call. stdout is not used, as it may carry MCP or a hook's answer.
    if sys.stderr is not None:
        with suppress(OSError, ValueError):
            sys.stderr.write(f"Secondkey: {one_line(outcome.tool)} {state}\n  {outcome.url}\n")
            sys.stderr.flush()
