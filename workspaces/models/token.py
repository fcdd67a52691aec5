from typing import Literal, TypeAlias
from uuid import uuid4

from django.db import models

from core import clock
from workspaces.models.people import Member
from workspaces.models.runner import Runner
from workspaces.models.workspace import Workspace

Principal: TypeAlias = Member | Runner


class Token(models.Model):
    """A bearer token of one runner or one member. Only its hash is kept."""

    id = models.UUIDField(primary_key=True, default=uuid4, editable=False)
    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="tokens")
    runner = models.ForeignKey(Runner, models.PROTECT, null=True, blank=True, related_name="tokens")
    member = models.ForeignKey(Member, models.PROTECT, null=True, blank=True, related_name="tokens")
    name = models.CharField(max_length=100, blank=True, help_text="A note on where it is used.")
    hash = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(editable=False)
    expires_at = models.DateTimeField(null=True, blank=True)
    last_used_at = models.DateTimeField(null=True, editable=False)
    revoked_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=models.Q(runner__isnull=True, member__isnull=False)
                | models.Q(runner__isnull=False, member__isnull=True),
                name="token_has_one_holder",
            )
        ]

    def __str__(self) -> str:
        return f"token of {self.holder}"

    @property
    def holder(self) -> Principal:
        holder = self.runner or self.member
        assert holder is not None  # token_has_one_holder
        return holder

    @property
    def ended(self) -> Literal["revoked", "expired"] | None:
        if self.revoked_at:
            return "revoked"
        return "expired" if self.expires_at and self.expires_at <= clock.now() else None

    @property
    def state(self) -> Literal["active", "suspended", "revoked", "expired"]:
        """A suspended token is refused while its runner is disabled, or its member is out of the workspace."""
        holder = self.holder
        return self.ended or (
            "active" if (holder.enabled if isinstance(holder, Runner) else holder.active) else "suspended"
        )
