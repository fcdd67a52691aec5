"""Stops an async tool that has lost its right to run. A watcher returns the reason, when there is one."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

from .._base.errors import ConfigurationError, SecondkeyError
from .._execution.grant import Grant
from .._http.effects import Outage, Sleep, Steps
from .._http.responses import RunState, read, read_request
from .._http.wire import Wire

# The server holds a request only while the call is `running`, so an overdue one is polled.
_OVERDUE_POLL_SECONDS = 1.0
_CANCELLED = "its request was cancelled, or its run ended"


class Stopped(TimeoutError):
    """The tool was cancelled part of the way through, so its effect is in doubt."""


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


async def watched(work: Awaitable[Any], watchers: Sequence[Callable[[], Awaitable[str]]]) -> Any:
    """Await `work` in this task, and cancel it when the first watcher returns."""
    import asyncio

    import anyio

    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        loop = None
    # An anyio scope would also cancel the awaits in the tool's `finally`, which asyncio code does not expect.
    timeout, scope = asyncio.timeout(None), anyio.CancelScope()
    reasons: list[str] = []
    results: list[Any] = []
    failure: BaseException | None = None

    async def watch(watcher: Callable[[], Awaitable[str]]) -> None:
        reason = await watcher()
        if not reasons and not group.cancel_scope.cancel_called:
            reasons.append(reason)
            timeout.reschedule(loop.time()) if loop else scope.cancel()

    async with anyio.create_task_group() as group:
        for watcher in watchers:
            group.start_soon(watch, watcher)
        try:
            if loop:
                async with timeout:
                    results.append(await work)
            else:
                with scope:
                    results.append(await work)
        except BaseException as error:
            # Kept from the task group, which would wrap it in an exception group.
            failure = error
        group.cancel_scope.cancel()
    if results:
        return results[0]
    if failure is None or (reasons and isinstance(failure, Exception)):
        raise Stopped(f"The tool was cancelled, because {reasons[0]}.") from failure
    raise failure
