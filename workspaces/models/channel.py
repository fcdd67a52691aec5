import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.db import models

from audit.names import EventName
from core import crypto, strict_json
from core.errors import Unavailable
from workspaces import validators
from workspaces.models.workspace import Workspace
from workspaces.policy import patterns

_WHSEC = re.compile(r"whsec_([A-Za-z0-9+/]{4})+([A-Za-z0-9+/]{2}(==)?|[A-Za-z0-9+/]{3}=?)?")
_SECRET_BYTES = range(24, 65)  # from the Standard Webhooks specification
_MAKE_A_SECRET = "Make one with `echo whsec_$(openssl rand -base64 32)`, and give it to the endpoint too."
#: A webhook's `events` can select this, though it is no audit event.
CHECKPOINT = "audit.checkpoint"


@dataclass(frozen=True)
class Settings:
    """What one kind of channel takes."""

    options: Mapping[str, type] = field(default_factory=dict)
    required_options: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    required_secrets: tuple[str, ...] = ()


# Each kind also has a folder in `secondkey/channels/`.
SETTINGS = {
    "email": Settings(),
    "slack": Settings({"channel": str}, ("channel",), ("token", "secret", "app_token"), ("token",)),
    "teams": Settings(secrets=("url",), required_secrets=("url",)),
    "telegram": Settings(
        {"chat_id": str, "topic_id": int, "webhook": bool}, ("chat_id",), ("token", "secret"), ("token",)
    ),
    "webhook": Settings({"url": str, "events": list}, ("url",), ("secret",), ("secret",)),
}


def kinds() -> list[tuple[str, str]]:
    """A function, so that a new kind needs no migration."""
    return [(kind, kind.capitalize()) for kind in SETTINGS]


def _origin(url: str) -> str:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}" if valid else ""


def _check_events(chosen: list[str]) -> None:
    """A misspelt name would select nothing, and nobody would notice."""
    if not chosen:
        raise ValidationError({"events": 'Give at least one event, or "*" for all.'})
    known = [*map(str, EventName), CHECKPOINT]
    for pattern in chosen:
        if not any(patterns.matches(pattern, name) for name in known):
            hint = next((f"Did you mean {name}?" for name in get_close_matches(pattern, known, n=1)), "")
            raise ValidationError({"events": f"{pattern!r} matches no audit event. {hint or 'Try rule.* or *'}"})


class Channel(models.Model):
    """A way to reach people or systems."""

    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="channels")
    name = models.CharField(max_length=100, validators=[validators.name])
    kind = models.CharField(max_length=16, choices=kinds)
    teams = models.JSONField(
        default=list,
        blank=True,
        validators=[validators.names],
        help_text="If any are listed, it carries only the requests that these teams may decide.",
    )
    tools = models.JSONField(
        default=list,
        blank=True,
        validators=[validators.tool_patterns],
        help_text="If any are listed, it carries only calls of these tools, such as refund or crm.*",
    )
    options = models.JSONField(default=dict, blank=True)
    key_id = models.CharField(max_length=16, blank=True, editable=False)
    ciphertext = models.BinaryField(default=b"", blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "name"], name="channel_name_per_workspace")]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        url = self.secrets.get("url") if self.kind == "teams" else self.options.get("url")
        if url is not None and not _origin(url):
            raise ValidationError({"url": "Give an http:// or https:// address."})
        if "events" in self.options:
            _check_events(self.options["events"])
        if self.kind == "webhook" and (secret := self.secrets.get("secret")) and not _WHSEC.fullmatch(secret):
            raise ValidationError({"secret": "Give whsec_ and then base64, such as that of `openssl rand -base64 32`."})
        # One that is stored already stays: the endpoint has it too, so replacing it takes a step at both ends.
        if (problem := self.secret_problem) and self.secrets != self._stored_secrets():
            raise ValidationError({"secret": problem})
        if not 1 <= self.options.get("topic_id", 1) < 2**31:
            raise ValidationError({"topic_id": "Give the number at the end of the topic's link."})

    @property
    def secret_problem(self) -> str:
        """What is wrong with the length of a webhook's signing secret, if anything."""
        try:
            secret = self.secrets.get("secret")
        except Unavailable:  # the channel's health reports that
            return ""
        if self.kind != "webhook" or not secret:
            return ""
        size = len(secret.removeprefix("whsec_").rstrip("=")) * 3 // 4
        if size in _SECRET_BYTES:
            return ""
        return f"The signing secret has {size} bytes, and should have 24 to 64. {_MAKE_A_SECRET}"

    @property
    def removal_warning(self) -> str:
        """What would be deleted along with the channel. Empty if it has no deliveries."""
        if not (count := self.deliveries.count()):
            return ""
        unsent = self.deliveries.filter(state__in=["owed", "failed"]).count()
        history = f"{count:,} {'delivery' if count == 1 else 'deliveries'}"
        history += f", {unsent:,} of them not yet sent" if unsent else ""
        return f"Removing channel {self} deletes its history of {history}. The audit log is kept."

    @property
    def origin(self) -> str:
        """The part of a webhook's URL that is safe to show: the rest often holds a credential."""
        return _origin(self.options.get("url", ""))

    @property
    def secrets(self) -> dict[str, str]:
        """Its credentials by name (`token`, `secret`, `url`), which are stored encrypted."""
        if not self.key_id:
            return {}
        plain = crypto.decrypt(self.key_id, bytes(self.ciphertext), bound_to=self._binding)
        secrets: dict[str, str] = json.loads(plain)
        return secrets

    @secrets.setter
    def secrets(self, secrets: dict[str, str]) -> None:
        self.key_id, self.ciphertext = crypto.encrypt(strict_json.dumps(secrets), bound_to=self._binding)

    def _stored_secrets(self) -> dict[str, str] | None:
        stored = Channel.objects.filter(pk=self.pk, kind=self.kind).first()
        return stored.secrets if stored else None

    @property
    def _binding(self) -> bytes:
        return b"channel" + self.workspace_id.bytes
