"""After a restore: whatever was open in the backup may have gone on since, so none of it may go on again."""

from collections import Counter, defaultdict
from uuid import UUID

from django.db import transaction
from django.db.models import Q

from approvals.models import ApprovalRequest
from approvals.models.open_index import OPEN_ANYWHERE
from approvals.states import Status
from approvals.transaction.lock import Locked
from approvals.transaction.rewind_recovery import end_standing_approvals, spend_claim
from audit import events
from audit.events import Actor
from audit.names import EventName
from core import clock
from runs.models import Run, RunStatus
from workspaces.models import Invitation, Workspace

RESTORE = Actor("system", "restore")
_CAUSE = "the database was restored from a backup"
# These follow "This call did not run:" and "This call may or may not have taken effect:".
_WAS_PENDING = "that is all that a restored backup knows, and it may have been approved and run since"
_WAS_RELEASED = "the database was restored from a backup that does not know how it ended"

Voided = Counter[str]


def void_runs() -> defaultdict[UUID, Voided]:
    """Close every open request and run, in a transaction for each run. Returns the counts by workspace."""
    counts: defaultdict[UUID, Voided] = defaultdict(Counter)
    with_requests = ApprovalRequest.objects.filter(OPEN_ANYWHERE).values("run_id")
    for run_id in list(Run.objects.filter(Q(ended_at=None) | Q(pk__in=with_requests)).values_list("pk", flat=True)):
        with transaction.atomic():
            # Not `locked_run`, which would first expire what is overdue, and so record that it never ran.
            run = Run.objects.select_for_update(no_key=True).get(pk=run_id)
            tx = Locked(run, run.workspace.revision)
            counts[tx.run.workspace_id] += _void_run(tx)
            tx.flush()
    return counts


def void_workspaces(counts: defaultdict[UUID, Voided], taken_at: str | None) -> None:
    """End standing approvals and invitations, and record the restore. Call in a transaction."""
    for workspace_id in Workspace.objects.values_list("pk", flat=True):
        counts[workspace_id] += _void_workspace(workspace_id)
        data = {"taken_at": taken_at, **counts[workspace_id]}
        events.record(EventName.STORE_RESTORED, data, workspace_id=workspace_id, by=RESTORE)


def _void_run(tx: Locked) -> Voided:
    counts: Voided = Counter()
    for request in tx.open_requests():
        if request.status == Status.APPROVED:
            spend_claim(tx, request, by=RESTORE, cause=_WAS_RELEASED)
        else:
            cause = _WAS_PENDING if request.status == Status.PENDING else _WAS_RELEASED
            tx.close(request, Status.CANCELLED, by=RESTORE, cause=cause)
        counts[str(request.status)] += 1
    if tx.run.is_open:
        # It may have made calls that the backup never saw, and would make them again under the same ids.
        tx.end_run(RunStatus.CANCELLED, by=RESTORE, cause=_CAUSE, restartable=False)
        counts["runs"] += 1
    return counts


def _void_workspace(workspace_id: UUID) -> Voided:
    now = clock.now()
    # An ended run may have been restarted since.
    barred = Run.objects.filter(workspace_id=workspace_id, restartable=True).exclude(ended_at=None)
    counts = Counter(barred=barred.update(restartable=False))
    counts["standing"] = end_standing_approvals(workspace_id, by=RESTORE, cause=_CAUSE)
    # Each of these may have been used or revoked since.
    invited = Invitation.objects.filter(
        workspace_id=workspace_id, accepted_at=None, revoked_at=None, expires_at__gt=now
    )
    for invitation in invited:
        data = {"invitation": str(invitation.id), "email": invitation.email, "cause": _CAUSE}
        events.record(EventName.INVITATION_REVOKED, data, workspace_id=workspace_id, by=RESTORE)
    counts["invitations"] = invited.update(revoked_at=now)
    return counts
