"""One LangGraph tool call, and the answers that a `ToolNode` understands."""

import inspect
import json
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, Literal, NoReturn

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage, ToolMessage
from langchain_core.tools import BaseTool, StructuredTool, Tool, ToolException
from langchain_core.tracers.context import register_configure_hook
from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import interrupt

from .._adapters.history import COUNTS
from .._adapters.threads import asyncio_thread
from .._adapters.translation import FrameworkCall, ToolOutput, masked_error, reports_error, waiting_on, with_note
from .._base.errors import ConfigurationError
from .._base.json import decode, plain
from .._base.outcome import Outcome
from .._base.redaction import safe_error
from ._history import conversations, position_of
from ._results import dump, load, tool_messages


class _ToolCallback(BaseCallbackHandler):
    """Sees the tool itself, past a `ToolNode` that turns exceptions into text and any middleware listed later."""

    raise_error = run_inline = True

    def __init__(self, request: ToolCallRequest) -> None:
        self.error: BaseException | None = None
        self._call_id = request.tool_call["id"]
        self._tool = request.tool
        self._granted = plain(request.tool_call["args"], "arguments")
        self._run_id: object = None
        self._is_running = False

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, **details: Any) -> None:
        # A tool that runs an agent of its own may meet the same call id inside it.
        if self._is_running or details.get("tool_call_id") != self._call_id:
            return
        if self._run_id is not None or self._differs(serialized.get("name"), details.get("inputs") or {}):
            raise ConfigurationError("Another middleware changed or repeated the call. List SecondkeyMiddleware last.")
        self._run_id, self._is_running = details["run_id"], True

    def on_tool_end(self, output: Any, **details: Any) -> None:
        if details["run_id"] == self._run_id:
            self._is_running = False

    def on_tool_error(self, error: BaseException, **details: Any) -> None:
        if details["run_id"] == self._run_id:
            self.error, self._is_running = error, False

    def _differs(self, name: object, inputs: dict[str, Any]) -> bool:
        if self._tool is None or (name == self._tool.name and inputs == self._granted):
            return False
        # Injected arguments are no part of what the model asked for.
        return name != self._tool.name or any(inputs.get(each) != self._granted.get(each) for each in self._tool.args)


_callback: ContextVar[_ToolCallback | None] = ContextVar("secondkey_callback", default=None)
register_configure_hook(_callback, inheritable=False)


