from typing import Any

from django.db import models

from audit.queueing import QueueForSealing
from audit.sentences import parse
from core.triggers import append_only


class Bytes(models.BinaryField):
    """SQLite lets someone who edits a row leave text here. That is for verification to report, not for a crash."""

    def from_db_value(self, value: Any, *_: Any) -> Any:
        return str(value).encode() if isinstance(value, str | int | float) else value

    def deconstruct(self) -> Any:
        """The column is an ordinary one."""
        name, _, arguments, options = super().deconstruct()
        return name, "django.db.models.BinaryField", arguments, options


class Event(models.Model):
    """One thing that happened. `leaf` is the record; the other columns only find it."""

    position = models.BigAutoField(primary_key=True)
    id = models.UUIDField()
    workspace_id = models.UUIDField()
    at = models.DateTimeField()
    name = models.CharField(max_length=64)
    actor_type = models.CharField(max_length=16)
    actor_name = models.CharField(max_length=254)
    run_id = models.UUIDField(null=True)
    approval_id = models.UUIDField(null=True)
    leaf = Bytes()

    class Meta:
        verbose_name = "audit event"
        constraints = [*append_only("audit_event"), QueueForSealing(name="audit_event_queue")]
        indexes = [
            models.Index(fields=["workspace_id", "position"], name="event_by_workspace"),
            models.Index(fields=["run_id"], name="event_by_run"),
            models.Index(fields=["approval_id"], name="event_by_approval"),
        ]

    def __str__(self) -> str:
        return f"{self.name} by {self.actor_name}"

    @property
    def data(self) -> dict[str, Any]:
        data: dict[str, Any] = parse(bytes(self.leaf))["data"]
        return data


class Unsealed(models.Model):
    """An event that has committed and is not in its tree yet. A trigger writes these, and sealing deletes them."""

    event = models.OneToOneField(Event, models.DO_NOTHING, primary_key=True, db_constraint=False, related_name="+")
    workspace_id = models.UUIDField()

    class Meta:
        indexes = [models.Index(fields=["workspace_id", "event"], name="unsealed_by_workspace")]


class Seal(models.Model):
    """An event's place in its workspace's tree."""

    event = models.OneToOneField(Event, models.DO_NOTHING, primary_key=True, db_constraint=False, related_name="seal")
    workspace_id = models.UUIDField()
    index = models.PositiveBigIntegerField()
    # The leaf's hash, and then that of each larger perfect subtree that ends with it.
    hashes = Bytes()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["workspace_id", "index"], name="seal_once_per_index"),
            *append_only("audit_seal"),
        ]


class Checkpoint(models.Model):
    """A signed tree head. Within a workspace, ids commit in order, so a reader can follow them by the last one seen.

    Signing writes no event, as that event would need a checkpoint in turn.
    """

    workspace_id = models.UUIDField()
    size = models.PositiveBigIntegerField()
    note = models.TextField()
    at = models.DateTimeField()

    class Meta:
        constraints = append_only("audit_checkpoint")
        indexes = [models.Index(fields=["workspace_id", "size", "id"], name="checkpoint_by_size")]
