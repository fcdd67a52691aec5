"""The two built-in rules. Models retry under new call ids, which at-most-once alone would let through."""

from datetime import timedelta

from django.db.models import QuerySet

from approvals.models import ApprovalRequest
from approvals.models.request import has_fingerprint
from approvals.states import UNKNOWN_WINDOW, Status
from approvals.transaction import prepared_queries
from approvals.transaction.lock import OVERDUE, Locked


def identical(fingerprint: str) -> QuerySet[ApprovalRequest]:
    """The same runner's requests with this tool, scope, and original or edited arguments."""
    return ApprovalRequest.objects.filter(has_fingerprint(fingerprint))


def earlier_call(tx: Locked, tool: str, fingerprint: str, twin_group: str | None = None) -> ApprovalRequest | None:
    """An identical call that a person just denied or sent back in this run, or else one whose effect is in doubt."""
    found = prepared_queries.denied_or_in_doubt(*prepared_queries.repeat_search(tx.run, fingerprint, tx.now))
    found = [each for each in found if _holds_now(tx, each) and not _is_awaited_twin(each, twin_group)]
    earlier = max(found, key=lambda each: (denies_repeats(each), each.holds_repeats, each.created_at), default=None)
    return earlier if earlier and (earlier.status == Status.DENIED or not tx.policy.is_idempotent(tool)) else None


def denies_repeats(earlier: ApprovalRequest) -> bool:
    """Whether an `earlier_call` has its repeat denied. Any other has it reviewed."""
    return earlier.status == Status.DENIED and not earlier.asks_for_changes


def is_overdue(request: ApprovalRequest) -> bool:
    """Whether a claimed call is past its time with nobody having stopped it, so that its tool may run on."""
    return request.cause == OVERDUE[Status.RUNNING]


def _holds_now(tx: Locked, earlier: ApprovalRequest) -> bool:
    if earlier.status == Status.DENIED:
        assert earlier.decided_at
        return earlier.decided_at > tx.now - timedelta(seconds=tx.policy.workspace.repeat_seconds)
    if earlier.status == Status.RUNNING and earlier.run_id == tx.run.id:
        return True
    # A claim that has lapsed, or whose run has ended, is unknown even if nothing has stored that yet.
    assert earlier.claimed_at
    is_unknown = earlier.status_at(tx.now) == Status.UNKNOWN or _run_has_ended(earlier)
    return is_unknown and earlier.claimed_at > tx.now - UNKNOWN_WINDOW


def _is_awaited_twin(earlier: ApprovalRequest, twin_group: str | None) -> bool:
    """A call cannot be a retry of one whose caller is still waiting for it."""
    may_be_running = (earlier.status == Status.RUNNING and not _run_has_ended(earlier)) or is_overdue(earlier)
    return may_be_running and twin_group is not None and earlier.twin_group == twin_group


def _run_has_ended(earlier: ApprovalRequest) -> bool:
    """An annotation of `denied_or_in_doubt`."""
    return bool(vars(earlier)["run_has_ended"])
