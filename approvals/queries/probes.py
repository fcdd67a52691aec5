"""Cheap queries whose rows change whenever a live page may have. Each takes the time as its last argument.

None compares the times or positions of changes, which a late commit would slip behind. They read counts that only
grow: of audit events, as every change has one, and of the inbox's changes.
"""

from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import Exists, F, Func, IntegerField, Q, QuerySet, Subquery

from approvals.models import ApprovalRequest, AskedTeam, InboxCounter
from approvals.models.open_index import OPEN_ANYWHERE
from approvals.queries import history
from approvals.rules import repeats
from approvals.states import LAPSED, Status
from audit.models import Event
from core.query_plans import without_index
from core.statements import prepared
from runs.models import Run
from workspaces.models import Workspace

#: How long after its own deadline a claim may still commit.
LATE_COMMIT = timedelta(minutes=2)
_FEW_LOOKALIKES = 20
_DECIDED = [each for each in Status if each != Status.PENDING and each not in LAPSED]


@prepared
def inbox(workspace_id: UUID, since: datetime, now: datetime) -> QuerySet[Any, Any]:
    """Also the last deadline that has passed `since`, which may have made an allowed call's outcome unknown."""
    counters = InboxCounter.objects.filter(workspace_id=workspace_id)
    changes = counters.values(sum=Func(F("changes"), function="SUM", output_field=IntegerField()))
    # This keeps the planner on the index of deadlines, where few have passed, and off the workspace's history.
    ours = ApprovalRequest.objects.filter(without_index(Q(workspace_id=workspace_id)))
    passed = ours.filter(OPEN_ANYWHERE, due_at__gt=since, due_at__lte=now).order_by("-due_at").values("due_at")[:1]
    return Workspace.objects.filter(pk=workspace_id).order_by().values_list(Subquery(changes), Subquery(passed))


@prepared
def request(request_id: UUID, now: datetime) -> QuerySet[Any, Any]:
    """Another request's expiry can end its run, so the whole run's deadlines count."""
    its = ApprovalRequest.objects.filter(pk=request_id)
    in_run = ApprovalRequest.objects.filter(run_id=Subquery(its.values("run_id")[:1]))
    return its.values_list(
        _count(Event.objects.filter(approval_id=request_id)),
        _first_overdue(in_run, now),
        *("changed_at", "repeats__status", "made_standing__uses", "made_standing__ended_at"),
    )


@prepared
def lookalikes(fingerprint: str, since: datetime, now: datetime) -> QuerySet[Any, Any]:
    """One more than a page shows, as the request itself is among them."""
    found = repeats.identical(fingerprint).filter(history.worth_knowing(since, now))
    return found.order_by("-created_at").values_list("pk", "status")[: history.LOOKALIKES_SHOWN + 1]


@prepared
def decided_lookalikes(fingerprint: str, since: datetime, now: datetime) -> QuerySet[Any, Any]:
    """With `inbox`, it stands in for `lookalikes` where that would read too many pending requests."""
    found = repeats.identical(fingerprint).filter(history.worth_knowing(since, now), status__in=_DECIDED)
    return found.order_by("-created_at").values_list("pk", "status")[: history.LOOKALIKES_SHOWN + 1]


def has_many_pending_lookalikes(fingerprint: str) -> bool:
    return repeats.identical(fingerprint).filter(status=Status.PENDING)[_FEW_LOOKALIKES:].exists()


@prepared
def run(run_id: UUID, now: datetime) -> QuerySet[Any, Any]:
    calls = ApprovalRequest.objects.filter(run_id=run_id)
    pending = calls.filter(status=Status.PENDING, due_at__gt=now)
    fields = ("status", "attempt", "restartable", "deadline")
    return Run.objects.filter(pk=run_id).values_list(_first_overdue(calls, now), Exists(pending), *fields)


@prepared
def page_of_calls(run_id: UUID, until: datetime, now: datetime) -> QuerySet[Any, Any]:
    """A run's latest calls, or the page of them that follows the one made at `until`."""
    calls = ApprovalRequest.objects.filter(run_id=run_id, created_at__lte=until)
    newest = calls.order_by("-created_at", "-id").values("pk")
    events = Event.objects.filter(approval_id__in=newest[: history.PAGE_SIZE + 1])
    return Run.objects.filter(pk=run_id).values_list(Subquery(newest[:1]), _count(events))


@prepared
def asked_calls(run_id: UUID, now: datetime) -> QuerySet[Any, Any]:
    """The calls of a person's run that any team is asked about, for a reviewer who sees only such calls."""
    asked = AskedTeam.objects.filter(request__run_id=run_id)
    events = Event.objects.filter(approval_id__in=asked.values("request_id"))
    return Run.objects.filter(pk=run_id).values_list(_count(events), _count(asked.filter(since__lte=now)))


def _first_overdue(calls: QuerySet[ApprovalRequest], now: datetime) -> Subquery:
    return Subquery(calls.filter(due_at__lte=now).order_by("due_at").values("due_at")[:1])


def _count(rows: QuerySet[Any]) -> Subquery:
    return Subquery(rows.values(count=Func(template="COUNT(*)", output_field=IntegerField())))
