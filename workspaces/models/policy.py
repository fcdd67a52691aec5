from functools import cached_property
from typing import Any
from uuid import uuid4

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from core import clock, limits
from workspaces import validators
from workspaces.models.workspace import SECONDS, Level, Workspace
from workspaces.policy import remembering


def every_tool() -> list[str]:
    return ["*"]


class Results(models.TextChoices):
    RUNNER = "runner", "runner: nobody else"
    REVIEWERS = "reviewers", "reviewers: also whoever could have denied the call"


class Tool(models.Model):
    """What an admin declares about the tools that match `name`. Every matching entry applies."""

    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="tools")
    name = models.CharField(
        max_length=limits.TOOL_CHARS,
        validators=[validators.tool_pattern],
        help_text="A tool's name, or a pattern such as crm.*",
    )
    schema = models.JSONField(
        null=True,
        blank=True,
        validators=[validators.schema],
        help_text="A JSON Schema. A call whose arguments do not fit it is denied, and nobody is asked.",
    )
    idempotent = models.BooleanField(
        null=True,
        blank=True,
        help_text="Whether running the same call twice does no harm. If so, a retry needs no extra review.",
    )
    secrets = models.JSONField(
        default=list,
        blank=True,
        validators=[validators.secret_paths],
        help_text="Arguments to mask in previews, such as card.number or items.*.pin",
    )
    public = models.JSONField(
        default=list,
        blank=True,
        validators=[validators.secret_paths],
        help_text="Arguments that only sound secret, such as from_token. Previews never mask them for their name.",
    )
    formats = models.JSONField(
        default=dict,
        blank=True,
        validators=[validators.argument_formats],
        help_text='Arguments to explain, such as {"command": "shell"}. Also path, url, emails, sql:DIALECT.',
    )
    results = models.CharField(
        max_length=16,
        blank=True,
        choices=Results,
        help_text="Who can open a call's result. By default only its runner, though reviewers can open an error.",
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "name"], name="tool_name_per_workspace")]

    def __str__(self) -> str:
        return self.name

    def save(self, *args: Any, **kwargs: Any) -> None:
        stored = Tool.objects.filter(pk=self.pk).first() if self.pk else None
        if stored:
            stored._retire([path for path in stored.secrets if path not in self.secrets or stored.name != self.name])
        super().save(*args, **kwargs)

    def delete(self, *args: Any, **kwargs: Any) -> Any:
        self._retire(Tool.objects.get(pk=self.pk).secrets)
        return super().delete(*args, **kwargs)

    def _retire(self, paths: list[str]) -> None:
        for path in paths:
            FormerSecret.objects.update_or_create(
                workspace_id=self.workspace_id, tool=self.name, path=path, defaults={"dropped_at": clock.now()}
            )


class FormerSecret(models.Model):
    """A path that a tool no longer lists under `secrets`. It stays masked in the calls made before it was dropped."""

    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="former_secrets")
    tool = models.CharField(max_length=limits.TOOL_CHARS)
    path = models.TextField()
    dropped_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.path} of {self.tool}"


class Approvers(models.TextChoices):
    REQUESTER = "requester", "requester: the person whose agent made the call"


