"""Calls that still count although they can no longer run: they are overdue, or their run is closing.

They must stop counting even while the sweeps are stopped. Merely leaving their shares out would not do, as a claim that
beat its deadline may be about to commit. So they are closed, each run under its own lock.
"""

import time
from datetime import datetime
from uuid import UUID

from django.db.models import Case, Exists, OuterRef, QuerySet, Subquery, When

from approvals.models import ApprovalRequest
from approvals.models.open_index import OPEN_ANYWHERE
from approvals.transaction.lock import close_one_batch
from core import clock
from core.statements import prepared
from runs.models import Run

_MOST_SECONDS = 3.0
_FOUND_AT_ONCE = 20


def exists(workspace_id: UUID) -> bool:
    return bool(_runs(workspace_id, clock.now()))


def clear(workspace_id: UUID) -> bool:
    """Call outside any transaction. Returns False if its time ran out first."""
    now, stop_at = clock.now(), time.monotonic() + _MOST_SECONDS
    while runs := _runs(workspace_id, now):
        for run_id in runs:
            if time.monotonic() > stop_at:
                return False
            close_one_batch(run_id)
    return True


def _runs(workspace_id: UUID, now: datetime) -> set[UUID]:
    _closing.prefetch(workspace_id)
    return {*_overdue(workspace_id, now), *_closing(workspace_id)}


def _counting_in(run: OuterRef) -> QuerySet[ApprovalRequest]:
    return ApprovalRequest.objects.filter(run_id=run, due_at__isnull=False, is_counted=True, claimed_at=None)


@prepared
def _overdue(workspace_id: UUID, now: datetime) -> QuerySet[ApprovalRequest, UUID]:
    """The overdue call need not be the one that counts: its expiry can end its run, and so cancel the others."""
    counting = _counting_in(OuterRef("run_id"))
    # The CASE keeps the planner on the index of deadlines: off the workspace's history, and off all that counts.
    ours = Case(When(workspace_id=workspace_id, then=Subquery(counting.values("attempt")[:1])))
    overdue = ApprovalRequest.objects.alias(ours=ours).filter(OPEN_ANYWHERE, ours__isnull=False, due_at__lte=now)
    return overdue.values_list("run_id", flat=True)[:_FOUND_AT_ONCE]


@prepared
def _closing(workspace_id: UUID) -> QuerySet[Run, UUID]:
    ours = Case(When(workspace_id=workspace_id, then=Exists(_counting_in(OuterRef("pk")))))  # for the planner, as above
    closing = Run.objects.alias(ours=ours).filter(is_closing=True, ours=True)
    return closing.values_list("pk", flat=True)[:_FOUND_AT_ONCE]
