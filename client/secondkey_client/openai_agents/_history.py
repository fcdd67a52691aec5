"""Reads a run's input as a conversation. Within one run, the SDK itself lets no call id be used twice."""

from collections.abc import Sequence
from typing import Any

from agents import ItemHelpers, TResponseInputItem

from .._adapters.history import CallPosition


def position_of(model_id: str, run_input: str | list[TResponseInputItem]) -> CallPosition:
    items: Sequence[Any] = ItemHelpers.input_to_new_input_list(run_input)
    prompts: list[str] = []
    earlier_uses, is_first_since_prompt = 0, True
    for item in filter(lambda each: isinstance(each, dict), items):
        if item.get("role") == "user":
            prompts.append(_text(item.get("content")))
            is_first_since_prompt = True
        elif item.get("type") == "function_call" and item.get("call_id") == model_id:
            earlier_uses, is_first_since_prompt = earlier_uses + 1, False
    # A session keeps only the latest call with each id, so the prompts are counted too.
    use = earlier_uses + max(1, len(prompts)) if earlier_uses else 1
    return CallPosition(model_id, use, prompts, is_first_since_prompt)


def _text(content: object) -> str:
    if isinstance(content, list):
        return "".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
    return str(content)
