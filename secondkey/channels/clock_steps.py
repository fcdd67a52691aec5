"""After the clock has gone back, the courier's stored times lie too far ahead, and it would wait for them all."""

import logging
from datetime import timedelta

from django.db import transaction

from core import clock
from secondkey.channels import lease
from secondkey.channels.models import CourierLease, Delivery, Progress
from secondkey.channels.sending import HELD

log = logging.getLogger(__name__)


def recover() -> None:
    """If the clock has gone back, make everything owed due now. A service that still wants a pause asks again."""
    now, term = clock.now(), timedelta(seconds=lease.SECONDS)
    horizon = clock.horizon(now)
    lease_ahead = CourierLease.objects.filter(until__gt=horizon + term)
    postponed = Delivery.objects.filter(due_at__gt=now)
    created_ahead = postponed.filter(created_at__gt=horizon)
    if not lease_ahead.exists() and not created_ahead.exists():
        return
    log.warning("The clock has gone back, so every message that is owed is tried now.")
    with transaction.atomic():
        lease_ahead.update(until=now + term)
        created_ahead.update(created_at=now)
        postponed.update(due_at=now)
        Delivery.objects.filter(due_at__isnull=False, held_until__gt=now + HELD).update(held_until=now + HELD)
        Progress.objects.filter(paused_until__gt=now).update(paused_until=None)
