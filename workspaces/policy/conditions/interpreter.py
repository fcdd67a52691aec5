"""Evaluates a condition's syntax tree, and reads only the values that it needs.

Each node becomes a Python closure once, so a loop over thousands of entries does not inspect the tree for each.
"""

import operator
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from typing import Any

from core.clock import rfc3339
from workspaces.policy import paths
from workspaces.policy.conditions import cost, library, operations, optionals, parsers, values
from workspaces.policy.conditions.syntax import Call, Constant, Has, Loop, Name, Node, walk
from workspaces.policy.conditions.values import Optional, Record, TypeName
from workspaces.policy.errors import CannotEvaluate

MOST_ITERATIONS = 10_000

_ORDERINGS = {"_<_": operator.lt, "_<=_": operator.le, "_>_": operator.gt, "_>=_": operator.ge}
# The commonest functions in loops, where a call into the library would cost many times as much.
_ON_TWO_TEXTS: dict[str, Callable[[str, str], Any]] = {
    "startsWith": str.startswith,
    "endsWith": str.endswith,
    "contains": str.__contains__,
    "_+_": operator.add,
    "within": paths.within,
}
# The call's facts and the variables of the loops around a node. No variable can have the names below.
_Scope = dict[str, Any]
_FACTS, _ITERATIONS, _PARSED, _BUDGET = "#facts", "#iterations", "#parsed", "#budget"
Step = Callable[[_Scope], Any]


class _TooManySteps(Exception):
    """Not a CannotEvaluate, which `&&` and `||` would catch and go on."""


def run(program: Step, facts: dict[str, Any], parsed: parsers.Parsed, budget: cost.Budget | None) -> Any:
    if "now" in facts:
        facts = {**facts, "now": library.call("timestamp", [rfc3339(facts["now"])])}
    parsed.membership.trim()
    scope = {_FACTS: facts, _ITERATIONS: count(1), _PARSED: parsed, _BUDGET: budget}
    try:
        return program(scope)
    except _TooManySteps:
        raise CannotEvaluate("it takes too many steps") from None


def build(node: Node) -> Step:
    match node:
        case Constant(value):
            return lambda scope: value
        case Name(name):
            return _variable(name)
        case Has(Name("run" | ".run"), "person"):
            return _has_person(build(node.operand))
        case Has(operand, field):
            return _has(build(operand), field)
        case Loop(go_on=Constant(False)):
            return _bind(node.accumulator, build(node.start), build(node.result))
        case Loop():
            return _loop(node)
    return _special_form(node) or _function(node, [build(each) for each in node.arguments])


def _variable(name: str) -> Step:
    fact = name.removeprefix(".")

    def variable(scope: _Scope) -> Any:
        if name not in scope:
            return scope[_FACTS][fact] if fact in scope[_FACTS] else TypeName(fact)
        # A loop's accumulator can hold an error, which a later entry may outweigh.
        if isinstance(value := scope[name], CannotEvaluate):
            raise value.with_traceback(None)
        return values.read(value)

    return variable


def _has(container: Step, field: str) -> Step:
    def has(scope: _Scope) -> bool:
        found = container(scope)
        if isinstance(found, Optional):
            if not found.content:
                return False
            (found,) = found.content
        if isinstance(found, Record):
            return field in parsers.FIELDS[found.kind]
        if not isinstance(found, dict):
            raise values.mismatch("has", found)
        return field in found

    return has


def _has_person(run: Step) -> Step:
    """`run.person` is null in a run without one. Were `has` true of that, a rule for people would cover every run."""
    has = _has(run, "person")
    return lambda scope: has(scope) and operations.entry(run(scope), "person", key_is_written=True) is not None


def _bind(name: str, start: Step, result: Step) -> Step:
    """`cel.bind`. An error in the value counts only where the variable is read, as if the value were written there."""

    def bind(scope: _Scope) -> Any:
        try:
            value = _kept(scope, start(scope))
        except CannotEvaluate as error:
            value = error
        return result({**scope, name: value})

    return bind


