"""A person's denial also refuses identical calls for a while. A reviewer can lift that hold early."""

from datetime import datetime, timedelta

from approvals.models import ApprovalRequest
from approvals.rules.permissions import Permissions, require
from approvals.transaction.lock import locked
from audit.names import EventName
from workspaces.models import Member, Workspace


def held_until(request: ApprovalRequest, workspace: Workspace, now: datetime) -> datetime | None:
    """When this denial stops refusing identical calls, if it still does."""
    if not request.holds_repeats or request.decided_at is None:
        return None
    until = request.decided_at + timedelta(seconds=workspace.repeat_seconds)
    return until if until > now else None


def lift(request: ApprovalRequest, *, by: Member) -> ApprovalRequest:
    """Let policy judge the next identical call afresh. The denied call stays denied."""
    with locked(request) as (tx, request):
        require(Permissions.under_lock(tx, by, request).why_not_lift())
        if request.holds_repeats:
            tx.update(request, holds_repeats=False)
            tx.record(EventName.HOLD_LIFTED, request, by=by.actor, tool=request.tool, digest=request.digest)
        return request
