"""Whether the background work keeps up, for the portal, the metrics and the doctor alike."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.http import HttpRequest

from approvals.models import SweeperClock
from approvals.transaction import rewinds
from core import clock

PATIENCE = timedelta(seconds=60)


def sweep_lag() -> timedelta | None:
    """The time since the sweeps last finished a pass, if they ever did."""
    passed_at = SweeperClock.objects.values_list("passed_at", flat=True).first()
    # A pass that seems to lie ahead came before the clock went back. Sweeps that still run replace it at once.
    return None if passed_at is None else abs(clock.now() - passed_at)


def sweeps_stopped() -> bool:
    lag = sweep_lag()
    # Without Redis the server that asks is the sweeper, and its first pass is under way.
    return bool(settings.REDIS_URL) if lag is None else lag > PATIENCE


def context(request: HttpRequest) -> dict[str, Any]:
    # A template calls each only if it shows it.
    return {"sweeps_stopped": sweeps_stopped, "rewind_warning": rewinds.warning}
