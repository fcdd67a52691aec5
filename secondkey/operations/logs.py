"""Log lines: JSON, or text on a terminal. Django loads this before the apps, so it imports no model."""

import logging
import re
import sys
import traceback
from contextvars import ContextVar
from functools import cached_property
from typing import Any
from uuid import UUID

from django.db import InterfaceError, OperationalError
from django.urls import Resolver404, resolve

from core.errors import SetupError, Unavailable
from core.token_shapes import find_tokens

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

_OURS = ("secondkey", "approvals", "runs", "workspaces", "audit", "core")
# Any other exception's text can quote what it choked on, such as an argument.
_QUOTABLE = (OperationalError, InterfaceError, Unavailable, SetupError, ImportError)
# Beside tokens of a known shape: a channel's secret however short, links that sign someone in, and a URL's account.
_CREDENTIAL = re.compile(
    r"whsec_\S+|x(?:ox[a-z]|app)-[\w-]+|(?<=/bot)\d+:[\w-]+"
    r"|(?<=/invitations/)[\w-]{20,}|(?<=/login/link/)[\w:%-]+|(?<=/reset/key/)[\w-]+|(?<=://)[^/\s]+(?=@)"
)


class Filter(logging.Filter):
    """Libraries chatter about what they send, and urllib3 quotes addresses, which for a channel are credentials."""

    def filter(self, record: logging.LogRecord) -> bool:
        package = record.name.partition(".")[0]
        least = logging.INFO if package == "celery" else logging.WARNING  # its one task has no arguments
        return package in _OURS or (record.levelno >= least and package != "urllib3")


def describe_path(path: str) -> dict[str, str]:
    """Its route and the ids in it. The path itself can be a link that signs someone in."""
    try:
        match = resolve(path)
    except Resolver404:
        return {"route": "(none)"}
    ids = {name: str(value) for name, value in match.kwargs.items() if isinstance(value, UUID)}
    return {"route": f"/{match.route}", **ids}


class Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return self._structured.format(record)

    @cached_property
    def _structured(self) -> logging.Formatter:
        import structlog  # most commands never log, and need not wait for this

        as_text = structlog.dev.ConsoleRenderer(colors=False, exception_formatter=structlog.dev.plain_traceback)
        return structlog.stdlib.ProcessorFormatter(
            processors=[
                structlog.stdlib.add_log_level,
                structlog.processors.TimeStamper("iso"),
                _without_secrets,
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                as_text if sys.stderr.isatty() else structlog.processors.JSONRenderer(),
            ]
        )


def _without_secrets(logger: Any, method: str, line: Any) -> Any:
    record, text = line["_record"], line["event"]
    if path := getattr(getattr(record, "request", None), "path", None):  # Django's own lines quote it
        text = text.replace(path, describe_path(path)["route"])
    line.update(getattr(record, "fields", {}), event=_masked(text), logger=record.name)
    if current := request_id.get():
        line["request_id"] = current
    if (failure := line.pop("exc_info", None)) and failure[1]:
        line["exception"] = _masked(_trace(failure[1]))
    return line


def _masked(text: str) -> str:
    parts, position = [], 0
    for start, end in sorted(
        [*(each[:2] for each in find_tokens(text)), *(m.span() for m in _CREDENTIAL.finditer(text))]
    ):
        if start >= position:
            parts += [text[position:start], "[masked]"]
        position = max(position, end)
    return "".join(parts) + text[position:]


def _trace(error: BaseException | None) -> str:
    chain: list[BaseException] = []
    while error and error not in chain:
        chain.append(error)
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return "\nwhich led to\n".join(
        "".join(traceback.format_tb(each.__traceback__)) + f"{type(each).__name__}{_said(each)}" for each in chain[::-1]
    )


def _said(error: BaseException) -> str:
    if isinstance(error, _QUOTABLE):
        return ": " + str(error).partition("\n")[0]
    return f": {error.strerror}" if isinstance(error, OSError) and error.strerror else ""
