from uuid import uuid4

from django.db import models

from core import clock
from workspaces.models.people import User
from workspaces.models.token import Token


class DeviceLogin(models.Model):
    """One `secondkey-client login`, from its start until a little after it expires. See `workspaces.device_logins`."""

    id = models.UUIDField(primary_key=True, default=uuid4, editable=False)
    # Keyed digests of the secret that the device polls with, and of the short code that its person types.
    device_code = models.CharField(max_length=64, unique=True)
    user_code = models.CharField(max_length=64, unique=True)
    # What the device said of itself and asked for. None of it is verified.
    device_name = models.CharField(max_length=100, blank=True)
    workspace_name = models.CharField(max_length=100, blank=True)
    runner_name = models.CharField(max_length=100, blank=True)
    address = models.CharField(max_length=64)
    # The address, or its /64 for IPv6, where one machine can use any address of that network.
    network = models.CharField(max_length=64, db_index=True)
    created_at = models.DateTimeField()
    expires_at = models.DateTimeField(db_index=True)
    interval = models.PositiveSmallIntegerField()
    polled_at = models.DateTimeField(null=True)
    # Who typed its code. Nobody else is shown it, so no link can lead a person to the button that allows it.
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    denied = models.BooleanField(default=False)
    token = models.OneToOneField(Token, models.CASCADE, null=True, related_name="+")
    collected = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"login from {self.address}"

    @property
    def is_decided(self) -> bool:
        return self.denied or self.token_id is not None

    @property
    def is_expired(self) -> bool:
        return self.expires_at <= clock.now()
