"""Adaptive Cards. Others' words go only in a `TextRun`, which reads no Markdown, unlike a `TextBlock` or a fact."""

import re
from typing import Any

from secondkey.channels.chat.cards import Card, Part
from secondkey.channels.chat.contents import utf16_length

Element = dict[str, Any]

# Where a date function, `{{DATE(…)}}`, or a mention, `<at>…</at>`, could start. Split over two runs, each is just text.
_LIVE = re.compile(r"(?<=\{)(?=\{(?:DATE|TIME))|(?<=<)(?=/?at\b)", re.IGNORECASE)
# What a further run counts as, in characters, so that a card stays within the 28 KB that Teams takes.
_RUN = 25
_STYLES: dict[str, Element] = {"heading": {"weight": "Bolder"}, "quote": {"fontType": "Monospace"}, "text": {}}


def measure(text: str) -> int:
    return utf16_length(text) + _RUN * len(_LIVE.findall(text))


def message_of(card: Card) -> Element:
    title = {"type": "TextBlock", "text": card.title, "weight": "Bolder", "size": "Medium", "wrap": True}
    content = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.4",
        "fallbackText": card.title,
        "body": [title, *map(_block, card.parts)],
        "actions": [{"type": "Action.OpenUrl", "title": "Open in the portal", "url": card.url}] if card.url else [],
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": content}
    return {"type": "message", "attachments": [attachment]}


def _block(part: Part) -> Element:
    runs = [{"type": "TextRun", "text": piece, **_STYLES[part.style]} for piece in _LIVE.split(part.text)]
    return {"type": "RichTextBlock", "inlines": runs, "spacing": "None" if part.style == "quote" else "Small"}
