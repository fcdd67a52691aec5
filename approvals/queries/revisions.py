"""Which call a new one revises, after a reviewer asked for changes. Agents do not say, so it is inferred."""

from datetime import timedelta

from django.db.models import Q, QuerySet

from approvals.content import calls
from approvals.models import ApprovalRequest
from workspaces.models import Level

# An agent that was asked for changes and has not called the tool again by then has moved on.
_WINDOW = timedelta(hours=24)
_MOST_CALLS = 20


def revised_by(request: ApprovalRequest, visible: QuerySet[ApprovalRequest]) -> ApprovalRequest | None:
    """The earlier call of this tool and run that was sent back, and that no other reviewed call has answered.

    If several were sent back, it is the one that has the most arguments in common with this call.
    """
    if request.repeats and request.repeats.asks_for_changes:
        return visible.filter(pk=request.repeats.pk).first()
    earlier = visible.filter(run=request.run_id, tool=request.tool, created_at__lt=request.created_at, erased_at=None)
    sent_back = Q(asks_for_changes=True, decided_at__range=(request.created_at - _WINDOW, request.created_at))
    if not (unanswered := list(earlier.filter(sent_back).order_by("-decided_at")[:_MOST_CALLS])):
        return None
    since = earlier.filter(level=Level.REVIEW, created_at__gte=unanswered[-1].decided_at)
    for between in since.order_by("created_at")[: 2 * _MOST_CALLS]:
        if answered := _closest(between, unanswered):
            unanswered.remove(answered)
    return _closest(request, unanswered)


def _closest(request: ApprovalRequest, sent_back: list[ApprovalRequest]) -> ApprovalRequest | None:
    possible = [each for each in sent_back if each.decided_at and each.decided_at <= request.created_at]
    if len(possible) < 2:
        return next(iter(possible), None)
    asked = calls.read(request, original=True).arguments

    def in_common(other: ApprovalRequest) -> int:
        return sum(name in asked and asked[name] == value for name, value in calls.read(other).arguments.items())

    return max(possible, key=in_common)
