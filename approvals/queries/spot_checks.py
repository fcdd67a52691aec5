"""Whether any open request has an ended run that is not `is_closing`, or was last checked under an earlier policy.

No index finds these, and reading every open request each second would cost too much. But the first takes an edit of
the database, and the second follows a change of policy. So the sweeps look at a sample, and read them all only when
that or a new revision gives them a reason. Until then, a decision or a claim checks for itself.
"""

from collections import deque
from typing import Any
from uuid import UUID, uuid4

from django.db.models import F, OuterRef, QuerySet, Subquery

from approvals.models import ApprovalRequest
from approvals.models.open_index import OPEN_ANYWHERE
from core.statements import prepared
from runs.models import Run
from workspaces.models import Workspace

SAMPLE = 50
# The workspaces' revisions in the last passes that found nothing unchecked. It takes several, as a submission that
# read the earlier policy can commit after the first.
_all_checked_at: deque[set[UUID]] = deque(maxlen=3)


def orphans() -> QuerySet[ApprovalRequest]:
    found = ApprovalRequest.objects.filter(OPEN_ANYWHERE, run__ended_at__isnull=False).exclude(run__is_closing=True)
    return found if any(ended_at for _, ended_at in _sample()) else found.none()


def unchecked() -> QuerySet[ApprovalRequest]:
    found = ApprovalRequest.objects.filter(OPEN_ANYWHERE).exclude(checked_revision=F("workspace__revision"))
    revisions = set(_revisions())
    is_known = _all_checked_at.count(revisions) == _all_checked_at.maxlen
    if is_known and all(checked in revisions for checked, _ in _sample()):
        return found.none()
    if found.exists():
        _all_checked_at.clear()
        return found
    _all_checked_at.append(revisions)
    return found.none()


def _sample() -> list[tuple[UUID, Any]]:
    """All of them if they are few. Run ids are random, so each pass gets to others."""
    first = _open_from(UUID(int=0))
    return first if len(first) < SAMPLE else first + _open_from(uuid4())


@prepared
def _open_from(run_id: UUID) -> QuerySet[Any, Any]:
    # For a join, PostgreSQL may choose to read every run that there is.
    ended_at = Subquery(Run.objects.filter(pk=OuterRef("run_id")).exclude(is_closing=True).values("ended_at"))
    still_open = ApprovalRequest.objects.filter(run_id__gte=run_id, due_at__isnull=False)
    return still_open.order_by("run_id", "due_at").values_list("checked_revision", ended_at)[:SAMPLE]


@prepared
def _revisions() -> QuerySet[Workspace, UUID]:
    return Workspace.objects.order_by().values_list("revision", flat=True)
