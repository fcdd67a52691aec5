"""Stops an async tool that has lost its right to run. A watcher returns the reason, when there is one."""

from contextlib import suppress

from .._base.errors import ConfigurationError, SecondkeyError
from .._execution.grant import Grant
from .._http.effects import Outage, Sleep, Steps
from .._http.responses import RunState, read, read_request
from .._http.wire import Wire

# The server holds a request only while the call is `running`, so an overdue one is polled.
_OVERDUE_POLL_SECONDS = 1.0
_CANCELLED = "its request was cancelled, or its run ended"


def until_withdrawn(wire: Wire, run: RunState, request_id: str, grant: Grant) -> Steps[str]:
    """The end of the grant alone stops nothing: the tool finishes, and its late receipt settles the request."""
    while True:
        # First, so that a quick tool costs no request.
        yield Sleep(0.5 if grant.seconds_left else _OVERDUE_POLL_SECONDS)
        # Not knowing is no reason to break off an effect.
        with suppress(Outage, SecondkeyError):
            try:
                if (yield from _is_withdrawn(wire, run, request_id)):
                    return _CANCELLED
            except ConfigurationError as error:
                # Nobody could stop it any more. Within its grant, a token may merely have been replaced.
                if error.http_status == 401 and not grant.seconds_left:
                    return "its grant ended, and Secondkey no longer accepts the runner's token"


def _is_withdrawn(wire: Wire, run: RunState, request_id: str) -> Steps[bool]:
    document = yield from wire.exchange("GET", f"/approvals/{request_id}?wait=25", hold=25)
    outcome = read_request(document)
    if outcome.id != request_id or outcome.status == "running":
        return False
    if document.get("overdue") is not True:
        return True
    # The end of a run leaves an overdue request as it is. Another process may have completed the run meanwhile.
    latest = yield from wire.exchange("GET", f"/runs/{run.id}")
    is_stopped = read(latest, "status", str) in ("cancelled", "failed", "abandoned")
    return is_stopped or read(latest, "attempt", int) != run.attempt
