"""The options of a run and of a call, and their checks."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, TypedDict

from .._base.errors import InvalidCall
from .._base.outcome import Outcome
from .._http.settings import is_seconds
from .request import Preconditions

Deadline = datetime | timedelta
EndStatus = Literal["completed", "failed", "cancelled"]
OnWait = Callable[[Outcome], object]


class RunOptions(TypedDict, total=False):
    title: str | None
    runtime: str | None
    on_behalf_of: str | None
    tools: Sequence[str] | None
    deadline: Deadline | None
    heartbeat_seconds: int | None
    on_deny: Literal["continue", "fail"] | None
    resumable: bool | None


class CallOptions(TypedDict, total=False):
    tool: str | None
    call_id: str | None
    scope: Mapping[str, str] | None
    prompt: str | None
    reason: str | None
    changes: Sequence[Mapping[str, Any]] | None
    preconditions: Preconditions | None
    wait: float | None


def check_option_names(options: Mapping[str, object], known: type) -> None:
    for name in options:
        if name not in known.__annotations__:
            raise TypeError(f"Unknown option {name!r}. The options are: {', '.join(known.__annotations__)}.")


def deadline_of(wait: float | None) -> float:
    if wait is not None and not is_seconds(wait):
        raise InvalidCall(f"wait must be a number of seconds, 0 or more, not {wait!r}.")
    return math.inf if wait is None else time.monotonic() + wait


def timestamp_of(deadline: Deadline | None) -> str | None:
    if deadline is None:
        return None
    if isinstance(deadline, timedelta):
        deadline = datetime.now(UTC) + deadline
    if not isinstance(deadline, datetime) or deadline.utcoffset() is None:
        raise InvalidCall("deadline must be a timedelta, or a datetime with a time zone.")
    return deadline.astimezone(UTC).isoformat()
