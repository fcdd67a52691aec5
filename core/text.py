"""Making free text fit to store."""

import re

from core import limits

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable(text: str, limit: int = limits.REASON_CHARS) -> str:
    """Cut text to `limit` characters, visibly, and replace what PostgreSQL would refuse."""
    text = _UNSTORABLE.sub("\ufffd", text.strip()[: limit + 1])
    return text if len(text) <= limit else text[: limit - 1] + "…"
