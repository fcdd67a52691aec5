"""The one source of the time, so that tests can move it."""

from datetime import UTC, datetime, timedelta
from typing import overload

# How far the clocks of two of our machines may differ before one is taken to have stepped.
_SKEW = timedelta(seconds=30)


def now() -> datetime:
    return datetime.now(UTC)


def horizon(now: datetime) -> datetime:
    """A time that was the present when it was stored, and is later than this, shows that the clock has gone back."""
    return now + _SKEW


@overload
def rfc3339(moment: datetime) -> str: ...
@overload
def rfc3339(moment: datetime | None) -> str | None: ...
def rfc3339(moment: datetime | None) -> str | None:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z") if moment else None
