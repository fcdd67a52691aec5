"""Reads a graph's state as a conversation."""

from collections.abc import Iterator, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langgraph.prebuilt.tool_node import ToolCallRequest

from .._adapters.history import COUNTS, CallPosition, Prompt, Turn, call_ids_by_turn, position_in


def position_of(request: ToolCallRequest) -> CallPosition:
    model_id = request.tool_call["id"] or ""
    for messages in conversations(request.state):
        for index in reversed(range(len(messages))):
            asking = messages[index]
            if isinstance(asking, AIMessage) and model_id in _ids(asking):
                in_turn = _index_in_turn(request, asking, messages[index + 1 :])
                return position_in(_history(messages[: index + 1]), in_turn, asking.id)
    return CallPosition(model_id)


def conversations(state: Any) -> Iterator[list[BaseMessage]]:
    """Each list of messages in a state, starting with the usual one."""
    fields = {"messages": state} if isinstance(state, list) else state
    fields = fields if isinstance(fields, dict) else getattr(state, "__dict__", {})
    for name in sorted(fields, key=lambda name: name != "messages"):
        if isinstance(fields[name], list | tuple):
            yield [each for each in fields[name] if isinstance(each, BaseMessage)]


def answers_by_call_id(messages: Sequence[BaseMessage], unsaved: Sequence[ToolMessage]) -> dict[str, bool]:
    """Whether each call has been answered. `unsaved` are results of the current step, not yet in `messages`."""
    replies: list[list[str]] = [[]]
    for message in [*messages, *unsaved]:
        if isinstance(message, AIMessage):
            replies.append([])
        elif isinstance(message, ToolMessage):
            replies[-1].append(message.tool_call_id)
    answered = {}
    for calls, reply_ids in zip(call_ids_by_turn(_history(messages)), replies, strict=True):
        model_ids = [model_id for model_id, _ in calls]
        for model_id, call_id in calls:
            answered[call_id] = reply_ids.count(model_id) >= model_ids.count(model_id)
    return answered


def _history(messages: Sequence[BaseMessage]) -> list[Prompt | Turn]:
    # The first turn is for tool messages whose request has been trimmed away.
    counts: dict[str, int] = {}
    history: list[Prompt | Turn] = [Turn([], counts)]
    for message in messages:
        if isinstance(message, HumanMessage):
            history.append(Prompt(str(message.text)))
        elif isinstance(message, AIMessage):
            counts = {}
            history.append(Turn(_ids(message), counts))
        elif isinstance(message, ToolMessage):
            counts.update(message.response_metadata.get(COUNTS, {}))
    return history


def _index_in_turn(request: ToolCallRequest, asking: AIMessage, later: Sequence[BaseMessage]) -> int:
    """Which of the message's calls this is, also among several with one id."""
    calls, ours = asking.tool_calls, request.tool_call
    same_id = [index for index, call in enumerate(calls) if call["id"] == ours["id"]] or [_ids(asking).index("")]
    if same_object := [index for index in same_id if calls[index] is ours]:
        return same_object[0]
    # There are no equal ones if another middleware has changed the call.
    candidates = [index for index in same_id if calls[index] == ours] or same_id
    # `create_agent` makes a task of each unanswered call, in order, and a checkpoint keeps the tasks' numbers.
    answered = {each.tool_call_id for each in later if isinstance(each, ToolMessage)}
    tasks = dict(enumerate(index for index, call in enumerate(calls) if call["id"] not in answered))
    match request.runtime.config.get("metadata", {}).get("langgraph_path"):
        case ["__pregel_push", int(number), *_] if tasks.get(number) in candidates:
            return tasks[number]
    return candidates[0]


def _ids(message: AIMessage) -> list[str]:
    return [call["id"] or "" for call in message.tool_calls]