def _kept(scope: _Scope, value: Any) -> Any:
    if budget := scope[_BUDGET]:
        budget.keep(value)
    return value


def _loop(loop: Loop) -> Step:
    over, start, go_on, step, result = map(build, (loop.over, loop.start, loop.go_on, loop.step, loop.result))

    def iterate(scope: _Scope) -> Any:
        if not isinstance(entries := over(scope), list | dict):
            raise CannotEvaluate(f"the types do not fit: a loop over {values.kind(entries)}")
        inner = {**scope, loop.accumulator: start(scope)}
        for entry in entries:
            if not go_on(inner):
                break
            if next(scope[_ITERATIONS]) > MOST_ITERATIONS:
                raise _TooManySteps
            if budget := scope[_BUDGET]:
                budget.check_time()
            inner[loop.variable] = entry
            try:
                inner[loop.accumulator] = step(inner)
            except CannotEvaluate as error:
                inner[loop.accumulator] = error
        return result(inner)

    return iterate


def _special_form(node: Call) -> Step | None:
    """The operators that look at how their operands are written, or do not always evaluate them."""
    match node.function, node.arguments:
        case "_&&_" | "_||_", _:
            return _logical(node)
        case "_?_:_", _:
            test, then, otherwise = map(build, node.arguments)
            return lambda scope: (then if _boolean("?:", test(scope)) else otherwise)(scope)
        case "!_", (operand,):
            negated = build(operand)
            return lambda scope: not _boolean("!", negated(scope))
        case "@not_strictly_false", (Name(accumulator),):
            return lambda scope: scope[accumulator] is not False
        case "@not_strictly_false", (Call("!_", (Name(accumulator),)),):
            return lambda scope: scope[accumulator] is not True
        case "_==_" | "_!=_", _:
            (left, right), wanted = map(_compared, node.arguments), node.function == "_==_"
            return lambda scope: values.equal(left(scope), right(scope), node.function) == wanted
        case "@in", _:
            value, container = map(_compared, node.arguments)
            return lambda scope: scope[_PARSED].membership.contains(container(scope), value(scope))
        case "_[_]", (_, written):
            (container, key), is_written = map(build, node.arguments), isinstance(written, Constant)
            return lambda scope: operations.entry(container(scope), key(scope), is_written)
        case "_?._" | "_[?_]", _:
            container, key = map(build, node.arguments)
            return lambda scope: operations.optional_entry(container(scope), key(scope))
        case "or" | "orValue", _:
            return _fallback(node.function, *map(build, node.arguments))
        case "matches", (text, Constant(str(pattern))) if matcher := library.matcher(pattern):
            return _matches(build(text), pattern, matcher)
        case function, _ if function in cost.QUADRATIC:
            return _quadratic(node, [build(each) for each in node.arguments])
        case function, _ if function in parsers.RESULTS:
            return _parse(function, [build(each) for each in node.arguments])
        case "_+_", (Name("@result") as result, Call("[]", (entry,))):
            return _append(build(result), build(entry))
    return None


def _matches(operand: Step, pattern: str, matcher: Callable[[str], bool]) -> Step:
    def matches(scope: _Scope) -> bool:
        if not isinstance(text := operand(scope), str):
            raise values.mismatch("matches", text, pattern)
        return matcher(text)

    return matches


def _quadratic(node: Call, steps: list[Step]) -> Step:
    def quadratic(scope: _Scope) -> Any:
        arguments = [step(scope) for step in steps]
        if budget := scope[_BUDGET]:
            budget.multiply(arguments)
        return operations.apply(node, arguments)

    return quadratic


def _fallback(function: str, optional: Step, other: Step) -> Step:
    def fallback(scope: _Scope) -> Any:
        if content := optionals.content(function, first := optional(scope)):
            return first if function == "or" else content[0]
        return other(scope)

    return fallback


def _parse(function: str, steps: list[Step]) -> Step:
    def parse(scope: _Scope) -> Any:
        arguments = [step(scope) for step in steps]
        if function == "sql" and scope[_BUDGET] and not scope[_PARSED].has(function, arguments):
            scope[_BUDGET].parse_sql()
        return scope[_PARSED].get(function, arguments)

    return parse


