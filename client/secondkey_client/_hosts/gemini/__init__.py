"""Translates Gemini CLI's events, which name no call, prompt, subagent or permission mode."""

import os
import time
from typing import Any

from ..._base.json import digest
from ..._execution.receipts import Receipt
from ..._execution.snapshots import Snapshot
from .. import claims, dialects
from ..adapter import Adapter, Endings, Files, shown
from ..claims import Claim, ClaimFile
from ..dialects import Answer
from ..event import ToolUse, string_in, text_in
from ..locations import locate
from . import edits, endings

# The argument that says where a tool acts. A search with none acts in the project.
_PATHS = {
    "read_file": "file_path",
    "write_file": "file_path",
    "replace": "file_path",
    "glob": "dir_path",
    "grep_search": "dir_path",
    "list_directory": "dir_path",
}


class Gemini(Adapter):
    dialect = dialects.GEMINI
    # The session stands in for the prompt, as the start and the end of each prompt close every open claim.
    prompt_field = "session_id"
    has_call_ids = False

    def _read_use(self) -> ToolUse:
        # These ids sort by age.
        return ToolUse.of(self.event, self.turn, f"{time.time_ns():x}-{os.urandom(4).hex()}", None)

    def _path_scope(self) -> dict[str, str]:
        from .. import paths  # only the hook before a call needs it

        use = self.use
        try:
            if use.tool == "run_shell_command" and isinstance(command := use.arguments.get("command"), str):
                folder = locate(use.path_argument("dir_path"), use.cwd)
                return {"cwd": os.path.realpath(folder), **paths.of_command(command, folder, use.project)}
            if use.tool in _PATHS:
                pattern = text_in(use.arguments, "pattern") if use.tool == "glob" else None
                return paths.of_file(self._path(), use.project, pattern)
        except ValueError as error:
            return {"unresolved": str(error)}
        return {}

    def _path(self) -> str:
        use = self.use
        given = use.path_argument(_PATHS[use.tool])
        path = locate(given, use.cwd)
        # Gemini CLI drops the `@`, and for an edit it searches the workspace for a path that ends in the same way.
        is_searched_for = use.tool == "replace" and use.arguments.get("old_string") and not os.path.isabs(given)
        if (given.startswith("@") or is_searched_for) and not os.path.exists(path):
            raise ValueError("it does not exist, and Gemini CLI may take another file for it")
        return path

    def written_paths(self) -> list[str]:
        return [os.path.realpath(self._path())] if self.use.tool in ("write_file", "replace") else []

    def predict(self, before: Files) -> Files:
        return {path: Snapshot.of_bytes(self._content(file).encode()) for path, file in before.items()}

    def _content(self, before: Snapshot) -> str:
        arguments = self.use.arguments
        if self.use.tool == "write_file":
            return edits.written(before, string_in(arguments, "content"))
        old, new = string_in(arguments, "old_string"), string_in(arguments, "new_string")
        return edits.replaced(before, old, new, everywhere=arguments.get("allow_multiple") is True)

    def why_edit_is_lost(self, edited: dict[str, Any]) -> str | None:
        # It merges an edit into the call.
        return "Gemini CLI cannot drop an argument" if self.use.arguments.keys() - edited.keys() else None

    def release(self, approvers: list[str], edited: dict[str, Any] | None) -> Answer:
        answer: Answer = {"decision": "allow"} if approvers else {}
        if edited is not None:
            answer["hookSpecificOutput"] = {"hookEventName": "BeforeTool", "tool_input": edited}
        return answer

    def claim(self) -> Claim | None:
        """The newest open claim with these arguments. An older one may be of a call that Gemini CLI refused."""
        ran = digest(self.use.arguments)
        for claim in sorted(claims.unreported(self.turn.session), key=lambda each: each.call_id, reverse=True):
            is_same_call = claim.tool == self.use.tool and ran in (claim.arguments, claim.replaced)
            if is_same_call and ClaimFile(claim.session, claim.call_id).take_ticket():
                return claim
        return None

    def receipt(self, claim: Claim) -> Receipt:
        is_background = self.use.arguments.get("is_background") is True
        return endings.reported(claim, self.event.get("tool_response"), asked_for_background=is_background)

    def answer_after(self, claim: Claim) -> Answer:
        if not claim.replaced:
            return {}
        note = f"A reviewer edited this call. It ran with these arguments: {shown(self.use.arguments)}"
        return {"hookSpecificOutput": {"hookEventName": "AfterTool", "additionalContext": note}}

    def other_endings(self, until: float) -> Endings:
        is_turn_over = self.event["hook_event_name"] in self.dialect.moved_on
        found = [(claim, endings.unreported(claim, is_turn_over)) for claim in claims.unreported(self.turn.session)]
        return [(claim, receipt) for claim, receipt in found if receipt]


ADAPTER = Gemini
