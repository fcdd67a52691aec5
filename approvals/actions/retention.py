"""Erasing the content of finished calls. Their rows and audit events stay, so none can run again."""

from datetime import datetime, timedelta

from django.db.models import Q, QuerySet

from approvals.models import ApprovalRequest, ContentBlob, Edit, EffectReceipt, StandingApproval
from approvals.states import Refusal, Status
from approvals.transaction.lock import Locked
from audit.events import Actor
from audit.names import EventName
from workspaces.models import Workspace

_ACTOR = Actor("system", "retention")
_AT_ONCE = 200


def due(now: datetime) -> QuerySet[ApprovalRequest]:
    """In every workspace that has a retention period."""
    expired = Q(pk__in=[])
    for workspace in Workspace.objects.filter(retention_days__isnull=False):
        expired |= _expired(workspace, now)
    return _erasable(now).filter(expired)


def erase_due(tx: Locked) -> bool:
    workspace = tx.policy.workspace
    requests = list(_erasable(tx.now).filter(_expired(workspace, tx.now), run=tx.run)[:_AT_ONCE])
    edits, receipts = Edit.objects.filter(request__in=requests), EffectReceipt.objects.filter(request__in=requests)
    blobs = {
        *(pk for each in requests for pk in (each.original_id, each.content_id, each.context_id, each.preview_id)),
        *(pk for pair in edits.values_list("content_id", "previous_preview_id") for pk in pair),
        *receipts.values_list("result_id", flat=True),
    }
    ContentBlob.objects.filter(pk__in=[pk for pk in blobs if pk], erased_at=None).update(
        ciphertext=None, erased_at=tx.now
    )
    rows = ApprovalRequest.objects.filter(pk__in=[each.pk for each in requests])
    rows.update(erased_at=tx.now)
    # A schema's refusal can quote keys of the arguments.
    rows.filter(refusal=Refusal.ARGUMENTS).update(reason="they did not fit the tool's schema")
    for request in requests:
        if request.remembered:  # a total's figures quote an argument
            rows.filter(pk=request.pk).update(remembered=[each | {"over": None} for each in request.remembered])
        tx.record(
            EventName.CONTENT_ERASED, request, by=_ACTOR, tool=request.tool, retention_days=workspace.retention_days
        )
    # A title is often the user's request in their own words, so it goes with the last of the calls.
    if requests and tx.run.title and not tx.run.requests.filter(erased_at=None).exists():
        tx.update_run(title="")
    return True


def _expired(workspace: Workspace, now: datetime) -> Q:
    if workspace.retention_days is None:
        return Q(pk__in=[])
    return Q(workspace=workspace, changed_at__lte=now - timedelta(days=workspace.retention_days))


def _erasable(now: datetime) -> QuerySet[ApprovalRequest]:
    """Someone may yet need to see an unknown call, or the call that a live standing approval came from."""
    finished = ApprovalRequest.objects.filter(due_at=None, erased_at=None).exclude(status=Status.UNKNOWN)
    return finished.exclude(pk__in=StandingApproval.live(now).values("source_id"))