class ToolCall(FrameworkCall):
    def __init__(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any], *, blocking: bool) -> None:
        call = request.tool_call
        super().__init__(call["name"], position_of(request), call["args"])
        if not blocking and _is_plain(request.tool):
            self.thread_queue = asyncio_thread
        self._request, self._handler = request, handler
        self._cause: BaseException | None = None
        self._returned_error = False

    def start(self, arguments: dict[str, Any]) -> Any:
        with self._with_callback(arguments) as request:
            return self._handler(request)

    async def astart(self, arguments: dict[str, Any]) -> Any:
        with self._with_callback(arguments) as request:
            return await self._handler(request)

    def returned(self, value: Any, note: str | None) -> ToolOutput:
        errors: dict[int, Any] = {}
        for message in self._own_messages(value):
            if message.status == "error" and self._cause and not isinstance(self._cause, ToolException):
                # An exception's text was not written for a model, unlike what a tool returns.
                message.content = _each_text(message.content, safe_error)
            if self._returned_error or message.status == "error" or reports_error(_as_dict(message.content)):
                errors[id(message)] = message.content
            message.content = _noted(message.content, note)
            message.response_metadata = {**message.response_metadata, **self._metadata()}

        def stored_content(message: BaseMessage) -> Any:
            if id(message) not in errors:
                return message.content
            return _noted(_each_text(errors[id(message)], self._masked), note)

        cause = self._cause if errors else None
        return ToolOutput(value, lambda: dump(value, stored_content), failed=bool(errors), cause=cause)

    def raised(self, error: Exception, note: str | None) -> ToolOutput | None:
        if isinstance(error, ParentCommand):
            output = self.returned(error.args[0], note)
            return ToolOutput(error, lambda: {"parent": output.dump()}, failed=output.failed)
        if isinstance(error, GraphBubbleUp):
            return ToolOutput(error, lambda: None, paused=True)
        return None

    def replayed(self, stored: Any) -> Any:
        value = load(stored)
        if isinstance(value, ParentCommand):
            raise value
        return value

    def succeeded(self, message: str) -> ToolMessage:
        return self._message(message, "success")

    def failed(self, message: str, error: BaseException | None) -> ToolMessage:
        return self.refused(message)

    def refused(self, message: str) -> ToolMessage:
        return self._message(message, "error")

    def suspend(self, outcome: Outcome) -> NoReturn:
        # `interrupt` returns each resume value that it has been given. None of them is a decision.
        while True:
            interrupt({"secondkey": waiting_on(outcome)})

    def _message(self, text: str, status: Literal["success", "error"]) -> ToolMessage:
        model_id, metadata = self.position.model_id, self._metadata()
        return ToolMessage(text, name=self.tool, tool_call_id=model_id, status=status, response_metadata=metadata)

    def _metadata(self) -> dict[str, Any]:
        return {COUNTS: self.position.counts} if self.position.counts else {}

    def _own_messages(self, value: Any) -> list[ToolMessage]:
        """A handoff may carry the whole history, with earlier turns' answers to the same id."""
        earlier = {each.id for messages in conversations(self._request.state) for each in messages} - {None}
        return [
            each
            for each in tool_messages(value)
            if each.tool_call_id == self.position.model_id and each.id not in earlier
        ]

    def _masked(self, text: str) -> str:
        masked = masked_error(self.tool, _as_dict(text) or text)
        return masked if isinstance(masked, str) else json.dumps(masked, ensure_ascii=False)

    @contextmanager
    def _with_callback(self, arguments: dict[str, Any]) -> Iterator[ToolCallRequest]:
        request = self._request.override(tool_call={**self._request.tool_call, "args": arguments})
        if isinstance(request.tool, StructuredTool):
            functions = {name: self._watched(getattr(request.tool, name)) for name in ("func", "coroutine")}
            request = request.override(tool=request.tool.model_copy(update=functions))
        elif request.tool and _starts_as_usual(request.tool):
            # These stay bound to the original, which keeps whatever state the tool has.
            methods = {name: self._watched(getattr(request.tool, name)) for name in ("_run", "_arun")}
            watched = request.tool.model_copy()
            vars(watched).update(methods)
            request = request.override(tool=watched)
        callback = _ToolCallback(request)
        token = _callback.set(callback)
        try:
            yield request
        finally:
            _callback.reset(token)
            self._cause = callback.error

    def _watched(self, function: Callable[..., Any] | None) -> Callable[..., Any] | None:
        """LangChain turns a returned object into text, in which a failed process looks like any other result."""
        if function is None:
            return None

        def note(value: Any) -> Any:
            self._returned_error = reports_error(value)
            return value

        async def awaited(coroutine: Awaitable[Any]) -> Any:
            return note(await coroutine)

        @wraps(function)
        def watched(*arguments: Any, **keywords: Any) -> Any:
            value = function(*arguments, **keywords)
            return awaited(value) if inspect.isawaitable(value) else note(value)

        return watched


def _is_plain(tool: BaseTool | None) -> bool:
    if isinstance(tool, StructuredTool | Tool):
        return tool.coroutine is None
    return tool is not None and type(tool)._arun is BaseTool._arun


def _starts_as_usual(tool: BaseTool) -> bool:
    """False if the tool's own code would run on a copy of it."""
    entries = ("invoke", "ainvoke", "run", "arun")
    return all(getattr(type(tool), name) in (getattr(BaseTool, name), getattr(Tool, name)) for name in entries)


def _as_dict(content: Any) -> dict[str, Any] | None:
    """LangChain has already turned a returned dict into JSON text."""
    is_object = isinstance(content, str) and content.startswith("{")
    return decode(content.encode(errors="replace")) if is_object else None


def _each_text(content: Any, change: Callable[[str], str]) -> Any:
    if isinstance(content, list):
        return [_each_text(block, change) for block in content]
    if isinstance(content, dict) and "text" in content:
        return {**content, "text": _each_text(content["text"], change)}
    return change(content) if isinstance(content, str) else content


def _noted(content: Any, note: str | None) -> Any:
    if isinstance(content, str):
        return with_note(content, note)
    return [*content, {"type": "text", "text": note}] if note else content
