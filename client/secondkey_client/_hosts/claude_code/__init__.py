"""Translates Claude Code's events."""

import os
import re
from typing import Any

from ..._execution.receipts import Receipt
from ..._execution.snapshots import Snapshot
from .. import claims, dialects
from ..adapter import Adapter, Endings, Files, edit_note
from ..claims import Claim
from ..dialects import Answer
from ..event import ToolUse, required, string_in, text_in
from ..receipts import failed, in_doubt
from . import endings, skills

# The argument that says where a tool acts. A search with none acts in the current folder.
_PATHS = {
    "Read": "file_path",
    "Write": "file_path",
    "Edit": "file_path",
    "MultiEdit": "file_path",
    "NotebookRead": "notebook_path",
    "NotebookEdit": "notebook_path",
    "Glob": "path",
    "Grep": "path",
    "LS": "path",
}
# What Claude Code gives in place of an MCP tool's result.
_MCP_IN_BACKGROUND = r'MCP tool ".{0,400}? was moved to the background as task ([\w-]+)'


class ClaudeCode(Adapter):
    dialect = dialects.CLAUDE_CODE
    prompt_field = "prompt_id"

    def transcript(self) -> str | None:
        """A subagent's events name the main transcript, but its results go to one of its own."""
        main, subagent = super().transcript(), self.turn.subagent
        if main and subagent:
            return os.path.join(main.removesuffix(".jsonl"), "subagents", f"agent-{subagent}.jsonl")
        return main

    def _read_use(self) -> ToolUse:
        is_inline = self.event["hook_event_name"] == "PreSkillShellCommand"
        skill = (text_in(self.event, "command_name") or "unnamed") if is_inline else None
        call_id = required(self.event, "tool_use_id")
        return ToolUse.of(self.event, self.turn, call_id, os.environ.get("CLAUDE_PROJECT_DIR"), skill)

    def _path_scope(self) -> dict[str, str]:
        from .. import paths  # only the hook before a call needs it

        use = self.use
        if use.tool == "Bash" and isinstance(command := use.arguments.get("command"), str):
            return paths.of_command(command, use.cwd, use.project)
        if use.tool not in _PATHS:
            return {}
        pattern = text_in(use.arguments, "pattern") if use.tool == "Glob" else None
        return paths.of_file(self._path(), use.project, pattern)

    def _path(self) -> str:
        return os.path.join(self.use.cwd, os.path.expanduser(self.use.path_argument(_PATHS[self.use.tool])))

    def written_paths(self) -> list[str]:
        return [os.path.realpath(self._path())] if self.use.tool in ("Write", "Edit", "MultiEdit") else []

    def predict(self, before: Files) -> Files:
        return {path: Snapshot.of_bytes(self._content(file)) for path, file in before.items()}

    def _content(self, before: Snapshot) -> bytes:
        from . import edits  # slow to import, and few events need it

        use = self.use
        if use.tool == "Write":
            return edits.written(before.content or b"", string_in(use.arguments, "content"))
        if before.exists and before.content is None:
            raise ValueError("it is larger than 4 MiB")
        content = before.content or b""
        steps = use.arguments.get("edits") if use.tool == "MultiEdit" else [use.arguments]
        if not isinstance(steps, list):
            raise ValueError("`edits` is not a list")
        for step in steps:
            old, new = string_in(step, "old_string"), string_in(step, "new_string")
            content = edits.edited(content, old, new, everywhere=step.get("replace_all") is True)
        return content

    def why_edit_is_lost(self, edited: dict[str, Any]) -> str | None:
        return "Claude Code cannot change a skill's command" if self.use.skill else None

    def release(self, approvers: list[str], edited: dict[str, Any] | None) -> Answer:
        # `allow` skips Claude Code's own prompt, which policy alone must not do.
        if not approvers and edited is None:
            return {}
        fields: Answer = {"permissionDecisionReason": f"Approved in Secondkey by {', '.join(approvers) or 'policy'}."}
        if edited is not None and not self.use.skill:
            fields |= {"updatedInput": edited, "additionalContext": edit_note(edited)}
        return dialects.permission(self.event["hook_event_name"], "allow" if approvers else "ask", **fields)

    def receipt(self, claim: Claim) -> Receipt:
        if error := self._error():
            return in_doubt(error) if self.event.get("is_interrupt") else failed(error)
        response = self.event.get("tool_response")
        fields = response if isinstance(response, dict) else {}
        if fields.get("interrupted") is True:
            return in_doubt("The tool was interrupted.")
        # Claude Code excuses an exit code of 1 by the last program's name, even if `make && grep …` failed in `make`.
        if meaning := text_in(fields, "returnCodeInterpretation"):
            return failed(f"Exit code 1 ({meaning})\n{fields.get('stdout', '')}{fields.get('stderr', '')}")
        return Receipt.of_return(response)

    def background_task(self) -> str | None:
        """Claude Code moves a call there if it is slow, or on Ctrl-B. A command that asked for it had only to start."""
        response = self.event.get("tool_response")
        if self.use.tool.startswith("mcp__"):
            first = response[0] if isinstance(response, list) and response else response
            moved = re.match(_MCP_IN_BACKGROUND, str(first.get("text") if isinstance(first, dict) else first))
            return moved[1] if moved else None
        if self.use.tool != "Bash" or self.use.arguments.get("run_in_background") is True:
            return None
        return text_in(response, "backgroundTaskId") if isinstance(response, dict) else None

    def _error(self) -> str | None:
        has_failed = self.event["hook_event_name"] == "PostToolUseFailure"
        return str(self.event.get("error") or "The tool failed.") if has_failed else None

    def other_endings(self, until: float) -> Endings:
        if self.event["hook_event_name"] in self.dialect.moved_on:
            return endings.unreported(self.event, self.turn, until)
        # The commands of the skills that this call loaded. A background subagent may still be loading its own.
        response = self.event.get("tool_response")
        if isinstance(response, dict) and response.get("isAsync"):
            return []
        loaded = [claim for claim in claims.unreported(self.turn.session) if skills.loader_of(claim) == self.use.id]
        return [(claim, skills.receipt(claim, self._error())) for claim in loaded]


ADAPTER = ClaudeCode
