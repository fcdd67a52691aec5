"""The filters of the history page, other than its search box."""

from collections.abc import Mapping
from datetime import tzinfo

from django.db.models import Q, QuerySet

from approvals.content import outcomes, story
from approvals.content.observed import WOULD_HAVE_BEEN
from approvals.models import ApprovalRequest
from approvals.queries import current, observed
from approvals.states import Decision, Status
from core import clock, periods
from core.errors import InvalidRequest
from core.text import storable

NAMES = ("status", "runner", "tool", "rule", "from", "to")
# Offered beside the statuses, for what a call's status no longer shows.
_PASTS = {
    "was_approved": ("Approved, run or not", Q(decision=Decision.APPROVE)),
    "was_unknown": ("Unknown, then settled", story.WAS_UNKNOWN & ~Q(status=Status.UNKNOWN)),
    "disputed": ("Disputed", story.IS_DISPUTED),
    **{f"would_{level}": (f"Would have been {fate}", Q(would_be=level)) for level, fate in WOULD_HAVE_BEEN.items()},
}
STATUS_CHOICES = {
    **{status.value: outcomes.label_of(status) for status in Status},
    Status.FAILED.value: "Failed, or never started",
    **{name: label for name, (label, _) in _PASTS.items()},
}


def narrow(requests: QuerySet[ApprovalRequest], given: Mapping[str, str], zone: tzinfo) -> QuerySet[ApprovalRequest]:
    """`given` has a value for each of `NAMES`, which is empty where the reader chose nothing."""
    names = {"runner__name": given["runner"], "tool__iexact": given["tool"]}
    requests = requests.filter(
        periods.within("created_at", given["from"], given["to"], zone),
        **{lookup: storable(name) for lookup, name in names.items() if name},
    )
    if given["rule"]:
        requests = observed.marked(requests, storable(given["rule"]))
    if not (status := given["status"]):
        return requests
    if status in _PASTS:
        return requests.filter(_PASTS[status][1])
    if status in Status.values:
        return current.with_status(requests, Status(status), clock.now())
    raise InvalidRequest("status", f"must be one of {', '.join(STATUS_CHOICES)}.")
