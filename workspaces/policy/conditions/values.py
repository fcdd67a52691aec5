"""How a condition reads, compares and computes with JSON values."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from decimal import Context, Decimal
from heapq import nlargest
from typing import Any

from workspaces.policy.errors import CannotEvaluate


@dataclass(frozen=True)
class Time:
    """A timestamp or a duration, as CEL's canonical text for it. Python's own types would lose its nanoseconds."""

    kind: str
    text: str


@dataclass(frozen=True)
class TypeName:
    """The result of `type(x)`."""

    name: str


@dataclass(frozen=True)
class Optional:
    """The result of `a.?b`. `content` holds the value alone, or nothing."""

    content: tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Record:
    """The result of a function that parses, such as `url`. `fields` keeps those that were read."""

    kind: str
    parsed: Any = field(repr=False)
    fields: dict[str, Any] = field(default_factory=dict, repr=False)


# A `null` that the condition itself spells out, which may be compared with anything.
WRITTEN_NULL = object()
# Far more digits than an integer or a decimal has. With no traps, a failure gives NaN.
_DECIMALS = Context(prec=60, traps=[])
ARITHMETIC: dict[str, Callable[[Decimal, Decimal], Decimal]] = {
    "_+_": _DECIMALS.add,
    "_-_": _DECIMALS.subtract,
    "_*_": _DECIMALS.multiply,
    "_/_": _DECIMALS.divide,
    "_%_": _DECIMALS.remainder,
}
_MOST_SETS = 16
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
    Optional: "optional",
}


def kind(value: Any) -> str:
    return value.kind if isinstance(value, Time | Record) else _KINDS.get(type(value), "null")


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
    """Check a value that is about to be handed to the library."""
    if isinstance(value, Optional | Record):
        raise CannotEvaluate(f"the types do not fit: a function is given {kind(value)}")
    if isinstance(value, list | dict):
        for entry in [*value, *value.values()] if isinstance(value, dict) else value:
            read_entries(read(entry))


def as_json(value: Any) -> Any:
    if isinstance(value, list):
        return [as_json(entry) for entry in value]
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {read(key): as_json(entry) for key, entry in value.items()}
    if isinstance(value, Time):
        return value.text
    if value is not None and not isinstance(value, str | int | float):
        raise CannotEvaluate("the result is no JSON value")
    return read(value)


def equal(left: Any, right: Any, function: str = "==") -> bool:
    if type(left) is type(right) and type(left) in (str, int, float):
        return bool(left == right)
    if left is WRITTEN_NULL or right is WRITTEN_NULL:
        return kind(left) == kind(right)
    if kind(left) != kind(right) or isinstance(left, Record):
        raise mismatch(function, left, right)
    if isinstance(left, Optional):
        left, right = list(left.content), list(right.content)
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


class Membership:
    """`value in container`, for one call. A list becomes a set once, so a test inside a loop is not quadratic."""

    def __init__(self) -> None:
        # By the list's id. The list is kept, so that no other can get that id.
        self._sets: dict[int, tuple[list[Any], str | None, frozenset[Any]]] = {}

    def trim(self) -> None:
        """Call between evaluations, or the lists that each one builds would pile up."""
        if len(self._sets) > _MOST_SETS:
            self._sets = dict(nlargest(_MOST_SETS // 2, self._sets.items(), key=lambda each: len(each[1][0])))

    def contains(self, container: Any, value: Any) -> bool:
        if isinstance(container, dict):
            return value is not WRITTEN_NULL and has_key(container, value)
        if not isinstance(container, list):
            raise mismatch("in", value, container)
        if id(container) not in self._sets:
            shared = _shared_kind(container)
            self._sets[id(container)] = container, shared, frozenset(container if shared else ())
        _, shared, entries = self._sets[id(container)]
        return value in entries if kind(value) == shared else _is_among(container, value)


def _shared_kind(entries: list[Any]) -> str | None:
    """The usual case, checked without a Python loop: every entry is a readable text, or every one a readable number."""
    types = set(map(type, entries))
    if types == {str}:
        return None if "\0" in "".join(entries) else "text"
    return "number" if types <= {int, float} and max(map(abs, entries), default=0) < 2**63 else None


def _is_among(entries: Iterable[Any], value: Any) -> bool:
    """As with `||`, one entry that is equal outweighs those that cannot be compared."""
    failure = None
    for entry in entries:
        try:
            if equal(value, read(entry), "in"):
                return True
        except CannotEvaluate as error:
            failure = error
    if failure:
        raise failure
    return False


def has_key(mapping: dict[Any, Any], key: Any) -> bool:
    if isinstance(key, str) and isinstance(next(iter(mapping), ""), str):
        return key in mapping
    return _is_among(mapping, key)


def compute(function: str, left: float, right: float, *, truncate: bool = False) -> float:
    """Arithmetic on the numbers as they are written in decimal, so that 100 * 1.1 is 110."""
    if function in ("_/_", "_%_") and not right:
        raise CannotEvaluate("it divides by zero")
    exact = ARITHMETIC[function](Decimal(repr(left)), Decimal(repr(right)))
    if not math.isfinite(rounded := float(exact)):
        raise CannotEvaluate("a number is too large")
    return int(read(int(exact))) if truncate or type(left) is type(right) is int else rounded


def divide(left: float, right: float) -> float:
    """Dividing integers drops the fraction, as in CEL. So does 550.0 / 100, or that spelling could dodge a rule."""
    are_integers = int in (type(left), type(right)) and left % 1 == right % 1 == 0
    return compute("_/_", left, right, truncate=are_integers)
