"""What waits for a person, in a fixed number of queries however much of it there is."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import reduce
from operator import or_
from uuid import UUID

from django.db.models import Case, Q, QuerySet, When

from approvals.models import ApprovalRequest, Vote
from approvals.queries import current
from approvals.rules import access, escalation
from approvals.rules.permissions import Permissions, could_approve, could_be_kept_for_later
from approvals.rules.quorum import Panel
from approvals.states import Status
from workspaces.models import Member
from workspaces.policy import staffing
from workspaces.policy.snapshot import Policy

_MOST_UNRECORDED = 100


@dataclass(frozen=True)
class Progress:
    """As in "1 of 2": the approvals that count so far, and the smallest total that would approve the request."""

    votes: int
    quorum: int


@dataclass(frozen=True)
class Inbox:
    """Pending requests, the soonest deadline first. `mine` are those that still need the member's approval."""

    mine: QuerySet[ApprovalRequest]
    others: QuerySet[ApprovalRequest]
    # Only for requests that have a vote.
    progress: dict[UUID, Progress]


def inbox_of(member: Member, policy: Policy, now: datetime) -> Inbox:
    pending = current.with_status(access.requests_for(member), Status.PENDING, now)
    votes: dict[ApprovalRequest, list[Vote]] = defaultdict(list)
    for vote in Vote.objects.filter(request__in=pending).select_related("request__run"):
        votes[vote.request].append(vote)
    distinct = list(pending.values_list("requirements", flat=True).distinct())
    if overlapping := [stored for stored in distinct if could_be_kept_for_later(member, stored)]:
        for request in pending.filter(reduce(or_, (Q(requirements=each) for each in overlapping))).select_related(
            "run"
        ):
            votes.setdefault(request, [])
    progress, needed, done = {}, list[UUID](), list[UUID]()
    for request, cast in votes.items():
        panel = Panel.of(request, request.run, policy, now)
        approvers = panel.approvers(cast)
        if cast:
            more = staffing.fewest_votes(panel.missing(approvers))
            progress[request.pk] = Progress(len(approvers), len(approvers) + more)
        (needed if Permissions(member, request, panel, approvers).is_needed else done).append(request.pk)
    mine = (could_approve(member, distinct, now) & ~Q(pk__in=done)) | Q(pk__in=needed)
    pending = pending.order_by("due_at", "id")
    return Inbox(pending.filter(mine), pending.exclude(mine), progress)


def next_escalation(workspace_id: UUID, now: datetime) -> datetime | None:
    """A time until which no escalation changes anyone's inbox."""
    # The CASE keeps the planner on the index of escalations, and off all that is pending.
    ours = Case(When(workspace_id=workspace_id, status=Status.PENDING, then=1))
    escalating = ApprovalRequest.objects.alias(ours=ours).filter(ours=1, due_at__isnull=False).order_by("escalate_at")
    times = list(escalating.filter(escalate_at__gt=now).values_list("escalate_at", flat=True)[:1])
    # While the sweeps are stopped, `escalate_at` stays at a request's first escalation, and hides its later ones.
    unrecorded = list(escalating.filter(escalate_at__lte=now)[:_MOST_UNRECORDED])
    if len(unrecorded) == _MOST_UNRECORDED:
        return now + timedelta.resolution
    times += [at for each in unrecorded for at, _ in escalation.steps(each) if at > now]
    return min(filter(None, times), default=None)
