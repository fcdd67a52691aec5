"""How a request's outcome is worded for people, in the portal and in chat. `messages.py` words it for the model."""

import re
from dataclasses import dataclass
from datetime import datetime

from approvals.content import messages, story
from approvals.content.story import Story
from approvals.models import ApprovalRequest
from approvals.states import Decision, Refusal, Status

# Colour, label and sentence. Only a call that really ran is green.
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
_NEVER_STARTED = ("", "Never started", "It did not run: {cause}.")
_SENT_BACK = ("", "Sent back", "It did not run. The agent was asked for changes, and may make a new call.")
# These follow "An identical call".
_AS_A_TWIN: dict[str, str] = {
    Status.PENDING: "is also waiting",
    Status.APPROVED: "is approved",
    Status.RUNNING: "is running",
    Status.SUCCEEDED: "already ran",
    Status.FAILED: "ran and failed",
    Status.UNKNOWN: "has an unknown outcome",
    Status.DENIED: "was denied",
    Status.EXPIRED: "expired",
    Status.CANCELLED: "was cancelled",
    Status.STALE: "went stale",
}
# The model also reads a stored cause, so it says "a reviewer". Pages replace that with who it was.
_SOMEBODY = re.compile(r"^(?:a reviewer|an admin|a person)(?= cancelled )")


@dataclass(frozen=True)
class Step:
    """One of asked, decided and ran. `state` is done, now, stopped, bad or todo."""

    state: str
    label: str
    at: datetime | None = None


@dataclass(frozen=True)
class Outcome:
    story: Story
    tone: str
    label: str
    sentence: str
    cause: str
    steps: tuple[Step, Step, Step]
    # Why the call may have run although nothing here says so.
    doubt: str

    @property
    def icon(self) -> str:
        """The status whose icon matches the label: a disputed success must not get a tick."""
        request = self.story.request
        return Status.UNKNOWN if self.story.dispute else Status.CANCELLED if request.never_started else request.status

    @property
    def as_a_twin(self) -> str:
        if self.story.dispute:
            return "has a disputed outcome"
        if self.story.request.asks_for_changes:
            return "was sent back for changes"
        return "never started" if self.story.request.never_started else _AS_A_TWIN[self.story.request.status]


def label_of(status: Status) -> str:
    return _LOOKS[status][1]


def outcome_of(request: ApprovalRequest) -> Outcome:
    return describe(story.of(request))


def describe(told: Story) -> Outcome:
    request = told.request
    special = _NEVER_STARTED if request.never_started else _SENT_BACK if request.asks_for_changes else None
    tone, label, sentence = special or _LOOKS[request.status]
    cause = _SOMEBODY.sub(lambda role: told.canceller or role[0], request.cause)
    sentence = sentence.format(cause=cause)
    if request.reconciled_by:
        sentence = f"Its outcome was unknown until {request.reconciled_by} established this."
    elif told.was_unknown and request.status != Status.UNKNOWN:
        sentence += " Its outcome was unknown until this late report."
    if told.dispute:
        tone, label = "warning", f"{label}, but disputed"
        sentence += " The runner then reported the opposite."
    if doubt := messages.MAY_HAVE_RUN if told.may_have_run else "":
        sentence = f"The record may be incomplete. It says: {sentence}"
    steps = (Step("done", "Asked", request.created_at), _decided(told), _ran(told))
    return Outcome(told, tone, label, sentence, cause, steps, doubt)


def in_a_sentence(request: ApprovalRequest) -> str:
    """The decision and the outcome, to tell someone whose own decision came too late."""
    outcome = outcome_of(request)
    decided = f"{outcome.steps[1].label}. " if request.decision else ""
    return decided + outcome.sentence


def _decided(told: Story) -> Step:
    request = told.request
    people = ", ".join(request.deciders)
    if request.is_covered:
        return Step("done", f"Covered by a standing approval from {people}", request.decided_at)
    if request.decision == Decision.APPROVE:
        return Step("done", f"Approved by {people}" if people else "Allowed by policy", request.decided_at)
    if request.asks_for_changes:
        return Step("stopped", f"Sent back by {people}", request.decided_at)
    if request.decision == Decision.DENY:
        how = "as a repeat" if request.refusal == Refusal.PERSON else "by policy"
        return Step("stopped", f"Denied by {people}" if people else f"Denied {how}", request.decided_at)
    if request.status == Status.PENDING:
        return Step("now", "Needs a decision")
    return Step("stopped", "No decision on record" if told.may_have_run else "Never decided")


def _ran(told: Story) -> Step:
    status, started_at = told.request.status, told.started_at
    if told.may_have_run:
        return Step("bad", "May have run")
    if status in (Status.PENDING, Status.APPROVED):
        return Step("todo", "Not run yet")
    if told.request.never_started or not told.request.claimed_at:
        return Step("stopped", "Never ran")
    if status == Status.RUNNING:
        return Step("now", "Started", started_at)
    if status == Status.UNKNOWN:
        return Step("bad", "Started, end unknown" if started_at else "May have run", started_at)
    state = "done" if status == Status.SUCCEEDED and not told.dispute else "bad"
    return Step(state, "Started" if started_at else "No start on record", started_at)
