"""One Pydantic AI tool call, and the answers that its agent understands."""

import inspect
import json
import math
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

from pydantic import TypeAdapter
from pydantic_ai import RunContext, ToolDenied, ToolReturn
from pydantic_ai.exceptions import (
    AgentRunError,
    ApprovalRequired,
    CallDeferred,
    ModelRetry,
    SkipToolExecution,
    ToolFailed,
)
from pydantic_ai.messages import ToolCallPart, tool_return_content_ta, tool_return_ta
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool

from .._adapters.translation import (
    FrameworkCall,
    ToolOutput,
    edit_note,
    masked_error,
    reports_error,
    waiting_on,
    with_note,
)
from .._base.outcome import Outcome
from .._http import threads
from ._history import take_position

_TOOL_RETURN: TypeAdapter[ToolReturn[Any]] = TypeAdapter(ToolReturn)


class ToolCall(FrameworkCall):
    def __init__(
        self,
        toolset: AbstractToolset[Any],
        name: str,
        validated: dict[str, Any],
        ctx: RunContext[Any],
        tool: ToolsetTool[Any],
        part: ToolCallPart | None,
    ) -> None:
        # Looking again takes an approval in Pydantic AI's terms, which a tool's own check must not mistake for one.
        if ours := isinstance(ctx.tool_call_metadata, dict) and ctx.tool_call_metadata.get("secondkey"):
            ctx = replace(ctx, tool_call_approved=ours["tool_call_approved"], tool_call_metadata=ours["metadata"])
        self._toolset, self._validated, self._ctx, self._tool = toolset, validated, ctx, tool
        self.restarts = ctx.tool_call_approved
        super().__init__(name, take_position(ctx, part), self._as_json(part))
        if _is_plain(tool):
            self.thread_queue = partial(threads.reserve, math.inf)

    async def astart(self, arguments: dict[str, Any]) -> Any:
        validated = self._validated
        if edit_note(self.arguments, arguments):
            validated = self._validate(arguments)
            check = self._tool.args_validator_func
            if check and inspect.isawaitable(checked := check(self._ctx, **validated)):
                await checked
        return await self._toolset.call_tool(self.tool, validated, self._ctx, self._tool)

    def returned(self, value: Any, note: str | None) -> ToolOutput:
        if isinstance(value, ToolDenied):
            denial = ToolDenied(with_note(value.message, note))
            return ToolOutput(denial, lambda: {"denied": self._masked(value.message, note)}, failed=True)
        failed = reports_error(value.return_value if isinstance(value, ToolReturn) else value)

        def dump() -> Any:
            stored = _noted(self._masked_return(value) if failed else value, note)
            return {"tool_return" if isinstance(stored, ToolReturn) else "value": _dump(stored)}

        return ToolOutput(_noted(value, note), dump, failed=failed)

    def raised(self, error: Exception, note: str | None) -> ToolOutput | None:
        if isinstance(error, ModelRetry | ToolFailed):
            kind, name = (ModelRetry, "retry") if isinstance(error, ModelRetry) else (ToolFailed, "failed")
            text = error.message
            told = kind(with_note(text, note)) if note else error
            return ToolOutput(told, lambda: {name: self._masked(text, note)}, failed=True, cause=error)
        if isinstance(error, ApprovalRequired):
            return ToolOutput(error, lambda: {"approval": _dump(error.metadata)}, paused=True)
        if isinstance(error, CallDeferred):
            # The tool has handed its work on, and must not hand it on twice.
            return ToolOutput(error, lambda: {"deferred": _dump(error.metadata), "kind": error.kind})
        if isinstance(error, SkipToolExecution):
            return self.returned(error.result, note)
        return None

    def replayed(self, stored: Any) -> Any:
        match stored:
            case {"tool_return": value}:
                return _TOOL_RETURN.validate_json(json.dumps(value))
            case {"denied": text}:
                return ToolDenied(text)
            case {"retry": text}:
                raise ModelRetry(text)
            case {"failed": text}:
                raise ToolFailed(text)
            case {"approval": metadata}:
                raise ApprovalRequired(metadata)
            case {"deferred": metadata, "kind": kind}:
                raise CallDeferred(metadata, kind=kind)
        return tool_return_content_ta.validate_json(json.dumps(stored["value"]))

    def succeeded(self, message: str) -> str:
        return message

    def failed(self, message: str, error: BaseException | None) -> NoReturn:
        # A cancelled run or a spent usage limit is meant to stop the agent, not to be told to the model.
        if isinstance(error, AgentRunError):
            raise error
        raise ToolFailed(message)

    def refused(self, message: str) -> ToolDenied:
        return ToolDenied(message)

    def suspend(self, outcome: Outcome) -> NoReturn:
        own = {"tool_call_approved": self._ctx.tool_call_approved, "metadata": self._ctx.tool_call_metadata}
        raise ApprovalRequired({"secondkey": waiting_on(outcome) | own})

    def _masked(self, text: str, note: str | None) -> str:
        return with_note(masked_error(self.tool, text), note)

    def _masked_return(self, value: Any) -> Any:
        if isinstance(value, ToolReturn):
            return replace(value, return_value=self._masked_return(value.return_value))
        return masked_error(self.tool, value)

    def _as_json(self, part: ToolCallPart | None) -> dict[str, Any]:
        """What the model wrote, if that is what would run. After a hook has changed it, what would run."""
        with suppress(Exception):
            if part and self._validate(written := part.args_as_dict()) == self._validated:
                return written
        changed: dict[str, Any] = tool_return_ta.dump_python(
            self._validated, mode="json", by_alias=True, exclude_unset=True, fallback=repr
        )
        return changed

    def _validate(self, arguments: dict[str, Any]) -> dict[str, Any]:
        validator, context = self._tool.args_validator, self._ctx.validation_context
        validated: dict[str, Any] = validator.validate_json(json.dumps(arguments), context=context)
        return validated


def _is_plain(tool: ToolsetTool[Any]) -> bool:
    while source := getattr(tool, "source_tool", None):
        tool = source
    return not getattr(tool, "is_async", True)


def _noted(value: Any, note: str | None) -> Any:
    if not note:
        return value
    value = value if isinstance(value, ToolReturn) else ToolReturn(value)
    content = [value.content] if isinstance(value.content, str) else value.content or []
    return replace(value, content=[*content, note])


def _dump(value: Any) -> Any:
    return tool_return_ta.dump_python(value, mode="json", by_alias=True)
