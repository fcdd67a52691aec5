"""Reads Claude Code's transcript, the only place where it says whether a call was stopped before it ran."""

from contextlib import suppress
from typing import Any

from ..._base.record import Record
from ..claims import Claim
from ..transcripts import rows


class ToolResult(Record):
    never_started: bool
    text: str


class SkillLoad(Record):
    error: str | None


def tool_result(claim: Claim) -> ToolResult | None:
    for row in rows(claim, holding=claim.call_id):
        with suppress(AttributeError, KeyError, TypeError):
            for block in row["message"]["content"]:
                if block.get("tool_use_id") == claim.call_id:
                    content = block.get("content")
                    return ToolResult(_never_started(row), content if isinstance(content, str) else "")
    return None


def typed_skill_load(claim: Claim) -> SkillLoad | None:
    """How the skill that the user's prompt named has loaded. The row of an error follows the prompt's rows."""
    prompt = None
    for row in rows(claim, holding="type"):
        prompt = row.get("promptId", prompt)
        if prompt is None or prompt != claim.prompt:
            continue
        if row.get("turnCompanion") is True and "sourceToolUseID" not in row:
            return SkillLoad(None)
        content = str(row.get("content"))
        if row.get("subtype") == "local_command" and content.startswith("<local-command-stderr>"):
            return SkillLoad(content.removeprefix("<local-command-stderr>").removesuffix("</local-command-stderr>"))
    return None


def _never_started(row: dict[str, Any]) -> bool:
    return (
        row.get("toolDenialBeforeRun") is True
        or row.get("toolCallEnded") == "stopped_before_run"
        or row.get("permissionDecision", {}).get("decision") == "reject"
    )
