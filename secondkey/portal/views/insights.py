"""The insights page. Its charts are SVG drawn by the template."""

from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from approvals.content.observed import WOULD_HAVE_BEEN
from approvals.queries import insights
from approvals.queries.insights import Insights, Tally
from core.errors import InvalidRequest
from secondkey.portal import zones
from secondkey.web.decorators import member_required
from workspaces.models import Level, Member
from workspaces.policy import snapshot

PERIODS = ("7", "30", "90")
_MOST_ROWS = 50


@member_required()
@require_safe
def page(request: HttpRequest, member: Member) -> HttpResponse:
    if (days := request.GET.get("days", "30")) not in PERIODS:
        raise InvalidRequest("days", f"must be one of: {', '.join(PERIODS)}.")
    zone = zones.of_reader(request)
    found = insights.gather(member, int(days), zone)
    runners = sorted(snapshot.current(member.workspace_id).runners.values(), key=str)
    context = {
        "found": found,
        "days": days,
        "zone": zone,
        "periods": PERIODS,
        "tables": [
            {"of": name, "rows": rows[:_MOST_ROWS], "more": len(rows[_MOST_ROWS:])}
            for name, rows in (("Tool", found.tools), ("Rule", found.rules))
        ],
        "observed": _observed(found),
        "observed_runners": [each.name for each in runners if each.observe and each.enabled],
        "first_day": min(found.days).isoformat(),
        "volume": _chart(found, lambda day: day.calls, lambda day: day.asked),
        "waits": _chart(found, lambda day: day.median_seconds or 0, lambda day: day.median_seconds or 0),
    }
    return render(request, "portal/insights/page.html", context)


def _observed(found: Insights) -> dict[str, Any]:
    """The table of observe mode. It has columns for the lower levels only if some rule would have lowered a call."""
    seen = {level for counts in found.would_be.values() for level in counts} | {Level.REVIEW, Level.DENY}
    levels = [level for level in (Level.REVIEW, Level.DENY, Level.NOTIFY, Level.ALLOW) if level in seen]
    return {
        "headings": [WOULD_HAVE_BEEN[level] for level in levels],
        "rows": [(rule, [(level, counts[level]) for level in levels]) for rule, counts in found.would_be.items()],
    }


def _chart(found: Insights, whole: Callable[[Tally], float], part: Callable[[Tally], float]) -> dict[str, Any]:
    """A bar for each day, in a box 100 high, with `part` of it stressed."""
    top = max(map(whole, found.days.values()))
    scale = 100 / (top or 1)
    bars = [
        {"day": day, "tally": tally, "whole": round(whole(tally) * scale, 2), "part": round(part(tally) * scale, 2)}
        for day, tally in found.days.items()
    ]
    return {"top": top, "bars": bars}
