"""Whether a thread's checkpoint is one that a resume command is meant for."""

from collections.abc import Iterator
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.pregel import Pregel
from langgraph.types import StateSnapshot

from .._adapters.call_ids import first_start, id_in_history
from ..resumes import NotSuspended, Resume
from ._history import answers_by_call_id, conversations
from ._results import tool_messages

Graph = Pregel[Any, Any, Any, Any]


def should_resume(graph: Graph, config: RunnableConfig, resume: Resume) -> bool:
    """True if the thread needs `graph.invoke(None, config)`, and False if it is past the call.

    Raises `NotSuspended` if its checkpoint does not know of the call yet.
    """
    return _is_due(graph, graph.get_state(config, subgraphs=True), resume)


async def ashould_resume(graph: Graph, config: RunnableConfig, resume: Resume) -> bool:
    """As `should_resume`."""
    return _is_due(graph, await graph.aget_state(config, subgraphs=True), resume)


def _is_due(graph: Graph, state: StateSnapshot, resume: Resume) -> bool:
    call_id = first_start(resume.call_id)
    answered = dict(_answers(state))
    waits = [each.value["secondkey"] for each in state.interrupts if _is_ours(each.value)]
    if any(first_start(each["call_id"]) == call_id for each in waits):
        return True
    if answered.get(call_id):
        if state.interrupts or not state.next:
            return False
        # An earlier resume stopped after the tool. A breakpoint looks the same, and is not ours to pass.
        has_breakpoints = graph.interrupt_before_nodes or graph.interrupt_after_nodes
        return not has_breakpoints or any(task.error for task in state.tasks)
    # A plain ToolNode reports only the first of its parallel calls' interrupts.
    if waits and answered.get(id_in_history(call_id)) is False:
        return True
    raise NotSuspended


def _is_ours(value: object) -> bool:
    return isinstance(value, dict) and "secondkey" in value


def _answers(state: StateSnapshot) -> Iterator[tuple[str, bool]]:
    unsaved = list(tool_messages([task.result for task in state.tasks]))
    for messages in conversations(state.values):
        yield from answers_by_call_id(messages, unsaved).items()
    for task in state.tasks:
        if isinstance(task.state, StateSnapshot):
            yield from _answers(task.state)
