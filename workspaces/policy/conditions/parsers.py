"""The functions that parse part of a call, such as `shell` and `url`, and what their results offer."""

from collections.abc import Callable
from typing import Any

from workspaces.policy import emails, sandbox, shell, sql, urls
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
TOO_COSTLY = "it takes too much time or memory"

_PARSERS: dict[str, Callable[..., Any]] = {
    "shell": shell.parse,
    "sql": sql.parse,
    "url": urls.parse,
    "emails": emails.parse,
}


class Parsed:
    """What has been measured, parsed or sent to the sandbox for one call, so that its rules share the work."""

    def __init__(self) -> None:
        self.session = sandbox.Session()
        self.membership = values.Membership()
        self._results: dict[tuple[Any, ...], Any] = {}
        # By the id of a list or an object, which is kept so that no other can get that id.
        self._sizes: dict[int, tuple[Any, int]] = {}
        self._spellings: dict[int, tuple[Any, tuple[str]]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """The sandbox starts an empty one, and keeps it for the session."""
        return Parsed, ()

    def size(self, value: Any) -> int:
        if not isinstance(value, list | dict):
            return 1 + len(value) if isinstance(value, str) else 1
        if id(value) not in self._sizes:
            self._sizes[id(value)] = value, sandbox.size(value)
        return self._sizes[id(value)][1]

    def has(self, function: str, arguments: list[Any]) -> bool:
        return self._key(function, arguments) in self._results

    def get(self, function: str, arguments: list[Any]) -> Any:
        if function != "emails" and not all(isinstance(each, str) for each in arguments):
            raise values.mismatch(function, *arguments)
        key = self._key(function, arguments)
        if key not in self._results:
            try:
                with sandbox.interruptible():
                    self._results[key] = _as_records(function, _PARSERS[function](*arguments))
            except CannotEvaluate as error:
                self._results[key] = error
            except sandbox.TooCostly:
                self._results[key] = CannotEvaluate(TOO_COSTLY)
        if isinstance(result := self._results[key], CannotEvaluate):
            raise result.with_traceback(None)
        return result

    def _key(self, function: str, arguments: list[Any]) -> tuple[Any, ...]:
        return function, *(each if isinstance(each, str) else self._spelling(each) for each in arguments)

    def _spelling(self, value: Any) -> tuple[str]:
        if id(value) not in self._spellings:
            self._spellings[id(value)] = value, (repr(value),)
        return self._spellings[id(value)][1]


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
