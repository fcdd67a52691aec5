"""The event before a tool: ask for the call, wait, and claim it. The host then runs it."""

import math
import os
import time
from dataclasses import replace
from functools import partial

from .._base.errors import SecondkeyError
from .._base.json import digest
from .._base.notice import print_notice
from .._base.outcome import Outcome
from .._base.redaction import printable
from .._http import stdlib_driver
from .._http.effects import Steps
from .._http.settings import load_settings
from .._http.wire import ApiSession
from .._protocol import pauses
from .._protocol.call import Call, Proposal
from .._protocol.run import RunOptions, RunProtocol
from . import claims, diffs, transcripts
from .adapter import Adapter, shown
from .claims import Claim, ClaimFile
from .dialects import CHECK_PASSED, Answer
from .event import Turn
from .receipts import not_run

# A server that is down should cost each tool call a moment. One that restarts during a review is waited for.
_FIRST_CONTACT_SECONDS = 2


class Refusal(SecondkeyError):
    """The gate's own answer is that the call may not run."""


def check(host: Adapter) -> Refusal:
    """The answer to `setup`'s trial event. It opens a run and ends it, so nobody is asked anything."""
    ClaimFile(host.turn.session, "").prepare()
    api = ApiSession(load_settings(None, None, _FIRST_CONTACT_SECONDS))
    options: RunOptions = {"title": f"Setup check for {host.dialect.title}", "runtime": host.dialect.name}
    run = RunProtocol(api, host.turn.session, options, None)
    stdlib_driver.drive(api.settings, run.open())
    stdlib_driver.drive(api.settings, run.end("completed"))
    return Refusal(CHECK_PASSED)


class Question:
    def __init__(self, host: Adapter) -> None:
        self._host, self._use = host, host.use
        self._api = ApiSession(load_settings(None, None, _FIRST_CONTACT_SECONDS))
        self._file = ClaimFile(self._use.turn.session, self._use.id)
        self._transcript = host.transcript()
        self._call: Call | None = None

    def ask(self, until: float) -> Answer:
        """The answer that lets the call go on. Anything else is raised."""
        self._file.prepare()
        return stdlib_driver.drive(self._api.settings, self._ask(until))

    def withdraw(self) -> None:
        """The host was told no, so nobody should go on reviewing the call, or take it to be running."""
        if self._call is None:
            return
        if self._call.grant is None:
            stdlib_driver.drive(self._api.settings, self._call.withdraw())
        else:
            receipt = not_run("the hook denied it after its claim.")
            stdlib_driver.drive(self._api.settings, self._call.record(receipt))
            self._file.remove()

    def _ask(self, until: float) -> Steps[Answer]:
        host, use, scope = self._host, self._use, self._host.scope()
        diff = diffs.describe(host)
        proposal = Proposal(tool=use.tool, arguments=use.arguments, call_id=use.id, scope=scope, **diff.fields)
        title = f"{host.dialect.title} in {printable(os.path.basename(scope['project'])[:30])}".replace("\n", " ")
        run = RunProtocol(self._api, use.turn.session, {"title": title, "runtime": host.dialect.name}, print_notice)
        yield from run.open()
        self._api.settings = replace(self._api.settings, retry_seconds=math.inf)
        seconds_left = max(0, int(until - time.monotonic()))
        call = self._call = run.begin(replace(proposal, twin_group=_twin_group(use.turn), host_seconds=seconds_left))
        yield from call.submit(claim=True)
        if call.outcome.status == "pending":
            yield from run.announce(call)
            yield from call.wait(until)
        if call.outcome.status == "approved":
            call.outcome = yield from pauses.waiting_out(partial(_claim, call), until)
        if call.grant is None:
            raise Refusal(_why_not(call))
        if call.grant.seconds_left <= 0:
            raise Refusal("This call did not run: its grant ran out before it could start.")
        granted = call.grant.arguments
        if granted != use.arguments and (obstacle := host.why_edit_is_lost(granted)):
            raise Refusal(
                f"This call did not run: a reviewer edited it, and {obstacle}. "
                f"If it is still needed, call {use.tool} with the edited arguments: {shown(granted)}"
            )
        claim = Claim(
            run=run.state.id,
            attempt=run.state.attempt,
            request=call.outcome.id,
            claim_id=call.claim_id,
            replaced=digest(use.arguments) if granted != use.arguments else None,
            session=use.turn.session,
            call_id=use.id,
            tool=use.tool,
            prompt=use.turn.prompt,
            subagent=use.turn.subagent,
            arguments=digest(granted),
            approved={name: digest(value) for name, value in granted.items()} if call.approvers else None,
            expected=diff.expected,
            inline_command=digest(use.arguments.get("command")) if use.skill else None,
            transcript=self._transcript,
            transcript_size=transcripts.size_of(self._transcript),
        )
        self._file.keep(claim)
        if not host.has_call_ids:
            self._file.leave_ticket()
        return host.release(call.approvers, granted if call.outcome.edited else None)


def _claim(call: Call) -> Steps[Outcome]:
    yield from call.claim()
    return call.outcome


def _twin_group(turn: Turn) -> str | None:
    """Identical calls of one prompt are parallel work, not retries, until one of the session's calls ends in doubt."""
    return digest([turn.session, turn.prompt, claims.doubtful(turn.session)]) if turn.prompt else None


def _why_not(call: Call) -> str:
    outcome = call.outcome
    if outcome.status == "pending":
        return f"This call did not run: nobody decided on it in time. Ask again if it is still needed. {outcome.url}"
    if outcome.replayed or outcome.status == "running":
        return f"This call was released once already, and is not released again. {outcome.message}"
    return outcome.message
