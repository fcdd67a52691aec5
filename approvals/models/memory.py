"""What the remembering rules keep. Keys are keyed digests. Amounts are text, as SQLite has no exact decimals."""

from uuid import uuid4

from django.db import models
from django.db.models import Q

from approvals.models.request import ApprovalRequest
from workspaces.models import Workspace


class Total(models.Model):
    """One total of an `over`, for one combination of `per` values. Its row is the lock for adding to it."""

    id = models.CharField(primary_key=True, max_length=64)
    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="+", db_index=False)
    counter = models.CharField(max_length=64)
    # The sum of its shares, including those that have ended and are yet to be collected.
    reserved = models.TextField(default="0")
    # The sum of every collected claim there has been, and the time of the last.
    claimed = models.TextField(default="0")
    claimed_at = models.DateTimeField(null=True)
    # Its `per` values cannot be read back, so people tell one total from another by its latest call.
    latest = models.ForeignKey(ApprovalRequest, models.PROTECT, null=True, related_name="+", db_index=False)
    changed_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["workspace", "counter"], name="total_by_counter")]

    def __str__(self) -> str:
        return f"total {self.id[:8]}"


class Share(models.Model):
    """What an unclaimed call holds of a total."""

    class State(models.TextChoices):
        HELD = "held"
        CLAIMED = "claimed"
        RELEASED = "released"

    id = models.UUIDField(primary_key=True, default=uuid4, editable=False)
    total = models.ForeignKey(Total, models.PROTECT, related_name="+", db_index=False)
    request = models.ForeignKey(ApprovalRequest, models.PROTECT, related_name="+")
    amount = models.TextField()
    state = models.CharField(max_length=8, choices=State, default=State.HELD)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["total"], condition=Q(ended_at__isnull=False), name="share_ended")]

    def __str__(self) -> str:
        return f"share ({self.state})"


class Subtotal(models.Model):
    """A total's `claimed` just after one claim. What was claimed in any window is the difference of two of these."""

    id = models.BigAutoField(primary_key=True)
    total = models.ForeignKey(Total, models.PROTECT, related_name="+", db_index=False)
    at = models.DateTimeField()
    claimed = models.TextField()

    class Meta:
        indexes = [models.Index(fields=["total", "at", "id"], name="subtotal_by_time")]

    def __str__(self) -> str:
        return f"subtotal at {self.at}"


class Trace(models.Model):
    """An index entry: this counting call is one that an `after` or an `unless_after` looks for."""

    id = models.BigAutoField(primary_key=True)
    request = models.ForeignKey(ApprovalRequest, models.PROTECT, related_name="+", db_index=False)
    watch = models.CharField(max_length=64)
    # Of the watch, the run or the runner and person, and the call's `same` values. Empty if its `when` is false.
    key = models.CharField(max_length=64)
    is_claimed = models.BooleanField()
    # When it was claimed, or until then, submitted.
    at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["request", "watch"], name="trace_once_per_watch")]
        indexes = [
            models.Index(fields=["key", "at", "id"], condition=Q(is_claimed=True), name="trace_claimed"),
            models.Index(fields=["key", "at", "id"], condition=Q(is_claimed=False), name="trace_waiting"),
        ]

    def __str__(self) -> str:
        return f"trace of {self.request_id}"


class Backfill(models.Model):
    """How far the calls that one run or runner made before a rule was saved have been given their traces."""

    id = models.CharField(primary_key=True, max_length=160)
    reached = models.ForeignKey(ApprovalRequest, models.PROTECT, null=True, related_name="+", db_index=False)
    is_done = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.id
