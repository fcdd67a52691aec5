from collections.abc import Collection, Mapping
from typing import Any, ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.models import PermissionsMixin
from django.db import models
from django.db.models.functions import Lower

from audit.events import Actor
from workspaces import validators
from workspaces.models.workspace import Workspace


class Role(models.TextChoices):
    """Independent of one another: an admin is not thereby a reviewer."""

    VIEWER = "viewer"
    REVIEWER = "reviewer"
    AUDITOR = "auditor"
    ADMIN = "admin"


class UserManager(BaseUserManager["User"]):
    @classmethod
    def normalize_email(cls, email: str | None) -> str:
        return (email or "").strip().lower()

    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(email=self.normalize_email(username))

    def for_email(self, email: str) -> "User":
        """The account with this address. A new one has no password, so nobody can sign in to it yet."""
        user, _ = self.get_or_create(email=self.normalize_email(email), defaults={"password": "!"})
        return user

    def for_emails(self, emails: list[str]) -> dict[str, "User"]:
        """Like `for_email`, for many addresses that are in lower case."""
        self.bulk_create((self.model(email=email, password="!") for email in emails), ignore_conflicts=True)
        return self.in_bulk(emails, field_name="email")

    def create_superuser(self, email: str, password: str | None = None, **fields: Any) -> "User":
        user = self.model(email=self.normalize_email(email), is_superuser=True, **fields)
        user.set_password(password)
        user.save()
        return user


class User(AbstractBaseUser, PermissionsMixin):
    """An account. What it may do comes from its memberships alone."""

    email = models.EmailField(unique=True)
    # The last single sign-on, which `require_sso` wants to be recent.
    sso_at = models.DateTimeField(null=True, editable=False)

    USERNAME_FIELD = EMAIL_FIELD = "email"

    objects: ClassVar[UserManager] = UserManager()

    class Meta:
        constraints = [models.CheckConstraint(condition=models.Q(email=Lower("email")), name="user_email_lower")]

    def __str__(self) -> str:
        return self.email


class Member(models.Model):
    """A person in a workspace. Removing one clears `active`: votes and tokens still point here."""

    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="members")
    user = models.ForeignKey(User, models.PROTECT, related_name="memberships")
    roles = models.JSONField(default=list, blank=True, validators=[validators.roles])
    teams = models.JSONField(
        default=list, blank=True, validators=[validators.names], help_text="Rules name the team that must approve."
    )
    active = models.BooleanField(default=True)
    invited = models.BooleanField(default=False, editable=False)
    # Whether the identity provider's groups are all that makes them a member.
    by_groups = models.BooleanField(default=False, editable=False)
    # The groups that they were in at their last single sign-on, of those that the workspace maps.
    groups = models.JSONField(default=list, blank=True, editable=False)
    # Those of `roles` and of `teams` that only these groups give, under the field's name.
    from_groups = models.JSONField(default=dict, blank=True, editable=False)
    telegram_id = models.BigIntegerField(null=True, blank=True)
    slack_id = models.CharField(max_length=32, blank=True)
    # The chat ids that the person linked themselves, by field name. `apply` leaves those alone.
    linked = models.JSONField(default=list, blank=True, editable=False)
    # What they have been given since they first joined, in order: see `workspaces.grants`.
    grants = models.JSONField(default=list, blank=True, editable=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["workspace", "user"], name="member_once_per_workspace"),
            models.UniqueConstraint(
                fields=["workspace", "telegram_id"], condition=models.Q(active=True), name="telegram_id_one_member"
            ),
            models.UniqueConstraint(
                fields=["workspace", "slack_id"],
                condition=models.Q(active=True) & ~models.Q(slack_id=""),
                name="slack_id_one_member",
            ),
        ]

    def __str__(self) -> str:
        return self.email

    @property
    def email(self) -> str:
        return self.user.email

    @property
    def actor(self) -> Actor:
        return Actor("person", self.email)

    def has(self, *roles: Role) -> bool:
        """Whether the member holds any of these roles."""
        return self.active and any(role in self.roles for role in roles)

    def start_afresh(self) -> None:
        """Someone who comes back starts with nothing of what they once held."""
        self.roles, self.teams, self.linked, self.telegram_id, self.slack_id = [], [], [], None, ""
        self.active, self.invited = True, False

    def give(self, roles: Collection[str], teams: Collection[str]) -> None:
        """Add roles and teams that stay whatever the person's groups are, as the membership then does."""
        self.invited, self.by_groups = self.invited or self.by_groups, False
        for kind, given in (("roles", roles), ("teams", teams)):
            setattr(self, kind, [*getattr(self, kind), *given])
            self._note_from_groups(kind, set(self.from_groups.get(kind, [])) - set(given))

    def follow(self, groups: Collection[str], mapping: Mapping[str, Mapping[str, list[str]]]) -> None:
        """Hold what `mapping` gives these groups, in place of what groups gave before."""
        self.groups = sorted(mapping.keys() & set(groups))
        for kind in ("roles", "teams"):
            own = set(getattr(self, kind)) - set(self.from_groups.get(kind, []))
            given = {each for group in self.groups for each in mapping[group].get(kind, [])}
            setattr(self, kind, sorted(own | given))
            self._note_from_groups(kind, given - own)
        if self.by_groups and not self.groups:
            self.active = self.by_groups = False

    def _note_from_groups(self, kind: str, values: set[str]) -> None:
        self.from_groups = {key: each for key, each in {**self.from_groups, kind: sorted(values)}.items() if each}
