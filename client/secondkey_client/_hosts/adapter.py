"""What a host's package must translate. An adapter holds one event, and never talks to the server."""

import json
import os
from abc import ABC, abstractmethod
from functools import cached_property
from importlib import import_module
from typing import Any, ClassVar

from .._execution.receipts import Receipt
from .._execution.snapshots import Snapshot
from .claims import Claim, ClaimFile
from .dialects import Answer, Dialect
from .event import Event, ToolUse, Turn, text_in

Files = dict[str, Snapshot]
Endings = list[tuple[Claim, Receipt]]

_MAX_CONTEXT = 8000


class Adapter(ABC):
    dialect: ClassVar[Dialect]
    #: The event's field that changes with each prompt of the user's.
    prompt_field: ClassVar[str]
    #: Whether the event after a tool names its call. If not, `claim` must find it by its arguments.
    has_call_ids: ClassVar[bool] = True

    def __init__(self, event: Event) -> None:
        self.event = event
        self.turn = Turn.of(event, self.prompt_field)

    @cached_property
    def use(self) -> ToolUse:
        return self._read_use()

    def scope(self) -> dict[str, str]:
        stated = {
            "subagent": text_in(self.event, "agent_type") if self.turn.subagent else None,
            "permission_mode": text_in(self.event, "permission_mode"),
            "skill": self.use.skill,
        }
        folders = {"cwd": os.path.realpath(self.use.cwd), "project": self.use.project}
        return folders | self._path_scope() | {name: value for name, value in stated.items() if value}

    def transcript(self) -> str | None:
        """The file in which the host will log the call's result."""
        return text_in(self.event, "transcript_path")

    @abstractmethod
    def _read_use(self) -> ToolUse: ...

    @abstractmethod
    def _path_scope(self) -> dict[str, str]:
        """The scope's `path`, `leads_to` and `unresolved`, where the tool has them."""

    @abstractmethod
    def written_paths(self) -> list[str]:
        """The files that the call would change, with links resolved. Raises ValueError if they are not known."""

    @abstractmethod
    def predict(self, before: Files) -> Files:
        """Those files after the call. Raises ValueError, with a reason that quotes none of their content."""

    @abstractmethod
    def why_edit_is_lost(self, edited: dict[str, Any]) -> str | None:
        """The reason, if the host could not be made to run exactly these arguments in place of the call's own."""

    @abstractmethod
    def release(self, approvers: list[str], edited: dict[str, Any] | None) -> Answer:
        """The answer that lets the call go on. With no approvers, policy allowed it."""

    def claim(self) -> Claim | None:
        """The claim of the call whose end this event reports."""
        return ClaimFile(self.turn.session, self.use.id).read()

    @abstractmethod
    def receipt(self, claim: Claim) -> Receipt:
        """How that call ended."""

    def background_task(self) -> str | None:
        """The host's id for that call, if it is still running and a later event will report its end."""
        return None

    def answer_after(self, claim: Claim) -> Answer:
        """What the model must still be told of that call."""
        return {}

    @abstractmethod
    def other_endings(self, until: float) -> Endings:
        """The open claims that this event shows to be over, and that get no event of their own.

        Silence alone never shows that a call did not run, as the hook after it may have failed to start.
        """


def adapter_for(dialect: Dialect, event: Event) -> Adapter:
    """Only the one host's package is imported, as the hook starts on every tool call."""
    adapter: Adapter = import_module(f".{dialect.name.replace('-', '_')}", __package__).ADAPTER(event)
    return adapter


def edit_note(arguments: dict[str, Any]) -> str:
    return f"A reviewer edited this call. It runs with these arguments: {shown(arguments)}"


def shown(arguments: dict[str, Any]) -> str:
    text = json.dumps(arguments, ensure_ascii=False)
    return text if len(text) <= _MAX_CONTEXT else f"{text[:_MAX_CONTEXT]}... (cut)"
