"""Checks the use of parsed values, such as `shell(x).read_only`, which CEL's type checker takes for any value."""

from difflib import get_close_matches

from workspaces.policy.conditions.parsers import FIELDS, RESULTS
from workspaces.policy.conditions.syntax import Call, Constant, Has, Loop, Name, Node
from workspaces.policy.conditions.values import kind as kind_of_value

_LIST = "list of "
_ON_TEXT = (
    *("startsWith", "endsWith", "contains", "matches", "lowerAscii", "upperAscii", "trim", "split"),
    *("shell", "sql", "url", "within"),
)
# For each variable, its kind. The empty text stands for a kind that is not known before a call comes.
_Variables = dict[str, str]


def of(node: Node, variables: _Variables) -> str:
    """The kind of the expression's value, as far as it is known. Raises ValueError at a use that no call can fit."""
    match node:
        case Constant(value):
            return "" if value is None else kind_of_value(value)
        case Name(name):
            return variables.get(name, "")
        case Has(operand, field):
            _field(of(operand, variables), field)
            return "boolean"
        case Loop():
            return _loop(node, variables)
    return _call(node, [of(each, variables) for each in node.arguments])


def _loop(loop: Loop, variables: _Variables) -> str:
    over = of(loop.over, variables)
    if over and not over.startswith(_LIST):
        raise ValueError(f"A loop cannot go over {_a(over)}.")
    inner = {**variables, loop.accumulator: of(loop.start, variables)}
    step = of(loop.step, {**inner, loop.variable: over.removeprefix(_LIST)})
    return of(loop.result, {**inner, loop.accumulator: step})


def _call(node: Call, kinds: list[str]) -> str:
    function = node.function
    match function, node.arguments:
        case "_[_]" | "_?._" | "_[?_]", (_, key):
            found = kinds[0].removeprefix(_LIST) if kinds[0].startswith(_LIST) else ""
            if isinstance(key, Constant) and isinstance(key.value, str):
                found = _field(kinds[0], key.value)
            return found if function == "_[_]" else ""
        case "[]", _:
            return _LIST + (kinds[0] if len(set(kinds)) == 1 else "")
        case "_+_", (Name("@result"), _):
            return kinds[1]
        case "_+_", _:
            return kinds[0] if kinds[0] == kinds[1] else ""
        case "_?_:_", (_, then, otherwise):
            _require("?:", kinds[0], "boolean")
            # A step of `filter` gives the list with one more entry, or as it was.
            return kinds[1] if kinds[1] == kinds[2] or (otherwise == Name("@result") != then) else ""
        case "_&&_" | "_||_" | "!_", _:
            for each in kinds:
                _require(function, each, "boolean")
            return "boolean"
        case "_==_" | "_!=_" | "_<_" | "_<=_" | "_>_" | "_>=_", _:
            _require_comparable(function, *kinds)
            return "boolean"
        case "@in", _:
            _require("in", kinds[1], _LIST)
            _require_comparable("in", kinds[0], kinds[1].removeprefix(_LIST))
            return "boolean"
        case "only" | "runs", _:
            _require(function, kinds[0], "command line")
            return "boolean"
    if function in _ON_TEXT:
        _require(function, kinds[0], "text")
    if function not in ("dyn", "{}", "orValue", "optional.of") and (record := next(filter(FIELDS.get, kinds), None)):
        raise ValueError(f"`{function.strip('_')}` cannot use {_a(record)}. Use a field: {', '.join(FIELDS[record])}.")
    return RESULTS.get(function, "")


def _field(kind: str, name: str) -> str:
    if not kind:
        return ""
    if kind not in FIELDS:
        hint = " Use `all` or `exists` to look at its entries." if kind.startswith(_LIST) else ""
        raise ValueError(f"{_a(kind, 'A')} has no field `{name}`.{hint}")
    if name not in FIELDS[kind]:
        close = get_close_matches(name, FIELDS[kind], 1)
        hint = f"Did you mean `{close[0]}`?" if close else f"It has {', '.join(FIELDS[kind])}."
        raise ValueError(f"{_a(kind, 'A')} has no field `{name}`. {hint}")
    return FIELDS[kind][name]


def _require(function: str, kind: str, wanted: str) -> None:
    if kind and not kind.startswith(wanted):
        raise ValueError(f"`{function.strip('_')}` needs {_a(wanted)}, not {_a(kind)}.")


def _require_comparable(function: str, left: str, right: str) -> None:
    for kind in (left, right):
        if kind in FIELDS:
            raise ValueError(f"{_a(kind, 'A')} cannot be compared. Use a field: {', '.join(FIELDS[kind])}.")
    if not left.startswith(right) and not right.startswith(left):
        raise ValueError(f"`{function.strip('_')}` cannot compare {_a(left)} with {_a(right)}.")


def _a(kind: str, article: str = "a") -> str:
    name = "list" if kind.startswith(_LIST) else {"SQL": "text of SQL"}.get(kind, kind)
    return f"{article}n {name}" if name[0] in "aeiou" else f"{article} {name}"
