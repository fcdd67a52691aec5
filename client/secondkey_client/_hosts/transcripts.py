"""Reads Claude Code's transcript, the only place where it says whether a call was stopped before it ran.

The format is not documented, so whatever is missing or unexpected counts as no answer.
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from .claims import Claim
from .event import text_in


@dataclass(frozen=True)
class ToolResult:
    never_started: bool
    text: str


@dataclass(frozen=True)
class SkillLoad:
    error: str | None


def path_of(event: dict[str, Any]) -> str | None:
    """A subagent's events name the main transcript, but its results go to one of its own."""
    main, subagent = text_in(event, "transcript_path"), text_in(event, "agent_id")
    return (
        os.path.join(main.removesuffix(".jsonl"), "subagents", f"agent-{subagent}.jsonl") if main and subagent else main
    )


def size_of(path: str | None) -> int:
    with suppress(OSError, ValueError):
        return os.path.getsize(path or "")
    return 0


def tool_result(claim: Claim) -> ToolResult | None:
    for row in _rows(claim, holding=claim.call_id):
        with suppress(AttributeError, KeyError, TypeError):
            for block in row["message"]["content"]:
                if block.get("tool_use_id") == claim.call_id:
                    content = block.get("content")
                    return ToolResult(_never_started(row), content if isinstance(content, str) else "")
    return None


def typed_skill_load(claim: Claim) -> SkillLoad | None:
    """How the skill that the user's prompt named has loaded. The row of an error follows the prompt's rows."""
    prompt = None
    for row in _rows(claim, holding="type"):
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


def _rows(claim: Claim, *, holding: str) -> Iterator[dict[str, Any]]:
    """What was written since the claim. Lines without the text `holding` are not worth parsing."""
    with suppress(OSError, ValueError), open(claim.transcript or "", "rb") as file:
        file.seek(claim.transcript_size)
        for line in file:
            with suppress(ValueError):
                if holding.encode() in line and isinstance(row := json.loads(line), dict):
                    yield row
