from uuid import uuid4

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from core import limits
from workspaces import validators

SECONDS = [MinValueValidator(1), MaxValueValidator(limits.MAX_SECONDS)]
CAP = [MinValueValidator(1), MaxValueValidator(10_000_000)]


class Level(models.TextChoices):
    """From the loosest to the strictest."""

    ALLOW = "allow", "allow: run and audit"
    NOTIFY = "notify", "notify: run and tell people"
    REVIEW = "review", "review: wait for people"
    DENY = "deny", "deny: never run"


class Workspace(models.Model):
    """A tenant. Its settings, and its members, runners, tools, rules and channels, change through `changes`."""

    id = models.UUIDField(primary_key=True, default=uuid4, editable=False)
    name = models.CharField(max_length=100, unique=True, validators=[validators.name])
    default = models.CharField(
        max_length=8, choices=Level, default=Level.REVIEW, help_text="The level of a call that no rule matches."
    )
    review_seconds = models.PositiveIntegerField(
        default=600, validators=SECONDS, help_text="How long people have to decide."
    )
    start_seconds = models.PositiveIntegerField(
        default=60, validators=SECONDS, help_text="How long past the review deadline a runner may still claim."
    )
    execution_seconds = models.PositiveIntegerField(
        default=240, validators=SECONDS, help_text="How long a tool may take before its outcome is unknown."
    )
    repeat_seconds = models.PositiveIntegerField(
        default=300,
        validators=[MaxValueValidator(limits.MAX_SECONDS)],
        help_text="How long a denial also covers identical calls in the same run. 0 is off.",
    )
    standing_seconds = models.PositiveIntegerField(
        default=86_400,
        validators=[MaxValueValidator(limits.MAX_SECONDS)],
        help_text="The longest that a standing approval may last, where rules allow one. 0 allows none.",
    )
    max_pending_per_run = models.PositiveIntegerField(
        default=100, validators=CAP, help_text="More requests than this cannot wait in one run."
    )
    max_pending_per_runner = models.PositiveIntegerField(
        default=10_000, validators=CAP, help_text="More requests than this cannot wait for one runner."
    )
    require_totp = models.BooleanField(
        "require TOTP",
        default=False,
        help_text="Members need an authenticator app to use the portal, admin and their tokens.",
    )
    require_sso = models.BooleanField(
        "require single sign-on",
        default=False,
        help_text="Passwords and passkeys sign no member in, and their tokens lapse unless they have signed in lately.",
    )
    groups = models.JSONField(
        default=dict,
        blank=True,
        validators=[validators.groups],
        help_text="The roles and teams that each of the identity provider's groups gives. Only the file sets this.",
    )
    retention_days = models.PositiveIntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(36_500)],
        help_text="Erase a call's arguments, diffs and result this many days after it finished. Empty: never.",
    )
    # Replaced by every change, so that a process can tell whether its copy of the policy is current.
    revision = models.UUIDField(default=uuid4, editable=False)

    class Meta:
        ordering = ["name"]
        constraints = [
            models.CheckConstraint(condition=models.Q(default__in=Level.values), name="workspace_default_known")
        ]

    def __str__(self) -> str:
        return self.name
