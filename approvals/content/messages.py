"""What a request's state means to the model that made the call: a stable code, and a sentence."""

from approvals.models import ApprovalRequest
from approvals.states import Refusal, Status

_CODES: dict[str, str] = {
    Status.PENDING: "approval_pending",
    Status.EXPIRED: "approval_expired",
    Status.CANCELLED: "approval_cancelled",
    Status.STALE: "approval_stale",
    Status.FAILED: "tool_execution_failed",
    Status.UNKNOWN: "tool_outcome_unknown",
}
_SENTENCES: dict[str, str] = {
    Status.PENDING: "This call is waiting for a person's approval and has not run. Wait for the decision.",
    Status.APPROVED: "This call is approved and has not run yet.",
    Status.RUNNING: "This call is running. Wait for its result, and do not repeat it.",
    Status.SUCCEEDED: "This call ran and succeeded.",
    Status.FAILED: "This call ran and failed. It may have had some effect, so check before you try again.",
    Status.UNKNOWN: "This call may or may not have taken effect: {cause}. Do not repeat it; ask a person to check.",
    Status.EXPIRED: "This call did not run: {cause}. Ask again only if it is still needed.",
    Status.CANCELLED: "This call did not run: {cause}. Do not repeat it unless you are asked to.",
    Status.STALE: "This call did not run: {cause}. Check how things stand, and ask again if it is still needed.",
    Refusal.PERSON: "A person denied this call, and it did not run. Do not repeat it or work around it.",
    Refusal.POLICY: "This call did not run. {reason} Do not repeat it or work around it.",
    Refusal.TOOL: "This call did not run: {reason} Use only the tools that you were given.",
    Refusal.ARGUMENTS: "This call did not run, as its arguments are invalid ({reason}). Correct them and call again.",
}
_ASKS_FOR_CHANGES = (
    "A person asked for changes to this call, and it did not run. Make the changes, and ask again with a new call."
)
_NEVER_STARTED = "This call did not run: {cause}."
MAY_HAVE_RUN = "The database went back in time while this call waited, so it may already have run or been denied."


def may_have_run(request: ApprovalRequest) -> bool:
    """Whether "it has not run" is only true as far as the database knows."""
    return request.rewound_at is not None and request.claimed_at is None


def code(request: ApprovalRequest) -> str | None:
    return request.refusal or _CODES.get(request.status)


def message(request: ApprovalRequest) -> str:
    sentence = _NEVER_STARTED if request.never_started else _SENTENCES[request.refusal or request.status]
    parts = [
        _ASKS_FOR_CHANGES if request.asks_for_changes else sentence.format(cause=request.cause, reason=request.reason)
    ]
    if request.refusal == Refusal.PERSON and request.reason:
        parts.append(f"Their reason: {request.reason}")
    if may_have_run(request):
        parts.append(f"{MAY_HAVE_RUN} Ask a person to check before you repeat it.")
    if request.edited and not request.refusal:
        parts.append("A reviewer edited its arguments.")
    if request.erased_at and request.result_id:
        parts.append("Its result was erased under the workspace's retention period, and it will not run again.")
    elif request.result_omitted:
        parts.append("Its result was not stored.")
    if request.reconciled_by:
        parts.append(f"A person established this outcome afterwards: {request.reconciled_note}")
    return " ".join(parts)
