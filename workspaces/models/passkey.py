from django.db import models

from audit.models import Event
from workspaces.models.people import Member, User


class Passkey(models.Model):
    """A person's WebAuthn credential. It signs them in anywhere, but approves only where it is confirmed."""

    user = models.ForeignKey(User, models.PROTECT, related_name="passkeys")
    # allauth's record of the same credential, which its sign-in reads.
    authenticator = models.OneToOneField("mfa.Authenticator", models.CASCADE, related_name="passkey")
    name = models.CharField(max_length=100)
    # Derived from the public key. People compare it, and events name the passkey by it.
    fingerprint = models.CharField(max_length=24, unique=True)
    confirmed_for = models.ManyToManyField(Member, related_name="confirmed_passkeys")
    created_at = models.DateTimeField()

    class Meta:
        ordering = ["created_at"]

    def __str__(self) -> str:
        return self.name


class PasskeyEvent(models.Model):
    """Finds the audit events about a member's passkeys, which evidence needs also after a passkey is removed."""

    event = models.OneToOneField(Event, models.DO_NOTHING, primary_key=True, db_constraint=False, related_name="+")
    member = models.ForeignKey(Member, models.PROTECT, related_name="passkey_events")
