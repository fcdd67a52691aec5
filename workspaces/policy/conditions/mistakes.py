"""Mistakes that pass CEL's type checker, but that no call could make right."""

from collections.abc import Iterator
from difflib import get_close_matches
from itertools import islice, product
from typing import Any

from workspaces.policy import paths, sql
from workspaces.policy.conditions import library
from workspaces.policy.conditions.syntax import Call, Constant, Has, Loop, Name, Node, children
from workspaces.policy.conditions.values import Time
from workspaces.policy.errors import CannotEvaluate

# What `run` can hold.
RUN_FIELDS = {
    "key": str,
    "attempt": int,
    "resumable": bool,
    "title": str,
    "runtime": str,
    "on_behalf_of": str,
    "person": str,
}
_MOST_TEXTS = 256
# For each loop variable, the texts that it is known to take.
_Known = dict[str, list[str]]


def refuse(tree: Node) -> None:
    """Raise ValueError, with the cause, at the first mistake."""
    _visit(tree, {})


def _visit(node: Node, known: _Known) -> None:
    match node:
        case Loop():
            _visit(node.over, known)
            entries = node.over.arguments if isinstance(node.over, Call) and node.over.function == "[]" else ()
            _visit(node.step, {**known, node.variable: _texts_of_any(entries, known)})
            _visit(node.start, known)
            _visit(node.result, {**known, node.accumulator: list(_texts(node.start, known))})
            return
        case Call("sql", (_, dialect)):
            for text in _texts(dialect, known):
                sql.check_dialect(text)
        case Call("within", (_, folder)):
            for text in _texts(folder, known):
                _check_folder(text)
        case Call("only" | "runs", (_, words)):
            entries = words.arguments if isinstance(words, Call) and words.function == "[]" else (words,)
            if not all(map(str.strip, _texts_of_any(entries, known))):
                raise ValueError(f"`{node.function}` needs a program's name, not an empty text.")
        case Call(function, (_, zone)) if function.startswith("get"):
            for text in _texts(zone, known):
                _check_zone(function, text)
        case Call("matches", (_, pattern)):
            for text in _texts(pattern, known):
                _try("matches", "", text)
        case Call("timestamp" | "duration" | "int" | "uint" | "double" | "bool", (argument,)):
            for text in _texts(argument, known):
                _try(node.function, text)
    if lookup := _lookup(node):
        _check_field(*lookup, known)
    for child in children(node):
        _visit(child, known)


def _check_folder(folder: str) -> None:
    try:
        paths.normalize(folder)
    except CannotEvaluate as error:
        raise ValueError(f"`within` cannot use {folder!r}: {error}.") from None


def _check_zone(function: str, zone: str) -> None:
    try:
        library.call(function, [Time("timestamp", "2030-01-01T00:00:00Z"), zone], is_method=True)
    except CannotEvaluate:
        raise ValueError(f"`{function}` cannot use {zone!r}. Give a time zone, such as Europe/Paris.") from None


def _lookup(node: Node) -> tuple[Node, Node] | None:
    """The container and the key of `a.b`, `a["b"]`, `has(a.b)` or `"b" in a`."""
    match node:
        case Has(container, field):
            return container, Constant(field)
        case Call("_[_]" | "_?._" | "_[?_]", (container, key)) | Call("@in", (key, container)):
            return container, key
    return None


def _check_field(container: Node, key: Node, known: _Known) -> None:
    def is_run(node: Node) -> bool:
        return node == Name(".run") or (node == Name("run") and "run" not in known)

    match container:
        case Call("_[_]", (parent, Constant(field))) if is_run(parent) and field in RUN_FIELDS:
            raise ValueError(f"`run.{field}` has no fields or entries.")
    for field in _texts(key, known) if is_run(container) else ():
        if field not in RUN_FIELDS:
            close = get_close_matches(field, RUN_FIELDS, 1)
            hint = f"Did you mean `{close[0]}`?" if close else f"It has {', '.join(RUN_FIELDS)}."
            raise ValueError(f"`run` has no field `{field}`. {hint}")


def _texts(node: Node, known: _Known) -> Iterator[str]:
    """The texts that this expression can be, as far as they are written in the condition."""
    match node:
        case Constant(str(text)):
            yield text
        case Name(name):
            yield from known.get(name, ())
        case Call("_?_:_", (_, *branches)):
            yield from _texts_of_any(tuple(branches), known)
        case Call("_+_", (left, right)):
            yield from islice(map("".join, product(_texts(left, known), _texts(right, known))), _MOST_TEXTS)


def _texts_of_any(nodes: tuple[Node, ...], known: _Known) -> list[str]:
    return [text for node in nodes for text in _texts(node, known)]


def _try(function: str, *arguments: Any) -> None:
    try:
        library.call(function, arguments)
    except CannotEvaluate as error:
        cause = error.cause if isinstance(error, library.FunctionFailed) else error
        hint = " Patterns use RE2 syntax, which has no lookaround or backreferences." if function == "matches" else ""
        raise ValueError(f"`{function}` cannot use {arguments[-1]!r}: {cause}.{hint}") from None
