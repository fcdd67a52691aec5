"""Detects that a running async tool must be cancelled. A stop condition polls until then, and returns the reason."""

from contextlib import suppress

from .._base import timings
from .._base.errors import ConfigurationError, SecondkeyError
from .._execution.grant import Grant
from .._http.effects import Outage, Sleep, Steps
from .._http.responses import RunState, read, read_request
from .._http.wire import ApiSession

_CANCELLED = "its request was cancelled, or its run ended"


def until_withdrawn(api: ApiSession, run: RunState, request_id: str, grant: Grant) -> Steps[str]:
    """The end of the grant alone stops nothing: the tool finishes, and its late receipt settles the request."""
    while True:
        # Sleep first, so that a quick tool costs no request. The server long-polls only while the call is
        # `running`, so this sleep also paces the checks on an overdue one.
        yield Sleep(timings.POLL if grant.seconds_left else timings.OVERDUE_POLL)
        # A failed check is no reason to interrupt a tool halfway.
        with suppress(Outage, SecondkeyError):
            try:
                if (yield from _is_withdrawn(api, run, request_id)):
                    return _CANCELLED
            except ConfigurationError as error:
                # Without a valid token, no cancellation could reach the tool. But until its grant ends, allow
                # for a token that was only rotated.
                if error.http_status == 401 and not grant.seconds_left:
                    return "its grant ended, and Secondkey no longer accepts the runner's token"


def _is_withdrawn(api: ApiSession, run: RunState, request_id: str) -> Steps[bool]:
    path = f"/approvals/{request_id}?wait={timings.LONG_POLL}"
    document = yield from api.request_once("GET", path, long_poll=timings.LONG_POLL)
    request = read_request(document)
    if request.id != request_id or request.status == "running":
        return False
    if document.get("overdue") is not True:
        return True
    # The end of a run leaves an overdue request as it is. Another process may have completed the run meanwhile.
    latest = yield from api.request_once("GET", f"/runs/{run.id}")
    is_stopped = read(latest, "status", str) in ("cancelled", "failed", "abandoned")
    return is_stopped or read(latest, "attempt", int) != run.attempt
