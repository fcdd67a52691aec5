"""Writing the audit event for an escalation.

Who may vote depends only on how long a request has waited (see `quorum.Panel`), not on whether this event exists yet.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta

from approvals.models import ApprovalRequest
from approvals.rules import quorum
from approvals.states import Status
from approvals.transaction.lock import Locked
from audit.events import CLOCK
from audit.names import EventName
from workspaces.policy import requirements
from workspaces.policy.requirements import Requirement

Step = tuple[datetime, Requirement]


def first_at(created_at: datetime, needed: list[Requirement]) -> datetime | None:
    """For a new request."""
    opened = {min(each.stage for each in needed): created_at} if needed else {}
    return min((at for at, _ in _steps(opened, needed)), default=None)


def steps(request: ApprovalRequest) -> list[Step]:
    """When each requirement escalates, of those whose stage has opened and was not met in time."""
    needed = requirements.load(request.requirements)
    return _steps(quorum.opening_times(request, needed), needed)


def record_due(tx: Locked, request: ApprovalRequest) -> None:
    """Write an event for each escalation whose time has come and that has none yet."""
    if request.status == Status.PENDING and (since := request.escalate_at) and since <= tx.now:
        _record(tx, request, [need for at, need in steps(request) if since <= at <= tx.now])
        tx.keep()


def reschedule(tx: Locked, request: ApprovalRequest, before: list[Step]) -> None:
    """Call after an edit or a change of stage, with its earlier `steps`. A new step can be due already."""
    if (after := steps(request)) != before:
        _record(tx, request, [need for at, need in after if at <= tx.now and (at, need) not in before])


def _record(tx: Locked, request: ApprovalRequest, reached: Iterable[Requirement]) -> None:
    for team, to in sorted({(need.team, need.escalate_to) for need in reached}):
        tx.record(
            EventName.REVIEW_ESCALATED, request, by=CLOCK, tool=request.tool, digest=request.digest, team=team, to=to
        )
    tx.update(request, escalate_at=min((at for at, _ in steps(request) if at > tx.now), default=None))


def _steps(opened: dict[int, datetime], needed: Iterable[Requirement]) -> list[Step]:
    started = (each for each in needed if each.escalate_to and each.stage in opened)
    due = ((opened[each.stage] + timedelta(seconds=each.escalate_seconds), each) for each in started)
    return [(at, each) for at, each in due if all(at <= met for stage, met in opened.items() if stage > each.stage)]
