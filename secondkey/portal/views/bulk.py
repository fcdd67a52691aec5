"""Deciding several rows of the inbox at once, and the page of results."""

import secrets
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods

from approvals.actions.decide import decide
from approvals.models import ApprovalRequest
from approvals.queries import history
from approvals.rules import access
from approvals.states import Decision, Status
from core.errors import DomainError, InvalidRequest
from secondkey.portal.rows import Row, rows
from secondkey.portal.views.actions import chosen, explained
from secondkey.web.decorators import member_required
from workspaces.models import Member, Role

_MOST_AT_ONCE = 4 * history.PAGE_SIZE
# The latest results stay in the session, so that a reload or Back shows them without deciding again.
_SESSION_KEY = "bulk_results"
_RESULTS_KEPT = 10


@dataclass(frozen=True)
class Result:
    row: Row
    # Why the decision was not recorded, or "" if it was.
    refusal: str


@require_http_methods(["GET", "HEAD", "POST"])
@member_required()
def decide_several(request: HttpRequest, member: Member) -> HttpResponse:
    if not access.may_decide_any(member):
        access.require_role(member, Role.REVIEWER)
    kept: list[dict[str, Any]] = request.session.get(_SESSION_KEY, [])
    filters = {name: request.GET[name] for name in ("runner", "tool") if request.GET.get(name)}
    query = {"workspace": member.workspace.name, **filters}
    if request.method == "POST":
        batch = _decide(request, member)
        request.session[_SESSION_KEY] = [batch, *kept][:_RESULTS_KEPT]
        return redirect(reverse("decide_several", query=query | {"results": batch["id"]}))
    inbox_url = reverse("inbox", query=query)
    for batch in kept:
        if batch["id"] == request.GET.get("results"):
            return render(request, "portal/results.html", _results(batch, member) | {"inbox_url": inbox_url})
    return redirect(inbox_url)


def _decide(request: HttpRequest, member: Member) -> dict[str, Any]:
    decision, digests = chosen(request, "decision", [*Decision]), _picked(request)
    reason = request.POST.get("reason", "")
    refusals = {
        str(row.approval.id): _decide_row(row, decision, member, digests[row.approval.id], reason)
        for row in rows(_listed(member, list(digests)))
    }
    return {"id": secrets.token_hex(8), "decision": decision.value, "total": len(digests), "refusals": refusals}


def _decide_row(row: Row, decision: Decision, member: Member, digest: str, reason: str) -> str:
    """Why the decision was refused, or ""."""
    approval = row.approval
    # With another digest or status, the decision itself says what went wrong.
    is_as_shown = approval.status == Status.PENDING and digest == approval.digest
    if decision == Decision.APPROVE and is_as_shown and not row.is_whole:
        why = "It is identical to another call." if row.is_repeat else "There is more to this call than its row shows."
        return f"{why} Open it to approve."
    try:
        decide(approval, decision, by=member, digest=digest, reason=reason)
    except DomainError as error:
        return explained(error)
    return ""


def _results(batch: dict[str, Any], member: Member) -> dict[str, Any]:
    refusals = batch["refusals"]
    results = [Result(row, refusals[str(row.approval.id)]) for row in rows(_listed(member, list(refusals)))]
    return {
        "results": results,
        "decision": batch["decision"],
        "total": batch["total"],
        "recorded": sum(not each.refusal for each in results),
        "absent": batch["total"] - len(results),
    }


def _listed(member: Member, ids: list[UUID]) -> QuerySet[ApprovalRequest]:
    return history.listed(access.requests_for(member).filter(pk__in=ids)).order_by("expires_at", "id")


def _picked(request: HttpRequest) -> dict[UUID, str]:
    """Each ticked row's id, with the digest that it was drawn with."""
    picks = [each.partition(":") for each in request.POST.getlist("pick")]
    if not 0 < len(picks) <= _MOST_AT_ONCE:
        raise InvalidRequest("selection", f"must hold from 1 to {_MOST_AT_ONCE} requests.")
    try:
        return {UUID(pk): digest for pk, _, digest in picks}
    except ValueError:
        raise InvalidRequest("selection", "holds something that is not a request's id.") from None
