"""Translates Codex CLI's events."""

import os
import re
from functools import cached_property
from typing import Any

from ..._execution.receipts import Receipt
from .. import claims, dialects
from ..adapter import Adapter, Endings, Files, edit_note
from ..claims import Claim
from ..dialects import Answer
from ..event import ToolUse, required, string_in, text_in
from ..locations import locate
from . import endings, patches


class Codex(Adapter):
    dialect = dialects.CODEX
    prompt_field = "turn_id"

    def _read_use(self) -> ToolUse:
        # A command's `cwd` is the model's choice, so it cannot be the project. Hooks start in the session's folder.
        is_patch = self.event.get("tool_name") == "apply_patch"
        project = text_in(self.event, "workspace_cwd") if is_patch else os.getcwd()
        return ToolUse.of(self.event, self.turn, required(self.event, "tool_use_id"), project)

    def _path_scope(self) -> dict[str, str]:
        from .. import paths  # only the hook before a call needs it

        use = self.use
        try:
            if use.tool == "Bash" and isinstance(command := use.arguments.get("command"), str):
                self._require_local()
                return paths.of_command(command, use.cwd, use.project) | _pager_doubt(command)
            if use.tool == "apply_patch":
                return paths.of_files(self._patched(), use.project)
            if use.tool == "view_image":
                self._require_local()
                return paths.of_file(locate(use.path_argument("path"), use.cwd), use.project)
        except ValueError as error:
            return {"unresolved": str(error)}
        return {}

    def _require_local(self) -> None:
        if self.event.get("tool_target_is_remote"):
            raise ValueError("its files are on another machine")

    @cached_property
    def _patch(self) -> list[patches.FilePatch]:
        self._require_local()
        return patches.parse(string_in(self.use.arguments, "command"))

    def _patched(self) -> list[str]:
        return [self._locate(name) for each in self._patch for name in (each.path, each.move_to) if name]

    def _locate(self, name: str) -> str:
        return locate(name, self.use.cwd)

    def written_paths(self) -> list[str]:
        return list(dict.fromkeys(map(os.path.realpath, self._patched()))) if self.use.tool == "apply_patch" else []

    def predict(self, before: Files) -> Files:
        return patches.apply(self._patch, before, self._locate)

    def why_edit_is_lost(self, edited: dict[str, Any]) -> str | None:
        if self.use.tool in ("Bash", "apply_patch") and not (len(edited) == 1 and text_in(edited, "command")):
            return f"Codex takes only a new `command` for {self.use.tool}"
        return None

    def release(self, approvers: list[str], edited: dict[str, Any] | None) -> Answer:
        # Codex takes `allow` without `updatedInput` for an error.
        if edited is None:
            return {}
        return dialects.permission("PreToolUse", "allow", updatedInput=edited, additionalContext=edit_note(edited))

    def receipt(self, claim: Claim) -> Receipt:
        return endings.reported(claim, self.event.get("tool_response"))

    def other_endings(self, until: float) -> Endings:
        name = self.event["hook_event_name"]
        found = [(claim, endings.unreported(claim, name, self.turn)) for claim in claims.unreported(self.turn.session)]
        return [(claim, receipt) for claim, receipt in found if receipt]


def _pager_doubt(command: str) -> dict[str, str]:
    """Codex sets GIT_PAGER to cat, but a shell profile overrides that. No hook sees what is typed into a pager."""
    if os.environ.get("GIT_PAGER", "") in ("", "cat") or not re.search(
        r"\bgit\b", re.sub(r"""\\\n|["'\\]""", "", command)
    ):
        return {}
    return {"unresolved": "GIT_PAGER is set, and a pager can run commands. Set git's core.pager instead"}


ADAPTER = Codex
