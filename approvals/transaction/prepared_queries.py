"""The queries that every call's cycle runs, each compiled once. See `core.statements.prepared` for their limits."""

from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import Case, Func, IntegerField, OuterRef, Q, QuerySet, Subquery, Value, When

from approvals.models import ApprovalRequest, ContentBlob, PendingCount, StandingApproval, Vote
from approvals.models.request import has_digest, has_fingerprint
from approvals.states import UNKNOWN_WINDOW, Status
from approvals.transaction import pause_lock
from core.statements import prepared
from runs.models import Run

#: Up to here a blob is read in well under a millisecond, and so may be read under the lock.
SMALL_BLOB_BYTES = 32 * 1024
#: Up to this many pending requests are cheap to count.
FEW = 25
#: The most requests that a transaction closes together, which takes about 0.1 s. A run can have any number open.
CLOSED_AT_ONCE = 200
_COUNT = Func(template="COUNT(*)", output_field=IntegerField())
_NEVER = datetime.max.replace(tzinfo=UTC)


@prepared
def run_by_id(run_id: UUID) -> QuerySet[Run]:
    return Run.objects.filter(pk=run_id)


@prepared
def lock_run(run_id: UUID) -> QuerySet[Run]:
    return Run.objects.select_for_update(no_key=True).filter(pk=run_id)


@prepared
def lock_run_to_release(run_id: UUID) -> QuerySet[Run]:
    """Also keeps a pause of the workspace waiting until this transaction ends."""
    return Run.objects.select_for_update(no_key=True).filter(pk=run_id).annotate(held=pause_lock.Shared("workspace"))


@prepared
def lock_run_if_free(run_id: UUID) -> QuerySet[Run]:
    return Run.objects.select_for_update(no_key=True, skip_locked=True).filter(pk=run_id)


@prepared
def revision_and_next_deadline(run_id: UUID) -> QuerySet[Run, tuple[UUID, datetime | None]]:
    """Separate from the lock: if SELECT FOR UPDATE had to wait, rows joined into it come from the old snapshot."""
    deadlines = ApprovalRequest.objects.filter(run_id=run_id, due_at__isnull=False).order_by("due_at").values("due_at")
    return Run.objects.filter(pk=run_id).values_list("workspace__revision", Subquery(deadlines[:1]))


@prepared
def request_by_id(request_id: UUID) -> QuerySet[ApprovalRequest]:
    return ApprovalRequest.objects.filter(pk=request_id)


@prepared
def request_keys(request_id: UUID) -> QuerySet[ApprovalRequest]:
    """Only the fields that checking access and taking the lock need."""
    return ApprovalRequest.objects.filter(pk=request_id).only(
        "workspace", "runner", "run", "person", "status", "content", "preview"
    )


@prepared
def small_blobs(one: UUID, other: UUID) -> QuerySet[ContentBlob]:
    return ContentBlob.objects.filter(pk__in=[one, other], size__lte=SMALL_BLOB_BYTES)


@prepared
def latest_with_call_id(run_id: UUID, call_id: str) -> QuerySet[ApprovalRequest]:
    return ApprovalRequest.objects.filter(run_id=run_id, call_id=call_id).order_by("-attempt")[:1]


@prepared
def votes(request_id: UUID) -> QuerySet[Vote]:
    return Vote.objects.filter(request_id=request_id).order_by("at")


@prepared
def live_standing_approvals(runner_id: int, tool: str, now: datetime) -> QuerySet[StandingApproval]:
    return StandingApproval.live(now).filter(runner_id=runner_id, tool=tool).order_by("created_at", "id")


@prepared
def next_deadline_in_same_run(request_id: UUID) -> QuerySet[Any, Any]:
    """The earliest deadline among the open requests of this request's run, and its `on_deny` and `is_closing`."""
    run_id = ApprovalRequest.objects.filter(pk=request_id).values("run_id")[:1]
    open_requests = ApprovalRequest.objects.filter(run_id=Subquery(run_id), due_at__isnull=False)
    return open_requests.order_by("due_at").values_list("due_at", "run__on_deny", "run__is_closing")[:1]


@prepared
def overdue_in_run(run_id: UUID, now: datetime) -> QuerySet[ApprovalRequest]:
    """One more than are closed at once, which shows that some are left."""
    return ApprovalRequest.objects.filter(run_id=run_id, due_at__lte=now).order_by("due_at")[: CLOSED_AT_ONCE + 1]


@prepared
def any_overdue_in_run(run_id: UUID, now: datetime) -> QuerySet[Any, Any]:
    return ApprovalRequest.objects.filter(run_id=run_id, due_at__lte=now).values_list("pk")[:1]


