from typing import Any, Literal
from uuid import uuid4

from django.db import models

from audit import events
from audit.events import Actor
from audit.names import EventName
from core import clock
from workspaces import validators
from workspaces.models.people import Role, User
from workspaces.models.workspace import Workspace


class Invitation(models.Model):
    """A one-time link into a workspace. Only its hash is kept. See `workspaces.invitations`."""

    id = models.UUIDField(primary_key=True, default=uuid4, editable=False)
    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="invitations")
    email = models.EmailField()
    roles = models.JSONField(default=list, blank=True, validators=[validators.roles])
    teams = models.JSONField(default=list, blank=True, validators=[validators.names])
    hash = models.CharField(max_length=64, unique=True, editable=False)
    # Empty where an operator made it.
    invited_by = models.ForeignKey(User, models.PROTECT, null=True, editable=False, related_name="+")
    created_at = models.DateTimeField(editable=False)
    expires_at = models.DateTimeField(editable=False)
    accepted_at = models.DateTimeField(null=True, editable=False)
    revoked_at = models.DateTimeField(null=True, editable=False)
    # The account whose password was chosen through this link, until its address is proven.
    unproven_account = models.OneToOneField(User, models.PROTECT, null=True, editable=False, related_name="+")

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=models.Q(accepted_at=None) | models.Q(revoked_at=None), name="invitation_ends_once"
            )
        ]

    def __str__(self) -> str:
        return f"invitation of {self.email}"

    def record(self, event: EventName, *, by: Actor, **more: str) -> None:
        data: dict[str, Any] = {
            "invitation": str(self.id),
            "email": self.email,
            "roles": self.roles,
            "teams": self.teams,
            "expires_at": clock.rfc3339(self.expires_at),
        }
        events.record(event, data | more, workspace_id=self.workspace_id, by=by)

    def revoke(self, *, by: Actor, **more: str) -> None:
        """Call under the workspace's lock. One that was accepted or revoked already stays as it is."""
        if Invitation.objects.filter(pk=self.pk, accepted_at=None, revoked_at=None).update(revoked_at=clock.now()):
            self.record(EventName.INVITATION_REVOKED, by=by, **more)

    @property
    def state(self) -> Literal["open", "accepted", "revoked", "expired", "void"]:
        if self.accepted_at:
            return "accepted"
        if self.revoked_at:
            return "revoked"
        if self.expires_at <= clock.now():
            return "expired"
        return "open" if self._maker_is_admin() else "void"

    def _maker_is_admin(self) -> bool:
        """Otherwise an admin could keep a link as a way back in after their removal."""
        if self.invited_by_id is None:
            return True
        maker = self.workspace.members.filter(user=self.invited_by_id).first()
        return bool(maker and maker.has(Role.ADMIN))
