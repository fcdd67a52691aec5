"""Picks an interrupted run up again."""

from typing import Any

from agents import FunctionTool, RunContextWrapper, RunState, ToolApprovalItem, ToolCallOutputItem

from .._adapters.call_ids import id_in_history
from .._adapters.history import CallPosition
from ..resumes import NotSuspended, Resume
from ._history import position_of
from ._tools import GatedTool


async def look_again(state: RunState[Any, Any]) -> RunState[Any, Any]:
    """Let each call whose review is over go on to the gate, which runs or refuses it. Gives `state` back.

    Interruptions that are still in review, or that a tool's own `needs_approval` caused, stay as they are.
    """
    for item, tool in await _ours(state):
        if not await tool.is_pending(item.arguments or "", _position(state, item)):
            state.approve(item)
    return state


async def should_resume(state: RunState[Any, Any], resume: Resume) -> bool:
    """True if the state waits for the call's review, and False if it is past the call.

    Raises `NotSuspended` if it is neither.
    """
    # The plain id is that of a request from a client that numbered no ids.
    waiting = [(item.call_id, _position(state, item).call_id) for item, _ in await _ours(state)]
    if any(id_in_history(resume.call_id) in ids for ids in waiting):
        return True
    outputs = (item for item in state._session_items if isinstance(item, ToolCallOutputItem))
    if any(position_of(item.call_id or "", state._original_input).call_id == resume.call_id for item in outputs):
        return False
    raise NotSuspended


def _position(state: RunState[Any, Any], item: ToolApprovalItem) -> CallPosition:
    # An agent that is called as a tool has a state and an input of its own.
    while nested := state._find_nested_approval_state(item):
        state, item = nested
    return position_of(item.call_id or "", state._original_input)


async def _ours(state: RunState[Any, Any]) -> list[tuple[ToolApprovalItem, GatedTool]]:
    context = state._context or RunContextWrapper(None)
    return [
        (item, tool.on_invoke_tool)
        for item in state.get_interruptions()
        for tool in item.agent.tools
        if isinstance(tool, FunctionTool) and tool.qualified_name == item.qualified_name
        if isinstance(tool.on_invoke_tool, GatedTool) and await tool.on_invoke_tool.is_ours(context, item)
    ]
