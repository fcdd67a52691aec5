"""The inbox, the unknown outcomes and the history."""

from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_safe

from approvals.models import ApprovalRequest
from approvals.queries import current, history, search
from approvals.queries.history import PAGE_SIZE
from approvals.queries.inbox import inbox_of
from approvals.rules import access
from approvals.states import Status
from core import clock
from core.errors import InvalidRequest
from core.text import storable
from secondkey.portal import history_filters, live, zones
from secondkey.portal.rows import rows
from secondkey.web.decorators import member_required
from workspaces.models import Member
from workspaces.policy import snapshot

_CALLS_FOR_TOOL_NAMES = 1000
_QUICK_TO_SORT = 500


@require_safe
@member_required()
def inbox(request: HttpRequest, member: Member) -> HttpResponse:
    live.watch_inbox(request, member)
    visible, now, policy = access.requests_for(member), clock.now(), snapshot.current(member.workspace_id)
    current.settle_some(visible)
    waiting, narrowed = inbox_of(member, policy, now), _narrowed(request, policy)
    totals = waiting.counts(**narrowed)
    mine = waiting.counts()[0] if narrowed else totals[0]
    counts = {"mine": mine, "unknown": current.with_status(visible, Status.UNKNOWN, now).count()}
    lists = [each.filter(**narrowed) for each in (waiting.mine, waiting.others)]
    firsts = [_most_urgent(each, total) for each, total in zip(lists, totals, strict=True)]

    def context() -> dict[str, Any]:
        every, split = rows([*firsts[0], *firsts[1]], waiting.progress), len(firsts[0])
        return {
            "counts": counts,
            "groups": [
                {"id": "mine", "title": "Waiting for me", "rows": every[:split], "total": totals[0]},
                {"id": "others", "title": "Waiting for others", "rows": every[split:], "total": totals[1]},
            ],
            "is_empty": not every,
            "is_filtered": bool(narrowed),
            "may_decide": access.may_decide_any(member),
            "own_runners": sorted(each.name for each in policy.runners.values() if not each.why_not_for(member)),
            "runners": _runner_names(policy),
            "tools": waiting.tools[:200],
            "public_url": settings.PUBLIC_URL,
        }

    shown = [
        [(each.id, each.digest, each.expires_at, waiting.progress.get(each.id)) for each in first] for first in firsts
    ]
    return live.respond(
        request,
        state=[counts, totals, shown],
        page="portal/inbox.html",
        update="portal/inbox_update.html",
        context=context,
        pin={"workspace": member.workspace.name},
    )


@require_safe
@member_required()
def next_request(request: HttpRequest, member: Member) -> HttpResponse:
    mine = inbox_of(member, snapshot.current(member.workspace_id), clock.now()).mine
    waiting, after = [str(pk) for pk in mine.values_list("id", flat=True)[:1000]], request.GET.get("after")
    # Onwards from a request that was skipped, or else from the top.
    following = waiting[waiting.index(after) + 1 :] if after in waiting else waiting
    first = following[0] if following else None
    return redirect(reverse("request", args=[first]) if first else reverse("inbox"))


@require_safe
@member_required()
def unknown(request: HttpRequest, member: Member) -> HttpResponse:
    visible, now = access.requests_for(member), clock.now()
    current.settle_some(visible)
    doubtful = current.with_status(visible, Status.UNKNOWN, now)
    page = history.page(doubtful, size=PAGE_SIZE, before=before(request, visible))
    mine, _ = inbox_of(member, snapshot.current(member.workspace_id), now).counts()
    counts = {"mine": mine, "unknown": doubtful.count()}
    disputed = history.page(history.contradicted(visible), size=PAGE_SIZE, before=None).requests
    context = {"rows": rows(page.requests), "older": page.older, "counts": counts, "disputed": rows(disputed)}
    return render(request, "portal/unknown.html", context)


@require_safe
@member_required()
def past(request: HttpRequest, member: Member) -> HttpResponse:
    visible, text = access.requests_for(member), request.GET.get("q", "")[:200].strip()
    given, zone = {name: request.GET.get(name, "").strip() for name in history_filters.NAMES}, zones.of_reader(request)
    current.settle_some(visible)
    context = {
        "text": text,
        "given": given,
        "zone": zone,
        "is_filtered": bool(text) or any(given.values()),
        "statuses": history_filters.STATUS_CHOICES,
        "runners": sorted({*_runner_names(snapshot.current(member.workspace_id)), given["runner"]} - {""}),
        "tools": sorted(set(visible.order_by("-created_at").values_list("tool", flat=True)[:_CALLS_FOR_TOOL_NAMES])),
    }
    try:
        found = history_filters.narrow(visible, given, zone)
        page = search.page(found, text, size=PAGE_SIZE, before=before(request, visible))
    except InvalidRequest as error:
        return render(request, "portal/history.html", context | {"error": error}, status=400)
    return render(request, "portal/history.html", context | {"rows": rows(page.requests), "older": page.older})


def before(request: HttpRequest, visible: QuerySet[ApprovalRequest]) -> ApprovalRequest | None:
    """The request at which the previous page stopped."""
    if not (cursor := request.GET.get("before")):
        return None
    try:
        return access.find(visible, UUID(cursor))
    except ValueError:
        raise InvalidRequest("before", "must be the id of a request.") from None


def _most_urgent(requests: QuerySet[ApprovalRequest], total: int) -> list[ApprovalRequest]:
    if total <= 0:
        return []
    return list(history.listed(current.by_deadline(requests) if total > _QUICK_TO_SORT else requests)[:PAGE_SIZE])


def _narrowed(request: HttpRequest, policy: snapshot.Policy) -> dict[str, object]:
    wanted: dict[str, object] = {"tool": storable(tool)} if (tool := request.GET.get("tool")) else {}
    if name := request.GET.get("runner"):
        wanted["runner_id"] = next((each.pk for each in policy.runners.values() if each.name == name), 0)
    return wanted


def _runner_names(policy: snapshot.Policy) -> list[str]:
    return sorted(runner.name for runner in policy.runners.values())
