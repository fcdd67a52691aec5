"""The reader's time zone, for pages that count in days. zone.js reports it in a cookie."""

from datetime import UTC, tzinfo

from django.http import HttpRequest

from core import periods


def of_reader(request: HttpRequest) -> tzinfo:
    """UTC without JavaScript, like every other time on such a page."""
    name = request.COOKIES.get("secondkey_zone", "")
    return periods.zone(name) if name.lower() in periods.zones() else UTC
