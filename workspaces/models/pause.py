from uuid import uuid4

from django.db import models

from workspaces.models.people import Member
from workspaces.models.runner import Runner
from workspaces.models.workspace import Workspace
from workspaces.policy import patterns


class Pause(models.Model):
    """Stops new calls and claims until it is lifted. It is no part of the workspace file, so `apply` leaves it."""

    id = models.UUIDField(primary_key=True, default=uuid4, editable=False)
    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="pauses")
    # With neither a runner nor a tool pattern, it covers the whole workspace.
    runner = models.ForeignKey(Runner, models.PROTECT, null=True, related_name="+", db_index=False)
    tool = models.TextField(blank=True)
    reason = models.TextField()
    # None if it was made at the command line.
    maker = models.ForeignKey(Member, models.PROTECT, null=True, related_name="+", db_index=False)
    created_at = models.DateTimeField()
    lifted_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        """What it covers, as a phrase for the middle of a sentence."""
        calls = f"calls to {self.tool}" if self.tool else "all calls"
        return f"{calls} by the runner {self.runner}" if self.runner else calls

    @property
    def who(self) -> str:
        return self.maker.email if self.maker else "someone at the command line"

    def covers(self, runner_id: int, tool: str) -> bool:
        return self.runner_id in (None, runner_id) and patterns.matches(self.tool or "*", tool)
