"""The two built-in rules. Models retry under new call ids, which at-most-once alone would let through."""

from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import Case, Q, QuerySet, When

from approvals.models import ApprovalRequest
from approvals.states import Status
from approvals.transaction.lock import OVERDUE, Locked
from core.statements import prepared

UNKNOWN_WINDOW = timedelta(hours=24)


def identical(fingerprint: str) -> QuerySet[ApprovalRequest]:
    """The same runner's requests with this tool, scope, and original or edited arguments."""
    return ApprovalRequest.objects.filter(_is(fingerprint))


def earlier_call(tx: Locked, tool: str, fingerprint: str, twin_group: str | None = None) -> ApprovalRequest | None:
    """An identical call that a person just denied in this run, or else one whose effect is in doubt."""
    denied_since = tx.now - timedelta(seconds=tx.policy.workspace.repeat_seconds)
    found = _denied_or_in_doubt(fingerprint, tx.run.id, tx.run.runner_id, tx.now, denied_since, tx.now - UNKNOWN_WINDOW)
    found = [each for each in found if not _is_awaited_twin(each, twin_group)]
    earlier = max(found, key=lambda each: (each.holds_repeats, each.created_at), default=None)
    return earlier if earlier and (earlier.status == Status.DENIED or not tx.policy.is_idempotent(tool)) else None


def is_overdue(request: ApprovalRequest) -> bool:
    """Whether a claimed call is past its time with nobody having stopped it, so that its tool may run on."""
    return request.cause == OVERDUE[Status.RUNNING]


def _is_awaited_twin(earlier: ApprovalRequest, twin_group: str | None) -> bool:
    """A call cannot be a retry of one whose caller is still waiting for it."""
    may_be_running = earlier.status == Status.RUNNING or is_overdue(earlier)
    return may_be_running and twin_group is not None and earlier.twin_group == twin_group


@prepared
def _denied_or_in_doubt(
    fingerprint: str, run_id: UUID, runner_id: int, now: datetime, denied_since: datetime, claimed_since: datetime
) -> QuerySet[ApprovalRequest]:
    """A union, so that each part reads a few entries of one index however long the history is."""
    requests = ApprovalRequest.objects.only("status", "reason", "holds_repeats", "created_at", "cause", "twin_group")
    denied = Q(status=Status.DENIED, run_id=run_id, holds_repeats=True, decided_at__gt=denied_since)
    unknown = Q(status=Status.UNKNOWN, claimed_at__gt=claimed_since)
    ended = requests.filter(_is(fingerprint), denied | unknown, status__in=[Status.DENIED, Status.UNKNOWN])
    # The CASE keeps PostgreSQL off the fingerprint's index, where until a vacuum every past repeat is still running.
    same = requests.alias(status_if_same=Case(When(_is(fingerprint), then="status")))
    running = same.filter(status_if_same=Status.RUNNING, due_at__isnull=False)
    # Another run's lapsed claim is unknown even if nothing has stored that yet.
    lapsed = running.filter(runner_id=runner_id, due_at__range=(claimed_since, now), claimed_at__gt=claimed_since)
    return ended.union(running.filter(run_id=run_id), lapsed, all=True)


def _is(fingerprint: str) -> Q:
    return Q(fingerprint=fingerprint) | Q(edited_fingerprint=fingerprint)
