"""Which audit events a webhook hears: the news of runs, requests and pauses, or else those that its `events` select."""

from uuid import UUID

from django.db.models import QuerySet

from approvals.models import OutboxEntry
from audit.models import Event
from audit.names import EventName
from core.statements import prepared
from workspaces.models import Channel
from workspaces.policy import patterns

PAUSES = (EventName.PAUSE_CREATED, EventName.PAUSE_LIFTED)
# These can name a request, but change nothing about it.
_BESIDE_A_REQUEST = (EventName.DELIVERY_FAILED, EventName.DELIVERY_RETRIED, EventName.EVIDENCE_EXPORTED)


def is_news(event: Event) -> bool:
    """Whether something happened to a run, a request or a pause."""
    return event.name in PAUSES or (event.run_id is not None and event.name not in _BESIDE_A_REQUEST)


def selects(webhook: Channel, name: str, *, by_default: bool) -> bool:
    chosen = webhook.options.get("events")
    return patterns.any_matches(chosen, name) if chosen else by_default


def queue(event: Event, **_: object) -> None:
    """Transitions write their own outbox rows. Any other event that may be wanted gets one in its transaction."""
    if _selective_webhooks(event.workspace_id):
        OutboxEntry.objects.create(workspace_id=event.workspace_id, event=event)


@prepared
def _selective_webhooks(workspace_id: UUID) -> QuerySet[Channel, int]:
    return Channel.objects.filter(workspace_id=workspace_id, options__has_key="events").values_list("pk", flat=True)[:1]
