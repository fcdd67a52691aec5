"""The functions that parse part of a call, such as `shell` and `url`, and what their results offer."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any
from uuid import UUID, uuid4

from workspaces.policy import emails, shell, sql, urls
from workspaces.policy.conditions import values
from workspaces.policy.conditions.values import Record
from workspaces.policy.errors import CannotEvaluate

# The fields of each kind of record, with the kind of their values.
FIELDS = {
    "command line": {
        "read_only": "boolean",
        "reads": "list of text",
        "writes": "list of text",
        "read_patterns": "list of text",
        "write_patterns": "list of text",
        "commands": "list of list of text",
        "words": "list of text",
        "uses_network": "boolean",
        "prints_environment": "boolean",
    },
    "SQL": {
        "read_only": "boolean",
        "statements": "list of text",
        "tables": "list of text",
        "qualified_tables": "list of text",
        "unbounded": "boolean",
    },
    "URL": {"scheme": "text", "host": "text", "port": "number", "path": "text"},
    "email address": {"address": "text", "domain": "text"},
}
RESULTS = {"shell": "command line", "sql": "SQL", "url": "URL", "emails": "list of email address"}


_PARSERS: dict[str, Callable[..., Any]] = {
    "shell": shell.parse,
    "sql": sql.parse,
    "url": urls.parse,
    "emails": emails.parse,
}


class Parsed:
    """What has been parsed for one call, so that its rules share the work."""

    def __init__(self) -> None:
        self._results: dict[tuple[str, str], Any] = {}
        self._id: UUID | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """The results are not sent to the sandbox, which keeps its own for the latest call."""
        self._id = self._id or uuid4()
        return _in_sandbox, (self._id,)

    def has(self, function: str, arguments: list[Any]) -> bool:
        return (function, repr(arguments)) in self._results

    def get(self, function: str, arguments: list[Any]) -> Any:
        if function != "emails" and not all(isinstance(each, str) for each in arguments):
            raise values.mismatch(function, *arguments)
        key = function, repr(arguments)
        if key not in self._results:
            try:
                self._results[key] = _as_records(function, _PARSERS[function](*arguments))
            except CannotEvaluate as error:
                self._results[key] = error
        if isinstance(result := self._results[key], CannotEvaluate):
            raise result.with_traceback(None)
        return result


@lru_cache(maxsize=1)
def _in_sandbox(call: UUID) -> Parsed:
    return Parsed()


def _as_records(function: str, result: Any) -> Any:
    if function == "emails":
        return [Record("email address", each) for each in result]
    return Record(RESULTS[function], result)


def field(record: Record, name: Any) -> Any:
    if not isinstance(name, str) or name not in FIELDS[record.kind]:
        raise CannotEvaluate(f"it looks for a field that no {record.kind} has")
    if name not in record.fields:
        record.fields[name] = _as_lists(getattr(record.parsed, name))
    return values.read(record.fields[name])


def _as_lists(value: Any) -> Any:
    return [_as_lists(each) for each in value] if isinstance(value, list | tuple) else value


def ask_command_line(method: str, line: Any, argument: Any) -> bool:
    """`only` or `runs`."""
    texts = argument if method == "only" else [argument]
    if values.kind(line) != "command line" or not isinstance(texts, list) or any(type(t) is not str for t in texts):
        raise values.mismatch(method, line, argument)
    return bool(getattr(line.parsed, method)(argument))
