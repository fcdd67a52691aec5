"""Giving a pending request more time."""

from datetime import datetime

from approvals.models import ApprovalRequest
from approvals.rules import authority, extension
from approvals.rules.permissions import Permissions, require
from approvals.transaction.lock import locked
from approvals.transaction.slow_work import retrying
from audit.names import EventName
from core import clock
from core.errors import InvalidRequest
from workspaces.models import Member


class DeadlineRefused(InvalidRequest):
    """`for_people` holds no field's name and no raw time."""

    def __init__(self, problem: str, for_people: str) -> None:
        super().__init__("expires_at", problem)
        self.for_people = for_people


@retrying
def extend(request: ApprovalRequest, expires_at: datetime, *, by: Member) -> ApprovalRequest:
    """Move the deadline. The call, its digest and its votes stay as they are."""
    with locked(request) as (tx, request):
        authority.recheck(tx, request)
        require(Permissions.under_lock(tx, by, request).why_not_extend())
        was = request.expires_at
        if request.is_extended and expires_at == was:
            return request
        if expires_at <= was:
            raise DeadlineRefused(f"must be later than {clock.rfc3339(was)}.", "It already has at least that long.")
        if expires_at > (latest := extension.limit(request, tx.run, tx.policy)).at:
            problem = f"cannot be later than {clock.rfc3339(latest.at)}" if latest.at > was else "cannot be moved"
            raise DeadlineRefused(f"{problem}, because {latest.why}.", f"It cannot wait so long, because {latest.why}.")
        start_by = tx.run.within_deadline(request.start_by + (expires_at - was))
        tx.update(request, expires_at=expires_at, start_by=start_by, is_extended=True)
        tx.record(
            EventName.REVIEW_EXTENDED,
            request,
            by=by.actor,
            tool=request.tool,
            digest=request.digest,
            previous_expires_at=clock.rfc3339(was),
            expires_at=clock.rfc3339(expires_at),
        )
        return request
