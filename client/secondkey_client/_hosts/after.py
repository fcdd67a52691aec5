"""PostToolUse and PostToolUseFailure: record how the call ended."""

import re
from dataclasses import replace
from typing import Any

from .._base.json import digest
from .._base.redaction import safe_error
from .._execution.receipts import Receipt
from . import claims, diffs, receipts, skills
from .claims import Claim, ClaimFile
from .event import ToolUse
from .receipts import in_doubt

_TIMED_OUT = re.compile(r"^Command timed out|\A.{0,200}\b(?:timed out|ETIMEDOUT|ECONNRESET|Connection closed)", re.M)
_FILE_DIFFERS = (
    "The file differs from this call's diff: Claude Code wrote something else, or another program changed it since."
)


def record(event: dict[str, Any], *, until: float) -> str | None:
    """Gives a warning for the user, if what ran is not what was released."""
    use = ToolUse.of(event)
    ended, warning = _inline_commands(event, use), None
    if claim := ClaimFile(use.turn.session, use.id).read():
        receipt = _receipt(event)
        if warning := _other_arguments(use, claim):
            receipt = in_doubt(warning)
        elif receipt.outcome == "succeeded" and claim.expected and not diffs.file_matches(use, claim.expected):
            warning = _FILE_DIFFERS
            # If people approved the diff, `unknown` brings the mismatch to them. Policy never looks at a diff.
            noted = Receipt("succeeded", {"warning": warning, "response": receipt.result})
            receipt = noted if claim.approved is None else in_doubt(warning)
        ended.insert(0, (replace(claim, session=use.turn.session, call_id=use.id, tool=use.tool), receipt))
    receipts.send(ended, until=until)
    return warning and f"Secondkey: {warning}"


def _receipt(event: dict[str, Any]) -> Receipt:
    if error := _error(event):
        doubtful = event.get("is_interrupt") or _TIMED_OUT.search(error)
        return Receipt("unknown" if doubtful else "failed", {"error": safe_error(error)})
    response = event.get("tool_response")
    if isinstance(response, dict) and response.get("interrupted") is True:
        return in_doubt("The tool was interrupted.")
    return Receipt.of_return(response)


def _error(event: dict[str, Any]) -> str | None:
    return str(event.get("error") or "The tool failed.") if event["hook_event_name"] == "PostToolUseFailure" else None


def _other_arguments(use: ToolUse, claim: Claim) -> str | None:
    """Another hook's answer, or the user at Claude Code's prompt, can change a call after its release."""
    if claim.replaced == digest(use.arguments):
        return "Claude Code reports the original arguments, not the reviewer's edit."
    # Only the approved names count, as Claude Code adds some, such as the answers to AskUserQuestion.
    if any(digest(use.arguments.get(name)) != approved for name, approved in (claim.approved or {}).items()):
        return "Claude Code reports other arguments than those that were approved."
    return None


def _inline_commands(event: dict[str, Any], use: ToolUse) -> list[tuple[Claim, Receipt]]:
    """The commands of the skills that this call loaded. A background subagent may still be loading its own."""
    response = event.get("tool_response")
    if isinstance(response, dict) and response.get("isAsync"):
        return []
    loaded = [claim for claim in claims.unreported(use.turn.session) if skills.loader_of(claim) == use.id]
    return [(claim, skills.receipt(claim, _error(event))) for claim in loaded]
