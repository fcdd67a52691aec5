"""CEL's optional values, as in `args.?cc.orValue([])`."""

from collections.abc import Callable
from typing import Any

from workspaces.policy.conditions import values
from workspaces.policy.conditions.values import Optional, Time
from workspaces.policy.errors import CannotEvaluate

NONE = Optional(())


def of(value: Any) -> Optional:
    return Optional((value,))


def content(function: str, value: Any) -> tuple[Any, ...]:
    """The optional's value alone, or nothing."""
    if not isinstance(value, Optional):
        raise values.mismatch(function, value)
    return value.content


def _value(optional: Any) -> Any:
    if not (found := content("value", optional)):
        raise CannotEvaluate("an optional value is missing")
    return found[0]


def _unless_zero(value: Any) -> Optional:
    is_zero = value.text in ("0s", "1970-01-01T00:00:00Z") if isinstance(value, Time) else not value
    return NONE if is_zero else of(value)


def _end(function: str, entries: Any, index: int) -> Optional:
    if not isinstance(entries, list):
        raise values.mismatch(function, entries)
    return of(values.read(entries[index])) if entries else NONE


# `or` and `orValue` are in the interpreter, as they do not always evaluate their argument.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "hasValue": lambda optional: bool(content("hasValue", optional)),
    "value": _value,
    "first": lambda entries: _end("first", entries, 0),
    "last": lambda entries: _end("last", entries, -1),
    "optional.none": lambda: NONE,
    "optional.of": of,
    "optional.ofNonZeroValue": _unless_zero,
}
