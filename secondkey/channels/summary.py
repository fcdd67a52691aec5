"""How a request's deliveries are going, for its page."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from approvals.models import ApprovalRequest
from core.statements import prepared
from secondkey.channels.models import Delivery, Purpose, State

_MOST_FAILURES = 5


@dataclass(frozen=True)
class Failure:
    what: str
    error: str
    is_final: bool


@dataclass(frozen=True)
class Told:
    channel: str
    sent: int
    waiting: int
    failed: int
    failures: list[Failure]


@prepared
def probe(request_id: UUID, now: datetime) -> QuerySet[Any, Any]:
    """Its rows change whenever the summary does."""
    return Delivery.objects.filter(request_id=request_id).order_by("created_at", "id").values_list("state", "error")


def of(request: ApprovalRequest) -> list[Told]:
    found = request.deliveries.exclude(state=State.SKIPPED).select_related("channel", "recipient__user")
    deliveries = [each for each in found.order_by("created_at", "id") if each.failing or each.purpose != Purpose.UPDATE]
    told = []
    for name in sorted({each.channel.name for each in deliveries}):
        its = [each for each in deliveries if each.channel.name == name]
        states = Counter(each.state for each in its if not each.failing)
        failures = [
            Failure(
                each.get_purpose_display() + (f" to {each.recipient.email}" if each.recipient else ""),
                each.error,
                each.state == State.FAILED,
            )
            for each in its
            if each.failing
        ]
        distinct = list(dict.fromkeys(failures))[:_MOST_FAILURES]
        told.append(Told(name, states[State.SENT], states[State.OWED], len(failures), distinct))
    return told
