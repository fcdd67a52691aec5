"""Searching the audit log, and downloading it."""

import json
from datetime import tzinfo
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.views.decorators.http import require_GET, require_safe

from audit import exports, filters, sealing, seals, signing
from audit.models import Checkpoint, Event
from audit.names import EventName
from audit.sentences import parse, printable, sentence
from core import periods
from core.errors import InvalidRequest, NotFound
from secondkey.portal import zones
from secondkey.web.decorators import member_required
from secondkey.web.downloads import TEXT, download, streamed
from workspaces.models import Member, Role

PAGE_SIZE = 50
# One page reads this many candidates at most, and then offers to go on.
SEARCHED_BATCHES, BATCH_SIZE = 40, 500
_DETAIL_CHARS = 10_000
_EVENT_CHOICES = sorted({*EventName, *(f"{name.split('.')[0]}.*" for name in EventName)})


@require_safe
@member_required(Role.AUDITOR)
def search(request: HttpRequest, member: Member) -> HttpResponse:
    given = _given(request)
    context: dict[str, Any] = {"given": given, "names": _EVENT_CHOICES, "zones": periods.zones().values()}
    try:
        chosen = filters.parse(given)
        found = chosen.candidates(member.workspace_id).select_related("shared").order_by("-position")
        if before := request.GET.get("before"):
            if not before.isdecimal() or len(before) > 18:
                raise InvalidRequest("before", "must be a whole number.")
            found = found.filter(position__lt=int(before))
    except InvalidRequest as error:
        return render(request, "portal/audit/search.html", context | {"error": error}, status=400)
    page, older = _page(found, chosen)
    indexes = seals.indexes(member.workspace_id, [event.position for event in page])
    context |= {
        "zone": str(chosen.zone),
        "is_filtered": bool(chosen.given.keys() - {"tz"}),
        "rows": [_row(event, indexes.get(event.position), chosen.zone) for event in page],
        "older": older,
    }
    return render(request, "portal/audit/search.html", context)


@require_GET
@member_required(Role.AUDITOR)
def selection(request: HttpRequest, member: Member, form: str) -> HttpResponseBase:
    chosen, name = filters.parse(_given(request)), file_name(member, f"selection.{form}")
    return streamed(lambda: exports.selection(member.workspace_id, chosen, form, by=member.actor), name)


@require_safe
@member_required(Role.AUDITOR)
def export(request: HttpRequest, member: Member) -> HttpResponse:
    context = {"head": sealing.checkpoint(member.workspace_id), "keys": signing.verifier_keys(member.workspace_id)}
    return render(request, "portal/audit/export.html", context)


@require_GET
@member_required(Role.AUDITOR)
def sealed_log(request: HttpRequest, member: Member, size: int) -> HttpResponseBase:
    name = file_name(member, f"events-{size}.jsonl")
    return streamed(lambda: exports.sealed_log(member.workspace_id, size, by=member.actor), name)


@require_safe
@member_required(Role.AUDITOR)
def checkpoint(request: HttpRequest, member: Member, size: int) -> HttpResponseBase:
    if not (found := Checkpoint.objects.filter(workspace_id=member.workspace_id, size=size).order_by("id").last()):
        raise NotFound("There is no checkpoint of this size.")
    return download(HttpResponse(found.note, content_type=TEXT), file_name(member, f"checkpoint-{size}.txt"))


@require_safe
@member_required(Role.AUDITOR)
def keys(request: HttpRequest, member: Member) -> HttpResponseBase:
    response = HttpResponse(signing.verifier_keys(member.workspace_id), content_type=TEXT)
    return download(response, file_name(member, "keys.txt"))


def file_name(member: Member, name: str) -> str:
    """Downloads from two workspaces must not be mistaken for each other."""
    return f"{member.workspace.name}-{name}"


def _given(request: HttpRequest) -> dict[str, str]:
    given = {name: request.GET.get(name, "") for name in filters.FIELDS}
    return given | {"tz": given["tz"].strip() or str(zones.of_reader(request))}


def _page(candidates: QuerySet[Event], chosen: filters.Filter) -> tuple[list[Event], int | None]:
    """The newest events that fit, and the `before` of the next page if there may be one."""
    page: list[Event] = []
    rest, size = candidates, PAGE_SIZE + 1
    for _ in range(SEARCHED_BATCHES):
        batch = list(rest[:size])
        page += (event for event in batch if chosen.fits(event.leaf))
        if len(page) > PAGE_SIZE:
            return page[:PAGE_SIZE], page[PAGE_SIZE - 1].position
        if len(batch) < size:
            return page, None
        rest, size = candidates.filter(position__lt=batch[-1].position), BATCH_SIZE
    return page, batch[-1].position


def _row(stored: Event, index: int | None, zone: tzinfo) -> dict[str, Any]:
    event = parse(stored.leaf)
    detail = "\n".join(map(printable, json.dumps(event, indent=2, ensure_ascii=False).split("\n")))
    return {
        "stored": stored,
        "at": f"{stored.at.astimezone(zone):%Y-%m-%d %H:%M:%S}",
        "sentence": sentence(event),
        "detail": detail[:_DETAIL_CHARS],
        "is_cut": len(detail) > _DETAIL_CHARS,
        "line": None if index is None else index + 1,
    }
