"""`SecondkeyMiddleware`, which gates a LangChain agent's tool calls."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar, Unpack

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import BaseTool
from langgraph.errors import GraphInterrupt
from langgraph.prebuilt.tool_node import ToolCallRequest

from .._adapters.gate import Gate
from .._base.errors import ConfigurationError
from .._client import AsyncClient, AsyncRun, Client, Run
from .._http.effects import Steps
from .._protocol.options import RunOptions
from ._translation import ToolCall

Tool = TypeVar("Tool", bound=BaseTool | dict[str, Any])


class SecondkeyMiddleware(AgentMiddleware[Any, Any, Any]):
    """Sends each tool call through Secondkey. List it last, so that it reviews what will really run."""

    def __init__(
        self,
        run: str | Run | AsyncRun | None = None,
        *,
        client: Client | AsyncClient | None = None,
        suspend: bool = False,
        **options: Unpack[RunOptions],
    ) -> None:
        """`run` is a run key or an open run; by default the key is the `thread_id`. `options` are the run's.

        With `suspend`, a call that needs review interrupts the graph. Without, it waits.
        """
        self._gate = Gate(run, client, suspend, options)
        self._in_flight: dict[asyncio.Event, object] = {}

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        return self._gate.drive(self._call(request, handler, blocking=True))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        settings = request.runtime.config.get("configurable", {})
        node = (asyncio.get_running_loop(), settings.get("thread_id"), settings.get("checkpoint_ns"))
        over = asyncio.Event()
        self._in_flight[over] = node
        try:
            return await self._gate.adrive(self._call(request, handler, blocking=False))
        except GraphInterrupt:
            # A ToolNode walks away from its other calls at the first interrupt, even from a tool that is running.
            over.set()
            for sibling in [event for event, where in self._in_flight.copy().items() if where == node]:
                await sibling.wait()
            raise
        finally:
            over.set()
            del self._in_flight[over]

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return handler(request.override(tools=self.allowed_tools(request.tools)))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        return await handler(request.override(tools=await self.aallowed_tools(request.tools)))

    def allowed_tools(self, tools: Sequence[Tool], config: RunnableConfig | None = None) -> list[Tool]:
        """The tools that the run may call, for `bind_tools`. Inside a node, `config` is the node's."""
        return self._gate.drive(self._allowed(tools, config))

    async def aallowed_tools(self, tools: Sequence[Tool], config: RunnableConfig | None = None) -> list[Tool]:
        return await self._gate.adrive(self._allowed(tools, config))

    def _allowed(self, tools: Sequence[Tool], config: RunnableConfig | None) -> Steps[list[Tool]]:
        key = ensure_config(config).get("configurable", {}).get("thread_id")
        names = yield from self._gate.allowed(key, [tool.name for tool in tools if isinstance(tool, BaseTool)])
        # A dict is a tool that the model's provider runs, which never comes here.
        return [tool for tool in tools if not isinstance(tool, BaseTool) or tool.name in names]

    def _call(self, request: ToolCallRequest, handler: Callable[..., Any], *, blocking: bool) -> Steps[Any]:
        settings = request.runtime.config.get("configurable", {})
        if self._gate.suspends and not settings.get("__pregel_checkpointer"):
            raise ConfigurationError("suspend=True needs a graph with a checkpointer, or it could never be resumed.")
        return self._gate.call(
            settings.get("thread_id"), ToolCall(request, handler, blocking=blocking), blocking=blocking
        )
