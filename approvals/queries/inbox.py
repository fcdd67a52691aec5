"""What waits for a person, in a fixed number of queries however much of it there is."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import reduce
from operator import or_
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from approvals.models import ApprovalRequest, Vote
from approvals.queries import current
from approvals.rules import access, escalation
from approvals.rules.permissions import Permissions, could_approve, could_approve_all, could_be_kept_for_later
from approvals.rules.quorum import Panel
from approvals.states import Status
from core.query_plans import without_index
from workspaces.models import Member
from workspaces.policy import staffing
from workspaces.policy.snapshot import Policy

_MOST_UNRECORDED = 100


@dataclass(frozen=True)
class Progress:
    """As in "1 of 2": the approvals that count so far, and the smallest total that would approve the request."""

    votes: int
    quorum: int


class _Kind(NamedTuple):
    """How many pending requests have these requirements, this tool and this runner."""

    requirements: list[Any]
    tool: str
    runner_id: int
    with_votes: int
    size: int


@dataclass(frozen=True)
class Inbox:
    """Pending requests, the soonest deadline first. `mine` are those that still need the member's approval."""

    mine: QuerySet[ApprovalRequest]
    others: QuerySet[ApprovalRequest]
    # Only for requests that have a vote.
    progress: dict[UUID, Progress]
    _member: Member
    _kinds: list[_Kind]
    # The requests that were judged one by one, and whether each is in `mine`.
    _judged: dict[ApprovalRequest, bool]

    @property
    def tools(self) -> list[str]:
        return sorted({kind.tool for kind in self._kinds})

    def counts(self, **equal: Any) -> tuple[int, int]:
        """The sizes of `mine` and `others`, optionally for one `tool` or `runner_id`. It seldom takes a query."""

        def matches(each: _Kind | ApprovalRequest) -> bool:
            return all(getattr(each, name) == value for name, value in equal.items())

        kinds = [(kind, could_approve_all(self._member, kind.requirements)) for kind in self._kinds if matches(kind)]
        mine = sum(kind.size for kind, is_mine in kinds if is_mine)
        for request, is_needed in self._judged.items():
            if matches(request) and (counted := could_approve_all(self._member, request.requirements)) is not None:
                mine += is_needed - counted
        if mixed := _distinct(kind for kind, is_mine in kinds if is_mine is None):
            mine += self.mine.filter(_with_any(mixed), **equal).count()
        return mine, sum(kind.size for kind, _ in kinds) - mine


def inbox_of(member: Member, policy: Policy, now: datetime) -> Inbox:
    pending = current.with_status(access.requests_for(member), Status.PENDING, now)
    # Usually the only query that reads all of them.
    sizes = {"with_votes": Count("id", filter=Exists(Vote.objects.filter(request=OuterRef("pk")))), "size": Count("*")}
    kinds = [_Kind(*each) for each in pending.values_list("requirements", "tool", "runner_id").annotate(**sizes)]
    votes: dict[ApprovalRequest, list[Vote]] = defaultdict(list)
    if any(kind.with_votes for kind in kinds):
        for vote in Vote.objects.filter(request__in=pending).select_related("request__run"):
            votes[vote.request].append(vote)
    distinct = _distinct(kinds)
    if overlapping := [stored for stored in distinct if could_be_kept_for_later(member, stored)]:
        for request in pending.filter(_with_any(overlapping)).select_related("run"):
            votes.setdefault(request, [])
    progress, judged = {}, {}
    for request, cast in votes.items():
        panel = Panel.of(request, request.run, policy, now)
        approvers = panel.approvers(cast)
        if cast:
            more = staffing.fewest_votes(panel.missing(approvers))
            progress[request.pk] = Progress(len(approvers), len(approvers) + more)
        judged[request] = Permissions(member, request, panel, approvers).is_needed
    needed, done = ([each.pk for each in judged if judged[each] == wanted] for wanted in (True, False))
    mine = (could_approve(member, distinct, now) & ~Q(pk__in=done)) | Q(pk__in=needed)
    pending = pending.order_by("due_at", "id")
    return Inbox(pending.filter(mine), pending.exclude(mine), progress, member, kinds, judged)


def _distinct(kinds: Iterable[_Kind]) -> list[list[Any]]:
    return list({repr(kind.requirements): kind.requirements for kind in kinds}.values())


def _with_any(requirements: list[list[Any]]) -> Q:
    return reduce(or_, (Q(requirements=each) for each in requirements))


def next_escalation(workspace_id: UUID, now: datetime) -> datetime | None:
    """A time until which no escalation changes anyone's inbox."""
    # This keeps the planner on the index of escalations, and off all that is pending.
    ours = without_index(Q(workspace_id=workspace_id, status=Status.PENDING))
    escalating = ApprovalRequest.objects.filter(ours, due_at__isnull=False).order_by("escalate_at")
    # While the sweeps are stopped, `escalate_at` stays at a request's first escalation, and hides its later ones.
    # Read these first: a sweep between the two queries moves a request from this one's rows to the next one's.
    unrecorded = list(escalating.filter(escalate_at__lte=now)[:_MOST_UNRECORDED])
    if len(unrecorded) == _MOST_UNRECORDED:
        return now + timedelta.resolution
    times = list(escalating.filter(escalate_at__gt=now).values_list("escalate_at", flat=True)[:1])
    times += [at for each in unrecorded for at, _ in escalation.steps(each) if at > now]
    return min(filter(None, times), default=None)
