"""How a condition reads, compares and computes with JSON values."""

import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any


class CannotEvaluate(Exception):
    """The message is safe to store in the clear: it quotes nothing from the call."""


@dataclass(frozen=True)
class Time:
    """A timestamp or a duration, as CEL's canonical text for it. Python's own types would lose its nanoseconds."""

    kind: str
    text: str


@dataclass(frozen=True)
class TypeName:
    """The result of `type(x)`."""

    name: str


# A `null` that the condition itself spells out, which may be compared with anything.
WRITTEN_NULL = object()
ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "_+_": operator.add,
    "_-_": operator.sub,
    "_*_": operator.mul,
    "_/_": operator.truediv,
    "_%_": lambda left, right: left - right * math.trunc(left / right),
}
_KINDS = {
    type(None): "null",
    bool: "boolean",
    int: "number",
    float: "number",
    str: "text",
    bytes: "bytes",
    list: "list",
    dict: "object",
    TypeName: "type",
}


def kind(value: Any) -> str:
    return value.kind if isinstance(value, Time) else _KINDS.get(type(value), "null")


def mismatch(function: str, *operands: Any) -> CannotEvaluate:
    name = function.strip("_@").replace("_", "")
    return CannotEvaluate(f"the types do not fit: `{name}` on {' and '.join(map(kind, operands))}")


def read(value: Any) -> Any:
    """Refuse a value that the library would misread, or the tool might. A list's or an object's entries stay unread."""
    if isinstance(value, str):
        if "\0" in value:
            raise CannotEvaluate("it reads text that holds a NUL character")
    elif isinstance(value, int) and not -(2**63) <= value < 2**64:
        raise CannotEvaluate("it meets an integer past 64 bits")
    return value


def read_entries(value: Any) -> None:
    if isinstance(value, list | dict):
        for entry in [*value, *value.values()] if isinstance(value, dict) else value:
            read_entries(read(entry))


def equal(left: Any, right: Any, function: str = "==") -> bool:
    if left is WRITTEN_NULL or right is WRITTEN_NULL:
        return kind(left) == kind(right)
    if kind(left) != kind(right):
        raise mismatch(function, left, right)
    pairs: Iterable[tuple[Any, Any]]
    if isinstance(left, list) and len(left) == len(right):
        pairs = zip(left, right, strict=True)
    elif isinstance(left, dict) and len(left) == len(right) and all(has_key(right, read(key)) for key in left):
        pairs = ((left[key], right[key]) for key in left)
    else:
        return not isinstance(left, list | dict) and bool(left == right)
    # Every pair is compared, so that the order of the entries cannot hide one whose types differ.
    results = [equal(read(one), read(other), function) for one, other in pairs]
    return all(results)


def contains(container: Any, value: Any) -> bool:
    """`value in container`. As with `||`, one entry that is equal outweighs those that cannot be compared."""
    if isinstance(container, dict):
        return value is not WRITTEN_NULL and has_key(container, value)
    if not isinstance(container, list):
        raise mismatch("in", value, container)
    if _all_comparable(container, value):
        return value in container
    failure = None
    for entry in container:
        try:
            if equal(value, read(entry), "in"):
                return True
        except CannotEvaluate as error:
            failure = error
    if failure:
        raise failure
    return False


def _all_comparable(entries: list[Any], value: Any) -> bool:
    """The usual case, checked without a Python loop: readable texts, or readable numbers, and a value like them."""
    types = {type(value), *map(type, entries)}
    if types == {str}:
        return "\0" not in "".join(entries)
    return types <= {int, float} and max(map(abs, entries), default=0) < 2**63


def has_key(mapping: dict[Any, Any], key: Any) -> bool:
    if isinstance(key, str) and isinstance(next(iter(mapping), ""), str):
        return key in mapping
    return contains(list(mapping), key)


def compute(function: str, left: float, right: float, *, truncate: bool = False) -> float:
    """Arithmetic on the numbers as they are written in decimal, so that 100 * 1.1 is 110."""
    if isinstance(left, int) and isinstance(right, int) and function in ("_+_", "_-_", "_*_"):
        return int(read(ARITHMETIC[function](left, right)))
    try:
        exact = ARITHMETIC[function](Fraction(repr(left)), Fraction(repr(right)))
        if isinstance(left, int) and isinstance(right, int) and (truncate or exact.denominator == 1):
            return int(read(math.trunc(exact)))
        return float(exact)
    except ZeroDivisionError:
        raise CannotEvaluate("it divides by zero") from None
    except (OverflowError, ValueError):
        raise CannotEvaluate("a number is too large") from None
