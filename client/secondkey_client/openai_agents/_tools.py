"""One function tool behind the gate, and the answers that the SDK understands."""

import copy
import json
from typing import Any

from agents import FunctionTool, ItemHelpers, RunContextWrapper, ToolApprovalItem, ToolOutputText, ToolTimeoutError
from agents.tool import (
    _DEFAULT_FAILURE_HANDLED_ATTR,
    _SYNC_FUNCTION_TOOL_MARKER,
    invoke_function_tool,
    maybe_invoke_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)
from agents.tool_context import ToolContext
from agents.util._approvals import evaluate_function_tool_approval
from pydantic_core import to_json, to_jsonable_python

from .._adapters.gate import Gate
from .._adapters.history import CallPosition
from .._adapters.threads import asyncio_thread
from .._adapters.translation import FrameworkCall, ToolOutput, masked_error, reports_error, with_note
from .._base import json as strict_json
from .._base.redaction import safe_error
from .._execution.receipts import Receipt
from ._history import position_of


class GatedTool:
    """A tool's `on_invoke_tool`. Not being the SDK's own invoker, it never has its `needs_approval` skipped."""

    def __init__(self, original: FunctionTool, gate: Gate) -> None:
        self._original, self._gate = original, gate

    @classmethod
    def of(cls, tool: FunctionTool, gate: Gate) -> FunctionTool:
        if isinstance(tool.on_invoke_tool, cls):
            if tool.on_invoke_tool._gate is gate:
                return tool
            tool = tool.on_invoke_tool._original
        gated, invoker = copy.copy(tool), cls(tool, gate)
        gated.on_invoke_tool = invoker
        # The limit is for the tool, and must not count the review.
        gated.timeout_seconds = None
        if gate.suspends or callable(tool.needs_approval):
            gated.needs_approval = invoker._needs_approval
        return gated

    async def __call__(self, context: ToolContext[Any], text: str) -> Any:
        arguments = _parse(text)
        call = _ToolCall(self._original, context, arguments or {})
        if arguments is None:
            return call.refused("This call did not run: its arguments are not a JSON object.")
        # The SDK cannot be interrupted from here. A call that was approved only in its state waits in place.
        return await self._gate.adrive(self._gate.call(None, call, may_suspend=False))

    async def is_ours(self, context: RunContextWrapper[Any], item: ToolApprovalItem) -> bool:
        """False if the interruption is the tool's own `needs_approval`, which its author must answer."""
        arguments = _parse(item.arguments or "")
        return arguments is None or not await self._asks_for_itself(context, arguments, item.call_id or "")

    async def is_pending(self, arguments: str, position: CallPosition) -> bool:
        if not self._gate.suspends or (parsed := _parse(arguments)) is None:
            return False
        return await self._gate.adrive(self._gate.is_pending(None, self._original.qualified_name, position, parsed))

    async def _needs_approval(self, context: RunContextWrapper[Any], arguments: dict[str, Any], call_id: str) -> bool:
        own = await self._asks_for_itself(context, arguments, call_id)
        return own or await self.is_pending(json.dumps(arguments), position_of(call_id, context.turn_input))

    async def _asks_for_itself(self, context: RunContextWrapper[Any], arguments: dict[str, Any], call_id: str) -> bool:
        own = await evaluate_function_tool_approval(self._original, context, json.dumps(arguments), call_id)
        return own.outcome != "invoke"


class _ToolCall(FrameworkCall):
    def __init__(self, tool: FunctionTool, context: ToolContext[Any], arguments: dict[str, Any]) -> None:
        super().__init__(tool.qualified_name, position_of(context.tool_call_id, context.turn_input), arguments)
        if getattr(tool.on_invoke_tool, _SYNC_FUNCTION_TOOL_MARKER, False):
            self.thread_queue = asyncio_thread
        self._tool, self._context = tool, context

    async def astart(self, arguments: dict[str, Any]) -> Any:
        # Left alone, the SDK turns an exception or a timeout into a string, which would pass for a result.
        bare = set_function_tool_failure_error_function(copy.copy(self._tool), None)
        bare.timeout_behavior = "raise_exception"
        text = json.dumps(arguments, ensure_ascii=False)
        # A tool that reads its arguments from the context must find the granted ones there too.
        self._context.tool_arguments = text
        if self._context.tool_call is not None:
            self._context.tool_call = self._context.tool_call.model_copy(update={"arguments": text})
        return await invoke_function_tool(function_tool=bare, context=self._context, arguments=text)

    def returned(self, value: Any, note: str | None) -> ToolOutput:
        failed = reports_error(value)

        def dump() -> Any:
            stored = masked_error(self.tool, value) if failed else value
            is_prose = bool(note) or (failed and isinstance(stored, str))
            return {"value": self._dump(self._explained(stored, note) if note else stored), "is_prose": is_prose}

        return ToolOutput(self._explained(value, note) if note else value, dump, failed=failed)

    def replayed(self, stored: Any) -> Any:
        return self._prose(stored["value"]) if stored["is_prose"] else stored["value"]

    def succeeded(self, message: str) -> Any:
        return self._prose(message)

    def refused(self, message: str) -> Any:
        return self._prose(message)

    async def failed(self, message: str, error: BaseException | None) -> Any:
        tool = self._tool
        if isinstance(error, ToolTimeoutError):
            if tool.timeout_behavior == "raise_exception":
                raise error
        elif error is not None and not tool._use_default_failure_error_function:
            text = await maybe_invoke_function_tool_failure_error_function(
                function_tool=tool, context=self._context, error=error
            )
            if text is None:
                raise error
            # The author's wording stands in for the error's text, but not for what Secondkey says of the call.
            message = message.replace(Receipt.of_error(error).result["error"], safe_error(str(text)))
        return self._prose(message)

    def _prose(self, text: Any) -> Any:
        """Marks an answer as exempt from the tool's output schema, as the SDK does with its own errors."""
        setattr(self._context, _DEFAULT_FAILURE_HANDLED_ATTR, True)
        return text

    def _explained(self, value: Any, note: str) -> Any:
        if self._tool.output_json_schema is not None and not isinstance(value, str):
            value = to_json(value, fallback=str).decode()
        elif _is_structured(value):
            return [*(value if isinstance(value, list | tuple) else [value]), ToolOutputText(text=note)]
        return self._prose(with_note(str(value), note))

    def _dump(self, value: Any) -> Any:
        """JSON from which the SDK makes the same output for the model."""
        if self._tool.output_json_schema is not None or _is_structured(value):
            return to_jsonable_python(value)
        try:
            plain = strict_json.plain(value, "result")
        except strict_json.NotJSON:
            return str(value)
        return plain if str(plain) == str(value) else str(value)


def _parse(text: str) -> dict[str, Any] | None:
    return strict_json.decode((text.strip() or "{}").encode(errors="surrogatepass"))


def _is_structured(value: object) -> bool:
    return ItemHelpers._convert_tool_output_as_structured(value) is not None
