"""The one source of the time, so that tests can move it."""

from datetime import UTC, datetime, timedelta

# How far the clocks of two of our machines may differ before one is taken to have stepped.
_SKEW = timedelta(seconds=30)


def now() -> datetime:
    return datetime.now(UTC)


def horizon(now: datetime) -> datetime:
    """A time that was the present when it was stored, and is later than this, shows that the clock has gone back."""
    return now + _SKEW


def rfc3339(moment: datetime | None) -> str | None:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z") if moment else None
