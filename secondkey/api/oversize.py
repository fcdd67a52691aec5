"""Refuses a field that is far over its limit before the body is parsed, which takes many times as long."""

from codecs import BOM_UTF8

import msgspec

from core import json_size, limits
from core.errors import TooLarge

_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])
# Any other field that is not text gets the limit of the arguments.
_LIMITS = {"result": limits.RESULT_BYTES, "changes": limits.BODY_BYTES}
# Faults that would stop the split. The parser names them if the sizes are right.
_HARMLESS_SPELLINGS = {b"NaN": b"0", b"Infinity": b"0", b"\\ud": b"\\u0", b"\\uD": b"\\u0"}


def refuse(fields: dict[str, msgspec.Raw]) -> None:
    for name, raw in fields.items():
        limit = _LIMITS.get(name, limits.ARGUMENTS_BYTES)
        # One string is quick to parse, and its own field knows its limit.
        if len(raw) > limit and memoryview(raw)[0] != ord('"') and json_size.at_least(bytes(raw)) > limit:
            raise TooLarge(name, limit)


def split(body: bytes, *, is_mended: bool = False) -> dict[str, msgspec.Raw]:
    """The text of each field, or nothing if the body is no JSON object. No value is built."""
    try:
        return _FIELDS.decode(body.removeprefix(BOM_UTF8))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        if is_mended:
            return {}
    for fault, harmless in _HARMLESS_SPELLINGS.items():
        body = body.replace(fault, harmless)
    return split(body, is_mended=True)
