from functools import cached_property
from typing import Literal, TypeAlias
from uuid import uuid4

from django.db import models

from core import clock
from workspaces import sign_in_rules
from workspaces.models.people import Member
from workspaces.models.runner import Runner
from workspaces.models.workspace import Workspace

Principal: TypeAlias = Member | Runner


class Token(models.Model):
    """A bearer token of a runner or of a member. Only its hash is kept.

    One with both is a personal runner token. It is the runner acting for the member, and has none of their roles.
    """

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
                condition=models.Q(runner__isnull=False) | models.Q(member__isnull=False), name="token_has_a_holder"
            )
        ]

    def __str__(self) -> str:
        return f"token of {self.holder_label}"

    @property
    def holder(self) -> Principal:
        holder = self.runner.acting_for(self.member) if self.runner else self.member
        assert holder is not None  # token_has_a_holder
        return holder

    @property
    def is_personal(self) -> bool:
        return self.runner_id is not None and self.member_id is not None

    @property
    def holder_label(self) -> str:
        return f"{self.runner} for {self.member}" if self.is_personal else str(self.holder)

    @property
    def ended(self) -> Literal["revoked", "expired"] | None:
        if self.revoked_at:
            return "revoked"
        return "expired" if self.expires_at and self.expires_at <= clock.now() else None

    @property
    def state(self) -> Literal["active", "suspended", "revoked", "expired"]:
        return self.ended or ("suspended" if self.suspension else "active")

    @property
    def suspension(self) -> str | None:
        """Why it is refused for now, if it is."""
        return why_suspended(self.holder) or self.unmet_sign_in_rule

    @cached_property
    def unmet_sign_in_rule(self) -> str | None:
        """It takes a query, and is the same for all of a member's tokens, so a list of them can set it."""
        return sign_in_rules.why_unmet(self.member, self.workspace) if self.member else None


def why_suspended(principal: Principal) -> str | None:
    """Why this holder's tokens are refused, for as long as that lasts."""
    if isinstance(principal, Member):
        return None if principal.active else f"{principal} is no longer a member of this workspace."
    if principal.member:
        return principal.why_not_for(principal.member)
    return None if principal.enabled else f"The runner {principal} is disabled."
