"""A condition's syntax tree, read from the `cel.expr.ParsedExpr` protobuf message that the library serializes."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias


@dataclass(frozen=True)
class Constant:
    value: Any


@dataclass(frozen=True)
class Name:
    name: str


@dataclass(frozen=True)
class Has:
    operand: "Node"
    field: str


@dataclass(frozen=True)
class Call:
    """A function or an operator, by CEL's name for it, such as `_==_`. A method's receiver is its first argument.

    `a.b` is the call `_[_]` on `a` and "b". `[a, b]` is the call `[]`, and `{k: v}` is `{}` on keys and values in turn.
    With an optional entry, as in `[?a, b]`, they are `[?]` and `{?}`, and every entry or value is an optional.
    """

    function: str
    arguments: tuple["Node", ...]
    is_method: bool = False


@dataclass(frozen=True)
class Loop:
    """What the macros `all`, `exists`, `exists_one`, `map` and `filter` expand to.

    So does `cel.bind`: a loop over nothing, whose accumulator is the variable.
    """

    variable: str
    over: "Node"
    accumulator: str
    start: "Node"
    go_on: "Node"
    step: "Node"
    result: "Node"


Node: TypeAlias = Constant | Name | Has | Call | Loop
# A protobuf message: the values of each field, by its number in cel/expr/syntax.proto.
_Message: TypeAlias = dict[int, list[Any]]


def read(serialized: bytes) -> Node:
    parsed_expr = _message(_message(serialized)[2][0])  # inside a google.protobuf.Any
    return _node(parsed_expr[2][0])


def children(node: Node) -> tuple[Node, ...]:
    match node:
        case Has():
            return (node.operand,)
        case Call():
            return node.arguments
        case Loop():
            return node.over, node.start, node.go_on, node.step, node.result
    return ()


def walk(node: Node) -> Iterator[Node]:
    yield node
    for child in children(node):
        yield from walk(child)


def free_names(node: Node) -> frozenset[str]:
    """The variables that it reads, other than those of its own loops."""
    if isinstance(node, Name):
        return frozenset([node.name])
    if isinstance(node, Loop):
        inside = (free_names(node.go_on) | free_names(node.step)) - {node.variable} | free_names(node.result)
        return free_names(node.over) | free_names(node.start) | inside - {node.accumulator}
    return frozenset().union(*map(free_names, children(node)))


def _node(expr: bytes) -> Node:
    kind, body = next((number, _message(values[0])) for number, values in _message(expr).items() if number != 2)

    def nodes(number: int) -> tuple[Node, ...]:
        return tuple(map(_node, body[number]))

    def text(number: int) -> str:
        return b"".join(body[number]).decode()

    match kind:
        case 3:  # const_expr
            return Constant(_constant(body))
        case 4:  # ident_expr
            return Name(text(1))
        case 5 if body[3]:  # select_expr, with test_only
            return Has(nodes(1)[0], text(2))
        case 5:
            return _select(nodes(1)[0], text(2))
        case 6 if text(2) == "quote" and body[3]:  # call_expr, of a function in a namespace
            return Call("strings.quote", nodes(3))
        case 6 if text(2) in ("of", "ofNonZeroValue", "none"):
            return Call(f"optional.{text(2)}", nodes(3))
        case 6:
            return _joined(Call(text(2), nodes(1) + nodes(3), is_method=bool(body[1])))
        case 7 if body[2]:  # list_expr, with optional_indices
            optional = _packed(body[2][0])
            return Call("[?]", tuple(_as_optional(each, n in optional) for n, each in enumerate(nodes(1))))
        case 7:
            return Call("[]", nodes(1))
        case 8 if not body[1]:  # struct_expr, with no message name
            return _mapping([_message(entry) for entry in body[2]])
        case 9:  # comprehension_expr
            return Loop(text(1), nodes(2)[0], text(3), *nodes(4), *nodes(5), *nodes(6), *nodes(7))
    raise ValueError("A condition cannot build a protobuf message.")


def _joined(call: Call) -> Node:
    """`'a' + 'b'` is one written text, so that a long pattern can be split over lines and still be compiled once."""
    match call:
        case Call("_+_", (Constant(str(left)), Constant(str(right)))):
            return Constant(left + right)
    return call


def _mapping(entries: list[_Message]) -> Call:
    has_optional = any(entry[5] for entry in entries)
    parts: list[Node] = []
    for entry in entries:
        value = _node(entry[4][0])
        parts += [_node(entry[3][0]), _as_optional(value, bool(entry[5])) if has_optional else value]
    return Call("{?}" if has_optional else "{}", tuple(parts))


def _as_optional(node: Node, is_optional: bool) -> Node:
    return node if is_optional else Call("optional.of", (node,))


def _select(operand: Node, field: str) -> Node:
    # The name of a type, such as google.protobuf.Timestamp, parses as a chain of fields.
    if (operand, field) == (Name("google"), "protobuf") or operand == Name("google.protobuf"):
        assert isinstance(operand, Name)
        return Name(f"{operand.name}.{field}")
    return Call("_[_]", (operand, Constant(field)))


def _constant(constant: _Message) -> Any:
    ((kind, (raw,)),) = constant.items()
    match kind:
        case 1:
            return None
        case 2:
            return bool(raw)
        case 3:  # int64, in two's complement
            return raw - 2**64 if raw >= 2**63 else raw
        case 5:
            return struct.unpack("<d", raw)[0]
        case 6:
            return raw.decode()
    return raw  # uint64 or bytes


def _message(data: bytes) -> _Message:
    fields: _Message = defaultdict(list)
    position = 0
    while position < len(data):
        tag, position = _varint(data, position)
        number, wire_type = divmod(tag, 8)
        if wire_type == 0:
            value, position = _varint(data, position)
            fields[number].append(value)
        else:
            length, position = (8, position) if wire_type == 1 else _varint(data, position)
            fields[number].append(data[position : position + length])
            position += length
    return fields


def _packed(data: bytes) -> list[int]:
    numbers, position = [], 0
    while position < len(data):
        number, position = _varint(data, position)
        numbers.append(number)
    return numbers


def _varint(data: bytes, position: int) -> tuple[int, int]:
    value = shift = 0
    while data[position] & 0x80:
        value |= (data[position] & 0x7F) << shift
        position, shift = position + 1, shift + 7
    return value | data[position] << shift, position + 1
