"""What reviewers do to a request. Each action ends on a page that says how the request really stands."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import TypeVar
from uuid import UUID

from django.contrib import messages
from django.db.models import TextChoices
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from approvals import access, decisions, history, holds, lifecycle, previews, receipts, showing
from approvals.locking import RequestConflict
from approvals.models import ApprovalRequest
from approvals.states import Decision, Outcome, Status
from core.errors import DomainError, InvalidRequest
from secondkey.portal import markup, outcomes
from secondkey.portal.membership import View, find, member_required, signed_in
from secondkey.portal.rows import Row, rows
from secondkey.portal.views.lists import PAGE_SIZE
from workspaces.models import Member, Role

Choice = TypeVar("Choice", bound=TextChoices)
_MOST_AT_ONCE = 4 * PAGE_SIZE


def action(act: Callable[[HttpRequest, Member, ApprovalRequest], str]) -> View:
    """`act` returns the words that confirm it. They are not shown as a success, which would read as "it ran"."""

    @require_POST
    @signed_in
    @wraps(act)
    def view(request: HttpRequest, id: UUID) -> HttpResponse:
        member, approval = find(request, ApprovalRequest, id)
        try:
            messages.info(request, act(request, member, approval))
        except (RequestConflict, InvalidRequest) as error:
            messages.error(request, f"That was not recorded. {explained(error)}")
        return redirect("request", id)

    return view


def explained(error: DomainError) -> str:
    if isinstance(error, RequestConflict) and error.code in ("not_pending", "not_unknown"):
        return f"This request had already moved on. {outcomes.in_a_sentence(error.request)}"
    return error.detail


def confirmed(approval: ApprovalRequest, decision: Decision) -> str:
    if decision == Decision.DENY:
        return "Your denial is recorded."
    short = " It still needs other votes." if approval.status == Status.PENDING else ""
    return f"Your approval is recorded.{short}"


@action
def decide(request: HttpRequest, member: Member, approval: ApprovalRequest) -> str:
    decision, form = _chosen(request, "decision", [*Decision]), request.POST
    approval = decisions.decide(approval, decision, by=member, digest=form.get("digest"), reason=form.get("reason", ""))
    return confirmed(approval, decision)


@action
def cancel(request: HttpRequest, member: Member, approval: ApprovalRequest) -> str:
    approval = lifecycle.cancel(approval, by=member)
    if approval.status == Status.UNKNOWN:
        return "The call had already started, so cancelling could not stop it."
    if approval.status != Status.CANCELLED:
        raise RequestConflict("not_pending", "The request had already ended.", approval)
    return "The request is cancelled."


@action
def lift(request: HttpRequest, member: Member, approval: ApprovalRequest) -> str:
    holds.lift(approval, by=member)
    return "The hold is lifted. Policy will judge the next identical call afresh."


@action
def reconcile(request: HttpRequest, member: Member, approval: ApprovalRequest) -> str:
    outcome = _chosen(request, "outcome", [Outcome.SUCCEEDED, Outcome.FAILED])
    receipts.reconcile(approval, outcome, by=member, note=request.POST.get("note", ""))
    return "Your finding is recorded."


@require_POST
@signed_in
def reveal(request: HttpRequest, id: UUID) -> HttpResponse:
    member, approval = find(request, ApprovalRequest, id, Role.REVIEWER)
    mask = showing.reveal(approval, request.POST.get("address", ""), by=member, digest=request.POST.get("digest", ""))
    context = {"approval": approval, "mask": mask, "value": markup.spans(previews.split_revealed(mask.value))}
    return render(request, "portal/revealed.html", context)


@dataclass(frozen=True)
class Result:
    row: Row
    is_recorded: bool
    words: str


@require_POST
@member_required(Role.REVIEWER)
def decide_several(request: HttpRequest, member: Member) -> HttpResponse:
    decision, digests = _chosen(request, "decision", [*Decision]), _picked(request)
    picked = history.listed(access.requests_for(member).filter(pk__in=digests)).order_by("expires_at", "id")
    answers = {}
    for row in rows(picked):
        answers[row.approval.id] = _decide_row(row, decision, member, digests[row.approval.id], request)
    results = [Result(row, *answers[row.approval.id]) for row in rows(picked.all())]
    recorded = sum(each.is_recorded for each in results)
    context = {"results": results, "recorded": recorded, "total": len(digests), "absent": len(digests) - len(results)}
    return render(request, "portal/results.html", context | {"decision": decision})


def _decide_row(row: Row, decision: Decision, member: Member, digest: str, request: HttpRequest) -> tuple[bool, str]:
    approval = row.approval
    # With another digest or status, the decision itself says what went wrong.
    if (
        decision == Decision.APPROVE
        and not row.is_whole
        and approval.status == Status.PENDING
        and digest == approval.digest
    ):
        return False, "There is more to this call than its row shows. Open it to approve."
    try:
        approval = decisions.decide(approval, decision, by=member, digest=digest, reason=request.POST.get("reason", ""))
    except DomainError as error:
        return False, explained(error)
    return True, confirmed(approval, decision)


def _picked(request: HttpRequest) -> dict[UUID, str]:
    """Each ticked row's id, with the digest that it was drawn with."""
    picks = [each.partition(":") for each in request.POST.getlist("pick")]
    if not 0 < len(picks) <= _MOST_AT_ONCE:
        raise InvalidRequest("selection", f"must hold from 1 to {_MOST_AT_ONCE} requests.")
    try:
        return {UUID(pk): digest for pk, _, digest in picks}
    except ValueError:
        raise InvalidRequest("selection", "holds something that is not a request's id.") from None


def _chosen(request: HttpRequest, field: str, choices: list[Choice]) -> Choice:
    for choice in choices:
        if request.POST.get(field) == choice:
            return choice
    raise InvalidRequest(field, f"must be {' or '.join(choices)}.")