@prepared
def any_pending_in_run(run_id: UUID, now: datetime) -> QuerySet[Any, Any]:
    return ApprovalRequest.objects.filter(run_id=run_id, status=Status.PENDING, due_at__gt=now).values_list("pk")[:1]


@prepared
def few_pending_in_run(run_id: UUID, now: datetime) -> QuerySet[Any, int]:
    return _pending(now).filter(run_id=run_id).order_by("due_at").values_list("attempt", flat=True)[:FEW]


@prepared
def few_pending_of_runner(runner_id: int, person: str, now: datetime) -> QuerySet[Any, int]:
    """A row for each of the first `FEW`. The order keeps PostgreSQL from hoping to find them early in the table."""
    theirs = _pending(now).filter(runner_id=runner_id, person=person)
    return theirs.order_by("due_at").values_list("runner_id", flat=True)[:FEW]


@prepared
def count_pending_in_run(run_id: UUID, now: datetime) -> QuerySet[Any, int]:
    return _pending(now).filter(run_id=run_id).values_list(_COUNT, flat=True)


@prepared
def count_pending_of_runner(runner_id: int, person: str, now: datetime) -> QuerySet[Any, int]:
    return _pending(now).filter(runner_id=runner_id, person=person).values_list(_COUNT, flat=True)


@prepared
def pending_count(owner: str) -> QuerySet[PendingCount]:
    return PendingCount.objects.filter(pk=owner)


@prepared
def lock_pending_count(owner: str) -> QuerySet[PendingCount]:
    return PendingCount.objects.select_for_update().filter(pk=owner)


def whole_second(now: datetime) -> datetime:
    """A query that goes by this, and so may find a little more, can be prefetched before the lock tells the time."""
    return now.replace(microsecond=0)


def repeat_search(run: Run, fingerprint: str, now: datetime) -> tuple[str, UUID, int, str, datetime, datetime]:
    """The values for `denied_or_in_doubt`."""
    second = whole_second(now)
    return fingerprint, run.id, run.runner_id, run.person, second - UNKNOWN_WINDOW, second + timedelta(seconds=1)


@prepared
def denied_or_in_doubt(
    fingerprint: str, run_id: UUID, runner_id: int, person: str, since: datetime, until: datetime
) -> QuerySet[ApprovalRequest]:
    """The candidates for `rules.repeats.earlier_call`.

    A union, so that each part reads a few entries of one index however long the history is.
    """
    rows = ApprovalRequest.objects.only(
        *("run", "status", "reason", "holds_repeats", "asks_for_changes", "requirements", "cause", "twin_group"),
        *("created_at", "decided_at", "claimed_at", "due_at"),
    )
    # From this statement, as by the time of a later one the run may have been restarted.
    requests, of_ended_runs = (rows.annotate(run_has_ended=Value(each)) for each in (False, True))
    # Ranges, which PostgreSQL expects few rows to match. For an equality it would read the whole table, if its
    # statistics say that one call is often repeated.
    denied, unknown = (Q(status__range=(each, each)) for each in (Status.DENIED, Status.UNKNOWN))
    submitted = has_digest("fingerprint", fingerprint)
    identical = submitted & denied | submitted & unknown | Q(edited_fingerprint=fingerprint)
    held = Q(status=Status.DENIED, run_id=run_id, holds_repeats=True) | Q(status=Status.UNKNOWN, claimed_at__gt=since)
    ended = requests.alias(held=Case(When(held, then=1))).filter(identical, held__isnull=False)
    # The CASE keeps PostgreSQL off the fingerprint's index, where until a vacuum every past repeat is still running.
    same = requests.alias(status_if_same=Case(When(has_fingerprint(fingerprint), then="status")))
    running = same.filter(status_if_same=Status.RUNNING, due_at__isnull=False)
    lapsed = running.filter(runner_id=runner_id, person=person, status=Status.RUNNING, due_at__range=(since, until))
    # Starting from the runs, which are nearly always none. For a join, PostgreSQL may read every open request.
    latest = running.filter(run_id=OuterRef("pk")).order_by("-claimed_at").values("pk")[:1]
    closing = Run.objects.filter(runner_id=runner_id, person=person, is_closing=True)
    cut_short = of_ended_runs.filter(pk__in=closing.values_list(Subquery(latest)))
    return ended.union(running.filter(run_id=run_id), lapsed, cut_short, all=True)


def _pending(now: datetime) -> QuerySet[ApprovalRequest]:
    # Without an upper bound, PostgreSQL's generic query plan expects a third of the table to match.
    return ApprovalRequest.objects.filter(status=Status.PENDING, due_at__gt=now, due_at__lt=_NEVER)
