"""`{% load portal %}`"""

import html
from datetime import UTC, datetime

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from approvals import previews
from approvals.content.outcomes import Outcome, outcome_of
from core import clock
from runs.models import Run
from secondkey.portal import markup
from secondkey.portal.pauses import banner as pause_banner

register = template.Library()
register.filter("said", markup.said)
register.filter("start_of", markup.start_of)
register.filter("flat", markup.flat)
register.filter("typed", markup.typed)
register.filter("outcome", outcome_of)

_UNITS = ((2 * 86400, 86400, "d"), (2 * 3600, 3600, "h"), (120, 60, "min"), (0, 1, "s"))


@register.inclusion_tag(pause_banner.TEMPLATE, takes_context=True, name="pause_banner")
def pauses_in_force(context: template.Context) -> dict[str, object]:
    request = context.get("request")
    return {"pauses": pause_banner.pauses_for(request) if request else []}


@register.filter
def in_textarea(text: str) -> SafeString:
    """Quotes need no escape there, and JSON has many."""
    return SafeString(html.escape(text, quote=False))


@register.filter
def when(moment: datetime | None) -> SafeString:
    """In UTC, until app.js puts it in the reader's zone."""
    if moment is None:
        return SafeString("")
    return format_html(
        '<time datetime="{}">{}</time>', clock.rfc3339(moment), f"{moment.astimezone(UTC):%b %d, %H:%M} UTC"
    )


@register.filter
def span_of_time(seconds: float | None) -> str:
    """To the nearest minute, as in "2 h 59 min". Under two minutes, to the nearest second."""
    if seconds is None:
        return "\N{EN DASH}"
    if seconds < 120:
        return f"{max(seconds, 0):.0f} s"
    minutes = round(seconds / 60)
    parts = [(minutes // 1440, "d"), (minutes // 60 % 24, "h"), (minutes % 60, "min")]
    return " ".join(f"{count} {unit}" for count, unit in parts if count)


@register.filter
def percent(share: float | None) -> str:
    """Rounding never turns some into none, or nearly all into all."""
    if share is None:
        return "\N{EN DASH}"
    return "<1%" if 0 < share < 1 else ">99%" if 99 < share < 100 else f"{share:.0f}%"


@register.filter
def left(deadline: datetime) -> SafeString:
    """portal.js counts down from the server's figure, so a wrong clock on the reader's device changes nothing."""
    seconds = max(0, int((deadline - clock.now()).total_seconds()))
    roughly = next(f"{seconds // size} {unit}" for least, size, unit in _UNITS if seconds >= least)
    return format_html('<span class="left" data-seconds="{}">{} left</span>', seconds, roughly)


@register.filter
def brief(run: Run) -> SafeString:
    """A run's name, short enough for a heading."""
    return format_html("<bdi>{}</bdi>", markup.flat(previews.shorten(str(previews.split_text(str(run))), 100)))


@register.filter
def badge(outcome: Outcome) -> SafeString:
    return format_html('<span class="badge status {} {}">{}</span>', outcome.icon, outcome.tone, outcome.label)
