"""Calls that still count although they can no longer run: they are overdue, or their run is closing.

They must stop counting even while the sweeps are stopped. Merely leaving their shares out would not do, as a claim that
beat its deadline may be about to commit. So they are closed, each run under its own lock.
"""

import time
from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from approvals.models import ApprovalRequest, Share
from approvals.models.open_index import OPEN_ANYWHERE
from approvals.transaction.lock import close_one_batch
from core import clock, statements
from core.query_plans import without_index
from core.statements import prepared
from runs.models import Run

EVERYTHING = Q()
_MOST_SECONDS = 3.0
_RUNS_AT_ONCE = 500


def may_exist(workspace_id: UUID) -> bool:
    # In this order, as an expiry can turn an overdue run into a closing one between the two.
    queries: list[Any] = [(_any_overdue, (workspace_id, clock.now())), (_any_closing, (workspace_id,))]
    return any(statements.together(queries))


def in_totals(keys: Collection[str]) -> Q:
    return Q(Exists(Share.objects.filter(request=OuterRef("pk"), total_id__in=keys)))


def clear(workspace_id: UUID, matching: Q = EVERYTHING) -> bool:
    """Close batches of overdue and closing runs until none of their `matching` calls still counts.

    Call outside any transaction. Returns False if its time ran out first.
    """
    stop_at = time.monotonic() + _MOST_SECONDS
    counts = matching & Q(is_counted=True, claimed_at=None)
    # A plain filter could lead the planner through a workspace's history, or all of a runner's open calls.
    counting = ApprovalRequest.objects.filter(without_index(counts), due_at__isnull=False)
    # By run, as an overdue call need not be the one that counts: its expiry can end its run, and so cancel the others.
    for run_id in _runs_with(counting, workspace_id):
        while True:
            if time.monotonic() > stop_at:
                return False
            if close_one_batch(run_id) or not counting.filter(run_id=run_id).exists():
                break
    return True


def _runs_with(calls: QuerySet[ApprovalRequest], workspace_id: UUID) -> Iterator[UUID]:
    """The overdue and closing runs that have any of these calls.

    With a join or DISTINCT, old statistics would make PostgreSQL read every open request.
    """
    runs = list({*_overdue(workspace_id, clock.now()), *_closing(workspace_id)})
    for start in range(0, len(runs), _RUNS_AT_ONCE):
        in_these = calls.filter(run_id__in=runs[start : start + _RUNS_AT_ONCE])
        yield from set(in_these.values_list("run_id", flat=True))


def _overdue(workspace_id: UUID, now: datetime) -> QuerySet[ApprovalRequest, UUID]:
    requests = ApprovalRequest.objects.filter(without_index(Q(workspace_id=workspace_id)))
    return requests.filter(OPEN_ANYWHERE, due_at__lte=now).values_list("run_id", flat=True)


def _closing(workspace_id: UUID) -> QuerySet[Run, UUID]:
    runs = Run.objects.filter(without_index(Q(workspace_id=workspace_id)))
    return runs.filter(is_closing=True).values_list("pk", flat=True)


@prepared
def _any_overdue(workspace_id: UUID, now: datetime) -> QuerySet[Any, UUID]:
    return _overdue(workspace_id, now)[:1]


@prepared
def _any_closing(workspace_id: UUID) -> QuerySet[Any, UUID]:
    return _closing(workspace_id)[:1]
