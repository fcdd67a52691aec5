"""A tool call, as read from the JSON event that a host sends to its hook."""

import os
from typing import Any

from .._base.errors import InvalidCall
from .._base.record import Record

Event = dict[str, Any]


class Turn(Record):
    """Where in a session an event happens."""

    session: str
    #: The same from one prompt of the user's to the next.
    prompt: str | None
    #: None in the main conversation.
    subagent: str | None

    @classmethod
    def of(cls, event: Event, prompt_field: str) -> "Turn":
        return cls(required(event, "session_id"), text_in(event, prompt_field), text_in(event, "agent_id"))


class ToolUse(Record):
    turn: Turn
    id: str
    tool: str
    arguments: dict[str, Any]
    cwd: str
    project: str
    #: For an inline shell command, the skill or slash command whose text holds it.
    skill: str | None = None

    @classmethod
    def of(cls, event: Event, turn: Turn, call_id: str, project: str | None, skill: str | None = None) -> "ToolUse":
        tool = required(event, "tool_name")
        if not isinstance(event.get("tool_input"), dict):
            raise InvalidCall("The hook's input has no `tool_input` object.")
        cwd = event.get("cwd") or os.getcwd()
        if not isinstance(cwd, str):
            raise InvalidCall("The hook's input has a `cwd` that is not a string.")
        return cls(
            turn, call_id, tool, event["tool_input"], os.path.abspath(cwd), os.path.realpath(project or cwd), skill
        )

    def path_argument(self, name: str) -> str:
        """As it is written. It is empty if the call has none, as for a search in the current folder."""
        given = self.arguments.get(name) or ""
        if not isinstance(given, str) or "\0" in given:
            raise InvalidCall(f"`{name}` is not a path.")
        return given


def text_in(event: Event, name: str) -> str | None:
    value = event.get(name)
    return value if isinstance(value, str) and value else None


def required(event: Event, name: str) -> str:
    if value := text_in(event, name):
        return value
    raise InvalidCall(f"The hook's input has no `{name}`.")


def string_in(arguments: object, name: str) -> str:
    """Raises ValueError, which costs the call its diff and nothing else."""
    value = arguments.get(name) if isinstance(arguments, dict) else None
    if not isinstance(value, str):
        raise ValueError(f"`{name}` is not a string")
    return value
