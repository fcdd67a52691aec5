"""Since when Secondkey has been up without a break. A run is silent only if its heartbeat could have arrived.

A break is a gap in the sweeps' passes, a time with no web process, or a step of the clock in either direction.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings

from approvals.models import SweeperClock, WebClock
from approvals.transaction import dump_loading
from core import clock

GAP = timedelta(seconds=3 * settings.SWEEP_SECONDS)


@dataclass(frozen=True)
class Uptime:
    since: datetime
    until: datetime

    @property
    def seconds(self) -> int:
        return int((self.until - self.since).total_seconds())


def current(now: datetime) -> Uptime:
    since = SweeperClock.objects.get().steady_since
    if not settings.REDIS_URL:  # the sweeps run in a web process, so one is up
        return Uptime(since, now)
    served_at = WebClock.objects.values_list("served_at", flat=True).first()
    if served_at is None or served_at > clock.horizon(now):
        return Uptime(now, now)
    return Uptime(since, min(served_at, now))


def note_gap() -> None:
    """We may have been down. Heartbeats could not arrive then, so every run gets one more period."""
    SweeperClock.objects.update(steady_since=clock.now())


def note_gap_since(moment: datetime | None) -> datetime:
    """Note a gap unless `moment` was just now, and return the time."""
    now = clock.now()
    if moment is None or abs(now - moment) > GAP:
        note_gap()
    return now


def note_serving() -> None:
    """Where Celery sweeps, each web process calls this once in every pass's time."""
    # The gap is stored first, or a sweep in between would count the outage as uptime.
    now = note_gap_since(dump_loading.only_row(WebClock).served_at)
    WebClock.objects.update(served_at=now)
