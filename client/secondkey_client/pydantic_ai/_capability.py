"""`SecondkeyCapability`, which gates a Pydantic AI agent's tool calls."""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Unpack

from pydantic_ai import RunContext, ToolDefinition
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, WrapToolExecuteHandler
from pydantic_ai.messages import ToolCallPart
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset

from .._adapters.gate import Gate
from .._client import AsyncClient, AsyncRun, Client, Run
from .._protocol.options import RunOptions
from ._translation import ToolCall

# A toolset is given only the validated arguments, and reviewers should see those that the model wrote.
_model_call: ContextVar[ToolCallPart | None] = ContextVar("secondkey_model_call", default=None)


class SecondkeyCapability(AbstractCapability[Any]):
    """Sends each call of a function tool or a toolset's tool through Secondkey."""

    def __init__(
        self,
        run: str | Run | AsyncRun | None = None,
        *,
        client: Client | AsyncClient | None = None,
        suspend: bool = False,
        **options: Unpack[RunOptions],
    ) -> None:
        """`run` is a run key or an open run; by default the key is the conversation id. `options` are the run's.

        With `suspend`, a call that needs review ends the run with `DeferredToolRequests`. Without, it waits.
        """
        super().__init__()
        self._gate = Gate(run, client, suspend, options)

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        # Hooks run inside `wrap_tool_execute`, where they could change approved arguments or hide an exception.
        return _GatedToolset(toolset, self._gate)

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        token = _model_call.set(call)
        try:
            return await handler(args)
        finally:
            _model_call.reset(token)


@dataclass
class _GatedToolset(WrapperToolset[Any]):
    gate: Gate

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools = await super().get_tools(ctx)
        allowed = await self.gate.adrive(self.gate.allowed(ctx.conversation_id, tools))
        return {name: tool for name, tool in tools.items() if name in allowed}

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        call = ToolCall(self.wrapped, name, tool_args, ctx, tool, _model_call.get())
        return await self.gate.adrive(self.gate.call(ctx.conversation_id, call))
