"""`FrameworkCall`, the base class with which an adapter translates one tool call of its framework."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from .._base.log import logger
from .._base.outcome import Outcome
from .._base.redaction import safe_error
from .._execution.receipts import Receipt, safe_report_text
from .history import CallPosition
from .threads import ThreadQueue


@dataclass(frozen=True)
class ToolOutput:
    """How a tool ended, in its framework's terms."""

    #: What the framework is given. An exception is raised.
    value: Any
    #: Makes the JSON from which `replayed` rebuilds the value, masked if it is an error. If it cannot, none is stored.
    dump: Callable[[], Any]
    failed: bool = False
    #: The exception behind a failure, which says whether the effect is in doubt.
    cause: BaseException | None = None
    #: The tool stopped to ask something, and its framework will start it again from the top.
    paused: bool = False


class FrameworkCall(ABC):
    """Each method that answers the framework returns what it expects of a tool, or raises what it expects."""

    #: Whether a tool that paused earlier is now meant to start again.
    restarts = True
    #: Set for a plain tool that an async framework will run on a thread.
    thread_queue: ThreadQueue | None = None

    def __init__(self, tool: str, position: CallPosition, arguments: dict[str, Any]) -> None:
        self.tool, self.position, self.arguments = tool, position, arguments

    def start(self, arguments: dict[str, Any]) -> Any:
        raise NotImplementedError("This framework's tools are async.")

    @abstractmethod
    async def astart(self, arguments: dict[str, Any]) -> Any: ...

    @abstractmethod
    def returned(self, value: Any, note: str | None) -> ToolOutput:
        """`note` explains an edit, and must reach the model."""

    def raised(self, error: Exception, note: str | None) -> ToolOutput | None:
        """An output if the exception is the framework's control flow, and None if it is a plain failure."""
        return None

    @abstractmethod
    def replayed(self, stored: Any) -> Any: ...

    @abstractmethod
    def succeeded(self, message: str) -> Any:
        """The tool succeeded, but its result is not stored."""

    @abstractmethod
    def failed(self, message: str, error: BaseException | None) -> Any: ...

    @abstractmethod
    def refused(self, message: str) -> Any: ...

    def suspend(self, outcome: Outcome) -> Any:
        raise NotImplementedError("This framework suspends before it calls a tool.")


def waiting_on(outcome: Outcome) -> dict[str, Any]:
    """What a suspended agent's state says of its request."""
    return {
        "approval": outcome.id,
        "call_id": outcome.call_id,
        "tool": outcome.tool,
        "url": outcome.url,
        "expires_at": outcome.expires_at and outcome.expires_at.isoformat(),
    }


def edit_note(asked: Mapping[str, Any], granted: Mapping[str, Any]) -> str | None:
    changed = {name: value for name, value in granted.items() if name not in asked or asked[name] != value}
    parts = [f"set {json.dumps(changed, ensure_ascii=False)}"] if changed else []
    if removed := [name for name in asked if name not in granted]:
        parts.append(f"removed {', '.join(removed)}")
    if not parts:
        return None
    return f"A reviewer edited this call, and it ran as edited. They {safe_error(' and '.join(parts))}."


def reports_error(value: Any) -> bool:
    return Receipt.of_return(value).outcome != "succeeded"


def masked_error(tool: str, error: Any) -> Any:
    """A returned error as it is stored. The model gets the original, unless the call is replayed."""
    fields, loss = Receipt("failed", error, is_returned_error=True).stored()
    # What JSON cannot hold, such as a CompletedProcess, a framework shows to the model as text.
    masked = fields["result"] if "result" in fields else safe_report_text(str(error))
    if not loss or masked == str(error):
        return error
    warn_of_loss(tool, "is an error, so it is stored masked and cut")
    return masked


def warn_of_loss(tool: str, loss: str) -> None:
    logger().warning("The result of %s %s. A rerun will not get it whole.", tool, loss)


def with_note(text: str, note: str | None) -> str:
    return f"{text}\n\n{note}" if note else text
