"""Strict JSON: refuses values that would not survive a round trip."""

import hashlib
import json
import math
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

# Stops cycles and runaway recursion. The server applies its own, lower limit.
_MAX_DEPTH = 100


class NotJSON(ValueError):
    """Names the place and the type of the offending value, and never quotes it."""


def plain(value: object, path: str, depth: int = 0, *, convert: Callable[[object], object] | None = None) -> Any:
    """A copy made of JSON's own types, which later changes to `value` cannot reach.

    `convert` gives a stand-in for a value of another type, or NotImplemented.
    """
    if depth > _MAX_DEPTH:
        raise NotJSON(f"{path[:60]}... is nested too deeply, or contains itself")
    if isinstance(value, float) and not math.isfinite(value):
        raise NotJSON(f"{path} is {value}, which JSON cannot hold")
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [plain(item, f"{path}[{index}]", depth + 1, convert=convert) for index, item in enumerate(value)]
    if not isinstance(value, Mapping):
        if convert and (converted := convert(value)) is not NotImplemented:
            return plain(converted, path, depth + 1, convert=convert)
        raise NotJSON(f"{path} is of type {type(value).__name__}, which JSON cannot hold")
    copy: dict[str, Any] = {}
    for key, item in value.items():
        name = convert(key) if convert and not isinstance(key, str) else key
        if not isinstance(name, str):
            raise NotJSON(f"{path} has a key of type {type(key).__name__}, and JSON keys are strings")
        if name in copy and convert:
            raise NotJSON(f"{path} has two keys that are the same as strings")
        copy[name] = plain(item, f"{path}[{name[:60]!r}]", depth + 1, convert=convert)
    return copy


def encode(value: object, name: str) -> bytes:
    copy = plain(value, name)
    try:
        return json.dumps(copy, ensure_ascii=False, separators=(",", ":")).encode()
    except UnicodeEncodeError:
        raise NotJSON(f"{name} holds a lone surrogate, which is not text") from None
    except ValueError:
        raise NotJSON(f"{name} holds an integer with too many digits") from None


def decode(body: bytes) -> dict[str, Any] | None:
    """The object in `body`, or None if it holds anything else."""
    try:
        document = json.loads(body, parse_constant=_refuse)
    except (ValueError, RecursionError):
        return None
    return document if isinstance(document, dict) else None


def comparable(value: Any) -> Any:
    """Turns 1.0 into 1, because the server treats the two as equal when it compares calls."""
    if isinstance(value, Mapping):
        return {key: comparable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [comparable(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _refuse(constant: str) -> NoReturn:
    raise ValueError(constant)
