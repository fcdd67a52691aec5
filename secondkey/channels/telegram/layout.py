"""Text with entities beside it. With no markup there is nothing to escape, and Telegram finds no link in `pre`."""

from collections.abc import Sequence
from typing import Any

from secondkey.channels.chat.cards import Card, Part
from secondkey.channels.chat.contents import utf16_length

_ENTITIES = {"heading": "bold", "quote": "pre"}


def text_of(parts: Sequence[Part]) -> dict[str, Any]:
    entities, offset = [], 0
    for part in parts:
        length = utf16_length(part.text)
        if part.style in _ENTITIES:
            entities.append({"type": _ENTITIES[part.style], "offset": offset, "length": length})
        offset += length + 1
    text = "\n".join(part.text for part in parts)
    return {"text": text, "entities": entities, "link_preview_options": {"is_disabled": True}}


def message_of(card: Card) -> dict[str, Any]:
    # The link is text, as Telegram refuses a whole message whose button leads to a private address.
    parts = [Part("heading", card.title), *card.parts, *([Part("text", card.url)] if card.url else [])]
    choices = {"Approve": card.approve, "Deny": card.deny}
    buttons = [{"text": label, "callback_data": ticket} for label, ticket in choices.items() if ticket]
    return {**text_of(parts), "reply_markup": {"inline_keyboard": [buttons] if buttons else []}}


def in_topic(topic: int | None) -> dict[str, int]:
    return {"message_thread_id": topic} if topic else {}
