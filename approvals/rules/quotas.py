"""The caps on pending requests: `max_pending_per_runner` and `max_pending_per_run`."""

from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from django.db.models import Func, IntegerField, QuerySet

from approvals.models import ApprovalRequest
from approvals.states import Status
from approvals.transaction.lock import Locked
from core.errors import TooManyPending
from core.statements import prepared
from workspaces.models import Runner

# An upper bound on concurrent submissions, as each one needs a database connection.
_IN_FLIGHT = 1000
_NEVER = datetime.max.replace(tzinfo=UTC)


def require_room(tx: Locked) -> None:
    """Raise unless the runner and the run may each have one more pending request."""
    workspace = tx.policy.workspace
    (count,) = pending_of_runner(tx.run.runner_id, tx.now)
    if count + _IN_FLIGHT >= workspace.max_pending_per_runner:
        # Near the cap, the run's lock is not enough: the runner's other runs submit at the same time.
        list(Runner.objects.select_for_update(no_key=True).filter(pk=tx.run.runner_id).values_list("pk"))
        (count,) = pending_of_runner(tx.run.runner_id, tx.now)
    if count >= workspace.max_pending_per_runner:
        raise TooManyPending(f"This runner has {count} pending requests, which is max_pending_per_runner.")
    cap = workspace.max_pending_per_run
    if count >= cap and _pending_in_run(tx.run.id, tx.now)[0] >= cap:
        raise TooManyPending(f"This run has {cap} pending requests, which is max_pending_per_run.")


@prepared
def pending_of_runner(runner_id: int, now: datetime) -> QuerySet[Any, int]:
    return _count_pending(now).filter(runner_id=runner_id)


@prepared
def _pending_in_run(run_id: UUID, now: datetime) -> QuerySet[Any, int]:
    return _count_pending(now).filter(run_id=run_id)


def _count_pending(now: datetime) -> QuerySet[Any, int]:
    # Bound `due_at` on both sides, or PostgreSQL's generic query plan expects a third of all requests to match.
    pending = ApprovalRequest.objects.filter(status=Status.PENDING, due_at__gt=now, due_at__lt=_NEVER)
    return pending.values_list(Func(template="COUNT(*)", output_field=IntegerField()), flat=True)
