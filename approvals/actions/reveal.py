"""Showing a reviewer the value behind a mask, which is audited."""

from approvals.models import ApprovalRequest
from approvals.previews import Mask
from approvals.queries.display import show
from approvals.rules.permissions import Permissions, require
from approvals.transaction.lock import RequestConflict, locked
from audit.names import EventName
from core.errors import NotFound
from workspaces.models import Member
from workspaces.policy import snapshot


def reveal_mask(request: ApprovalRequest, address: str, *, by: Member, digest: str) -> Mask:
    """The mask at this address of the version that `digest` names. It is on the record before it is returned."""
    # Finding the masks of a large change is slow, so it happens before the lock is taken.
    shown = show(request, snapshot.current(request.workspace_id), with_changes=address.startswith("changes."))
    mask, searched = shown.preview.mask_at(address), request.digest
    with locked(request) as (tx, request):
        require(Permissions.under_lock(tx, by, request).why_no_say())
        if not digest == searched == request.digest:
            raise RequestConflict("digest_mismatch", "The call was edited. Reload the page to see it.", request)
        if mask is None:
            raise NotFound("There is no such masked value.")
        tx.record(EventName.VALUE_REVEALED, request, by=by.actor, digest=digest, address=address, kind=mask.kind)
        return mask
