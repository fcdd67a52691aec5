"""How large JSON is once it is written compactly, which is what the API's limits count."""

from typing import Any

import msgspec

from core import strict_json

# Whitespace may be layout, `1.000E+0` is `1.0`, and `\u004a` is `J`.
_MAY_BE_SPARE = b" \t\r\n+-0123456789abcdefABCDEF"


def at_least(raw: bytes) -> int:
    """A lower bound for JSON text, found without parsing it."""
    return len(raw.translate(None, _MAY_BE_SPARE)) - raw.count(b"\\u") - raw.count(b"\\/")


def exceeds(value: Any, limit: int) -> bool:
    """Whether `strict_json.dumps` would give more than `limit` bytes."""
    # msgspec is many times faster, and differs only in a float, by up to two bytes: `0.00001` for `1e-05`.
    text = msgspec.json.encode(value)
    if len(text) * 1.5 < limit or abs(len(text) - limit) > 2 * (text.count(b".") + text.count(b"e")):
        return len(text) > limit
    return len(strict_json.dumps(value)) > limit
