"""Answers a poll without running its view, while nothing that the view read has changed.

Before a view reads anything, it names cheap *probes* of it with `watch`. Each process remembers their rows with the
view's answer, for that session and address. The next poll runs only the probes, and gets the same answer if their
rows are the same. As the probes ran first, a change that commits meanwhile costs one more run of the view at worst.
"""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase

from core import clock
from core.statements import prepared
from secondkey.web.cookie_crypto import row_key
from secondkey.web.http import Handler

_LIFE = timedelta(minutes=10)
_MOST_REMEMBERED = 5000
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", "Content-Type": "application/json"}


@dataclass
class _Poll:
    """What one run of a view depended on, and how to answer while that holds."""

    since: datetime
    until: datetime
    probes: list[tuple[prepared[..., Any], tuple[Any, ...]]] = field(default_factory=list)
    digests: list[bytes] = field(default_factory=list)
    #: The digest of the query string of the polls to answer. None if the view is not a live one.
    query: bytes | None = None
    json: bytes = b""

    def holds(self, now: datetime) -> bool:
        if not self.since <= now < self.until:
            return False
        for probe, values in self.probes:
            probe.prefetch(*values, now)
        return self.digests == [_digest(probe(*values, now)) for probe, values in self.probes]


# By session, path and `query`, the oldest first.
_remembered: OrderedDict[tuple[str, str, bytes], _Poll] = OrderedDict()
_lock = threading.Lock()


def shortcut(get_response: Handler) -> Handler:
    """The middleware. It comes before those that load the session and the account, which have a probe too."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        is_script = request.method == "GET" and request.META.get("HTTP_HX_REQUEST") == "true"
        if not is_script or not (cookie := request.COOKIES.get(settings.SESSION_COOKIE_NAME)):
            return get_response(request)
        page, now = (row_key(cookie), request.path), clock.now()
        asked = (*page, _digest([request.META.get("QUERY_STRING", "")]))
        if (known := _remembered.get(asked)) and known.holds(now):
            return HttpResponse(known.json, status=200 if known.json else 204, headers=_HEADERS)
        poll = vars(request)["_poll"] = _Poll(now, now + _LIFE)
        response = get_response(request)
        with _lock:
            _remembered.pop(asked, None)
            if poll.query is not None and response.status_code in (200, 204):
                _remembered[(*page, poll.query)] = poll
            if len(_remembered) > _MOST_REMEMBERED:
                _remembered.popitem(last=False)
        return response

    return middleware


def is_watching(request: HttpRequest) -> bool:
    """False for a page's first load, where the functions below do nothing."""
    return "_poll" in vars(request)


def watch(request: HttpRequest, probe: prepared[..., Any], *values: Any) -> None:
    """Call before reading what the probe covers. It gets the time as one more value."""
    if poll := _of(request):
        poll.probes.append((probe, values))
        poll.digests.append(_digest(probe(*values, poll.since)))


def require(request: HttpRequest, probe: prepared[..., Any], *values: Any) -> None:
    """Like `watch`, for a row that has been read already. If it has gone since, nothing is remembered."""
    if poll := _of(request):
        watch(request, probe, *values)
        if poll.digests[-1] == _digest([]):
            poll.until = poll.since


def started_at(request: HttpRequest) -> datetime:
    return poll.since if (poll := _of(request)) else clock.now()


def changes_at(request: HttpRequest, moments: Iterable[datetime | None]) -> None:
    """Name the times at which the clock alone changes the answer. Past ones are ignored."""
    if poll := _of(request):
        poll.until = min([poll.until, *(each for each in moments if each and each > poll.since)])


def remember(request: HttpRequest, query: str, json: bytes = b"") -> None:
    """Answer later polls that have this query string with this JSON, or else with 204."""
    if poll := _of(request):
        poll.query, poll.json = _digest([query]), json


def _of(request: HttpRequest) -> _Poll | None:
    return vars(request).get("_poll")


def _digest(rows: list[Any]) -> bytes:
    return hashlib.sha256(repr(rows).encode()).digest()
