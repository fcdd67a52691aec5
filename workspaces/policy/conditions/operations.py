"""What a condition's functions and operators give, once their operands have been evaluated."""

from functools import lru_cache
from typing import Any

from workspaces.policy import sandbox
from workspaces.policy.conditions import library, optionals, parsers, values
from workspaces.policy.conditions.syntax import Call
from workspaces.policy.conditions.values import Optional, Record, Time, TypeName
from workspaces.policy.errors import CannotEvaluate

# They copy a text, and many rules may ask for the same copy.
_COPYING = {"lowerAscii", "upperAscii", "trim", "split", "replace"}
_LONG = sandbox.SMALL
NUMBERS = (int, float)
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
    Optional: "optional_type",
    Record: "map",
}


def apply(node: Call, arguments: list[Any]) -> Any:
    if node.function in _COPYING and set(map(type, arguments)) == {str} and len(arguments[0]) > _LONG:
        return _apply_to_long_text(node, *arguments)
    return _compute(node, arguments)


@lru_cache(maxsize=4)
def _apply_to_long_text(node: Call, *texts: str) -> Any:
    return _compute(node, list(texts))


def _compute(node: Call, arguments: list[Any]) -> Any:
    match node.function, arguments:
        case "[]", _:
            return arguments
        case "{}", _:
            return _mapping(arguments[::2], arguments[1::2])
        case "[?]", _:
            return [item for each in arguments for item in optionals.content("?", each)]
        case "{?}", _:
            pairs = zip(arguments[::2], arguments[1::2], strict=True)
            present = [(key, item) for key, each in pairs for item in optionals.content("?", each)]
            return _mapping([key for key, _ in present], [item for _, item in present])
        case function, _ if function in optionals.FUNCTIONS:
            return optionals.FUNCTIONS[function](*arguments)
        case "only" | "runs", [line, argument]:
            return parsers.ask_command_line(node.function, line, argument)
        case "within", _:
            raise values.mismatch("within", *arguments)
        case "dyn", [value]:
            return value
        case "type", [value]:
            return _type_of(value)
        case "size", [list() | dict() | str() as value]:
            return len(value)
        case "-_", [value]:
            if type(value) not in NUMBERS:
                raise values.mismatch("-", value)
            return values.read(-value)
        case "_+_", [list() as left, list() as right]:
            return left + right
        # Shortcuts for loops, in the cases where Python and the library cannot differ.
        case "string", [value] if type(value) in (str, int):
            return str(value)
        case "double", [value] if type(value) in NUMBERS:
            return float(value)
        case "int", [value] if type(value) in NUMBERS and abs(value) < 2**53:
            return int(value)
        case "lowerAscii", [str(text)] if text.isascii():
            return text.lower()
        case "split", [str(text), str(separator)] if separator:
            return text.split(separator)
        case "replace", [str(text), str(old), str(new)] if old:
            return text.replace(old, new)
    return library.call(node.function, arguments, is_method=node.is_method)


def entry(container: Any, key: Any, key_is_written: bool) -> Any:
    if isinstance(container, dict):
        if not values.has_key(container, key):
            raise CannotEvaluate(f"`{key}` is missing" if key_is_written else "a key is missing")
        return values.read(container[key])
    if isinstance(container, Record):
        return parsers.field(container, key)
    if isinstance(container, Optional):
        return optional_entry(container, key)
    if not isinstance(container, list) or values.kind(key) != "number":
        raise CannotEvaluate(f"the types do not fit: it looks for an entry in {values.kind(container)}")
    if not 0 <= key < len(container) or key != int(key):
        raise CannotEvaluate("a list has no such entry")
    return values.read(container[int(key)])


def optional_entry(container: Any, key: Any) -> Optional:
    if isinstance(container, Optional):
        return optional_entry(container.content[0], key) if container.content else optionals.NONE
    if isinstance(container, dict) and not values.has_key(container, key):
        return optionals.NONE
    if isinstance(container, list) and values.kind(key) == "number" and not 0 <= key < len(container):
        return optionals.NONE
    return optionals.of(entry(container, key, key_is_written=False))


def _mapping(keys: list[Any], entries: list[Any]) -> dict[Any, Any]:
    if not all(isinstance(key, str | int) for key in keys) or len(set(keys)) < len(keys):
        raise CannotEvaluate("it builds an object with a repeated or unusable key")
    return dict(zip(keys, entries, strict=True))


def _type_of(value: Any) -> TypeName:
    return TypeName(f"google.protobuf.{value.kind.title()}" if isinstance(value, Time) else _TYPE_NAMES[type(value)])
