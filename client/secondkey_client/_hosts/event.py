"""Parses the JSON event that Claude Code sends to a hook."""

import os
from dataclasses import dataclass, field
from typing import Any

from .._base.errors import InvalidCall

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


@dataclass(frozen=True)
class Turn:
    """Where in a session an event happens."""

    session: str
    #: The same from one prompt of the user's to the next.
    prompt: str | None
    #: None in the main conversation.
    subagent: str | None

    @classmethod
    def of(cls, event: dict[str, Any]) -> "Turn":
        return cls(_required(event, "session_id"), text_in(event, "prompt_id"), text_in(event, "agent_id"))


@dataclass(frozen=True)
class ToolUse:
    turn: Turn
    id: str
    tool: str
    arguments: dict[str, Any] = field(repr=False)
    cwd: str
    #: For an inline shell command, the skill or slash command whose text holds it.
    skill: str | None

    @classmethod
    def of(cls, event: dict[str, Any]) -> "ToolUse":
        turn, call_id, tool = Turn.of(event), _required(event, "tool_use_id"), _required(event, "tool_name")
        if not isinstance(event.get("tool_input"), dict):
            raise InvalidCall("The hook's input has no `tool_input` object.")
        cwd = event.get("cwd") or os.getcwd()
        if not isinstance(cwd, str):
            raise InvalidCall("The hook's input has a `cwd` that is not a string.")
        is_inline = event["hook_event_name"] == "PreSkillShellCommand"
        skill = (text_in(event, "command_name") or "unnamed") if is_inline else None
        return cls(turn, call_id, tool, event["tool_input"], cwd, skill)

    def path(self) -> str | None:
        """Where the tool acts, with `..` and links resolved, so that a rule can rely on a prefix."""
        return os.path.realpath(self._given_path()) if self.tool in _PATHS else None

    def _given_path(self) -> str:
        given = self.arguments.get(_PATHS[self.tool]) or ""
        if not isinstance(given, str) or "\0" in given:
            raise InvalidCall(f"`{_PATHS[self.tool]}` is not a path.")
        return os.path.join(os.path.abspath(self.cwd), os.path.expanduser(given))

    def scope(self) -> dict[str, str]:
        project = os.environ.get("CLAUDE_PROJECT_DIR") or self.cwd
        scope = {"cwd": os.path.realpath(self.cwd), "project": os.path.realpath(project)}
        scope |= {name: value for name, value in [("path", self.path()), ("skill", self.skill)] if value}
        return scope | self._report(scope["project"])

    def _report(self, project: str) -> dict[str, str]:
        from . import paths  # only the hook before a call needs it

        if self.tool == "Bash" and isinstance(command := self.arguments.get("command"), str):
            return paths.of_command(command, os.path.abspath(self.cwd), project)
        if self.tool == "Glob" and (pattern := text_in(self.arguments, "pattern")) and pattern.isprintable():
            return paths.of_file(os.path.join(self._given_path(), pattern), project)
        return paths.of_file(self._given_path(), project) if self.tool in _PATHS else {}


def text_in(event: dict[str, Any], name: str) -> str | None:
    value = event.get(name)
    return value if isinstance(value, str) and value else None


def _required(event: dict[str, Any], name: str) -> str:
    if value := text_in(event, name):
        return value
    raise InvalidCall(f"The hook's input has no `{name}`.")
