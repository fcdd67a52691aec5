"""Parses the API's responses. A missing or mistyped field raises `UnexpectedAnswer`."""

import re
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Any

from .._base.errors import UnexpectedAnswer
from .._base.json import digest
from .._base.record import Record
from .._base.redaction import one_line, printable
from .._base.request_state import EXECUTED, OPEN, REFUSED, RequestState
from .wire import Document

TOOL_NAME = re.compile(r"[A-Za-z0-9_.:/-]{1,128}")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
OPEN_RUN = ("running", "waiting")


class RunState(Record):
    id: str
    attempt: int
    status: str
    heartbeat_seconds: float | None
    allowlists: list[list[str]]
    call_id_seed: str

    @property
    def is_open(self) -> bool:
        return self.status in OPEN_RUN

    def derived_id(self, *parts: object) -> str:
        """The digest in a call id. It is keyed, so that nobody can test a guess at the parts against it."""
        # In a run from before keyed ids, the seed is the public run id, and the server hides such ids from people.
        # `auto-` tells it that this one has a secret seed.
        mark = "" if self.call_id_seed == self.id else "auto-"
        return mark + digest([self.call_id_seed, *parts])[:20]

    def allows(self, tool: str) -> bool:
        """For hiding tools that a model cannot use. Not a security check: the server enforces the allowlists."""
        is_listed = all(any(fnmatchcase(tool, pattern) for pattern in each) for each in self.allowlists)
        return is_listed and bool(TOOL_NAME.fullmatch(tool))


def unexpected(what: str) -> UnexpectedAnswer:
    return UnexpectedAnswer(
        f"The server's answer {what}, so it counts as a refusal. Is SECONDKEY_URL a Secondkey server?"
    )


def read(document: Document, name: str, *kinds: type, optional: bool = False) -> Any:
    value = document.get(name)
    if type(value) in kinds or (optional and value is None):
        return value
    raise unexpected(f"has no valid `{name}`")


def read_run(document: Document, key: str) -> RunState:
    if document.get("key") != key:
        raise unexpected("is not the run that was asked for")
    return RunState(
        id=_read_id(document),
        attempt=read(document, "attempt", int),
        status=one_line(read(document, "status", str)),
        heartbeat_seconds=read(document, "heartbeat_seconds", int, float, optional=True),
        allowlists=read(document, "allowlists", list, optional=True) or [],
        call_id_seed=read(document, "call_id_seed", str),
    )


def read_request(document: Document) -> RequestState:
    status = read(document, "status", str)
    if status not in OPEN | EXECUTED | REFUSED:
        raise unexpected("has a `status` that this client does not know")
    decision = read(document, "decision", dict, optional=True) or {}
    result = document.get("result")
    message = read_text(document, "message") or f"The call's status is {status}."
    # A person who reconciles a call says how it ended, but cannot supply what it returned.
    omitted = bool(document.get("result_omitted") or (document.get("reconciled") and result is None))
    if status in ("failed", "unknown") and isinstance(result, dict) and result.keys() - {"origin"} == {"error"}:
        message += f" {printable(str(result['error']))[:2100]}"
    return RequestState(
        id=_read_id(document),
        call_id=read(document, "call_id", str, optional=True),
        tool=read(document, "tool", str),
        status=status,
        code=read_text(document, "code"),
        message=message,
        url=one_line(read(document, "url", str)),
        expires_at=_read_time(document, "expires_at"),
        reason=read_text(decision, "reason") or None,
        retry=decision.get("retry") is True,
        edited=document.get("edited") is True,
        result=result,
        result_omitted=omitted,
        replayed=status in EXECUTED,
    )


def read_approvers(document: Document) -> list[str]:
    decision = read(document, "decision", dict, optional=True) or {}
    names = read(decision, "by", list) if decision.get("verdict") == "approve" else []
    return [one_line(str(name)) for name in names]


def _read_id(document: Document) -> str:
    value: str = read(document, "id", str)
    if not _UUID.fullmatch(value):
        raise unexpected("has no valid `id`")
    return value


def read_text(document: Document, name: str) -> str | None:
    text = read(document, name, str, optional=True)
    return None if text is None else printable(text.replace("\r\n", "\n"))


def _read_time(document: Document, name: str) -> datetime | None:
    text = read(document, name, str, optional=True)
    try:
        return None if text is None else datetime.fromisoformat(text)
    except ValueError:
        raise unexpected(f"has no valid `{name}`") from None
