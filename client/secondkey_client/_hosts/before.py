"""The event before a tool: ask for the call, wait, and claim it. The host then runs it."""

import math
import os
import time
from typing import Any

from .._base.errors import SecondkeyError
from .._base.json import digest
from .._base.notice import print_notice
from .._base.redaction import printable
from .._base.request_state import RequestState
from .._http.effects import Steps
from .._http.hook_driver import HookDriver
from .._http.responses import RunState, read_run
from .._http.settings import load_settings
from .._http.wire import ApiSession
from .._protocol.pauses import PauseWait
from .._protocol.request import Proposal, Request
from . import claims, diffs, receipts, transcripts
from .adapter import Adapter, shown
from .claims import Claim, ClaimFile
from .dialects import CHECK_PASSED, Answer
from .event import Turn

# A server that is down should cost each tool call a moment. One that restarts during a review is waited for.
_FIRST_CONTACT_SECONDS = 2


class Refusal(SecondkeyError):
    """The gate's own answer is that the call may not run."""


def answer_check(host: Adapter) -> Refusal:
    """The answer to `setup`'s trial event. It opens a run and ends it, so nobody is asked anything."""
    ClaimFile(host.turn.session, "").prepare()
    api = ApiSession(load_settings(None, None, _FIRST_CONTACT_SECONDS))
    driver = HookDriver(api.settings)
    run = driver.drive(_open_run(api, host, f"Setup check for {host.dialect.title}"))
    driver.drive(api.request("POST", f"/runs/{run.id}/end", {"status": "completed", "attempt": run.attempt}))
    return Refusal(CHECK_PASSED)


class ProposedCall:
    """The call that the host wants to run."""

    def __init__(self, host: Adapter) -> None:
        self._host, self._use = host, host.use
        self._api = ApiSession(load_settings(None, None, _FIRST_CONTACT_SECONDS))
        self._file = ClaimFile(self._use.turn.session, self._use.id)
        self._request: Request | None = None

    def ask(self, until: float) -> Answer:
        """The answer that lets the call go on. Anything else is raised."""
        self._file.prepare()
        return HookDriver(self._api.settings).drive(self._ask(until))

    def withdraw(self) -> None:
        """The host was told no, so nobody should go on reviewing the call, or take it to be running."""
        if (request := self._request) is None:
            return
        # A driver of its own, as `ask` may still be waiting on its connection in another thread.
        driver = HookDriver(self._api.settings)
        if request.grant is None:
            driver.drive(request.withdraw())
        else:
            receipt = receipts.not_run("the hook denied it after its claim.")
            driver.drive(receipts.sender_of(self._api, request.state.id, request.claim_id, receipt).send())
            self._file.remove()

    def _ask(self, until: float) -> Steps[Answer]:
        host, use, scope = self._host, self._use, self._host.scope()
        diff = diffs.describe(host)
        project = printable(os.path.basename(scope["project"])[:30]).replace("\n", " ")
        run = yield from _open_run(self._api, host, f"{host.dialect.title} in {project}")
        self._api.settings = self._api.settings.replace(retry_seconds=math.inf)
        proposal = Proposal(
            tool=use.tool,
            arguments=use.arguments,
            call_id=use.id,
            scope=scope,
            twin_group=_twin_group(use.turn),
            host_seconds=max(0, int(until - time.monotonic())),
            **diff.fields,
        )
        request = self._request = Request(self._api, run, proposal)
        granted = yield from _granted_arguments(request, until)
        if granted != use.arguments and (obstacle := host.why_edit_is_lost(granted)):
            raise Refusal(
                f"This call did not run: a reviewer edited it, and {obstacle}. "
                f"If it is still needed, call {use.tool} with the edited arguments: {shown(granted)}"
            )
        claim = Claim(
            run=run.id,
            attempt=run.attempt,
            request=request.state.id,
            claim_id=request.claim_id,
            replaced=digest(use.arguments) if granted != use.arguments else None,
            session=use.turn.session,
            call_id=use.id,
            tool=use.tool,
            prompt=use.turn.prompt,
            subagent=use.turn.subagent,
            arguments=digest(granted),
            approved={name: digest(value) for name, value in granted.items()} if request.approvers else None,
            expected=diff.expected,
            inline_command=digest(use.arguments.get("command")) if use.skill else None,
            transcript=host.transcript(),
            transcript_size=transcripts.size_of(host.transcript()),
        )
        self._file.keep(claim)
        if not host.has_call_ids:
            self._file.leave_ticket()
        return host.release(request.approvers, granted if request.state.edited else None)


def _open_run(api: ApiSession, host: Adapter, title: str) -> Steps[RunState]:
    key = host.turn.session
    document = yield from api.request("POST", "/runs", {"key": key, "title": title, "runtime": host.dialect.name})
    return read_run(document, key)


def _granted_arguments(request: Request, until: float) -> Steps[dict[str, Any]]:
    """Submit the call, wait for its review and claim it. Raises `Refusal` if it is not granted."""
    pause = PauseWait()
    yield from request.submit(claim=True)
    if request.state.status == "pending":
        print_notice(request.state)
        yield from request.wait(until)
    if request.state.status == "approved":
        yield from pause.repeat(request.claim, until)
    if request.grant is None:
        raise Refusal(pause.explained(request.state.status, _why_not(request.state)))
    if request.grant.seconds_left <= 0:
        raise Refusal("This call did not run: its grant ran out before it could start.")
    return request.grant.arguments


def _twin_group(turn: Turn) -> str | None:
    """Identical calls of one prompt are parallel work, not retries, until one of the session's calls ends in doubt."""
    return digest([turn.session, turn.prompt, claims.doubtful(turn.session)]) if turn.prompt else None


def _why_not(state: RequestState) -> str:
    if state.status == "pending":
        return f"This call did not run: nobody decided on it in time. Ask again if it is still needed. {state.url}"
    if state.replayed or state.status == "running":
        return f"This call was released once already, and is not released again. {state.message}"
    return state.message
