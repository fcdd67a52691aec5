"""What a transport's `listen` method is given: its channels, its saved state, and when to stop."""

import threading
from collections.abc import Sequence
from typing import Any

from django.db import transaction

from secondkey.channels.lease import Lease, release_connection
from secondkey.channels.models import CourierLease, ListenerState, Progress
from workspaces.models import Channel


class Listening:
    """Active until the channels change, the lease is lost or the process stops."""

    def __init__(self, key: str, channels: Sequence[Channel], lease: Lease) -> None:
        self.key, self.channels, self._lease = key, channels, lease
        self._stopped = threading.Event()
        self._error: str | None = None

    @property
    def active(self) -> bool:
        return self._lease.is_ours and not self._stopped.is_set()

    def wait(self, seconds: float) -> bool:
        """Sleep, but no longer than it is active. Returns whether it still is."""
        release_connection()
        self._stopped.wait(seconds)
        return self.active

    def stop(self) -> None:
        self._stopped.set()

    def load(self) -> dict[str, Any]:
        """What this listener, in whichever process, last saved."""
        row = ListenerState.objects.filter(key=self.key).first()
        release_connection()
        return dict(row.state) if row else {}

    def save(self, state: dict[str, Any]) -> None:
        """Keep a little JSON for the next listener, unless that one has already taken over."""
        with transaction.atomic():
            if CourierLease.objects.select_for_update().filter(holder=self._lease.holder).first():
                ListenerState.objects.update_or_create(key=self.key, defaults={"state": state})
        release_connection()

    def report(self, error: str = "") -> None:
        """Show admins why it does not work. Call it with nothing once it does."""
        if error != self._error:
            for channel in Channel.objects.filter(pk__in=[each.pk for each in self.channels]):
                Progress.objects.update_or_create(channel=channel, defaults={"listener_error": error})
            self._error = error
            release_connection()
