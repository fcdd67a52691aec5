"""Closes the claims that no PostToolUse ends: refused, interrupted and background calls, and skills' commands."""

import os
import re
import time

from ..._execution.receipts import Receipt
from .. import claims
from ..adapter import Endings
from ..claims import Claim
from ..event import Event, Turn, text_in
from ..receipts import failed, in_doubt, not_run
from . import skills, transcripts

# Claude Code writes its transcript a moment after the event.
_TRANSCRIPT_SECONDS = 2
# For sessions that keep no transcript. "Exit code" starts the error of a command that ran.
_REFUSAL = (
    r"(?i)(?!Exit code|.*stopped while running).{0,500}"
    r"(?:permission|approval|denied|rejected|refused|blocked|plan mode"
    r"|not run|before it runs|want to proceed|hook error)"
)
# The prompt with which Claude Code tells the model that a call in the background has ended.
_TASK_ENDED = (
    r"(?s)<task-notification>\n<task-id>(?P<task>[^<]+)</task-id>\n(?:<[\w-]+>[^<]*</[\w-]+>\n)*?"
    r"<status>(?P<status>\w+)</status>\n(?:<summary>(?P<summary>.*?)</summary>)?(?:\n<result>\n(?P<result>[^\n]*))?"
)
# How the summary of a command ends.
_EXIT_CODE = r"\(exit code (\d+)[^()]*\)\Z"


def unreported(event: Event, turn: Turn, until: float) -> Endings:
    later = _LaterEvent(event, turn, min(until, time.monotonic() + _TRANSCRIPT_SECONDS))
    found = [(claim, later.receipt(claim)) for claim in claims.unreported(turn.session)]
    return [(claim, receipt) for claim, receipt in found if receipt]


class _LaterEvent:
    """An event after which Claude Code has moved on, and what that tells about each open claim."""

    def __init__(self, event: Event, turn: Turn, wait_until: float) -> None:
        self.turn = turn
        self._name = event["hook_event_name"]
        self._prompt = text_in(event, "prompt") or ""
        self._wait_until = wait_until
        calls = event.get("tool_calls")
        batch = [call for call in calls if isinstance(call, dict)] if isinstance(calls, list) else []
        #: What the model is told of each call in a finished batch.
        self._responses = {str(call.get("tool_use_id")): str(call.get("tool_response")) for call in batch}

    def receipt(self, claim: Claim) -> Receipt | None:
        """None while the call may still be waiting or running."""
        if claim.background_task:
            return self._background_call(claim)
        look = self._inline_command if claim.inline_command else self._tool_call
        while not (receipt := look(claim)) and self._awaits_transcript(claim):
            time.sleep(0.05)
        if receipt or claim.call_id not in self._responses:
            return receipt
        if re.match(_REFUSAL, response := self._responses[claim.call_id][:4000]):
            return not_run(f"Claude Code refused it. {response}")
        return in_doubt("Claude Code finished this call, and did not report whether it ran.")

    def _awaits_transcript(self, claim: Claim) -> bool:
        is_over = (
            claim.call_id in self._responses
            or self._name == "SessionEnd"
            or (self._name == "Interrupt" and claim.prompt == self.turn.prompt)
        )
        return is_over and time.monotonic() < self._wait_until and os.path.exists(claim.transcript or "")

    def _tool_call(self, claim: Claim) -> Receipt | None:
        result = transcripts.tool_result(claim)
        if result is None:
            return None
        if result.never_started:
            return not_run(f"Claude Code refused it. {result.text}")
        return in_doubt("Claude Code started this call, and did not report how it ended.")

    def _background_call(self, claim: Claim) -> Receipt | None:
        ended = re.match(_TASK_ENDED, self._prompt)
        if ended and ended["task"] == claim.background_task:
            return _of_notification(claim, ended)
        if self._name == "SessionEnd":
            return in_doubt("Claude Code moved this call to the background, and did not report how it ended.")
        return None

    def _inline_command(self, claim: Claim) -> Receipt | None:
        response = self._responses.get(skills.loader_of(claim) or "", "")
        if response.startswith(skills.ERROR_PREFIX):
            return skills.receipt(claim, response)
        if claim.subagent is None and (load := transcripts.typed_skill_load(claim)):
            return skills.receipt(claim, load.error)
        # A skill that fails to load ends its turn or its subagent, so a model that went on had the skill.
        went_on = self._name in ("PostToolBatch", "Stop", "SubagentStop") and claim.subagent == self.turn.subagent
        if went_on and (claim.subagent or claim.prompt == self.turn.prompt):
            return skills.receipt(claim, None)
        return None


def _of_notification(claim: Claim, ended: re.Match[str]) -> Receipt:
    status = ended["status"]
    summary = ended["summary"] or f"The background call's status is {status}."
    if status == "failed":
        return failed(f"{summary} {ended['result'] or ''}".strip())
    # A command is `completed` with an exit code of 1 too, if its last program is one like grep.
    code = re.search(_EXIT_CODE, summary)
    if status != "completed" or (claim.tool == "Bash" and not code):
        return in_doubt(summary)
    return failed(summary) if code and int(code[1]) else Receipt("succeeded", {"note": summary})
