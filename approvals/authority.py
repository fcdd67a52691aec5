"""Whether an open request still has the authority that it was made under."""

from approvals import calls, escalation
from approvals.calls import Call
from approvals.locking import Locked
from approvals.models import ApprovalRequest
from approvals.quorum import Panel
from approvals.states import Status
from audit.events import POLICY


def recheck(tx: Locked, request: ApprovalRequest, *, claiming: bool = False) -> Call | None:
    """Return the call of a request that may go on. One that lost its authority is closed for good."""
    if not request.is_open:
        return None
    if not tx.run.is_open:
        tx.close(request, Status.CANCELLED, by=POLICY, cause="its run has ended")
        tx.keep()
        return None
    if not (cause := _run_changed(tx, request)):
        call = calls.read_verified(request, tx.run)
        is_checked = request.checked_revision == tx.policy.workspace.revision
        if not is_checked and call.judge(tx.policy, tx.run).verdict != request.verdict:
            cause = "the policy for this call changed"
        elif claiming and (email := Panel.of(request, tx.run, tx.policy).disqualified(request)):
            cause = f"{email} no longer qualifies as an approver"
        elif claiming and request.standing and request.standing.ended_at:
            cause = f"the standing approval that covered it ended: {request.standing.cause}"
        else:
            escalation.record_due(tx, request)  # so that it precedes any vote that it made possible
            return call
    tx.close(request, Status.STALE, by=POLICY, cause=cause)
    tx.keep()
    return None


def _run_changed(tx: Locked, request: ApprovalRequest) -> str | None:
    if request.attempt != tx.run.attempt:
        return "its run was restarted"
    if not tx.runner.enabled:
        return "its runner was disabled"
    if not tx.runner.allows_runtime(tx.run.runtime):
        return "its runtime is no longer allowed"
    if not tx.run.allows(request.tool, tx.runner):
        return "its tool is no longer allowed"
    return None
