from datetime import datetime, timedelta
from uuid import uuid4

from django.db import models
from django.db.models import F, Q

from approvals.models.request import ApprovalRequest
from core import limits
from runs.models import Run
from workspaces.models import Member, Runner, Workspace


class StandingApproval(models.Model):
    """A reviewer's "allow this again", for calls like the one in `source`."""

    id = models.UUIDField(primary_key=True, default=uuid4, editable=False)
    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="standing_approvals")
    runner = models.ForeignKey(Runner, models.PROTECT, related_name="+", db_index=False)
    tool = models.CharField(max_length=limits.TOOL_CHARS)
    maker = models.ForeignKey(Member, models.PROTECT, related_name="+", db_index=False)
    # The length of the maker's `grants` when they made it: see `workspaces.grants`.
    grants_seen = models.PositiveIntegerField(default=0)
    source = models.OneToOneField(ApprovalRequest, models.PROTECT, related_name="made_standing")
    # Which arguments may differ, by their place among the sorted keys: the keys are content, and not stored here.
    free = models.JSONField(default=list)
    # How a command line or a path may vary instead: see `approvals.rules.reach`. It holds no content either.
    pattern = models.JSONField(null=True)
    # The names of the review rules that matched the reviewed call. Null in those from before they were recorded.
    rules = models.JSONField(null=True)
    # The one run that it covers, if it does not cover all of the runner's.
    run = models.ForeignKey(Run, models.PROTECT, null=True, related_name="+", db_index=False)
    fingerprint = models.CharField(max_length=64)
    verdict = models.CharField(max_length=64)
    checked_revision = models.UUIDField()
    created_at = models.DateTimeField()
    expires_at = models.DateTimeField()
    max_uses = models.PositiveIntegerField(null=True)
    uses = models.PositiveIntegerField(default=0)
    # Revoked or lapsed, as opposed to having run out.
    ended_at = models.DateTimeField(null=True)
    cause = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=Q(max_uses=None) | Q(uses__lte=F("max_uses")), name="standing_within_count"
            )
        ]
        indexes = [
            models.Index(fields=["runner", "tool", "expires_at"], condition=Q(ended_at=None), name="standing_by_tool"),
            models.Index(fields=["expires_at"], condition=Q(ended_at=None), name="standing_live"),
        ]

    @classmethod
    def live(cls, now: datetime) -> models.QuerySet["StandingApproval"]:
        """Those that can still cover a call."""
        unspent = Q(max_uses=None) | Q(uses__lt=F("max_uses"))
        return cls.objects.filter(unspent, ended_at=None, expires_at__gt=now)

    @property
    def life(self) -> timedelta:
        return self.expires_at - self.created_at

    def state_at(self, now: datetime) -> str:
        if self.ended_at:
            return "ended"
        return "used up" if self.uses == self.max_uses else "expired" if self.expires_at <= now else "active"
