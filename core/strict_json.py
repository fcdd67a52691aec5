"""JSON with one reading: whatever two parsers could disagree on is refused."""

import json
import math
import re
from codecs import BOM_UTF8
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import msgspec

from core import limits
from core.errors import InvalidRequest

_SURROGATE = re.compile("[\ud800-\udfff]")
_WHOLE_FLOAT = re.compile(r"\.0(?![^,\]}])|e\+")
_TOO_DEEP = f"is nested deeper than the limit of {limits.NESTING} levels."
# Shorter text is parsed at once, so that an error can name the field.
_SCAN_ABOVE = 65_536
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_TOO_MANY_DIGITS = b"0" * (limits.INTEGER_DIGITS + 1)


@dataclass(frozen=True)
class _Refused:
    """Stands in for a bad value until the walk can say where it is."""

    problem: str


def loads(raw: bytes | str, *, name: str = "", depth: int = limits.NESTING) -> Any:
    """Parse untrusted JSON. An error names the path to the fault, starting from `name`."""
    data = raw.removeprefix(BOM_UTF8) if isinstance(raw, bytes) else raw.encode(errors="surrogatepass")
    too_deep = data.count(b"[") + data.count(b"{") > depth and _deeper(data, depth)
    if too_deep and len(raw) > _SCAN_ABOVE:
        raise InvalidRequest(name or "body", _TOO_DEEP)
    if not too_deep and _TOO_MANY_DIGITS not in data.translate(_DIGITS_TO_ZERO):
        # msgspec refuses every other fault but a duplicate key, which it drops, so that fewer strings come back.
        with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            value = msgspec.json.decode(data)
            if _count_strings(msgspec.json.encode(value)) == _count_strings(data):
                return value
    return _loads_naming_the_fault(raw, name, depth)


def dumps(value: Any) -> bytes:
    """Compact UTF-8 that keeps key order and tells `1` from `1.0`."""
    return _ENCODER.encode(value).encode()


def canonical(value: Any) -> bytes:
    """The same bytes for equal values: key order and `1` against `1.0` aside, but `true` is not `1`."""
    text = _SORTING_ENCODER.encode(value)
    # Only a float that is a whole number needs the walk, and it is spelt like `1.0` or `1e+16`.
    return dumps(_normal(value)) if _WHOLE_FLOAT.search(text) else text.encode()


def _loads_naming_the_fault(raw: bytes | str, name: str, depth: int) -> Any:
    """Many times slower than msgspec, as it runs Python for each value."""
    try:
        value = _DECODER.decode(raw.decode("utf-8-sig") if isinstance(raw, bytes) else raw)
    except UnicodeDecodeError as error:
        raise InvalidRequest(name or "body", f"is not UTF-8 (at byte {error.start}).") from None
    except json.JSONDecodeError as error:
        raise InvalidRequest(name or "body", f"is not valid JSON: {error}.") from None
    except RecursionError:
        raise InvalidRequest(name or "body", _TOO_DEEP) from None
    _check(value, (name,) if name else (), depth)
    return value


def _without_escaped_quotes(raw: bytes) -> bytes:
    return raw.replace(b"\\\\", b"").replace(b'\\"', b"")


def _count_strings(raw: bytes) -> int:
    return _without_escaped_quotes(raw).count(b'"') // 2


def _deeper(raw: bytes, depth: int) -> bool:
    """Follows the brackets outside strings, and builds no value."""
    marks = _without_escaped_quotes(raw).translate(_STEPS, _NOT_STRUCTURE).replace(b'""', b"")
    steps = memoryview(b"".join(marks.split(b'"')[::2])).cast("b")
    return any(map(depth.__lt__, accumulate(steps)))


def _normal(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _normal(value[key]) for key in sorted(value)}
    if isinstance(value, list | tuple):
        return [_normal(item) for item in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value


def _check(value: Any, path: tuple[str | int, ...], room: int) -> None:
    if isinstance(value, str):
        if not value.isascii() and _SURROGATE.search(value):
            raise _error(path, "holds a lone surrogate, which is not Unicode text.")
    elif isinstance(value, dict | list):
        if room == 0:
            raise _error(path[:1], _TOO_DEEP)
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(key, str):
                _check(key, (*path, key), room)
            if isinstance(item, str | dict | list | _Refused):
                _check(item, (*path, key), room - 1)
    elif isinstance(value, _Refused):
        raise _error(path, value.problem)


def _error(path: tuple[str | int, ...], problem: str) -> InvalidRequest:
    keys = [str(key) for key in path]
    return InvalidRequest(keys if any(keys) else "body", problem)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        found[key] = _Refused("is a duplicate key.") if key in found else value
    return found


def _integer(text: str) -> int | _Refused:
    if len(text.lstrip("-")) > limits.INTEGER_DIGITS:
        return _Refused(f"is an integer longer than the limit of {limits.INTEGER_DIGITS} digits.")
    return int(text)


def _float(text: str) -> float | _Refused:
    number = float(text)
    return number if math.isfinite(number) else _Refused("is NaN or infinite, which JSON cannot hold.")


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_int=_integer, parse_float=_float, parse_constant=_float)
_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))
_SORTING_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), sort_keys=True)