class Rule(models.Model):
    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="rules")
    name = models.CharField(max_length=100, validators=[validators.name])
    tools = models.JSONField(
        default=every_tool,
        validators=[validators.tool_patterns],
        help_text="The tools that it covers, such as refund or crm.*, or * for all.",
    )
    runners = models.JSONField(
        default=list,
        blank=True,
        validators=[validators.names],
        help_text="If any are listed, it covers only these runners.",
    )
    when = models.TextField(
        blank=True,
        validators=[validators.condition],
        help_text="An optional CEL condition over tool, args, scope, runner, run and now, such as args.amount > 100",
    )
    over = models.JSONField(
        null=True,
        blank=True,
        validators=[validators.over],
        help_text="Match only if this call takes a total past a limit, such as "
        '{"sum": "args.amount", "per": ["args.customer"], "seconds": 86400, "max": 500}',
    )
    after = models.JSONField(
        null=True,
        blank=True,
        validators=[validators.earlier_calls],
        help_text='Match only if the run has made another call, such as {"tools": ["crm.export"]}',
    )
    unless_after = models.JSONField(
        null=True,
        blank=True,
        validators=[validators.earlier_calls],
        help_text="Match only if the run's latest such call is missing or has not succeeded, such as "
        '{"tools": ["run_tests"], "same": ["args.commit"], "seconds": 3600}',
    )
    level = models.CharField(max_length=8, choices=Level, help_text="Of all matching rules, the strictest wins.")
    otherwise = models.BooleanField(
        default=False, help_text="Stand in for the default: apply only to calls that no ordinary rule matches."
    )
    observe = models.BooleanField(
        default=False, help_text="Change nothing, and only record the level that a call would have got with this rule."
    )
    message = models.CharField(
        max_length=1000, blank=True, help_text="Added to what the model is told when this rule denies a call."
    )
    team = models.CharField(
        max_length=100, blank=True, validators=[validators.name], help_text="Who approves. Empty: any reviewer."
    )
    approvers = models.CharField(
        max_length=16,
        blank=True,
        choices=Approvers,
        help_text="Ask the run's verified person, who needs no role. A run without one asks the team.",
    )
    quorum = models.PositiveSmallIntegerField(
        default=1, validators=[MinValueValidator(1), MaxValueValidator(100)], help_text="How many of them must approve."
    )
    separate_duties = models.BooleanField(
        default=False, help_text="Bar the runner's owner, and the person that the run acts for, from approving."
    )
    passkey = models.BooleanField(
        default=False, help_text="Count only approvals that are signed with the reviewer's passkey, in the portal."
    )
    stage = models.PositiveSmallIntegerField(
        default=1,
        validators=[MinValueValidator(1), MaxValueValidator(100)],
        help_text="It takes approvals once all lower stages are met. One person's vote counts in one stage.",
    )
    escalate_to = models.CharField(
        max_length=100,
        blank=True,
        validators=[validators.name],
        help_text="A further team, whose votes count too once a request has waited.",
    )
    escalate_seconds = models.PositiveIntegerField(
        null=True, blank=True, validators=SECONDS, help_text="How long a request waits before that team may vote."
    )
    editable = models.BooleanField(default=False, help_text="Let reviewers change the arguments.")
    standing = models.BooleanField(
        default=False, help_text="Let a reviewer allow calls like this one again, for a time or a number of uses."
    )
    portal_only = models.BooleanField(
        null=True,
        blank=True,
        help_text="Refuse approvals from Slack and Telegram. Unknown: only if the workspace requires an authenticator.",
    )
    review_seconds = models.PositiveIntegerField(
        null=True, blank=True, validators=SECONDS, help_text="To decide. Empty: the workspace's time."
    )
    start_seconds = models.PositiveIntegerField(
        null=True, blank=True, validators=SECONDS, help_text="To claim. Empty: the workspace's time."
    )
    execution_seconds = models.PositiveIntegerField(
        null=True, blank=True, validators=SECONDS, help_text="To run. Empty: the workspace's time."
    )
    # New at every save.
    revision = models.UUIDField(default=uuid4, editable=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["workspace", "name"], name="rule_name_per_workspace"),
            models.CheckConstraint(condition=models.Q(level__in=Level.values), name="rule_level_known"),
            models.CheckConstraint(condition=models.Q(quorum__gte=1), name="rule_needs_a_vote"),
        ]

    def __str__(self) -> str:
        return self.name

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.revision = uuid4()
        super().save(*args, **kwargs)

    @property
    def remembers(self) -> bool:
        return bool(self.over or self.after or self.unless_after)

    @cached_property
    def memory(self) -> remembering.Memory:
        return remembering.Memory.of(self)

    def remembered_keys(self) -> dict[str, Any]:
        return {key: stated for key in remembering.KEYS if (stated := getattr(self, key)) is not None}

    def clean(self) -> None:
        self._check_memory()
        # Whoever names approvers on a rule that lets calls through believes that people will be asked.
        if self.level in (Level.ALLOW, Level.NOTIFY):
            asked = {"team": self.team, "quorum": self.quorum != 1, "separate_duties": self.separate_duties}
            asked |= {"escalate_to": self.escalate_to, "approvers": self.approvers, "passkey": self.passkey}
            asked |= {"stage": self.stage != 1}
            problem = f"Nobody is asked at level {self.level}. Remove this, or use level review."
            if errors := {field: problem for field, is_set in asked.items() if is_set}:
                raise ValidationError(errors)
        if self.approvers and self.separate_duties:
            raise ValidationError({"separate_duties": "This bars the requester, whom `approvers` asks. Remove one."})
        if self.approvers and self.quorum != 1:
            raise ValidationError({"quorum": "The requester is one person. Ask for more votes in another rule."})
        if self.escalate_to or self.escalate_seconds:
            self._check_escalation()

    def _check_memory(self) -> None:
        for key, stated in self.remembered_keys().items():
            if not stated:
                raise ValidationError({key: "This is empty, so the rule would match every call. Fill it or remove it."})
            if self.level in (Level.ALLOW, Level.NOTIFY):
                raise ValidationError({key: f"This goes only with level review or deny, not {self.level}."})
            if self.otherwise:
                raise ValidationError({key: "A rule with `otherwise` cannot remember. Give this a rule of its own."})

    def _check_escalation(self) -> None:
        if not self.escalate_to:
            raise ValidationError({"escalate_seconds": "Name the team too, in escalate_to."})
        if not self.escalate_seconds:
            raise ValidationError({"escalate_to": "Say when too, in escalate_seconds."})
        if not self.team and not self.approvers:
            raise ValidationError({"escalate_to": "Any reviewer may vote already. Give the rule a team."})
        if self.team == self.escalate_to:
            raise ValidationError({"escalate_to": "This team may vote already. Name another."})
