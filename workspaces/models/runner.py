from copy import copy

from django.core.exceptions import ValidationError
from django.db import models

from audit.events import Actor
from workspaces import validators
from workspaces.models.people import Member
from workspaces.models.workspace import Workspace


class Runner(models.Model):
    """A program that submits calls. Removing one clears `enabled`: its runs still point here."""

    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="runners")
    name = models.CharField(max_length=100, validators=[validators.name])
    tools = models.JSONField(
        default=list,
        blank=True,
        validators=[validators.tool_patterns],
        help_text="The tools that it may ask for, such as refund or crm.*. With none it can call nothing.",
    )
    owner = models.EmailField(blank=True, help_text="A rule that separates duties bars this person from approving.")
    runtimes = models.JSONField(
        default=list,
        blank=True,
        validators=[validators.identifiers],
        help_text="If any are listed, only these may open runs.",
    )
    enabled = models.BooleanField(default=True)
    observe = models.BooleanField(
        default=False, help_text="Allow the calls that policy would hold or deny, and record what would have happened."
    )
    personal = models.BooleanField(
        default=False,
        help_text="Let members log in to it with `secondkey-client login`. Each one's calls are kept apart.",
    )
    teams = models.JSONField(
        default=list,
        blank=True,
        validators=[validators.names],
        help_text="If any are listed, only members of these teams may log in to this personal runner.",
    )

    #: Set only on the copy that a personal runner token stands for: see `acting_for`.
    member: Member | None = None

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "name"], name="runner_name_per_workspace")]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if self.teams and not self.personal:
            raise ValidationError({"teams": "Only a personal runner has teams. Remove this, or set `personal`."})

    def acting_for(self, member: Member | None) -> "Runner":
        """A copy that acts for this member. The row itself may be a snapshot's, which every thread shares."""
        if member is None:
            return self
        acting = copy(self)
        acting.member = member
        return acting

    @property
    def person(self) -> str:
        """The verified email that its runs carry. Empty unless it is `acting_for` a member."""
        return self.member.email if self.member else ""

    def admits(self, member: Member) -> bool:
        """Whether they are among the people whom it serves while it is enabled and personal."""
        return member.active and not (self.teams and set(self.teams).isdisjoint(member.teams))

    def why_not_for(self, member: Member) -> str | None:
        """Why this member may not hold a personal token of this runner."""
        if not member.active:
            return f"{member} is no longer a member of this workspace."
        if not self.enabled:
            return f"The runner {self} is disabled."
        if not self.personal:
            return f"The runner {self} is not personal."
        if not self.admits(member):
            return f"The runner {self} is for the team {' or '.join(self.teams)}, which {member} is not in."
        return None

    @property
    def label(self) -> str:
        """Its name for people, who must not take an observed runner for a guarded one."""
        return f"{self.name} (observed)" if self.observe else self.name

    @property
    def actor(self) -> Actor:
        return Actor("runner", self.name)

    def allows_runtime(self, runtime: str) -> bool:
        return not self.runtimes or runtime in self.runtimes
