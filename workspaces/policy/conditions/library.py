"""The CEL library: its parser, its type checker and its functions. Nothing else imports it."""

import json
import math
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import re2
from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_optional, ext_strings

from workspaces.policy import sandbox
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
        _declare("shell", cel.Type.DYN, [_TEXT], [_TEXT, _TEXT]),
        _declare("only", cel.Type.BOOL, [cel.Type.DYN, cel.Type.List(_TEXT)], is_method=True),
        _declare("runs", cel.Type.BOOL, [cel.Type.DYN, _TEXT], is_method=True),
        _declare("sql", cel.Type.DYN, [_TEXT, _TEXT]),
        _declare("within", cel.Type.BOOL, [_TEXT, _TEXT]),
        _declare("url", cel.Type.DYN, [_TEXT]),
        _declare("emails", cel.Type.DYN, [_TEXT], [cel.Type.List(cel.Type.DYN)], [cel.Type.NULL]),
    ],
)
_USAGE = {
    "shell": "shell(text) or shell(text, cwd)",
    "only": 'shell(text).only(["npm test"])',
    "runs": 'shell(text).runs("git push")',
    "sql": 'sql(text, "postgres")',
    "within": "within(path, folder)",
    "url": "url(text)",
    "emails": "emails(text or list)",
}
_PARAMETERS = ("a", "b", "c", "d")
_FUNCTIONS = cel.NewEnv(variables=dict.fromkeys(_PARAMETERS, cel.Type.DYN), extensions=[ext_strings.ExtStrings()])
_DECIMAL = re.compile(r"(?<![\w.])(?:\d*\.\d+(?:[eE][+-]?\d+)?|\d+[eE][+-]?\d+)")
# The library's errors have no codes or classes, so they are told apart by their text.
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
        if (named := re.search(r"(?:reference to|overload for) '(\w+)'", reason)) and named[1] in _USAGE:
            raise ValueError(f"{reason}. Write it as {_USAGE[named[1]]}.") from None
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


@lru_cache(maxsize=256)
def matcher(pattern: str) -> Callable[[str], bool] | None:
    """`matches` for one pattern, or None if it is faulty. The library uses RE2 too, but compiles at every call."""
    options = re2.Options()
    options.log_errors, options.never_capture = False, True
    try:
        search = re2.compile(pattern.encode(), options).search
    except re2.error:
        return None
    return lambda text: search(_encode_long(text) if len(text) > sandbox.SMALL else text.encode()) is not None


_encode_long = lru_cache(maxsize=4)(str.encode)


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
