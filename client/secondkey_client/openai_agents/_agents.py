"""Gated copies of an agent and of every agent that it can hand off to."""

import copy
import weakref
from typing import Any, TypeVar, Unpack

from agents import Agent, FunctionTool, Handoff, RunContextWrapper, Tool

from .._adapters.gate import Gate
from .._base.errors import ConfigurationError
from .._client import AsyncClient, AsyncRun, Client, Run
from .._protocol.options import RunOptions
from ._tools import GatedTool

AnyAgent = TypeVar("AnyAgent", bound=Agent[Any])


def gate(
    agent: AnyAgent,
    run: str | Run | AsyncRun,
    *,
    client: Client | AsyncClient | None = None,
    suspend: bool = False,
    allow_ungated: bool = False,
    **options: Unpack[RunOptions],
) -> AnyAgent:
    """A copy of `agent` whose function tools go through Secondkey, as do those of its handoffs.

    `run` is a run key or an open run, and `options` are the run's. With `suspend`, a call that needs review
    interrupts the run; without, it waits. Tools that cannot be gated are an error, unless `allow_ungated`.
    """
    if run is None:
        raise ConfigurationError("gate() needs a run key that names this piece of work, or an open run.")
    return _Copier(Gate(run, client, suspend, options), allow_ungated).agent(agent)


class _Copier:
    def __init__(self, gate: Gate, allow_ungated: bool) -> None:
        self._gate, self._allow_ungated = gate, allow_ungated
        # The original is kept so that its id is not reused, and the copy because a handoff holds it weakly.
        self._copies: dict[int, tuple[Agent[Any], Any]] = {}

    def agent(self, original: AnyAgent) -> AnyAgent:
        if id(original) not in self._copies:
            gated = copy.copy(original)
            self._copies[id(original)] = (original, gated)
            if original.mcp_servers:
                self._cannot_gate(f"The MCP servers of {original.name!r}", "Put them behind `secondkey-client mcp`")
            # A class and not an attribute, so that `clone` keeps it.
            gated.__class__ = self._subclass(type(original))
            gated.tools = [self._tool(tool) for tool in original.tools]
            gated.handoffs = [self._handoff(each) for each in original.handoffs]
        known: AnyAgent = self._copies[id(original)][1]
        return known

    def _subclass(self, base: Any) -> Any:
        async def get_all_tools(agent: Agent[Any], run_context: RunContextWrapper[Any]) -> list[Tool]:
            offered = await base.get_all_tools(agent, run_context)
            # Tools may have been added since the copy was made.
            tools = [self._tool(tool) if any(tool is each for each in agent.tools) else tool for tool in offered]
            # The SDK also asks when it resumes calls, and ends the run if one of their tools has gone.
            if any(not each.completed for each in run_context._tool_invocations.values()):
                return tools
            names = {
                id(tool): tool.qualified_name for tool in tools if isinstance(tool, FunctionTool) and _is_gated(tool)
            }
            allowed = await self._gate.adrive(self._gate.allowed(None, names.values()))
            return [tool for tool in tools if id(tool) not in names or names[id(tool)] in allowed]

        return type(base.__name__, (base,), {"get_all_tools": get_all_tools, "_secondkey_gated": True})

    def _tool(self, tool: Tool) -> Tool:
        if not isinstance(tool, FunctionTool):
            self._cannot_gate(f"The {type(tool).__name__} {tool.name!r}", "Make it a function tool")
        elif tool._is_agent_tool:
            # Delegating has no effect of its own, and a nested run that is interrupted has no result to record.
            inner = tool._agent_instance
            if (inner.tools or inner.handoffs or inner.mcp_servers) and not hasattr(inner, "_secondkey_gated"):
                self._cannot_gate(f"The tools behind {tool.name!r}", "Use gate(agent, run).as_tool(...)")
        else:
            return GatedTool.of(tool, self._gate)
        return tool

    def _handoff(self, original: Agent[Any] | Handoff[Any, Any]) -> Agent[Any] | Handoff[Any, Any]:
        if isinstance(original, Agent):
            return self.agent(original)

        async def on_invoke_handoff(context: RunContextWrapper[Any], arguments: str) -> Agent[Any]:
            target: Agent[Any] = await original.on_invoke_handoff(context, arguments)
            return self.agent(target)

        gated = copy.copy(original)
        gated.on_invoke_handoff = on_invoke_handoff
        # A saved state finds its agents by this reference.
        if isinstance(target := original._agent_ref and original._agent_ref(), Agent):
            gated._agent_ref = weakref.ref(self.agent(target))
        return gated

    def _cannot_gate(self, what: str, advice: str) -> None:
        if not self._allow_ungated:
            raise ConfigurationError(
                f"{what} cannot be gated here. {advice}, or pass allow_ungated=True to run without this gate."
            )


def _is_gated(tool: FunctionTool) -> bool:
    return isinstance(tool.on_invoke_tool, GatedTool)
