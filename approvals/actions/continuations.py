"""Letting a running call go on with the answer to a question that its tool asked."""

from dataclasses import dataclass

from approvals.actions import claim
from approvals.models import ApprovalRequest
from approvals.rules import authority
from approvals.states import Status
from approvals.transaction.lock import RequestConflict, locked
from approvals.transaction.slow_work import retrying
from audit.models import Event
from audit.names import EventName
from core import crypto, strict_json
from workspaces.models import Runner


@dataclass(frozen=True)
class Continuation:
    claim_id: str
    #: The question's number within the call.
    question: int
    kinds: list[str]
    answer_digest: str


@retrying
def record(request: ApprovalRequest, continuation: Continuation, *, by: Runner, attempt: int) -> ApprovalRequest:
    """One event for each question. It gives no grant and no more time, and a repeat changes nothing."""
    number = continuation.question
    # Keyed, since a short answer such as a PIN could be guessed from a plain digest.
    said = strict_json.canonical([str(request.id), continuation.kinds, continuation.answer_digest])
    answer = crypto.digest("continuation", said)
    with locked(request) as (tx, request):
        tx.current(by)
        tx.require_attempt(attempt, request)
        if not claim.is_holder(tx.run, request, continuation.claim_id):
            raise RequestConflict("not_claimable", "This claim_id does not hold the request's claim.", request)
        if request.status != Status.RUNNING or not authority.recheck(tx, request, claiming=True):
            raise RequestConflict("not_claimable", f"The call cannot go on: it is {request.status}.", request)
        events = Event.objects.filter(approval_id=request.id, name=EventName.CALL_CONTINUED)
        earlier = next((each.data for each in events if each.data["question"] == number), None)
        if earlier is None:
            data = {"tool": request.tool, "question": number, "kinds": continuation.kinds, "answer": answer}
            tx.record(EventName.CALL_CONTINUED, request, by=by.actor, **data)
        elif earlier["answer"] != answer:
            raise RequestConflict("call_conflict", f"Question {number} already has another answer.", request)
        return request
