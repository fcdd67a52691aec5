"""The new deadlines that a request's page offers."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.template.defaultfilters import pluralize

from approvals.models import ApprovalRequest
from approvals.rules.extension import Limit
from core import clock

_STEPS = {
    "10 minutes more": timedelta(minutes=10),
    "1 hour more": timedelta(hours=1),
    "1 day more": timedelta(days=1),
    "1 week more": timedelta(weeks=1),
}


@dataclass(frozen=True)
class Choice:
    """Its button sends the deadline itself, so that pressing it twice adds the time once."""

    label: str
    at: datetime

    @property
    def value(self) -> str:
        return clock.rfc3339(self.at)


@dataclass(frozen=True)
class MoreTime:
    choices: list[Choice]
    #: Set if it rules out a step.
    limit: Limit | None


def offered(request: ApprovalRequest, limit: Limit) -> MoreTime:
    steps = [Choice(label, request.expires_at + step) for label, step in _STEPS.items()]
    if steps[-1].at <= limit.at:
        return MoreTime(steps, None)
    seconds = math.ceil((limit.at - request.expires_at).total_seconds())
    # Times are shown to the minute, so only the button can say how little is left.
    label = f"{seconds} second{pluralize(seconds)} more" if seconds < 120 else "As long as possible"
    last = [Choice(label, limit.at)] if seconds > 0 else []
    return MoreTime([*(each for each in steps if each.at < limit.at), *last], limit)
