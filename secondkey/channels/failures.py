"""What follows an attempt that failed: another one, or giving up. Either is put on the record."""

import logging
import traceback
from datetime import timedelta

from django.db import transaction

from approvals import previews
from audit import events
from audit.events import Actor
from audit.names import EventName
from core import clock
from core.errors import Unavailable
from core.text import storable
from secondkey.channels.models import Delivery, Progress, Purpose, State
from secondkey.channels.transport import Gone, Permanent, Retry, Undelivered
from workspaces.models import Channel

COURIER = Actor("system", "courier")
# Seconds from each failed attempt to the next. The last one repeats.
BACKOFF = (2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600)
GIVE_UP = timedelta(days=1)
_ERROR_CHARS = 300

log = logging.getLogger(__name__)


def explain(error: Exception, channel: Channel) -> str:
    """An error in words that members may read. A library's own words can hold a URL with a token in it."""
    if not isinstance(error, Undelivered | Unavailable):
        place = "".join(traceback.format_tb(error.__traceback__))
        log.error("Channel %s failed with %s:\n%s", channel, type(error).__name__, place)
        return f"Unexpected {type(error).__name__}. The server's log says where."
    text = str(error)
    try:
        for secret in filter(None, channel.secrets.values()):
            text = text.replace(secret, "…")
    except Unavailable:
        pass  # what cannot be decrypted was not sent, so no answer repeats it
    shown = previews.mask_text(storable(text))
    return previews.shorten(" ".join(shown.split()), _ERROR_CHARS) or type(error).__name__


def record(delivery: Delivery, error: Exception, why: str) -> None:
    now = clock.now()
    final = isinstance(error, Permanent) or now - delivery.created_at >= GIVE_UP
    wait = BACKOFF[min(max(delivery.attempts, 1), len(BACKOFF)) - 1]
    # A rate limit holds back the whole channel, and the message keeps its place in the queue.
    due_at = delivery.due_at if asked_wait(error) else now + timedelta(seconds=wait)
    outcome = {"state": State.FAILED, "due_at": None, "finished_at": now} if final else {"due_at": due_at}
    with transaction.atomic():
        mine = Delivery.objects.filter(pk=delivery.pk, holder=delivery.holder)
        if not mine.update(error=why, holder=None, held_until=None, **outcome):
            return
        if isinstance(error, Gone):
            Progress.disable(delivery.channel)
        if isinstance(error, Gone) or _is_news(delivery, final):
            log.warning("%s failed: %s", delivery, why)
            audit(EventName.DELIVERY_FAILED, delivery, by=COURIER, error=why, attempts=delivery.attempts, final=final)


def asked_wait(error: Exception | None) -> float:
    """The seconds that the service asked for, within reason."""
    return min(error.after, BACKOFF[-1]) if isinstance(error, Retry) and error.after and error.after > 0 else 0


def audit(name: EventName, delivery: Delivery, *, by: Actor, **data: object) -> None:
    channel, request = delivery.channel, delivery.request
    about = {"delivery": str(delivery.id), "channel": channel.name, "kind": channel.kind, "purpose": delivery.purpose}
    events.record(
        name,
        {**about, "recipient": delivery.recipient.email if delivery.recipient else None, **data},
        workspace_id=delivery.workspace_id,
        by=by,
        run_id=request.run_id if request else None,
        approval_id=delivery.request_id,
        person=request.person if request else "",
    )


def _is_news(delivery: Delivery, final: bool) -> bool:
    if delivery.attempts > 1 and delivery.error and not final:
        return False
    if delivery.event and delivery.event.name == EventName.DELIVERY_FAILED:
        return False  # the event would be delivered in turn, and fail, without end
    if delivery.purpose != Purpose.CHECKPOINT:
        return True
    # The event would bring a checkpoint, whose delivery would fail and write an event, without end.
    others = delivery.channel.deliveries.filter(purpose=Purpose.CHECKPOINT).exclude(pk=delivery.pk)
    return not others.exclude(error="").exists()
