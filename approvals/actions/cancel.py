"""Cancelling one request."""

from approvals.models import ApprovalRequest
from approvals.rules import access, repeats
from approvals.rules.permissions import Permissions, require
from approvals.states import Status
from approvals.transaction.lock import locked
from audit.names import EventName
from workspaces.models import Member, Principal, Role, Runner


def cancel_request(request: ApprovalRequest, *, by: Principal) -> ApprovalRequest:
    with locked(request) as (tx, request):
        if isinstance(by, Member):
            require(Permissions.under_lock(tx, by, request).why_not_cancel())
        cause = f"{_who(by, request)} cancelled it"
        if request.is_open:
            tx.close(request, Status.CANCELLED, by=by.actor, cause=cause)
        elif request.status == Status.UNKNOWN and repeats.is_overdue(request):
            # Its tool may still be running, and the runner stops it once the request is no longer merely overdue.
            tx.update(request, cause=cause)
            tx.record(EventName.APPROVAL_STOP_REQUESTED, request, by=by.actor, tool=request.tool, digest=request.digest)
        return request


def _who(by: Principal, request: ApprovalRequest) -> str:
    if isinstance(by, Runner):
        return "the runner"
    if access.is_own(by, request):
        return "the person who asked"
    return "a reviewer" if by.has(Role.REVIEWER) else "an admin"
