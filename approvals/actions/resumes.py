"""Resume commands, as the runner of a resumable run takes them."""

from datetime import datetime

from django.db.models import QuerySet

from approvals.models import ApprovalRequest, ResumeCommand
from approvals.queries import current
from approvals.rules import access
from approvals.transaction.lock import locked_run
from audit.names import EventName
from runs.models import Run
from workspaces.models import Runner


def owed(runner: Runner) -> QuerySet[ResumeCommand]:
    current.settle_some(_suspended(runner))
    return access.resumes_for(runner).filter(acknowledged_at=None).select_related("request__run")


def next_expiry(runner: Runner) -> datetime | None:
    """When a command becomes owed if nobody does anything."""
    return _suspended(runner).filter(due_at__isnull=False).order_by("due_at").values_list("due_at", flat=True).first()


def acknowledge(command: ResumeCommand, *, by: Runner) -> Run:
    with locked_run(command.request.run_id) as tx:
        if ResumeCommand.objects.filter(pk=command.pk, acknowledged_at=None).update(acknowledged_at=tx.now):
            tx.record(EventName.RESUME_ACKNOWLEDGED, command.request, by=by.actor, resume=str(command.id))
        return tx.run


def _suspended(runner: Runner) -> QuerySet[ApprovalRequest]:
    return access.requests_for(runner).filter(run__resumable=True)
