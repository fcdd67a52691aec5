"""Lists, paged by position rather than offset, so that a page costs the same however long the list is."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, TypedDict, TypeVar
from urllib.parse import urlencode, urlsplit
from uuid import UUID

from django.conf import settings
from django.db.models import Q, QuerySet
from django.http import HttpRequest

from approvals.models import ApprovalRequest, ResumeCommand
from core.errors import InvalidRequest
from secondkey.api.answer_types import Url


class Page(TypedDict):
    results: list[Any]
    next: Url | None


M = TypeVar("M", ApprovalRequest, ResumeCommand)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def after(rows: QuerySet[M], cursor: str, *, newest_first: bool) -> QuerySet[M]:
    sign, past = ("-", "lt") if newest_first else ("", "gt")
    rows = rows.order_by(f"{sign}created_at", f"{sign}id")
    if not cursor:
        return rows
    try:
        micros, _, last = cursor.partition(".")
        at, last_id = _EPOCH + int(micros) * _MICROSECOND, UUID(last)
    except (ValueError, OverflowError):
        raise InvalidRequest("cursor", "must come from the `next` of an earlier page.") from None
    beyond = Q(**{f"created_at__{past}": at}) | Q(**{f"id__{past}": last_id})
    return rows.filter(beyond, **{f"created_at__{past}e": at})


def page(request: HttpRequest, rows: Sequence[M], results: list[Any]) -> Page:
    """`results` are the first of `rows`, rendered. If rows are left over, there is a next page."""
    if len(rows) == len(results):
        return {"results": results, "next": None}
    last = rows[len(results) - 1]
    cursor = f"{(last.created_at - _EPOCH) // _MICROSECOND}.{last.id.hex}"
    query = {name: value for name, value in request.GET.items() if name != "wait"} | {"cursor": cursor}
    # The link must work from where the caller is, which may be a private address.
    host = request.META.get("HTTP_HOST")
    is_public = not host or host == urlsplit(settings.PUBLIC_URL).netloc
    origin = settings.PUBLIC_URL if is_public else f"{request.scheme}://{host}"
    return {"results": results, "next": f"{origin}{request.path}?{urlencode(query)}"}
