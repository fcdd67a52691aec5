"""Paging through past requests, and finding identical ones."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.db.models.lookups import IsNull

from approvals.models import ApprovalRequest
from approvals.models.request import has_digest
from approvals.rules import repeats
from approvals.states import LAPSED, Status
from core import clock

PAGE_SIZE = 50
LOOKALIKES_SHOWN = 3
RECENT = timedelta(hours=24)
_DISPUTED = timedelta(days=30)


@dataclass(frozen=True)
class Page:
    requests: list[ApprovalRequest]
    # The `before` of the next page, if anything older is left.
    older: UUID | None


def listed(requests: QuerySet[ApprovalRequest]) -> QuerySet[ApprovalRequest]:
    """Join what a list's row needs, but defer the preview's ciphertext."""
    return requests.select_related("runner", "run", "preview").defer("preview__ciphertext")


def page(requests: QuerySet[ApprovalRequest], *, size: int, before: ApprovalRequest | None) -> Page:
    """The newest of the requests."""
    requests = listed(requests).order_by("-created_at", "-id")
    if before:
        earlier = Q(created_at__lt=before.created_at) | Q(id__lt=before.id)
        requests = requests.filter(earlier, created_at__lte=before.created_at)
    found = list(requests[: size + 1])
    return Page(found[:size], found[size - 1].id if len(found) > size else None)


def lookalikes(request: ApprovalRequest) -> QuerySet[ApprovalRequest]:
    """Identical calls that a reviewer of this one should know of: recent ones, and any still waiting or unknown."""
    others = repeats.identical(request.edited_fingerprint or request.fingerprint).exclude(pk=request.pk)
    return others.filter(_worth_knowing_now()).order_by("-created_at")


def with_lookalikes(requests: Iterable[ApprovalRequest]) -> set[UUID]:
    """Which of these pending requests have any `lookalikes`, in one query."""
    own: Any = Coalesce(OuterRef("edited_fingerprint"), OuterRef("fingerprint"))
    others = ApprovalRequest.objects.filter(_worth_knowing_now()).exclude(pk=OuterRef("pk"))
    # Each subquery stops at its first match, however many identical calls wait. This one asks for the order of its
    # index: if most calls are the same, PostgreSQL would answer an EXISTS by scanning the table.
    first = Subquery(others.filter(has_digest("fingerprint", own)).order_by("status").values("status")[:1])
    has_any = Q(IsNull(first, False)) | Exists(others.filter(edited_fingerprint=own))
    found = ApprovalRequest.objects.filter(has_any, pk__in=[each.id for each in requests])
    return set(found.values_list("pk", flat=True))


def contradicted(requests: QuerySet[ApprovalRequest]) -> QuerySet[ApprovalRequest]:
    """Recent requests whose runner later reported the opposite of what a person had recorded."""
    return requests.filter(created_at__gt=clock.now() - _DISPUTED, receipts__contradicts=True)


def worth_knowing(since: datetime, now: datetime) -> Q:
    recent = Q(changed_at__gt=since) & ~Q(status__in=[*LAPSED, Status.PENDING])
    return recent | Q(status=Status.UNKNOWN) | Q(status=Status.PENDING, due_at__gt=now)


def _worth_knowing_now() -> Q:
    return worth_knowing(clock.now() - RECENT, clock.now())
