from uuid import uuid4

from django.db import models
from django.db.models import Q

from approvals.models import ApprovalRequest
from audit.models import Checkpoint, Event
from core import crypto, strict_json
from workspaces.models import Channel, Member, Workspace


class Purpose(models.TextChoices):
    REVIEW = "review", "Review request"
    REMINDER = "reminder"
    ESCALATION = "escalation"
    NOTICE = "notice"  # of a call at level `notify`
    UNKNOWN = "unknown", "Unknown outcome"
    PAUSE = "pause"  # or its lifting
    UPDATE = "update"
    EVENT = "event"
    CHECKPOINT = "checkpoint"
    TEST = "test"


# These ask for a decision, so they are news only while their request is pending.
ASKING = (Purpose.REVIEW, Purpose.REMINDER, Purpose.ESCALATION)
# These never wait for other messages to the same person, and never go in one with them.
ALONE = (Purpose.PAUSE, Purpose.TEST)


class State(models.TextChoices):
    OWED = "owed"
    SENT = "sent"
    FAILED = "failed"
    SKIPPED = "skipped"  # it was no longer true, or no longer wanted, when its turn came


FAILING = Q(state=State.FAILED) | (Q(state=State.OWED) & ~Q(error=""))


class Delivery(models.Model):
    """One message that a channel owes or has sent. It holds no content: that is read when it is sent."""

    id = models.UUIDField(primary_key=True, default=uuid4, editable=False)
    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="+", db_index=False)
    channel = models.ForeignKey(Channel, models.CASCADE, related_name="deliveries", db_index=False)
    purpose = models.CharField(max_length=16, choices=Purpose)
    request = models.ForeignKey(ApprovalRequest, models.PROTECT, null=True, related_name="deliveries")
    event = models.ForeignKey(Event, models.PROTECT, null=True, related_name="+", db_index=False)
    checkpoint = models.ForeignKey(Checkpoint, models.PROTECT, null=True, related_name="+", db_index=False)
    recipient = models.ForeignKey(Member, models.PROTECT, null=True, related_name="+", db_index=False)
    # The earlier message that an update rewrites.
    card = models.ForeignKey("self", models.CASCADE, null=True, related_name="updates")
    created_at = models.DateTimeField()

    state = models.CharField(max_length=8, choices=State, default=State.OWED)
    due_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    attempts = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True, help_text="Why the latest attempt that failed did so.")
    reference = models.JSONField(null=True)
    # The courier whose attempt is under way.
    holder = models.UUIDField(null=True)
    held_until = models.DateTimeField(null=True)

    class Meta:
        verbose_name_plural = "deliveries"
        constraints = [
            models.CheckConstraint(
                condition=Q(state=State.OWED, due_at__isnull=False, finished_at=None)
                | (~Q(state=State.OWED) & Q(due_at=None, finished_at__isnull=False)),
                name="delivery_owed_has_a_time",
            )
        ]
        indexes = [
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="delivery_owed"),
            models.Index(fields=["channel", "due_at"], condition=Q(due_at__isnull=False), name="delivery_owed_by"),
            models.Index(fields=["channel", "created_at"], name="delivery_by_channel"),
            models.Index(fields=["workspace", "created_at"], name="delivery_by_workspace"),
            models.Index(fields=["finished_at"], name="delivery_finished"),
        ]

    def __str__(self) -> str:
        return f"{self.get_purpose_display()} through {self.channel}"

    @property
    def failing(self) -> bool:
        return self.state == State.FAILED or (self.state == State.OWED and bool(self.error))


class Reminder(models.Model):
    """A reminder whose time has not come. Who gets it is settled then."""

    request = models.OneToOneField(ApprovalRequest, models.PROTECT, primary_key=True, related_name="+")
    workspace_id = models.UUIDField()
    # From here on it goes along with any other of its workspace that is due.
    ripe_at = models.DateTimeField()
    due_at = models.DateTimeField(db_index=True)


class Progress(models.Model):
    """What the courier remembers of a channel."""

    channel = models.OneToOneField(Channel, models.CASCADE, primary_key=True, related_name="progress")
    paused_until = models.DateTimeField(null=True)
    last_checkpoint = models.BigIntegerField(default=0)
    listener_error = models.TextField(blank=True)
    # A digest of the channel's options when its endpoint said that it is gone. A new URL thus enables it again.
    gone_endpoint = models.CharField(max_length=64, blank=True, db_default="")

    @classmethod
    def disable(cls, channel: Channel) -> None:
        cls.objects.update_or_create(channel=channel, defaults={"gone_endpoint": _endpoint_of(channel)})

    @classmethod
    def is_disabled(cls, channel: Channel) -> bool:
        return cls.objects.filter(channel=channel, gone_endpoint=_endpoint_of(channel)).exists()


def _endpoint_of(channel: Channel) -> str:
    return crypto.digest("endpoint", strict_json.canonical(channel.options))


class ListenerState(models.Model):
    """What a listener hands on to the next, such as an offset."""

    key = models.CharField(max_length=64, primary_key=True)
    state = models.JSONField(default=dict)


class CourierLease(models.Model):
    """The one row that says which process delivers and listens."""

    holder = models.UUIDField()
    until = models.DateTimeField()
