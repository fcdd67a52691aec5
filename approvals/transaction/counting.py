"""Keeps a request's shares and traces in step with its status.

This writes only the request's own rows, and locks no total. So a sweep or a denial can end any number of calls in any
order without a deadlock.
"""

from datetime import datetime

from approvals.models import ApprovalRequest, Share, Trace
from approvals.states import UNCOUNTED, Status


def follow(request: ApprovalRequest, now: datetime) -> None:
    """Call when a stored request has moved."""
    if request.is_counted and request.status == Status.RUNNING:
        Share.objects.filter(request=request, ended_at=None).update(state=Share.State.CLAIMED, ended_at=now)
        Trace.objects.filter(request=request).update(is_claimed=True, at=now)
    elif request.status in UNCOUNTED:
        release(request, now)


def release(request: ApprovalRequest, now: datetime) -> None:
    if request.is_counted:
        Share.objects.filter(request=request, ended_at=None).update(state=Share.State.RELEASED, ended_at=now)
        Trace.objects.filter(request=request).delete()
