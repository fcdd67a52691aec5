"""Reading with the deadlines applied, so that they hold while the sweeps are stopped."""

from collections.abc import Collection
from datetime import datetime
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from approvals.models import ApprovalRequest
from approvals.models.expressions import Unsuccessful
from approvals.models.open_index import OPEN_ANYWHERE
from approvals.states import Status
from approvals.transaction import prepared_queries
from approvals.transaction.lock import OVERDUE, locked, locked_run, settle_one_batch
from core import clock
from runs.models import OnDeny, Run, RunStatus

WAITING = "waiting"
# A list settles this many runs itself. Past that it shows overdue rows as ended, and leaves the writing.
_SETTLED_BY_A_LIST = 20


def settled(request: ApprovalRequest) -> ApprovalRequest:
    return watch(request)[0]


def watch(request: ApprovalRequest) -> tuple[ApprovalRequest, datetime | None]:
    """The request as it stands, and when the clock alone may next change it.

    Another request's expiry can end its run, so the whole run counts.
    """
    while request.due_at:
        for due, on_deny, is_closing in prepared_queries.next_deadline_in_same_run(request.id):
            # If the request was expired since it was read, `due` is another's, or there is none.
            if min(due, request.due_at) > clock.now() and not is_closing:
                return request, due if on_deny == OnDeny.FAIL else request.due_at
        with locked(request) as (tx, request):
            tx.cancel_if_run_ended(request)
    return request, None


def settled_run(run: Run) -> Run:
    if run.is_overdue(clock.now()) or prepared_queries.any_overdue_in_run(run.id, clock.now()):
        with locked_run(run.id) as tx:
            return tx.run
    return run


def run_status(run: Run) -> str:
    now = clock.now()
    return _status(run, run.is_open and bool(prepared_queries.any_pending_in_run(run.id, now)), now)


def run_statuses(runs: Collection[Run]) -> dict[UUID, str]:
    now = clock.now()
    pending = with_status(
        ApprovalRequest.objects.filter(run__in=[run for run in runs if run.is_open]), Status.PENDING, now
    )
    waiting = set(pending.values_list("run_id", flat=True).distinct())
    return {run.id: _status(run, run.id in waiting, now) for run in runs}


def settle_some(requests: QuerySet[ApprovalRequest]) -> None:
    """Call before listing these requests."""
    overdue = by_deadline(requests).filter(due_at__lte=clock.now())
    for run_id in set(overdue.values_list("run_id", flat=True)[:_SETTLED_BY_A_LIST]):
        settle_one_batch(run_id)


def by_deadline(requests: QuerySet[ApprovalRequest]) -> QuerySet[ApprovalRequest]:
    """The open ones, the soonest deadline first, for reading the first few of many.

    Written so, it walks the index of deadlines. SQLite would otherwise read and sort all of the workspace's requests.
    It breaks no ties, which would mean reading all that share a deadline, as those of a run near its own deadline do.
    """
    is_among = Exists(requests.filter(pk=OuterRef("pk")))
    return ApprovalRequest.objects.filter(OPEN_ANYWHERE, is_among).order_by("due_at")


def with_status(requests: QuerySet[ApprovalRequest], status: Status, now: datetime) -> QuerySet[ApprovalRequest]:
    if status != Status.SUCCEEDED:  # most requests have that one, so the index by status leaves them out
        requests = requests.filter(Unsuccessful("status"))
    if status in OVERDUE:
        return requests.filter(status=status, due_at__gt=now)
    lapsing = {Status.EXPIRED: [Status.PENDING, Status.APPROVED], Status.UNKNOWN: [Status.RUNNING]}
    if status in lapsing:
        return requests.filter(Q(status=status) | Q(due_at__lte=now), status__in=[status, *lapsing[status]])
    return requests.filter(status=status)


def as_of(request: ApprovalRequest, now: datetime) -> ApprovalRequest:
    """A listed row with its own deadline applied, for display only."""
    if (status := request.status_at(now)) != request.status:
        request.status, request.cause, request.due_at = status, OVERDUE[request.status], None
    return request


def _status(run: Run, has_pending: bool, now: datetime) -> str:
    return RunStatus.ABANDONED if run.is_overdue(now) else WAITING if has_pending else run.status
