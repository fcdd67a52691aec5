"""What reviewers do to a request. Each action ends on a page that says how the request really stands."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import wraps
from typing import TypeVar
from uuid import UUID

from django.contrib import messages
from django.db.models import TextChoices
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from approvals.actions import decide as decide_action
from approvals.actions import extend as extend_action
from approvals.actions import lift_hold, receipts
from approvals.actions.cancel import cancel_request
from approvals.actions.reveal import reveal_mask
from approvals.content import outcomes
from approvals.models import ApprovalRequest
from approvals.states import Decision, Outcome, Status
from approvals.transaction.lock import RequestConflict
from core.errors import DomainError, InvalidRequest
from secondkey.forms import once
from secondkey.portal import markup
from secondkey.web import passkeys
from secondkey.web.decorators import signed_in
from secondkey.web.http import View
from secondkey.web.membership import find, find_own_or
from workspaces.models import Member, Role

Choice = TypeVar("Choice", bound=TextChoices)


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
            once.refused(request)
            messages.error(request, f"That was not recorded. {explained(error)}")
        return redirect("request", id)

    return view


def explained(error: DomainError) -> str:
    """A message outlives the moment, so it says nothing about a request that could still change."""
    if isinstance(error, extend_action.DeadlineRefused):
        return error.for_people
    if isinstance(error, decide_action.ReasonRequired):
        return "Under Reason, tell the agent what to change."
    if not isinstance(error, RequestConflict):
        return error.detail
    if error.code == "still_running":
        return "The tool could still have been running."
    if error.code not in ("not_pending", "not_unknown"):
        return error.detail
    is_final = not error.request.is_open and error.request.status != Status.UNKNOWN
    return f"This request had already moved on. {outcomes.in_a_sentence(error.request) if is_final else ''}".strip()


def confirmed(decision: Decision) -> str:
    return "Your denial is recorded." if decision == Decision.DENY else "Your approval is recorded."


@action
def decide(request: HttpRequest, member: Member, approval: ApprovalRequest) -> str:
    if request.POST.get("decision") == "changes":
        return _ask_for_changes(approval, member, request.POST.get("reason", ""))
    decision, form = chosen(request, "decision", [*Decision]), request.POST
    decide_action.decide(
        approval,
        decision,
        by=member,
        digest=form.get("digest"),
        reason=form.get("reason", ""),
        signature=passkeys.signature(request),
    )
    return confirmed(decision)


def _ask_for_changes(approval: ApprovalRequest, member: Member, reason: str) -> str:
    decide_action.decide(approval, Decision.DENY, by=member, reason=reason, retry=True)
    return "You have asked for changes. The agent gets your words, and may make a new call."


@action
def extend(request: HttpRequest, member: Member, approval: ApprovalRequest) -> str:
    try:
        deadline = datetime.fromisoformat(request.POST.get("expires_at", ""))
    except ValueError:
        deadline = None
    if not deadline or deadline.tzinfo != UTC:
        raise InvalidRequest("deadline", "must be one of those that the page offers.")
    extend_action.extend(approval, deadline, by=member)
    return "The deadline is moved."


@action
def cancel(request: HttpRequest, member: Member, approval: ApprovalRequest) -> str:
    approval = cancel_request(approval, by=member)
    if approval.status == Status.UNKNOWN:
        return "The call had already started, so cancelling could not stop it."
    if approval.status != Status.CANCELLED:
        raise RequestConflict("not_pending", "The request had already ended.", approval)
    return "The request is cancelled."


@action
def lift(request: HttpRequest, member: Member, approval: ApprovalRequest) -> str:
    lift_hold.lift(approval, by=member)
    return "The hold is lifted. Policy will judge the next identical call afresh."


@action
def reconcile(request: HttpRequest, member: Member, approval: ApprovalRequest) -> str:
    outcome = chosen(request, "outcome", [Outcome.SUCCEEDED, Outcome.FAILED])
    receipts.reconcile(approval, outcome, by=member, note=request.POST.get("note", ""))
    return "Your finding is recorded."


@require_POST
@signed_in
def reveal(request: HttpRequest, id: UUID) -> HttpResponse:
    once.only_reads(request)
    member, approval = find_own_or(request, ApprovalRequest, id, Role.REVIEWER)
    mask = reveal_mask(approval, request.POST.get("address", ""), by=member, digest=request.POST.get("digest", ""))
    context = {"approval": approval, "mask": mask, "value": markup.revealed(mask.value)}
    return render(request, "portal/revealed.html", context)


def chosen(request: HttpRequest, field: str, choices: list[Choice]) -> Choice:
    for choice in choices:
        if request.POST.get(field) == choice:
            return choice
    raise InvalidRequest(field, f"must be {' or '.join(choices)}.")
