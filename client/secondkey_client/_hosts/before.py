"""PreToolUse and PreSkillShellCommand: ask for the call, wait, and claim it. Claude Code then runs it."""

import json
import math
import os
import time
from dataclasses import replace
from functools import partial
from typing import Any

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
from .._protocol.run import RunProtocol
from . import claims, diffs, transcripts
from .claims import Claim, ClaimFile
from .event import ToolUse, Turn
from .receipts import not_run

# A server that is down should cost each tool call a moment. One that restarts during a review is waited for.
_FIRST_CONTACT_SECONDS = 2
_MAX_CONTEXT = 8000


class Refusal(SecondkeyError):
    """The gate's own answer is that the call may not run."""


class PreToolUse:
    def __init__(self, event: dict[str, Any]) -> None:
        self._use = ToolUse.of(event)
        self._api = ApiSession(load_settings(None, None, _FIRST_CONTACT_SECONDS))
        self._file = ClaimFile(self._use.turn.session, self._use.id)
        self._transcript = transcripts.path_of(event)
        self._call: Call | None = None

    def ask(self, until: float) -> dict[str, Any]:
        """The fields of an answer that lets the call go on. Anything else is raised."""
        self._file.prepare()
        return stdlib_driver.drive(self._api.settings, self._ask(until))

    def withdraw(self) -> None:
        """Claude Code was told no, so nobody should go on reviewing the call, or take it to be running."""
        if self._call is None:
            return
        if self._call.grant is None:
            stdlib_driver.drive(self._api.settings, self._call.withdraw())
        else:
            receipt = not_run("the hook denied it after its claim.")
            stdlib_driver.drive(self._api.settings, self._call.record(receipt))
            self._file.remove()

    def _ask(self, until: float) -> Steps[dict[str, Any]]:
        use, scope = self._use, self._use.scope()
        diff = diffs.describe(use)
        proposal = Proposal(tool=use.tool, arguments=use.arguments, call_id=use.id, scope=scope, **diff.fields)
        title = f"Claude Code in {printable(os.path.basename(scope['project'])[:30])}".replace("\n", " ")
        run = RunProtocol(self._api, use.turn.session, {"title": title, "runtime": "claude-code"}, print_notice)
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
        if use.skill and granted != use.arguments:
            raise Refusal(
                "This command did not run: a reviewer edited it, and Claude Code cannot change a skill's command. "
                f"If it is still needed, call {use.tool} with the edited arguments: {_shown(granted)}"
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
            approved={name: digest(value) for name, value in granted.items()} if call.approvers else None,
            expected=diff.expected,
            inline_command=digest(use.arguments.get("command")) if use.skill else None,
            transcript=self._transcript,
            transcript_size=transcripts.size_of(self._transcript),
        )
        self._file.keep(claim)
        return _release(call, granted, editable=not use.skill)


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


def _release(call: Call, arguments: dict[str, Any], *, editable: bool) -> dict[str, Any]:
    # `allow` skips Claude Code's own prompt, which policy alone must not do.
    if not call.approvers and not call.outcome.edited:
        return {}
    answer: dict[str, Any] = {
        "permissionDecision": "allow" if call.approvers else "ask",
        "permissionDecisionReason": f"Approved in Secondkey by {', '.join(call.approvers) or 'policy'}.",
    }
    if call.outcome.edited and editable:
        answer["updatedInput"] = arguments
        answer["additionalContext"] = f"A reviewer edited this call. It runs with these arguments: {_shown(arguments)}"
    return answer


def _shown(arguments: dict[str, Any]) -> str:
    text = json.dumps(arguments, ensure_ascii=False)
    return text if len(text) <= _MAX_CONTEXT else f"{text[:_MAX_CONTEXT]}... (cut)"
