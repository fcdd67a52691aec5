"""How a request stands, in a person's words. Only a call that really ran is ever green."""

from dataclasses import dataclass
from datetime import datetime

from approvals import messages
from approvals.models import ApprovalRequest
from approvals.states import Decision, Refusal, Status

_LOOKS: dict[str, tuple[str, str, str]] = {
    Status.PENDING: ("brass", "Waiting", "Nothing has run."),
    Status.APPROVED: (
        "info",
        "Approved, not run yet",
        "The runner has yet to pick it up. Until then it can be denied.",
    ),
    Status.RUNNING: ("info", "Running", "The runner has started the call and has not said how it ended."),
    Status.SUCCEEDED: ("success", "Succeeded", "The runner ran the call and reported success."),
    Status.FAILED: ("error", "Failed", "The tool reported an error. It may still have had some effect."),
    Status.UNKNOWN: ("warning", "Outcome unknown", "It may or may not have taken effect: {cause}."),
    Status.DENIED: ("", "Denied", "It did not run, and never will."),
    Status.EXPIRED: ("", "Expired", "It did not run: {cause}."),
    Status.CANCELLED: ("", "Cancelled", "It did not run: {cause}."),
    Status.STALE: ("", "Stale", "It did not run: {cause}."),
}


@dataclass(frozen=True)
class Step:
    """One of asked, decided and ran. `state` is done, now, stopped, bad or todo."""

    state: str
    label: str
    at: datetime | None = None


@dataclass(frozen=True)
class Outcome:
    tone: str
    label: str
    sentence: str
    steps: tuple[Step, Step, Step]
    # Why the call may have run although nothing here says so.
    doubt: str = ""


def outcome_of(request: ApprovalRequest) -> Outcome:
    tone, label, sentence = _LOOKS[request.status]
    if request.reconciled_by:
        sentence = f"{request.reconciled_by} established this afterwards."
    else:
        sentence = sentence.format(cause=request.cause)
    steps = (Step("done", "Asked", request.created_at), _decided(request), _ran(request))
    if messages.may_have_run(request):
        return Outcome(tone, label, f"As far as the database knows: {sentence}", steps, messages.MAY_HAVE_RUN)
    return Outcome(tone, label, sentence, steps)


def in_a_sentence(request: ApprovalRequest) -> str:
    """For someone whose decision came too late."""
    outcome = outcome_of(request)
    decided = f"{outcome.steps[1].label}. " if request.decision else ""
    return decided + outcome.sentence


def _decided(request: ApprovalRequest) -> Step:
    people = ", ".join(request.deciders)
    if request.is_covered:
        return Step("done", f"Covered by a standing approval from {people}", request.decided_at)
    if request.decision == Decision.APPROVE:
        return Step("done", f"Approved by {people}" if people else "Allowed by policy", request.decided_at)
    if request.decision == Decision.DENY:
        how = "as a repeat" if request.refusal == Refusal.PERSON else "by policy"
        return Step("stopped", f"Denied by {people}" if people else f"Denied {how}", request.decided_at)
    if request.status == Status.PENDING:
        return Step("now", "Needs a decision")
    return Step("stopped", "Never decided")


def _ran(request: ApprovalRequest) -> Step:
    match request.status:
        case Status.PENDING | Status.APPROVED:
            return Step("todo", "Not run yet")
        case Status.RUNNING:
            return Step("now", "Started", request.claimed_at)
        case Status.SUCCEEDED:
            return Step("done", "Ran", request.changed_at)
        case Status.FAILED:
            return Step("bad", "Ran, with an error", request.changed_at)
        case Status.UNKNOWN:
            return Step("bad", "Started, end unknown", request.claimed_at)
    return Step("stopped", "Never ran")