def _append(result: Step, entry: Step) -> Step:
    """A step of `map` or `filter`. Copying the list each time would make them quadratic."""

    def append(scope: _Scope) -> Any:
        so_far = result(scope)
        so_far.append(_kept(scope, entry(scope)))
        return so_far

    return append


def _boolean(function: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise values.mismatch(function, value)
    return value


def _logical(node: Call) -> Step:
    """As CEL has it, an operand that decides the result outweighs an error in another, in either order."""
    deciding, operands = node.function == "_||_", list(_chain(node, node.function))
    steps = [build(each) for each in operands]
    guarded = [] if deciding else [build(each) for each in _guarded_fields(operands)]

    def logical(scope: _Scope) -> bool:
        failure = None
        for step in steps:
            try:
                if _boolean(node.function, step(scope)) is deciding:
                    return deciding
            except CannotEvaluate as error:
                failure = failure or error
        if not failure:
            return not deciding
        for field in guarded:
            with suppress(CannotEvaluate):
                if field(scope) is None:
                    return False
        raise failure

    return logical


def _chain(node: Node, function: str) -> Iterator[Node]:
    """The operands of `a && b && c`, which parses as nested pairs."""
    if isinstance(node, Call) and node.function == function:
        for operand in node.arguments:
            yield from _chain(operand, function)
    else:
        yield node


def _guarded_fields(operands: list[Node]) -> Iterator[Node]:
    """Each x in `has(x) && test(x)` for which a null gives false instead of an error: models send null for "not used".

    Not if the test mentions null itself, or is negated: a null is not "dev", so `x != "dev"` must not be false.
    """
    for guard in operands:
        if isinstance(guard, Has):
            field = Call("_[_]", (guard.operand, Constant(guard.field)))
            parts = [part for operand in operands if field in walk(operand) for part in walk(operand)]
            negated = any(isinstance(part, Call) and part.function in ("!_", "_!=_") for part in parts)
            if parts and not negated and Constant(None) not in parts:
                yield field


def _compared(node: Node) -> Step:
    """An operand of `==`, `!=` or `in`."""
    match node:
        case Constant(None):
            return lambda scope: values.WRITTEN_NULL
        case Call("[]", entries) if all(isinstance(each, Constant) for each in entries):
            written = [_compared(each)({}) for each in entries]
            return lambda scope: written
        case Call("[]" | "{}", entries):
            return _function(node, [_compared(each) for each in entries])
    return build(node)


def _function(node: Call, steps: list[Step]) -> Step:
    if len(steps) != 2 or node.function in ("[]", "{}"):
        return lambda scope: operations.apply(node, [step(scope) for step in steps])
    first, second = steps
    on_texts, on_numbers = _ON_TWO_TEXTS.get(node.function), _on_two_numbers(node)

    def binary(scope: _Scope) -> Any:
        left, right = first(scope), second(scope)
        if on_numbers and type(left) in operations.NUMBERS and type(right) in operations.NUMBERS:
            return on_numbers(left, right)
        if on_texts and type(left) is type(right) is str:
            return on_texts(left, right)
        return operations.apply(node, [left, right])

    return binary


def _on_two_numbers(node: Call) -> Callable[[float, float], Any] | None:
    if node.function == "_/_" and not _is_written_as_decimal(node):
        return values.divide
    if node.function in values.ARITHMETIC:
        return lambda left, right: values.compute(node.function, left, right)
    return _ORDERINGS.get(node.function)


def _is_written_as_decimal(node: Node) -> bool:
    """True of `args.x / 2.0` and `double(args.x) / 2`, which keep the fraction."""
    if isinstance(node, Call) and (node.function in values.ARITHMETIC or node.function == "-_"):
        return any(map(_is_written_as_decimal, node.arguments))
    if isinstance(node, Constant):
        return isinstance(node.value, float)
    return isinstance(node, Call) and node.function == "double"
