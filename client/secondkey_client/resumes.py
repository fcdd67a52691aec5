"""The worker loop that wakes suspended agents when their requests have been decided."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NoReturn
from urllib.parse import parse_qs, urlencode, urlsplit

from ._base import timings
from ._base.errors import InvalidCall, Paused, Unavailable, UnexpectedAnswer
from ._base.log import logger
from ._base.redaction import error_text, one_line
from ._base.request_state import EXECUTED
from ._client import BaseClient, Client
from ._execution.tools import is_async
from ._http.drivers import AsyncDriver, BlockingDriver
from ._http.effects import CallFunction, Sleep, Steps
from ._http.responses import OPEN_RUN, read, read_text, unexpected
from ._http.settings import is_seconds
from ._http.wire import Document

__all__ = ["AsyncResumeWorker", "NotSuspended", "Resume", "ResumeWorker"]


@dataclass(frozen=True, kw_only=True)
class Resume:
    """A hint to look at a run again. It releases nothing: the resumed agent asks Secondkey itself."""

    id: str
    run: str
    run_key: str
    run_status: str
    approval: str
    call_id: str | None
    #: The request's status when the command was written.
    status: str
    #: `approve` or `deny`, and None where the request ended without a decision.
    verdict: str | None = None
    #: The emails of those who decided.
    decided_by: tuple[str, ...] = ()
    reason: str | None = None
    #: Who recorded what became of an unknown outcome.
    reconciled_by: str | None = None


class NotSuspended(Exception):
    """Raised by a resume function when no saved state knows of the call yet. The command is tried again."""


class _Worker:
    def __init__(self, resume: Callable[[Resume], object], client: BaseClient | None = None) -> None:
        self._resume = resume
        self._api = (client or Client())._api
        #: For each command that could not be finished: its last backoff, and when that is over.
        self._postponed: dict[str, tuple[float, float]] = {}

    def _forever(self) -> Steps[NoReturn]:
        while True:
            try:
                done = yield from self._pass(timings.LONG_POLL)
            except (Unavailable, UnexpectedAnswer) as error:
                logger().warning("The resume worker will try again: %s", error)
                done = []
            if not done:
                # The long poll returns at once while any command is listed, postponed or not.
                yield Sleep(timings.RESUME_POLL)

    def _pass(self, wait: float) -> Steps[list[Resume]]:
        if not is_seconds(wait):
            raise InvalidCall(f"wait must be a number of seconds, 0 or more, not {wait!r}.")
        done, listed = [], set()
        long_poll = int(min(wait, 60))
        query: dict[str, object] = {"wait": long_poll}
        while True:
            ask = partial(self._api.request_once, "GET", f"/resumes?{urlencode(query)}", long_poll=long_poll)
            page = yield from self._api.retrying(ask)
            for command in map(_read_command, read(page, "results", list)):
                listed.add(command.id)
                if (yield from self._deliver(command)):
                    yield from self._api.request("POST", f"/resumes/{command.id}/ack", {})
                    done.append(command)
            if not (following := read(page, "next", str, optional=True)):
                break
            # Only the cursor is taken, so the token goes to no address but the configured one.
            query = {"cursor": parse_qs(urlsplit(following).query).get("cursor", ["missing"])[0]}
        self._postponed = {key: value for key, value in self._postponed.items() if key in listed}
        return done

    def _deliver(self, command: Resume) -> Steps[bool]:
        backoff, until = self._postponed.get(command.id, (0.0, 0.0))
        if time.monotonic() < until:
            return False
        longer = min(max(backoff * 2, timings.RESUME_FIRST_BACKOFF), timings.RESUME_LONGEST_BACKOFF)
        try:
            yield CallFunction(partial(self._resume, command), may_block=not is_async(self._resume))
            return True
        except NotSuspended:
            if (yield from self._is_moot(command, overdue=backoff == timings.RESUME_LONGEST_BACKOFF)):
                return True
            if backoff < longer == timings.RESUME_LONGEST_BACKOFF:
                logger().warning("Run %r has no saved state that waits for call %r.", command.run_key, command.call_id)
        except Exception as error:
            if paused := _pause_behind(error):
                if not backoff:
                    logger().warning("Run %r waits for a pause to be lifted. %s", command.run_key, paused)
                # No backoff: the approval's deadline runs on.
                self._postponed[command.id] = (timings.PAUSE_POLL, time.monotonic() + timings.PAUSE_POLL)
                return False
            logger().warning(
                "Run %r was not resumed, and is due in %g s: %s", command.run_key, longer, error_text(error)
            )
            logger().debug("The resume function raised:", exc_info=True)
        self._postponed[command.id] = (longer, time.monotonic() + longer)
        return False

    def _is_moot(self, command: Resume, *, overdue: bool) -> Steps[bool]:
        """Whether no state will ever wait for the call: its agent has run it, or its run is long over."""
        if overdue and command.run_status not in OPEN_RUN:
            return True
        request = yield from self._api.request("GET", f"/approvals/{command.approval}")
        return read(request, "status", str) in EXECUTED


class ResumeWorker(_Worker):
    """Calls `resume` with each of the runner's resume commands, and acknowledges those for which it returns."""

    def run(self) -> NoReturn:
        """Work until interrupted. Outages are ridden out, and a rejected token is raised."""
        self._driver().drive(self._forever())

    def run_once(self, wait: float = 0) -> list[Resume]:
        """One pass, after waiting up to `wait` seconds (at most 60) for a command. Gives those acknowledged."""
        return self._driver().drive(self._pass(wait))

    def _driver(self) -> BlockingDriver:
        if is_async(self._resume):
            raise InvalidCall("The resume function is async. Use AsyncResumeWorker.")
        return BlockingDriver(self._api.settings)


class AsyncResumeWorker(_Worker):
    """A `ResumeWorker` for async code. A plain function runs in a worker thread."""

    async def run(self) -> NoReturn:
        """Work until cancelled."""
        await AsyncDriver(self._api.settings).drive(self._forever())

    async def run_once(self, wait: float = 0) -> list[Resume]:
        """As `ResumeWorker.run_once`."""
        return await AsyncDriver(self._api.settings).drive(self._pass(wait))


def _pause_behind(error: BaseException | None) -> Paused | None:
    """A framework may wrap what a tool raises."""
    while error is not None and not isinstance(error, Paused):
        error = error.__cause__
    return error


def _read_command(document: Document) -> Resume:
    if not isinstance(document, dict):
        raise unexpected("does not list resume commands")
    texts = {name: read(document, name, str) for name in ("id", "run", "run_key", "run_status", "approval", "status")}
    decision = read(document, "decision", dict, optional=True) or {}
    return Resume(
        **texts,
        call_id=read(document, "call_id", str, optional=True),
        verdict=read(decision, "verdict", str, optional=True),
        decided_by=tuple(one_line(str(email)) for email in read(decision, "by", list, optional=True) or ()),
        reason=read_text(decision, "reason"),
        reconciled_by=read_text(document, "reconciled_by"),
    )
