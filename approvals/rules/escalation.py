"""Writing the audit event for an escalation.

Who may vote depends only on how long a request has waited (see `quorum.Panel`), not on whether this event exists yet.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta

from approvals.models import ApprovalRequest
from approvals.states import Status
from approvals.transaction.lock import Locked
from audit.events import CLOCK
from audit.names import EventName
from workspaces.policy import requirements
from workspaces.policy.requirements import Requirement


def first_at(created_at: datetime, needed: Iterable[Requirement]) -> datetime | None:
    return min((at for at, _ in _steps(created_at, needed)), default=None)


def record_due(tx: Locked, request: ApprovalRequest) -> None:
    """Write an event for each escalation whose time has come and that has none yet."""
    if request.status == Status.PENDING and (since := request.escalate_at) and since <= tx.now:
        steps = _steps(request.created_at, requirements.load(request.requirements))
        _record(tx, request, [need for at, need in steps if since <= at <= tx.now])
        tx.keep()


def record_added(tx: Locked, request: ApprovalRequest, added: Iterable[Requirement]) -> None:
    """Record what is due among the requirements that an edit added. Their time also counts from the submission."""
    if steps := _steps(request.created_at, added):
        _record(tx, request, [need for at, need in steps if at <= tx.now])


def _record(tx: Locked, request: ApprovalRequest, reached: Iterable[Requirement]) -> None:
    for team, to in sorted({(need.team, need.escalate_to) for need in reached}):
        tx.record(
            EventName.REVIEW_ESCALATED, request, by=CLOCK, tool=request.tool, digest=request.digest, team=team, to=to
        )
    steps = _steps(request.created_at, requirements.load(request.requirements))
    tx.update(request, escalate_at=min((at for at, _ in steps if at > tx.now), default=None))


def _steps(created_at: datetime, needed: Iterable[Requirement]) -> list[tuple[datetime, Requirement]]:
    return [(created_at + timedelta(seconds=each.escalate_seconds), each) for each in needed if each.escalate_to]
