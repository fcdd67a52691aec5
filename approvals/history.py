"""Paging and searching through past requests.

An index would hold arguments in the clear, so there is none. A search decrypts the masked previews, newest
first and a bounded stretch at a time. It never sees a secret, so it cannot confirm a guess at one.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from itertools import accumulate
from typing import Any
from uuid import UUID

from django.db.models import Count, Q, QuerySet

from approvals import masking, previews, retries
from approvals.models import ApprovalRequest, ContentBlob
from approvals.states import LAPSED, Status
from core import clock, limits
from core.errors import Unavailable
from runs import call_ids
from workspaces.policy import snapshot
from workspaces.policy.snapshot import Policy

SEARCHED_REQUESTS = 2000
SEARCHED_BYTES = 32 * limits.MIB
_RECENT = timedelta(hours=24)
_DISPUTED = timedelta(days=30)


@dataclass(frozen=True)
class Page:
    requests: list[ApprovalRequest]
    # The `before` of the next page, if anything older is left.
    older: UUID | None


def listed(requests: QuerySet[ApprovalRequest]) -> QuerySet[ApprovalRequest]:
    """With all that a row of a list needs, short of the preview's bytes."""
    return requests.select_related("runner", "run", "preview").defer("preview__ciphertext")


def page(requests: QuerySet[ApprovalRequest], *, size: int, before: ApprovalRequest | None, text: str = "") -> Page:
    """The newest of the requests that hold every word of `text`."""
    requests = listed(requests).order_by("-created_at", "-id")
    if before:
        earlier = Q(created_at__lt=before.created_at) | Q(id__lt=before.id)
        requests = requests.filter(earlier, created_at__lte=before.created_at)
    if not (words := text.casefold().split()):
        found = list(requests[: size + 1])
        return Page(found[:size], found[size - 1].id if len(found) > size else None)
    candidates = list(requests[: SEARCHED_REQUESTS + 1])
    affordable = sum(total <= SEARCHED_BYTES for total in accumulate(each.preview.size for each in candidates))
    searched = candidates[: min(max(affordable, 1), SEARCHED_REQUESTS)]
    blobs = {blob.id: blob for blob in ContentBlob.objects.filter(pk__in=[each.preview_id for each in searched])}
    policies = {pk: snapshot.current(pk) for pk in {each.workspace_id for each in searched}}
    found, last = [], None
    for last in searched:
        haystack = "\n".join(_words_of(last, blobs[last.preview_id], policies[last.workspace_id])).casefold()
        if all(word in haystack for word in words):
            found.append(last)
        if len(found) == size:
            break
    return Page(found, last.id if last and last is not candidates[-1] else None)


def lookalikes(request: ApprovalRequest) -> QuerySet[ApprovalRequest]:
    """Identical calls that a reviewer of this one should know of: recent ones, and any still waiting or unknown."""
    others = retries.identical(request.edited_fingerprint or request.fingerprint).exclude(pk=request.pk)
    return others.filter(_worth_knowing()).order_by("-created_at")


def with_lookalikes(requests: Iterable[ApprovalRequest]) -> set[UUID]:
    """Which of these pending requests have any `lookalikes`, in one query."""
    prints = {each.id: each.edited_fingerprint or each.fingerprint for each in requests}
    identical = Q(fingerprint__in=prints.values()) | Q(edited_fingerprint__in=prints.values())
    others = ApprovalRequest.objects.filter(identical, _worth_knowing())
    # A waiting request is among its own matches, so it takes two.
    calls: Counter[str] = Counter()
    for first, edited, count in others.values_list("fingerprint", "edited_fingerprint").annotate(Count("id")):
        calls.update(dict.fromkeys((first, edited), count))
    return {pk for pk, fingerprint in prints.items() if calls[fingerprint] > 1}


def contradicted(requests: QuerySet[ApprovalRequest]) -> QuerySet[ApprovalRequest]:
    """Recent requests whose runner later reported the opposite of what a person had recorded."""
    return requests.filter(created_at__gt=clock.now() - _DISPUTED, receipts__contradicts=True)


def _worth_knowing() -> Q:
    recent = Q(changed_at__gt=clock.now() - _RECENT) & ~Q(status__in=[*LAPSED, Status.PENDING])
    return recent | Q(status=Status.UNKNOWN) | Q(status=Status.PENDING, due_at__gt=clock.now())


def _words_of(request: ApprovalRequest, preview: ContentBlob, policy: Policy) -> Iterator[str]:
    yield from (str(request.id), request.tool, request.runner.name, request.run.on_behalf_of, *request.deciders)
    for said in (
        request.run.title,
        request.run.key,
        call_ids.for_people(request.call_id),
        request.reason,
        request.reconciled_note,
    ):
        if said:
            yield str(previews.split_text(said))
    # Erased or damaged content matches nothing, and the rest of the search goes on.
    with suppress(Unavailable):
        shown = masking.Version(request, preview.read(), request.content_id).preview(policy)
        yield from _scalars([shown["arguments"], shown["scope"], shown["prompt"], shown["reason"]])
        yield from (change["path"] for change in shown["changes"])


def _scalars(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from _scalars(each)
    elif value is not None:
        yield str(value)
