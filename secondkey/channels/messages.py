"""What a transport is given to send."""

from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from approvals.content import masking
from approvals.models import ApprovalRequest, Vote
from approvals.queries import current
from approvals.rules.quorum import Panel
from audit.models import Checkpoint, Event
from core import clock
from core.errors import Unavailable
from secondkey.channels.models import Delivery, Purpose, State
from workspaces.models import Channel, Member
from workspaces.policy import snapshot
from workspaces.policy.snapshot import Policy


@dataclass(frozen=True)
class Subject:
    """A request as it stands, with its deadline applied and its `run` and `runner` loaded."""

    request: ApprovalRequest
    # As in the API: masked, and not yet escaped for any markup. None if it was erased or cannot be read.
    preview: dict[str, Any] | None
    votes: list[Vote]
    panel: Panel


@dataclass(frozen=True)
class Message:
    id: UUID  # the same in every attempt
    purpose: Purpose
    channel: Channel
    policy: Policy
    subject: Subject | None = None  # None for a test, a pause, a run's event and a checkpoint
    recipient: Member | None = None
    event: Event | None = None
    checkpoint: Checkpoint | None = None
    # The reference of this channel's first message about the same request, to reply to.
    thread: dict[str, Any] | None = None
    delivery: Delivery = field(kw_only=True, repr=False)


def subject_of(request_id: UUID, policy: Policy, *, with_preview: bool = True) -> Subject:
    request = current.as_of(ApprovalRequest.objects.select_related("run", "runner").get(pk=request_id), clock.now())
    try:
        preview = masking.preview(request, policy) if with_preview and not request.erased_at else None
    except Unavailable:
        preview = None
    # An edit clears the votes, and may have come between the two queries.
    votes = list(request.votes.filter(digest=request.digest).order_by("at"))
    return Subject(request, preview, votes, Panel.of(request, request.run, policy))


def compose(delivery: Delivery, *, with_preview: bool = True) -> Message:
    policy = snapshot.current(delivery.workspace_id)
    purpose, subject, thread = Purpose((delivery.card or delivery).purpose), None, None
    if delivery.request_id:
        subject = subject_of(delivery.request_id, policy, with_preview=with_preview)
    if subject and not delivery.recipient_id and purpose not in (Purpose.REVIEW, Purpose.EVENT):
        cards = subject.request.deliveries.filter(channel=delivery.channel, state=State.SENT, reference__isnull=False)
        thread = cards.order_by("finished_at").values_list("reference", flat=True).first()
    recipient = policy.members[delivery.recipient_id] if delivery.recipient_id else None
    return Message(
        delivery.id,
        purpose,
        delivery.channel,
        policy,
        subject,
        recipient,
        delivery.event,
        delivery.checkpoint,
        thread,
        delivery=delivery,
    )
