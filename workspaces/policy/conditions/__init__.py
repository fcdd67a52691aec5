"""A rule's `when`: a CEL expression over a call.

The CEL library parses a condition, checks its types and supplies its functions. `interpreter` walks the parsed tree,
because the library's own evaluation is unsafe for JSON from an agent: it finds `"900" == 900` false, and it converts
the whole call before it starts, which cuts text at a NUL and fails on any integer past 64 bits.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from workspaces.policy import sandbox, sql
from workspaces.policy.conditions import cost, interpreter, kinds, library, mistakes, syntax, values
from workspaces.policy.conditions.mistakes import RUN_FIELDS
from workspaces.policy.conditions.parsers import TOO_COSTLY, Parsed
from workspaces.policy.errors import CannotEvaluate

__all__ = ["RUN_FIELDS", "CannotEvaluate", "Parsed", "check", "check_value", "is_true", "uses_now", "value"]


@dataclass(frozen=True)
class _Program:
    step: interpreter.Step
    # The facts that it reads, and of `args` the names, if it reads only some.
    facts: frozenset[str]
    arguments: frozenset[str] | None
    has_linear_steps: bool
    imports: list[str]


@lru_cache(maxsize=4096)
def check(source: str) -> None:
    """Raise ValueError, with the reason, unless this condition may be saved."""
    check_value(source)
    if not library.can_be_boolean(source) or kinds.of(library.parse(source), {}) not in ("boolean", ""):
        raise ValueError("A condition must be true or false, such as `args.amount > 100`.")


@lru_cache(maxsize=4096)
def check_value(source: str) -> None:
    """Like `check`, for an expression that may give any value."""
    tree = library.parse(source)
    mistakes.refuse(tree)
    kinds.of(tree, {})


def uses_now(source: str) -> bool:
    """Whether the time of submission can have a say in the result."""
    try:
        return "now" in _program(source).facts
    except CannotEvaluate:
        return False


def is_true(source: str, facts: dict[str, Any]) -> bool:
    result = value(source, facts)
    if not isinstance(result, bool):
        raise CannotEvaluate("the result is neither true nor false")
    return result


def value(source: str, facts: dict[str, Any]) -> Any:
    """What the expression gives, as a JSON value. A timestamp or a duration is given as CEL's text for it.

    Evaluations share their parsing if `facts["parsed"]` is the same `Parsed`.
    """
    program, parsed = _program(source), facts["parsed"] if "parsed" in facts else Parsed()
    read = {name: facts[name] for name in program.facts if name in facts}
    parts = list(read.values())
    if "args" in read and program.arguments is not None:
        named = {name: read["args"][name] for name in program.arguments if name in read["args"]}
        parts = [*(fact for name, fact in read.items() if name != "args"), *named.values()]
        read["args"] = named
    if program.has_linear_steps and sum(map(parsed.size, parts)) < sandbox.SMALL:
        with suppress(cost.Exceeded):
            return _evaluate(source, read, parsed, cost.Budget())
    try:
        return sandbox.run(_evaluate, source, read, parsed, None, imports=program.imports, session=parsed.session)
    except sandbox.TooCostly:
        raise CannotEvaluate(TOO_COSTLY) from None


@lru_cache(maxsize=4096)
def _program(source: str) -> _Program:
    try:
        tree = library.parse(source)
    except ValueError:
        raise CannotEvaluate("it is not a valid condition") from None
    uses_sql = any(isinstance(node, syntax.Call) and node.function == "sql" for node in syntax.walk(tree))
    return _Program(
        step=interpreter.build(tree),
        facts=frozenset(name.removeprefix(".") for name in syntax.free_names(tree)),
        arguments=cost.arguments_read(tree),
        has_linear_steps=cost.has_linear_steps(tree),
        imports=[sql.PARSER_MODULE] if uses_sql else [],
    )


def _evaluate(source: str, facts: dict[str, Any], parsed: Parsed, budget: cost.Budget | None) -> Any:
    return values.as_json(interpreter.run(_program(source).step, facts, parsed, budget))
