"""The CEL library: its parser, its type checker and its functions. Nothing else imports it."""

import json
import math
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_optional, ext_strings

from workspaces.policy.conditions import syntax, values
from workspaces.policy.conditions.values import Time
from workspaces.policy.errors import CannotEvaluate

_OBJECT = cel.Type.Map(cel.Type.STRING, cel.Type.DYN)
_TEXT = cel.Type.STRING


def _declare(name: str, result: cel.Type, *overloads: list[cel.Type], is_method: bool = False) -> cel.FunctionDecl:
    declared = [cel.Overload(f"{name}_{n}", result, each, is_member=is_method) for n, each in enumerate(overloads)]
    return cel.FunctionDecl(name, declared)


_CONDITIONS = cel.NewEnv(
    variables={
        "tool": cel.Type.STRING,
        "args": _OBJECT,
        "scope": cel.Type.Map(cel.Type.STRING, cel.Type.STRING),
        "runner": cel.Type.STRING,
        "run": _OBJECT,
        "now": cel.Type.TIMESTAMP,
    },
    extensions=[ext_strings.ExtStrings(), ext_optional.ExtOptional(), ext_bindings.ExtBindings()],
    # Only declared here: the interpreter runs them, and `kinds` checks the fields of their results.
    functions=[
        _declare("shell", _OBJECT, [_TEXT], [_TEXT, _TEXT]),
        _declare("only", cel.Type.BOOL, [_OBJECT, cel.Type.List(_TEXT)], is_method=True),
        _declare("runs", cel.Type.BOOL, [_OBJECT, _TEXT], is_method=True),
        _declare("sql", _OBJECT, [_TEXT, _TEXT]),
        _declare("within", cel.Type.BOOL, [_TEXT, _TEXT]),
        _declare("url", _OBJECT, [_TEXT]),
        _declare("emails", cel.Type.List(_OBJECT), [_TEXT], [cel.Type.List(cel.Type.DYN)], [cel.Type.NULL]),
    ],
)
_PARAMETERS = ("a", "b", "c", "d")
_FUNCTIONS = cel.NewEnv(variables=dict.fromkeys(_PARAMETERS, cel.Type.DYN), extensions=[ext_strings.ExtStrings()])
_DECIMAL = re.compile(r"(?<![\w.])(?:\d*\.\d+(?:[eE][+-]?\d+)?|\d+[eE][+-]?\d+)")
_MIXED_NUMBERS = re.compile(r"applied to '\((?=.*\bu?int\b)(?=.*\bdouble\b)")


class FunctionFailed(CannotEvaluate):
    """`cause` is the library's own message, which can quote the function's arguments."""

    cause = ""


@lru_cache(maxsize=4096)
def parse(source: str) -> syntax.Node:
    """Raise ValueError, with the reason, unless this compiles."""
    if "\0" in source:
        raise ValueError("A condition cannot hold a NUL character.")
    try:
        _result_type(source)
    except RuntimeError as error:
        first = str(error).splitlines()[0]
        found = re.search(r"<input>:(\d+):(\d+): (.*?)(?: \(in container ''\))?$", first)
        reason = f"{found[3]} (line {found[1]}, column {found[2]})" if found else first
        raise ValueError(f"{reason}. A condition can use tool, args, scope, runner, run and now.") from None
    return syntax.read(_CONDITIONS.compile(source, disable_check=True).serialize())


def can_be_boolean(source: str) -> bool:
    return _result_type(source) in (cel.Type.BOOL, cel.Type.DYN)


def _result_type(source: str) -> cel.Type:
    try:
        return _CONDITIONS.compile(source).return_type()
    except RuntimeError as error:
        if not _MIXED_NUMBERS.search(str(error)):
            raise
    # The checker keeps integers and decimals apart, and has no option not to. So check a copy with untyped decimals.
    untyped = _DECIMAL.sub(r"dyn(\g<0>)", re.sub(r"\bdouble\b(?=\s*\()", "dyn", source))
    return _CONDITIONS.compile(untyped).return_type()


def call(function: str, arguments: Sequence[Any], *, is_method: bool = False) -> Any:
    """Apply one of CEL's functions or operators to values."""
    data: dict[str, Any] = {}
    written = [_pass(name, value, data) for name, value in zip(_PARAMETERS, arguments, strict=False)]
    if is_method:
        source = f"{written[0]}.{function}({', '.join(written[1:])})"
    elif function.startswith("_"):
        source = f" {function.strip('_')} ".join(written)
    else:
        source = f"{function}({', '.join(written)})"
    try:
        result = _compile(source).eval(data=data)
    except RuntimeError:
        raise CannotEvaluate(f"`{function.strip('_')}` gave an error") from None
    kind, value = result.type(), result.plain_value()
    if kind == cel.Type.ERROR:
        if "No matching overloads" in str(value):
            raise values.mismatch(function, *arguments)
        failure = FunctionFailed(f"`{function.strip('_')}` gave an error")
        failure.cause = re.sub(r"^[A-Z_]+: ", "", str(value))
        raise failure
    if kind == cel.Type.TIMESTAMP or kind == cel.Type.DURATION:
        return Time(kind.name().lower(), _compile(f"string({source})").eval(data=data).value())
    if isinstance(value, float) and math.isnan(value):
        # NaN is neither above nor below any limit, so `double("nan")` would slip past every deny rule.
        raise CannotEvaluate(f"`{function}` gave no number")
    return bytes(value) if isinstance(value, bytearray) else value


def _pass(name: str, value: Any, data: dict[str, Any]) -> str:
    """The CEL text that stands for this value. The library cuts a variable at a NUL, but not a literal."""
    if isinstance(value, str) and "\0" in value:
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, bytes) and b"\0" in value:
        return "b'" + "".join(f"\\x{byte:02x}" for byte in value) + "'"
    if isinstance(value, Time):
        data[name] = value.text
        return f"{value.kind}({name})"
    values.read_entries(value)
    data[name] = value
    return name


@lru_cache(maxsize=256)
def _compile(source: str) -> cel.Expression:
    return _FUNCTIONS.compile(source, disable_check=True)
