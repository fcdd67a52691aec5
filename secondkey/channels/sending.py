"""One attempt: take a delivery, send it outside any transaction, and store what the service said."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import F, Q, QuerySet

from approvals.rules.permissions import Permissions
from approvals.states import Status
from core import clock
from secondkey.channels import audiences, failures, messages
from secondkey.channels.lease import release_connection
from secondkey.channels.messages import Message
from secondkey.channels.models import ALONE, ASKING, Delivery, Progress, Purpose, State
from secondkey.channels.transport import Permanent, Reference, Transport, transport_of

# Frees a delivery whose courier lives on, but could not store the attempt's outcome.
HELD = timedelta(minutes=2)
MOST_TOGETHER = 1000
# Deliveries that were routed together have one `created_at`, and those that ask for a review have no event.
_OLDEST_FIRST = ("created_at", "event_id", "request__created_at")
_DISABLED = "Not sent: the channel was disabled, as its endpoint had answered 410 Gone."


def due(holder: UUID, now: datetime) -> QuerySet[Delivery]:
    """What this courier may attempt. An attempt by an earlier courier ended with that one's lease."""
    return (
        Delivery.objects.filter(due_at__lte=now)
        .filter(Q(holder=None) | ~Q(holder=holder) | Q(held_until__lte=now))
        .filter(Q(card=None) | Q(card__finished_at__isnull=False))
        .filter(Q(channel__progress__paused_until=None) | Q(channel__progress__paused_until__lte=now))
    )


def attempt_next(channel_id: int, holder: UUID) -> bool:
    """Attempt the channel's oldest due delivery. Returns whether there was one."""
    if not (taken := _take(channel_id, holder)):
        return False
    channel, error = taken[0].channel, None
    if Progress.is_disabled(channel):
        # Not audited one by one: the failure that disabled the channel was.
        _finish(taken, State.FAILED, error=_DISABLED, attempts=F("attempts") - 1)
        return True
    transport = transport_of(channel.kind)
    try:
        if not transport:
            raise Permanent(f"This server cannot send to a channel of kind {channel.kind}.")
        composed = _still_true(taken)
        if not (taken := [message.delivery for message in composed]):
            return True
        release_connection()
        reference = _send(transport, composed)
    except Exception as raised:
        error, why = raised, failures.explain(raised, channel)
        release_connection()
        for delivery in taken:
            failures.record(delivery, error, why)
    else:
        _finish(taken, State.SENT, reference)
    if pause := max(failures.asked_wait(error), transport.interval if transport else 0):
        Progress.objects.update_or_create(
            channel=channel, defaults={"paused_until": clock.now() + timedelta(seconds=pause)}
        )
    return True


def _take(channel_id: int, holder: UUID) -> list[Delivery]:
    now = clock.now()
    ready = due(holder, now).filter(channel_id=channel_id).order_by("due_at", *_OLDEST_FIRST)
    with transaction.atomic():
        ready = ready.select_for_update(of=["self"], no_key=True, skip_locked=True)
        if not (first := ready.first()):
            return []
        ids = [first.pk]
        if first.recipient_id and first.purpose not in ALONE:
            theirs = ready.filter(recipient_id=first.recipient_id).exclude(purpose__in=ALONE)
            ids = list(theirs.values_list("pk", flat=True)[:MOST_TOGETHER])
        taken = Delivery.objects.filter(pk__in=ids)
        taken.update(holder=holder, held_until=now + HELD, attempts=F("attempts") + 1)
        return list(taken.select_related("channel", "card", "event", "checkpoint").order_by(*_OLDEST_FIRST))


def _still_true(taken: Sequence[Delivery]) -> list[Message]:
    """The messages that are still worth sending. The others are marked as skipped."""
    composed = [messages.compose(each, with_preview=False) for each in taken] if len(taken) > 1 else []
    kept = [message for message in composed if _wanted(message)]
    if len(taken) == 1 or len(kept) == 1:  # only a message that goes alone shows its call
        kept = list(filter(_wanted, [messages.compose(kept[0].delivery if kept else taken[0])]))
    ids = {message.id for message in kept}
    if skipped := [each for each in taken if each.pk not in ids]:
        _finish(skipped, State.SKIPPED)
    return kept


def _wanted(message: Message) -> bool:
    if card := message.delivery.card:
        return card.reference is not None
    if not (subject := message.subject):
        return not message.recipient or message.recipient.active
    if message.recipient:
        may = Permissions(message.recipient, subject.request, subject.panel).given(subject.votes)
        if not audiences.concerns(message.purpose, may):
            return False
    if message.purpose in ASKING:
        return subject.request.status == Status.PENDING
    return message.purpose != Purpose.UNKNOWN or subject.request.status == Status.UNKNOWN


def _send(transport: Transport, composed: Sequence[Message]) -> Reference | None:
    first = composed[0]
    if card := first.delivery.card:
        transport.update(first, card.reference or {})
        return None
    return transport.send(first) if len(composed) == 1 else transport.send_together(composed)


def _finish(deliveries: Sequence[Delivery], state: State, reference: Reference | None = None, **fields: object) -> None:
    mine = Delivery.objects.filter(pk__in=[each.pk for each in deliveries], holder=deliveries[0].holder)
    kept = {"reference": reference} if reference else {}
    mine.update(state=state, due_at=None, finished_at=clock.now(), holder=None, held_until=None, **kept, **fields)
