"""A rule's `when`: a CEL expression over a call.

The CEL library parses a condition, checks its types and supplies its functions. `interpreter` walks the parsed tree,
because the library's own evaluation is unsafe for JSON from an agent: it finds `"900" == 900` false, and it converts
the whole call before it starts, which cuts text at a NUL and fails on any integer past 64 bits.
"""

import re
from functools import lru_cache
from typing import Any

from workspaces.policy import sandbox
from workspaces.policy.conditions import interpreter, library, mistakes, values
from workspaces.policy.conditions.mistakes import RUN_FIELDS
from workspaces.policy.conditions.values import CannotEvaluate

__all__ = ["RUN_FIELDS", "CannotEvaluate", "check", "check_value", "is_true", "value"]

# Every call but those whose cost grows no faster than the call does. A pattern must be written in the condition.
_MAY_BE_COSTLY = re.compile(
    r"""\b(?!(?:has|size|int|uint|double|string|type|in|contains|startsWith|endsWith|lowerAscii|upperAscii|trim)\("""
    r"""|matches\(r?(?:"[^"]*"|'[^']*')\))\w+\s*\(|//.*\n"""
)


def check(source: str) -> None:
    """Raise ValueError, with the reason, unless this condition may be saved."""
    check_value(source)
    if not library.can_be_boolean(source):
        raise ValueError("A condition must be true or false, such as `args.amount > 100`.")


def check_value(source: str) -> None:
    """Like `check`, for an expression that may give any value."""
    mistakes.refuse(library.parse(source))


def is_true(source: str, facts: dict[str, Any]) -> bool:
    result = value(source, facts)
    if not isinstance(result, bool):
        raise CannotEvaluate("the result is neither true nor false")
    return result


def value(source: str, facts: dict[str, Any]) -> Any:
    """What the expression gives, as a JSON value. A timestamp or a duration is given as CEL's text for it."""
    if not _may_be_costly(source) and sandbox.is_small(facts):
        return _evaluate(source, facts)
    try:
        return sandbox.run(_evaluate, source, facts)
    except sandbox.TooCostly:
        raise CannotEvaluate("it takes too much time or memory") from None


@lru_cache(maxsize=4096)
def _may_be_costly(source: str) -> bool:
    return bool(_MAY_BE_COSTLY.search(source))


@lru_cache(maxsize=4096)
def _program(source: str) -> interpreter.Step:
    try:
        return interpreter.build(library.parse(source))
    except ValueError:
        raise CannotEvaluate("it is not a valid condition") from None


def _evaluate(source: str, facts: dict[str, Any]) -> Any:
    return values.as_json(interpreter.run(_program(source), facts))
