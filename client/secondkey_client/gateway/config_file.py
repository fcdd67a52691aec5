"""The syntax of the gateway service's file. Its errors quote no value, in case someone pasted a secret there."""

import difflib
import re
from typing import Annotated, Any, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from .names import UPSTREAM_NAME

_NAME = f"^{UPSTREAM_NAME.pattern}$"
_VARIABLE = r"^[A-Za-z_][A-Za-z0-9_]*$"
_HEADER = r"^[A-Za-z0-9_-]+$"
_PREFIX = r"^[A-Za-z0-9_.:/-]{0,42}$"
_ORIGIN = r"^[A-Za-z][A-Za-z0-9+.-]*://[^\s/*@?#]+/?$"
_PATTERN_PROBLEMS = {
    _NAME: "must be 1 to 40 letters, digits, `_` or `-`, and start with a letter or digit",
    _VARIABLE: "must be the name of an environment variable, with no `$`, and not its value",
    _HEADER: "must be the name of an HTTP header",
    _PREFIX: "must be at most 42 letters, digits or any of `_.:/-`",
    _ORIGIN: "must be a scheme and a host with no path or wildcard, such as https://app.example.com",
}
_PROBLEMS = {
    "missing": "is required",
    "model_type": "should be a mapping of `key: value` lines",
    "dict_type": "should be a mapping of `key: value` lines",
    "list_type": "must be a list, such as [a, b]",
    "too_short": "is empty, and needs at least one item",
    "string_type": "must be a single value. If it is text, put it in quotes",
    "float_parsing": "must be a number, such as 50",
    "float_type": "must be a number, such as 50",
}

Name = Annotated[str, Field(pattern=_NAME)]
Variable = Annotated[str, Field(pattern=_VARIABLE)]


class Invalid(Exception):
    """Its arguments are the place and the problem."""


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class UpstreamSection(_Section):
    name: Name
    prefix: str | None = Field(None, pattern=_PREFIX)
    command: list[str] | None = Field(None, min_length=1)
    cwd: str | None = None
    env: dict[Variable, str] = {}
    pass_env: list[Variable] = []
    url: str | None = None
    token_env: Variable | None = None
    headers_env: dict[Annotated[str, Field(pattern=_HEADER)], Variable] = {}
    questions: list[Literal["elicitation", "sampling"]] = ["elicitation", "sampling"]


class KeySection(_Section):
    name: Name
    key_env: Variable
    token_env: Variable
    upstreams: list[Name] = []
    runtime: str | None = None


class File(_Section):
    hold_seconds: float = Field(50, ge=0, allow_inf_nan=False, strict=False)
    allowed_origins: list[Annotated[str, Field(pattern=_ORIGIN)]] = []
    upstreams: list[UpstreamSection] = Field(min_length=1)
    keys: list[KeySection] = []


class _Loader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise Invalid(f"line {key.start_mark.line + 1}", "repeats a key, whose earlier value would be lost")
                seen.add(key.value)
        return node


# A port or a flag in a command or a variable reaches the server as it was typed: `010` is not 8, nor `no` false.
for _kind in ("bool", "int", "float", "timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_kind}", lambda loader, node: node.value)


def parse(data: bytes) -> File:
    try:
        document = yaml.load(data, _Loader)
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error) from None
    except yaml.reader.ReaderError as error:
        raise Invalid(f"position {error.position}", f"{error.reason}. Save the file as UTF-8 text") from None
    except RecursionError:
        raise Invalid("the file", "is nested too deeply") from None
    if document is None:
        raise Invalid("the file", "is empty, and should be a mapping with `upstreams` and `keys`")
    try:
        return File.model_validate(document)
    except ValidationError as error:
        # A misspelt key is the cause of the missing one.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        place = "".join(
            f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"] if part != "[key]"
        )
        raise Invalid(place.lstrip(".") or "the file", _problem(first)) from None


def _syntax_error(error: yaml.MarkedYAMLError) -> Invalid:
    problem = f"is not valid YAML: {error.problem}"
    if error.context and error.context_mark:
        problem += f" ({error.context} that starts on line {error.context_mark.line + 1})"
    text = (error.problem_mark and error.problem_mark.buffer) or ""
    if error.problem_mark and text.startswith("\t", error.problem_mark.pointer):
        problem += ". Use spaces, not tabs"
    elif isinstance(error, yaml.scanner.ScannerError):
        problem += ". Check the indentation, and put text that starts with `@` or holds `: ` in quotes"
    if found := re.search(r"(^|[:-]) *\xa0", text, re.MULTILINE):
        line = text.count("\n", 0, found.end()) + 1
        problem += f". Line {line} has a no-break space: type a plain one"
    return Invalid(f"line {error.problem_mark.line + 1}" if error.problem_mark else "the file", problem)


def _problem(error: ErrorDetails) -> str:
    if error["type"] == "extra_forbidden":
        sections: dict[object, type[_Section]] = {"upstreams": UpstreamSection, "keys": KeySection}
        known = list(sections.get(error["loc"][0], File).model_fields)
        close = difflib.get_close_matches(str(error["loc"][-1]).lower(), known, n=1, cutoff=0.5)
        return f"is not a known key. Use {f'`{close[0]}`, or ' if close else ''}one of: {', '.join(known)}"
    if error["type"] == "string_pattern_mismatch":
        return _PATTERN_PROBLEMS[error["ctx"]["pattern"]]
    problem = _PROBLEMS.get(error["type"], error["msg"].replace("Input should", "must"))
    return f"has no value, and {problem}" if error["input"] is None else problem
