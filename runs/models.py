from datetime import datetime
from typing import Any
from uuid import uuid4

from django.db import models
from django.db.models import Q

from core import limits
from workspaces.models import Runner, Workspace
from workspaces.policy import allowlists


class RunStatus(models.TextChoices):
    """As stored. The API shows a running run as `waiting` while one of its requests is pending."""

    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    ABANDONED = "abandoned"


class OnDeny(models.TextChoices):
    CONTINUE = "continue"
    FAIL = "fail"


class CallIdScheme(models.TextChoices):
    """How a run's derived call ids are made (see `call_ids.py`). The first such id decides."""

    UNDECIDED = "undecided"
    PLAIN = "plain"
    KEYED = "keyed"


class Run(models.Model):
    """One job of a runner. Its row is the lock for everything in it."""

    id = models.UUIDField(primary_key=True, default=uuid4, editable=False)
    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="runs", db_index=False)
    runner = models.ForeignKey(Runner, models.PROTECT, related_name="runs", db_index=False)
    key = models.CharField(max_length=limits.ID_CHARS)
    title = models.TextField(blank=True)
    runtime = models.CharField(max_length=limits.ID_CHARS, blank=True)
    on_behalf_of = models.EmailField(blank=True)
    # Verified, unlike `on_behalf_of`: the email of the member whose personal runner token opened it.
    person = models.EmailField(blank=True, default="", db_default="")
    # Narrows the runner's list. Null leaves that as it is, and an empty list allows nothing.
    tools = models.JSONField(null=True, blank=True)
    on_deny = models.CharField(max_length=8, choices=OnDeny, default=OnDeny.CONTINUE)
    resumable = models.BooleanField(default=False)
    # Null counts as plain: such a run was opened by a server that did not keep track.
    call_id_scheme = models.CharField(max_length=16, choices=CallIdScheme, null=True)  # noqa: DJ001

    attempt = models.PositiveIntegerField(default=1)
    status = models.CharField(max_length=16, choices=RunStatus, default=RunStatus.RUNNING)
    # Cleared when a person stops the run, so that the runner cannot go around them by restarting.
    restartable = models.BooleanField(default=True)
    created_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True, blank=True)
    # It has ended with more requests open than one transaction closes, and some of them still are.
    is_closing = models.BooleanField(null=True, blank=True)
    deadline = models.DateTimeField(null=True, blank=True)
    heartbeat_seconds = models.PositiveIntegerField(null=True, blank=True)
    heartbeat_due = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["runner", "key", "person"], name="run_key_per_person"),
            models.CheckConstraint(condition=Q(status__in=RunStatus.values), name="run_status_known"),
            models.CheckConstraint(
                condition=Q(status=RunStatus.RUNNING, ended_at=None, restartable=True)
                | (~Q(status=RunStatus.RUNNING) & Q(ended_at__isnull=False)),
                name="run_ended_has_a_time",
            ),
            models.CheckConstraint(
                condition=Q(heartbeat_seconds=None) | Q(resumable=False), name="run_resumable_has_no_heartbeat"
            ),
        ]
        indexes = [
            models.Index(fields=["workspace", "created_at"], name="run_by_workspace"),
            models.Index(fields=["runner"], condition=Q(is_closing=True), name="run_closing"),
            models.Index(
                fields=["deadline"], condition=Q(ended_at=None, deadline__isnull=False), name="run_open_deadline"
            ),
            models.Index(
                fields=["heartbeat_due"],
                condition=Q(ended_at=None, heartbeat_due__isnull=False),
                name="run_open_heartbeat",
            ),
        ]

    def __str__(self) -> str:
        return self.title or self.key

    @property
    def is_open(self) -> bool:
        return self.status == RunStatus.RUNNING

    def is_overdue(self, now: datetime) -> bool:
        return self.is_open and self.deadline is not None and self.deadline <= now

    def within_deadline(self, moment: datetime) -> datetime:
        return min(moment, self.deadline) if self.deadline else moment

    def allowlists(self, runner: Runner) -> list[list[str]]:
        """A tool must match each of these."""
        return allowlists.of(runner, self.tools)

    def stable_names(self, runner: Runner) -> list[str]:
        """What tells it from every other run, even if the database loses it and it is opened again."""
        workspace = f"{self.workspace_id} {self.person}" if self.person else str(self.workspace_id)
        return [workspace, runner.name, self.key]

    def facts(self) -> dict[str, Any]:
        """`run` in a condition. What the runner left out is missing, so a condition on it cannot pass."""
        stated = {"title": self.title, "runtime": self.runtime, "on_behalf_of": self.on_behalf_of}
        return {
            "key": self.key,
            "attempt": self.attempt,
            "resumable": self.resumable,
            "person": self.person or None,
            **{name: value for name, value in stated.items() if value},
        }
