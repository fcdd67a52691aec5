"""Calls that still count although they can no longer run: they are overdue, or their run is closing.

They must stop counting even while the sweeps are stopped. Merely leaving their shares out would not do, as a claim that
beat its deadline may be about to commit. So they are closed, each run under its own lock.
"""

import time
from collections.abc import Collection
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Case, Exists, OuterRef, Q, QuerySet, Value, When

from approvals.models import ApprovalRequest, Share
from approvals.models.open_index import OPEN_ANYWHERE
from approvals.transaction.lock import close_one_batch
from core import clock, statements
from core.statements import prepared
from runs.models import Run

EVERYTHING = Q()
_MOST_SECONDS = 3.0
_CALLS_AT_ONCE = 200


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
    counting = ApprovalRequest.objects.filter(matching, due_at__isnull=False, is_counted=True, claimed_at=None)
    # By run, as an overdue call need not be the one that counts: its expiry can end its run, and so cancel the others.
    # Two queries, as an OR would make the planner read every open request.
    for backlog in (_overdue(workspace_id, clock.now()), _closing(workspace_id)):
        while runs := set(counting.filter(run_id__in=backlog).values_list("run_id", flat=True)[:_CALLS_AT_ONCE]):
            for run_id in runs:
                if time.monotonic() > stop_at:
                    return False
                close_one_batch(run_id)
    return True


def _is_in(workspace_id: UUID) -> Case:
    """A plain filter would lead the planner through the workspace's whole history."""
    return Case(When(workspace_id=workspace_id, then=Value(1)), default=Value(0))


def _overdue(workspace_id: UUID, now: datetime) -> QuerySet[ApprovalRequest, UUID]:
    requests = ApprovalRequest.objects.alias(ours=_is_in(workspace_id))
    return requests.filter(OPEN_ANYWHERE, ours=1, due_at__lte=now).values_list("run_id", flat=True)


def _closing(workspace_id: UUID) -> QuerySet[Run, UUID]:
    return Run.objects.alias(ours=_is_in(workspace_id)).filter(is_closing=True, ours=1).values_list("pk", flat=True)


@prepared
def _any_overdue(workspace_id: UUID, now: datetime) -> QuerySet[Any, UUID]:
    return _overdue(workspace_id, now)[:1]


@prepared
def _any_closing(workspace_id: UUID) -> QuerySet[Any, UUID]:
    return _closing(workspace_id)[:1]
