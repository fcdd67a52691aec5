"""An approval request as the server reports it, and the groups of its statuses."""

from datetime import datetime
from typing import Any

from .record import Record

OPEN = frozenset({"pending", "approved", "running"})
EXECUTED = frozenset({"succeeded", "failed", "unknown"})
REFUSED = frozenset({"denied", "expired", "cancelled", "stale"})


class RequestState(Record):
    """The fields of an `Outcome` that come from the server."""

    id: str
    call_id: str | None
    tool: str
    status: str
    code: str | None
    message: str
    url: str
    expires_at: datetime | None
    reason: str | None
    retry: bool
    edited: bool
    result: Any
    result_omitted: bool
    replayed: bool
