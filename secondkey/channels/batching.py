"""Delays a person's messages while more keep coming, so that a burst is sent in a few batches."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db.models import Min, Q

from secondkey.channels.models import ALONE, ASKING, Delivery

RECENT = timedelta(minutes=1)
# Each message of the last minute adds this much to the delay.
QUIET_EACH = timedelta(seconds=2)
LONGEST_QUIET = timedelta(seconds=15)
LONGEST_HOLD = timedelta(minutes=1)


def delay(new: Sequence[Delivery], now: datetime) -> None:
    """Set `due_at` on these unsaved deliveries, and move the person's already delayed ones to the same time."""
    by_person = defaultdict(list)
    for delivery in new:
        if delivery.recipient_id and delivery.purpose not in ALONE:
            by_person[delivery.channel_id, delivery.recipient_id].append(delivery)
    for (channel_id, recipient_id), theirs in by_person.items():
        recent = Delivery.objects.filter(channel_id=channel_id, recipient_id=recipient_id, created_at__gt=now - RECENT)
        recent = recent.exclude(purpose__in=ALONE)
        if not (count := recent.count()):
            continue
        held = recent.filter(due_at__gt=now, attempts=0)
        found = held.aggregate(
            since=Min("created_at"), deadline=Min("request__expires_at", filter=Q(purpose__in=ASKING))
        )
        since = found["since"] or now
        deadlines = [
            found["deadline"],
            *(each.request.expires_at for each in theirs if each.request and each.purpose in ASKING),
        ]
        due_at = min(
            now + min(QUIET_EACH * count, LONGEST_QUIET),
            since + LONGEST_HOLD,
            *(since + (deadline - since) / 2 for deadline in deadlines if deadline),  # leave time to decide
        )
        held.update(due_at=due_at)
        for delivery in theirs:
            delivery.due_at = due_at
