"""Which evaluations may run in the web process, where nothing can interrupt them. The rest go to the sandbox.

The result is the same in both places, so none of this decides a verdict.
"""

import time
from typing import Any

from workspaces.policy.conditions import optionals, parsers
from workspaces.policy.conditions.syntax import Call, Constant, Has, Name, Node, children, walk
from workspaces.policy.conditions.values import Optional

# Beside the operators, the functions whose work and result grow no faster than their arguments.
_LINEAR = {
    *("size", "int", "uint", "double", "string", "bool", "type", "dyn", "timestamp", "duration"),
    *("contains", "startsWith", "endsWith", "lowerAscii", "upperAscii", "trim", "split", "substring", "charAt"),
    *("getFullYear", "getMonth", "getDate", "getDayOfMonth", "getDayOfWeek", "getDayOfYear", "getHours", "getMinutes"),
    *("getSeconds", "or", "orValue", "within", "only", "runs", *parsers.RESULTS, *optionals.FUNCTIONS),
}
# Those for which they grow as the product of two arguments.
QUADRATIC = {"replace", "join", "indexOf", "lastIndexOf"}
_SECONDS = 0.02
_KEPT = 65_536
_PRODUCT = 65_536
_SQL_TEXTS = 4


class Exceeded(Exception):
    """The evaluation must start again in the sandbox."""


class Budget:
    """What one evaluation may use in the web process. Each step is linear, so only loops can add up to much."""

    def __init__(self) -> None:
        self._deadline = time.thread_time() + _SECONDS
        self._room = _KEPT
        self._sql_texts = _SQL_TEXTS

    def check_time(self) -> None:
        if time.thread_time() > self._deadline:
            raise Exceeded

    def keep(self, value: Any) -> None:
        """Count a value that later steps can read. `a.map(x, a)` is quick to build, but not to compare."""
        left = [value]
        while left:
            item = left.pop()
            self._room -= 1 + (len(item) if isinstance(item, str | bytes) else 0)
            if self._room <= 0:
                raise Exceeded
            if isinstance(item, list | dict):
                left += [*item, *item.values()] if isinstance(item, dict) else item
            elif isinstance(item, Optional):
                left += item.content

    def multiply(self, arguments: list[Any]) -> None:
        first, *others = (len(each) if isinstance(each, str | list) else 1 for each in arguments)
        if (first + 1) * max(others, default=1) > _PRODUCT:
            raise Exceeded

    def parse_sql(self) -> None:
        """Each text is a trip to the sandbox, whose time this thread's clock does not see."""
        self._sql_texts -= 1
        if self._sql_texts < 0:
            raise Exceeded


def has_linear_steps(tree: Node) -> bool:
    return all(_is_linear(node) for node in walk(tree) if isinstance(node, Call))


def _is_linear(call: Call) -> bool:
    if call.function == "matches":
        return isinstance(call.arguments[-1], Constant)
    return call.function in _LINEAR | QUADRATIC or not call.function[0].isalpha()


def arguments_read(tree: Node) -> frozenset[str] | None:
    """The names in `args` that the expression reads, or None if it may read any."""
    match tree:
        case Has(Name("args"), name) | Call("_[_]" | "_?._" | "_[?_]", (Name("args"), Constant(str(name)))):
            return frozenset([name])
        case Name("args" | ".args"):
            return None
    names: frozenset[str] = frozenset()
    for child in children(tree):
        if (more := arguments_read(child)) is None:
            return None
        names |= more
    return names
