"""The days or times that a filter names, in a time zone."""

import re
from datetime import UTC, date, datetime, time, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from django.db.models import Q

from core.errors import InvalidRequest

_TIME = re.compile(r"(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[-+ ]\d\d:\d\d)")


def within(field: str, first: str, last: str, zone: tzinfo) -> Q:
    """The filters `from` and `to`. Both are included, and either may be empty."""
    start = _moment("from", first, time.min, zone) if first else None
    # Where the clocks go back at midnight, the day ends with the second of two such times.
    end = _moment("to", last, time.max.replace(fold=1), zone) if last else None
    if start and end and end < start:
        raise InvalidRequest("to", "is earlier than `from`.")
    bounds = {f"{field}__gte": start, f"{field}__lte": end}
    return Q(**{lookup: moment for lookup, moment in bounds.items() if moment})


@cache
def zones() -> dict[str, str]:
    """The names of time zones, by their lower case."""
    return {name.lower(): name for name in sorted(available_timezones() - {"localtime", "Factory"})}


def zone(name: str) -> tzinfo:
    if name.upper() == "UTC":
        return UTC
    if name.lower() not in zones():
        raise InvalidRequest("tz", "must name a time zone, such as UTC or Europe/Paris.")
    return ZoneInfo(zones()[name.lower()])


def _moment(name: str, text: str, time_of_day: time, zone: tzinfo) -> datetime:
    try:
        if parts := _TIME.fullmatch(text.upper()):
            # A plus that was not escaped in an address arrives as a space.
            return datetime.fromisoformat(f"{parts[1]}T{parts[2]}{parts[3].replace(' ', '+')}").astimezone(UTC)
        return datetime.combine(date.fromisoformat(text), time_of_day, zone).astimezone(UTC)
    except (ValueError, OverflowError):
        raise InvalidRequest(
            name, "must be a day such as 2030-01-31, or a time such as 2030-01-31T12:00:00Z."
        ) from None
