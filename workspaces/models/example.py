from datetime import datetime
from typing import Any

from django.core.exceptions import ValidationError
from django.db import models

from core import clock, limits, strict_json
from workspaces import validators
from workspaces.models.workspace import Level, Workspace
from workspaces.policy import patterns
from workspaces.policy.conditions import RUN_FIELDS


class Example(models.Model):
    """A made-up call and the level that policy must give it. It is configuration, so it is stored in the clear."""

    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="examples")
    name = models.CharField(max_length=limits.ID_CHARS, validators=[validators.identifier], help_text="What it shows.")
    tool = models.CharField(max_length=limits.TOOL_CHARS, help_text="The tool that is called, such as refund.")
    arguments = models.JSONField(default=dict, blank=True, help_text='Such as {"amount": 120}. Use no real secrets.')
    scope = models.JSONField(default=dict, blank=True, help_text='Where the call acts, such as {"kind": "group"}.')
    runner = models.CharField(
        max_length=100,
        blank=True,
        validators=[validators.name],
        help_text="Who calls. With none, no list of tools applies, and no rule that names runners.",
    )
    run = models.JSONField(default=dict, blank=True, help_text='What `run` holds, such as {"runtime": "billing-1.4"}.')
    level = models.CharField(max_length=8, choices=Level, help_text="The level that policy must give this call.")
    teams = models.JSONField(
        null=True,
        blank=True,
        validators=[validators.names],
        help_text="If given, exactly the teams that must be asked to approve it.",
    )
    at = models.CharField(
        max_length=40,
        blank=True,
        validators=[validators.timestamp],
        help_text="When the call is made, such as 2030-01-07T22:00:00Z. Empty: whenever the example is checked.",
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "name"], name="example_name_per_workspace")]

    def __str__(self) -> str:
        return self.name

    @property
    def submitted_at(self) -> datetime:
        return datetime.fromisoformat(self.at) if self.at else clock.now()

    def clean(self) -> None:
        """Only a call that a runner could really make says anything about policy."""
        errors = {}
        if self.tool and not patterns.NAME.match(self.tool):
            errors["tool"] = f"Name one tool, with {patterns.ALPHABET}"
        if len(strict_json.dumps(self.arguments)) > limits.ARGUMENTS_BYTES:
            errors["arguments"] = "They are larger than the limit of 1 MiB."
        if not all(isinstance(value, str) for value in self.scope.values()):
            errors["scope"] = "Every value must be text. Put numbers in quotes."
        if problem := _run_problem(self.run):
            errors["run"] = problem
        if self.teams and self.level != Level.REVIEW:
            errors["teams"] = f"Nobody is asked at level {self.level}. Remove this, or use level review."
        if errors:
            raise ValidationError(errors)


def _run_problem(run: dict[str, Any]) -> str | None:
    for key, value in run.items():
        if key not in RUN_FIELDS:
            return f"A run has no {key!r}. Use {', '.join(RUN_FIELDS)}."
        if type(value) is not (wanted := RUN_FIELDS[key]):
            return f"{key} must be { {str: 'text', int: 'a whole number', bool: 'true or false'}[wanted] }."
    return None
