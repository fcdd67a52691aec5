"""Evaluates a condition's syntax tree, and reads only the values that it needs."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

from workspaces.policy.conditions import library, values
from workspaces.policy.conditions.syntax import Call, Constant, Has, Loop, Name, Node, walk
from workspaces.policy.conditions.values import CannotEvaluate, Time, TypeName

MOST_ITERATIONS = 10_000

_ORDERINGS = {"_<_": operator.lt, "_<=_": operator.le, "_>_": operator.gt, "_>=_": operator.ge}
# The commonest functions in loops, where a call into the library would cost several times as much.
_TEXT_TESTS: dict[str, Callable[[str, str], bool]] = {
    "startsWith": str.startswith,
    "endsWith": str.endswith,
    "contains": str.__contains__,
}
_TYPE_NAMES = {
    type(None): "null_type",
    bool: "bool",
    int: "int",
    float: "double",
    str: "string",
    bytes: "bytes",
    list: "list",
    dict: "map",
    TypeName: "type",
}
# The variables of the loops around a node. An accumulator can hold an error, which a later entry may outweigh.
_Locals = dict[str, Any]


class _TooManySteps(Exception):
    """Not a CannotEvaluate, which `&&` and `||` would catch and go on."""


def evaluate(tree: Node, facts: dict[str, Any]) -> Any:
    try:
        return _Evaluator(facts).value(tree, {})
    except _TooManySteps:
        raise CannotEvaluate("it takes too many steps") from None


class _Evaluator:
    def __init__(self, facts: dict[str, Any]) -> None:
        self.facts, self.iterations = facts, 0

    def value(self, node: Node, local: _Locals) -> Any:
        match node:
            case Constant():
                return node.value
            case Name():
                return self._variable(node.name, local)
            case Has():
                return node.field in self._object(node, local)
            case Loop():
                return self._loop(node, local)
        return self._call(node, local)

    def _variable(self, name: str, local: _Locals) -> Any:
        if name not in local:
            name = name.removeprefix(".")
            return self.facts[name] if name in self.facts else TypeName(name)
        if isinstance(local[name], CannotEvaluate):
            raise local[name].with_traceback(None)
        return values.read(local[name])

    def _object(self, node: Has, local: _Locals) -> dict[Any, Any]:
        if not isinstance(found := self.value(node.operand, local), dict):
            raise values.mismatch("has", found)
        return found

    def _call(self, node: Call, local: _Locals) -> Any:
        """The operators that look at how their operands are written, or do not always evaluate them."""
        match node.function, node.arguments:
            case "_&&_" | "_||_", _:
                return self._logical(node, local)
            case "_?_:_", (test, then, otherwise):
                return self.value(then if self._boolean("?:", test, local) else otherwise, local)
            case "!_", (operand,):
                return not self._boolean("!", operand, local)
            case "@not_strictly_false", (Name(accumulator),):
                return local[accumulator] is not False
            case "@not_strictly_false", (Call("!_", (Name(accumulator),)),):
                return local[accumulator] is not True
            case "_==_" | "_!=_", (left, right):
                same = values.equal(self._compared(left, local), self._compared(right, local), node.function)
                return same == (node.function == "_==_")
            case "@in", (left, right):
                return values.contains(self._compared(right, local), self._compared(left, local))
            case "_[_]", (container, key):
                return _entry(self.value(container, local), self.value(key, local), isinstance(key, Constant))
            case "_+_", (Name("@result") as built, Call("[]", (entry,))):
                # A step of `map` or `filter`. Copying the list each time would make them quadratic.
                so_far = self.value(built, local)
                so_far.append(self.value(entry, local))
                return so_far
        return _apply(node, [self.value(each, local) for each in node.arguments])

    def _boolean(self, function: str, node: Node, local: _Locals) -> bool:
        if not isinstance(result := self.value(node, local), bool):
            raise values.mismatch(function, result)
        return result

    def _logical(self, node: Call, local: _Locals) -> bool:
        """As CEL has it, an operand that decides the result outweighs an error in another, in either order."""
        deciding, failure = node.function == "_||_", None
        operands = list(_chain(node, node.function))
        for operand in operands:
            try:
                if self._boolean(node.function, operand, local) == deciding:
                    return deciding
                if not deciding and isinstance(operand, Has) and self._guards_null(operand, operands, local):
                    return False
            except CannotEvaluate as error:
                failure = failure or error
        if failure:
            raise failure
        return not deciding

    def _guards_null(self, guard: Has, operands: list[Node], local: _Locals) -> bool:
        """Whether `has(x) && test(x)` is false because x is null, which is how many models leave an argument out.

        Not if the test mentions null itself, or is negated: a null is not "dev", so `x != "dev"` must not be false.
        """
        if self._object(guard, local)[guard.field] is not None:
            return False
        field = Call("_[_]", (guard.operand, Constant(guard.field)))
        parts = [part for operand in operands if field in walk(operand) for part in walk(operand)]
        negated = any(isinstance(part, Call) and part.function in ("!_", "_!=_") for part in parts)
        return bool(parts) and not negated and Constant(None) not in parts

    def _compared(self, node: Node, local: _Locals) -> Any:
        match node:
            case Constant(None):
                return values.WRITTEN_NULL
            case Call("[]" | "{}"):
                return _apply(node, [self._compared(each, local) for each in node.arguments])
        return self.value(node, local)

    def _loop(self, loop: Loop, local: _Locals) -> Any:
        if not isinstance(entries := self.value(loop.over, local), list | dict):
            raise CannotEvaluate(f"the types do not fit: a loop over {values.kind(entries)}")
        inner = {**local, loop.accumulator: self.value(loop.start, local)}
        for entry in entries:
            if not self.value(loop.go_on, inner):
                break
            self.iterations += 1
            if self.iterations > MOST_ITERATIONS:
                raise _TooManySteps
            inner[loop.variable] = entry
            try:
                inner[loop.accumulator] = self.value(loop.step, inner)
            except CannotEvaluate as error:
                inner[loop.accumulator] = error
        return self.value(loop.result, inner)


def _chain(node: Node, function: str) -> Iterator[Node]:
    """The operands of `a && b && c`, which parses as nested pairs."""
    if isinstance(node, Call) and node.function == function:
        for operand in node.arguments:
            yield from _chain(operand, function)
    else:
        yield node


def _apply(node: Call, arguments: list[Any]) -> Any:
    function, kinds = node.function, [values.kind(each) for each in arguments]
    match function, kinds:
        case "[]", _:
            return arguments
        case "{}", _:
            return _mapping(arguments[::2], arguments[1::2])
        case "dyn", _:
            return arguments[0]
        case "type", _:
            return _type_of(arguments[0])
        case "size", ["list" | "object" | "text"]:
            return len(arguments[0])
        case "-_", ["number"]:
            return values.read(-arguments[0])
        case "-_", _:
            raise values.mismatch(function, *arguments)
        case "_+_", ["list", "list"] | ["text", "text"]:
            return arguments[0] + arguments[1]
        case _, ["text", "text"] if function in _TEXT_TESTS:
            return _TEXT_TESTS[function](*arguments)
        case _, ["number", "number"] if function in _ORDERINGS:
            return _ORDERINGS[function](*arguments)
        case _, ["number", "number"] if function in values.ARITHMETIC:
            return values.compute(function, *arguments, truncate=function == "_/_" and _is_written_as_integer(node))
    return library.call(function, arguments, is_method=node.is_method)


def _is_written_as_integer(node: Node) -> bool:
    """True of `size(x) / 2`, which drops the remainder. Not of `args.x / 2`, where 5 and 5.0 must give one result."""
    if isinstance(node, Call) and (node.function in values.ARITHMETIC or node.function == "-_"):
        return all(map(_is_written_as_integer, node.arguments))
    return isinstance(node, Constant) or (isinstance(node, Call) and node.function not in ("_[_]", "_?_:_", "dyn"))


def _entry(container: Any, key: Any, key_is_written: bool) -> Any:
    if isinstance(container, dict):
        if not values.has_key(container, key):
            raise CannotEvaluate(f"`{key}` is missing" if key_is_written else "a key is missing")
        return values.read(container[key])
    if not isinstance(container, list) or values.kind(key) != "number":
        raise CannotEvaluate(f"the types do not fit: it looks for an entry in {values.kind(container)}")
    if not 0 <= key < len(container) or key != int(key):
        raise CannotEvaluate("a list has no such entry")
    return values.read(container[int(key)])


def _mapping(keys: list[Any], entries: list[Any]) -> dict[Any, Any]:
    if not all(isinstance(key, str | int) for key in keys) or len(set(keys)) < len(keys):
        raise CannotEvaluate("it builds an object with a repeated or unusable key")
    return dict(zip(keys, entries, strict=True))


def _type_of(value: Any) -> TypeName:
    return TypeName(f"google.protobuf.{value.kind.title()}" if isinstance(value, Time) else _TYPE_NAMES[type(value)])
