from contextlib import suppress
from functools import cached_property
from typing import Any

from django.db import models

from audit import packing
from audit.queueing import QueueForSealing
from audit.sentences import parse
from core.quick_rows import QuickRows
from core.triggers import append_only


class Bytes(models.BinaryField):
    """SQLite lets someone who edits a row leave text here. That is for verification to report, not for a crash."""

    def from_db_value(self, value: Any, *_: Any) -> Any:
        return str(value).encode() if isinstance(value, str | int | float) else value

    def deconstruct(self) -> Any:
        """The column is an ordinary one."""
        name, _, arguments, options = super().deconstruct()
        return name, "django.db.models.BinaryField", arguments, options


class SharedText(models.Model):
    """A part of many events' leaves, stored once under its hash: what policy said of a call."""

    id = models.UUIDField(primary_key=True)
    text = models.TextField()

    class Meta:
        constraints = append_only("audit_shared_text")

    @property
    def checked(self) -> str | None:
        """None if the text was changed."""
        return self.text if isinstance(self.text, str) and packing.id_of_text(self.text) == self.id else None


class Event(QuickRows, models.Model):
    """One thing that happened. `leaf` is the record."""

    #: The fields that `packing.opening` takes.
    OPENING = ("id", "at", "name", "actor_type", "actor_name", "run_id", "approval_id")

    position = models.BigAutoField(primary_key=True)
    id = models.UUIDField()
    workspace_id = models.UUIDField()
    at = models.DateTimeField()
    name = models.CharField(max_length=64)
    actor_type = models.CharField(max_length=16)
    actor_name = models.CharField(max_length=254)
    run_id = models.UUIDField(null=True)
    approval_id = models.UUIDField(null=True)
    # The whole leaf, unless the event has a `layout`. See `audit/packing.py`.
    body = Bytes(db_column="leaf")
    layout = models.SmallIntegerField(null=True)
    digests = Bytes(null=True)  # type: ignore[misc]
    shared = models.ForeignKey(
        SharedText, models.DO_NOTHING, null=True, db_constraint=False, db_index=False, related_name="+"
    )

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

    @cached_property
    def leaf(self) -> bytes:
        if self.layout is None:
            return bytes(self.body)
        shared = None
        with suppress(SharedText.DoesNotExist):
            shared = self.shared.checked if self.shared else None
        opening = packing.opening(*(getattr(self, name) for name in self.OPENING))
        packed = packing.Packed(self.layout, bytes(self.body), bytes(self.digests or b""), shared)
        return packing.unpack(opening, packed)

    @property
    def data(self) -> dict[str, Any]:
        data: dict[str, Any] = parse(self.leaf)["data"]
        return data


class Unsealed(models.Model):
    """An event that has committed and is not in its tree yet. A trigger writes these, and sealing deletes them."""

    event = models.OneToOneField(Event, models.DO_NOTHING, primary_key=True, db_constraint=False, related_name="+")
    workspace_id = models.UUIDField()

    class Meta:
        indexes = [models.Index(fields=["workspace_id", "event"], name="unsealed_by_workspace")]


class Seal(models.Model):
    """The place in their workspace's tree of `event` and of those that follow it. See `audit/seals.py`."""

    event = models.OneToOneField(Event, models.DO_NOTHING, primary_key=True, db_constraint=False, related_name="+")
    workspace_id = models.UUIDField()
    index = models.PositiveBigIntegerField()
    # How many events it covers. It has no default, so that a process of 0.1.0 that outlives an upgrade cannot seal:
    # it would take a packed event's `body` for the leaf, and the log would never verify again.
    count = models.SmallIntegerField()
    hashes = Bytes()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["workspace_id", "index"], name="seal_once_per_index"),
            *append_only("audit_seal"),
        ]

    @property
    def positions(self) -> range:
        return range(self.event_id, self.event_id + self.count)

    @property
    def indexes(self) -> range:
        return range(self.index, self.index + self.count)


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
