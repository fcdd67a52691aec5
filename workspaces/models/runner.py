from django.db import models

from audit.events import Actor
from workspaces import validators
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

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "name"], name="runner_name_per_workspace")]

    def __str__(self) -> str:
        return self.name

    @property
    def label(self) -> str:
        """Its name for people, who must not take an observed runner for a guarded one."""
        return f"{self.name} (observed)" if self.observe else self.name

    @property
    def actor(self) -> Actor:
        return Actor("runner", self.name)

    def allows_runtime(self, runtime: str) -> bool:
        return not self.runtimes or runtime in self.runtimes
