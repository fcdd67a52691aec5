"""Resume commands, as the runner of a resumable run takes them."""

from datetime import datetime
from itertools import chain
from typing import Any

from django.db.models import QuerySet

from approvals.models import ApprovalRequest, ResumeCommand
from approvals.queries import current
from approvals.rules import access
from approvals.states import OPEN
from approvals.transaction.lock import locked_run
from audit.names import EventName
from core import statements
from runs.models import Run
from workspaces.models import Runner


def owed(runner: Runner) -> QuerySet[ResumeCommand]:
    current.settle_some(_suspended(runner))
    return access.resumes_for(runner).filter(acknowledged_at=None).select_related("request__run")


def next_expiry(runner: Runner) -> datetime | None:
    """When a command becomes owed if nobody does anything."""
    # A query for each status, as only within one does the runner's index have them in the order of their deadlines.
    firsts = statements.together([(_first_deadline, (runner.pk, runner.person, status.value)) for status in OPEN])
    return min(chain.from_iterable(firsts), default=None)


def acknowledge(command: ResumeCommand, *, by: Runner) -> Run:
    with locked_run(command.request.run_id) as tx:
        if ResumeCommand.objects.filter(pk=command.pk, acknowledged_at=None).update(acknowledged_at=tx.now):
            tx.record(EventName.RESUME_ACKNOWLEDGED, command.request, by=by.actor, resume=str(command.id))
        return tx.run


def _suspended(runner: Runner) -> QuerySet[ApprovalRequest]:
    return access.requests_for(runner).filter(run__resumable=True)


@statements.prepared
def _first_deadline(runner_id: int, person: str, status: str) -> QuerySet[ApprovalRequest, Any]:
    theirs = ApprovalRequest.objects.filter(runner_id=runner_id, person=person, status=status, due_at__isnull=False)
    return theirs.filter(run__resumable=True).order_by("due_at").values_list("due_at", flat=True)[:1]
