"""Showing a reviewer a failed call's error, or a result that policy shares with them. It is masked, and audited."""

from approvals.models import ApprovalRequest
from approvals.previews import MaskedResult
from approvals.queries import current, display
from approvals.rules.permissions import Permissions, require
from approvals.transaction.lock import RequestConflict, locked
from audit.names import EventName
from workspaces.models import Member
from workspaces.policy import snapshot


def open_result(request: ApprovalRequest, *, by: Member) -> tuple[ApprovalRequest, MaskedResult]:
    """It is on the record before it is returned."""
    request, policy = current.settled(request), snapshot.current(request.workspace_id)
    # Masking a large result is slow, so it happens before the lock is taken.
    require(Permissions.of(by, request, policy).why_not_open_result())
    shown, masked = display.show_result(request, policy), request.result
    assert masked
    with locked(request) as (tx, request):
        require(Permissions.under_lock(tx, by, request).why_not_open_result())
        if request.result_id != masked.id:
            raise RequestConflict("no_result", "A later receipt has just replaced it. Open it again.", request)
        about = {"outcome": request.status, "result": masked.digest}
        tx.record(EventName.RESULT_OPENED, request, by=by.actor, **about)
        return request, shown
