"""An admin's actions on a channel: send a test, retry a delivery. Both only queue, and the courier sends."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Min

from audit.names import EventName
from core import clock
from secondkey.channels import failures
from secondkey.channels.models import Delivery, Progress, Purpose, State
from secondkey.channels.transport import Audience, transport_of
from workspaces.models import Channel, Member


@transaction.atomic
def send_test(channel: Channel, *, by: Member) -> Delivery:
    """Where a channel writes to people one by one, the test goes to whoever asked for it."""
    transport, now = transport_of(channel.kind), clock.now()
    delivery = channel.deliveries.create(
        workspace_id=channel.workspace_id,
        purpose=Purpose.TEST,
        recipient=by if transport and transport.audience == Audience.PEOPLE else None,
        created_at=now,
        due_at=_front_of_queue(channel),
    )
    _resume(channel)
    failures.audit(EventName.CHANNEL_TESTED, delivery, by=by.actor)
    return delivery


@transaction.atomic
def retry(delivery: Delivery, *, by: Member) -> bool:
    """Make a delivery that failed, or waits for its next attempt, due now. Returns False for any other."""
    failing = Delivery.objects.filter(pk=delivery.pk, state__in=[State.FAILED, State.OWED], holder=None)
    due_at = _front_of_queue(delivery.channel)
    if not failing.exclude(error="").update(state=State.OWED, due_at=due_at, finished_at=None, attempts=0):
        return False
    _resume(delivery.channel)
    failures.audit(EventName.DELIVERY_RETRIED, delivery, by=by.actor)
    return True


def _front_of_queue(channel: Channel) -> datetime:
    """A time before every other due delivery, since any of them could pause or disable the channel again."""
    now = clock.now()
    earliest = channel.deliveries.filter(due_at__lte=now).aggregate(at=Min("due_at"))["at"]
    return earliest - timedelta(microseconds=1) if earliest else now


def _resume(channel: Channel) -> None:
    """Enable the channel, and cut a pause that its service asked for down to the channel's usual pace."""
    transport, progress = transport_of(channel.kind), Progress.objects.filter(channel=channel)
    soonest = clock.now() + timedelta(seconds=transport.interval if transport else 0)
    progress.filter(paused_until__gt=soonest).update(paused_until=soonest)
    progress.update(gone_endpoint="")
