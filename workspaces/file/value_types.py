"""The kinds of value that a key of the workspace file can hold."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from workspaces.file.nodes import Node, suggest
from workspaces.models import Level, Role
from workspaces.policy import formats, remembering


@dataclass(frozen=True, eq=False)
class ValueType:
    read: Callable[[Node], Any]
    schema: Mapping[str, Any]
    # Whether a key with nothing after it counts as left out. Not where that would make a rule cover more.
    may_be_null: bool = True
    # Whether its text goes through `normal_name`, which admin's forms then apply too.
    holds_names: bool = False


def one_of(spellings: Mapping[str, str]) -> ValueType:
    """A choice, in any case. `spellings` maps each way to write one to the value that is stored."""
    known = {spelling.lower(): value for spelling, value in spellings.items()}

    def read(node: Node) -> str:
        if (word := node.word().lower()) not in known:
            raise node.error(f"{node.word()!r} is not known. {suggest(word, known)}")
        return known[word]

    return ValueType(read, {"enum": list(spellings)})


def list_of(value_type: ValueType) -> ValueType:
    schema = {"type": "array", "items": value_type.schema}
    return ValueType(
        lambda node: [value_type.read(item) for item in node.items()], schema, holds_names=value_type.holds_names
    )


def some_of(value_type: ValueType) -> ValueType:
    """A list that narrows a rule, so that an empty one would be mistaken for none."""
    any_number = list_of(value_type)

    def read(node: Node) -> Any:
        if node.is_null or not node.items():
            raise node.error("is empty. List at least one, or remove the key to cover them all.")
        return any_number.read(node)

    return replace(any_number, read=read, schema={**any_number.schema, "minItems": 1}, may_be_null=False)


def mapping_of(keys: Mapping[str, ValueType], *, required: str) -> ValueType:
    """Keys that narrow a rule. One with nothing after it is refused, as leaving it out would change the rule."""

    def read(node: Node) -> dict[str, Any]:
        nodes = node.mapping(keys)
        if required not in nodes:
            raise node.error(f"`{required}` is required.")
        for each in nodes.values():
            if each.is_null:
                raise each.error("is empty. Give it a value, or remove the key.")
        return {key: value_type.read(nodes[key]) for key, value_type in keys.items() if key in nodes}

    properties = {key: value_type.schema for key, value_type in keys.items()}
    schema = {"type": "object", "required": [required], "additionalProperties": False, "properties": properties}
    return ValueType(read, schema, may_be_null=False)


def normal_name(text: str) -> str:
    """Names refer to one another, so those that look alike must be equal. A word is compared with a call, exactly."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")


def _condition(node: Node) -> str:
    if node.is_null or not node.word():
        raise node.error("is empty. Give a condition, or remove the key to match every call.")
    return node.word()


def _amount(node: Node) -> int | float:
    if not re.fullmatch(r"[0-9]{1,30}(_[0-9]{3}){0,9}(\.[0-9]{1,30})?([eE][-+]?[0-9]{1,2})?", text := node.word()):
        raise node.error(f"must be a number from 0 up, such as 500 or 49.99, not {text!r}.")
    if (exact := Decimal(text)) == exact.to_integral_value():
        return int(exact)
    if Decimal(repr(float(exact))) != exact:
        raise node.error("has too many digits to be stored exactly. Use at most 15.")
    return float(exact)


def _groups(node: Node) -> dict[str, dict[str, list[str]]]:
    def gives(group: Node) -> dict[str, list[str]]:
        nodes = {} if group.is_null else group.mapping(_GROUP_KEYS)
        return {key: sorted(set(_GROUP_KEYS[key].read(each))) for key, each in nodes.items() if not each.is_null}

    return {name: gives(group) for name, group in node.mapping().items()}


def _object(node: Node) -> dict[str, Any]:
    return {key: value.json() for key, value in node.mapping().items()}


# Unquoted, a chat's id or a runtime's version is a number to an editor, and the same text to the reader.
WORD = ValueType(Node.word, {"type": ["string", "number"]})
WORDS = list_of(WORD)
NAME = ValueType(lambda node: normal_name(node.word()), WORD.schema, holds_names=True)
WHOLE = ValueType(Node.whole, {"type": "integer"})
FLAG = ValueType(Node.flag, {"type": "boolean"})
EMAIL = ValueType(lambda node: node.word().lower(), {"type": "string", "format": "email"})
OBJECT = ValueType(_object, {"type": "object"})
FORMATS = ValueType(_object, {"type": "object", "additionalProperties": {"enum": list(formats.NAMES)}})
CONDITION = ValueType(_condition, {"type": "string", "minLength": 1}, may_be_null=False)
LEVEL = one_of({level: level for level in Level.values} | {"L1": "allow", "L2": "notify", "L3": "review"})
ROLES = list_of(one_of({role: role for role in Role.values}))
_GROUP_KEYS = {"roles": ROLES, "teams": list_of(NAME)}
_GROUP_SCHEMA = {
    "type": "object",
    "additionalProperties": False,
    "properties": {key: value_type.schema for key, value_type in _GROUP_KEYS.items()},
}
GROUPS = ValueType(_groups, {"type": "object", "additionalProperties": _GROUP_SCHEMA})
_WINDOW = ValueType(Node.whole, {"type": "integer", "minimum": 1, "maximum": remembering.LONGEST_WINDOW})
OVER = mapping_of(
    {"sum": WORD, "per": WORDS, "seconds": _WINDOW, "max": ValueType(_amount, {"type": "number", "minimum": 0})},
    required="max",
)
EARLIER_CALLS = mapping_of(
    {
        "tools": replace(WORDS, schema={**WORDS.schema, "minItems": 1}),
        "when": CONDITION,
        "same": WORDS,
        "seconds": _WINDOW,
        "across": one_of({each: each for each in remembering.ACROSS}),
    },
    required="tools",
)
