"""Work that a change leaves owed. It is written in that change's transaction, so it cannot be lost."""

from uuid import uuid4

from django.db import models

from approvals.models.request import ApprovalRequest
from approvals.states import Status
from audit.models import Event
from workspaces.models import Runner


class ResumeCommand(models.Model):
    """Tells the runner of a resumable run to look at a request again."""

    id = models.UUIDField(primary_key=True, default=uuid4, editable=False)
    runner = models.ForeignKey(Runner, models.PROTECT, related_name="+", db_index=False)
    request = models.ForeignKey(ApprovalRequest, models.PROTECT, related_name="resumes")
    status = models.CharField(max_length=16, choices=Status)
    created_at = models.DateTimeField()
    acknowledged_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(
                fields=["runner", "created_at", "id"], condition=models.Q(acknowledged_at=None), name="resume_owed"
            )
        ]


class OutboxEntry(models.Model):
    """An audit event of a run or request that the workspace's channels have yet to consider."""

    workspace_id = models.UUIDField()
    event = models.ForeignKey(Event, models.PROTECT, related_name="+", db_index=False)
