"""Reads an agent's messages as a conversation."""

from collections.abc import Sequence
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.messages import ModelMessage, ModelResponse, ToolCallPart, ToolReturnPart, UserPromptPart

from .._adapters.history import COUNTS, CallPosition, Prompt, Turn, call_ids_by_turn, position_in


def take_position(ctx: RunContext[Any], part: ToolCallPart | None) -> CallPosition:
    """Also saves the counts of reused ids in the model's response, for when older messages are trimmed."""
    model_id = ctx.tool_call_id or ""
    for index in reversed(range(len(ctx.messages))):
        asking = ctx.messages[index]
        if not isinstance(asking, ModelResponse):
            continue
        if same_id := [number for number, call in enumerate(asking.tool_calls) if call.tool_call_id == model_id]:
            in_turn = next((each for each in same_id if asking.tool_calls[each] is part), same_id[0])
            position = position_in(_history(ctx.messages[: index + 1]), in_turn, str(asking.timestamp.timestamp()))
            if position.counts:
                asking.metadata = {**(asking.metadata or {}), COUNTS: position.counts}
            return position
    return CallPosition(model_id)


def answered_call_ids(messages: Sequence[ModelMessage]) -> set[str]:
    turns = call_ids_by_turn(_history(messages))
    answered: set[str] = set()
    asked: list[tuple[str, str]] = []
    for message in messages:
        if isinstance(message, ModelResponse):
            asked = next(turns)
        else:
            replies = {part.tool_call_id for part in message.parts if isinstance(part, ToolReturnPart)}
            answered |= {call_id for model_id, call_id in asked if model_id in replies}
    return answered


def _history(messages: Sequence[ModelMessage]) -> list[Prompt | Turn]:
    history: list[Prompt | Turn] = []
    for message in messages:
        if isinstance(message, ModelResponse):
            ids = [call.tool_call_id for call in message.tool_calls]
            history.append(Turn(ids, (message.metadata or {}).get(COUNTS, {})))
        # Beside a tool's result, a prompt part is usually that tool's extra content.
        elif not any(isinstance(part, ToolReturnPart) for part in message.parts):
            history += [Prompt(_text(part)) for part in message.parts if isinstance(part, UserPromptPart)]
    return history


def _text(part: UserPromptPart) -> str:
    return "".join(each for each in part.content if isinstance(each, str))
