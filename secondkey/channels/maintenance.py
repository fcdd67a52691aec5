"""The courier's periodic jobs: queueing audit checkpoints for webhooks, and deleting old deliveries."""

from collections.abc import Sequence
from datetime import timedelta

from django.db import transaction
from django.db.models import F, OuterRef, Q, Subquery

from audit.models import Checkpoint
from core import clock
from secondkey.channels import failures, subscriptions
from secondkey.channels.models import Delivery, Progress, Purpose, State
from secondkey.channels.transport import Audience, Permanent, transport_of
from workspaces.models import Channel
from workspaces.models.channel import CHECKPOINT

KEPT = timedelta(days=30)
BATCH = 500


def owe_checkpoints(channels: Sequence[Channel]) -> None:
    """Queue the workspace's latest checkpoint for each webhook that lacks it. It covers all the earlier ones."""
    wanting = [each for each in channels if subscriptions.selects(each, CHECKPOINT, by_default=True)]
    systems = [each.pk for each in wanting if (its := transport_of(each.kind)) and its.audience == Audience.SYSTEM]
    latest = Checkpoint.objects.filter(workspace_id=OuterRef("workspace_id")).order_by("-size", "-id").values("id")[:1]
    behind = Channel.objects.filter(pk__in=systems).annotate(latest=Subquery(latest))
    for channel in behind.filter(Q(progress=None, latest__isnull=False) | Q(latest__gt=F("progress__last_checkpoint"))):
        with transaction.atomic():
            Progress.objects.get_or_create(channel=channel)
            if Progress.objects.filter(channel=channel, last_checkpoint__lt=channel.latest).update(
                last_checkpoint=channel.latest
            ):
                now = clock.now()
                channel.deliveries.create(
                    workspace_id=channel.workspace_id,
                    purpose=Purpose.CHECKPOINT,
                    checkpoint_id=channel.latest,
                    created_at=now,
                    due_at=now,
                )


def prune() -> bool:
    """Delete old deliveries, and give up on those that a channel never got round to. Returns whether more are left."""
    now = clock.now()
    old = Delivery.objects.filter(finished_at__lt=now - KEPT, request__due_at=None)
    ids = list(old.exclude(updates__state=State.OWED).values_list("pk", flat=True)[:BATCH])
    Delivery.objects.filter(pk__in=ids).delete()
    stuck = list(Delivery.objects.filter(due_at__lt=now - KEPT, holder=None).select_related("channel")[: BATCH // 10])
    for delivery in stuck:
        why = f"The channel did not get to it in {KEPT.days} days."
        failures.record(delivery, Permanent(why), why)
    return len(ids) == BATCH or len(stuck) == BATCH // 10
