"""The JSON form in which a tool's result is stored, for values that JSON has no type for."""

import dataclasses
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from os import PathLike, fspath
from uuid import UUID


def json_form(value: object) -> object:
    """Converts the outermost value only, or returns NotImplemented. The caller recurses."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Decimal | UUID):
        return str(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, PathLike):
        return fspath(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    # A pydantic model. Looked up on the class, as a proxy object may claim to have every attribute.
    if dump := getattr(type(value), "model_dump", None):
        return dump(value, mode="json", by_alias=True)
    return NotImplemented


def holds_pydantic_secret(value: object) -> bool:
    """A model's JSON has stars in place of each SecretStr, so a replay would give those as the value."""
    if dump := getattr(type(value), "model_dump", None):
        value = dump(value)
    if isinstance(value, dict | list | tuple | set | frozenset):
        return any(map(holds_pydantic_secret, value.values() if isinstance(value, dict) else value))
    return hasattr(type(value), "get_secret_value")
