"""Reading many events in bounded memory, with no cursor or transaction left open between pages."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from uuid import UUID

from django.db.models import Case, F, QuerySet, When
from django.db.models.functions import Length
from django.db.models.lookups import LessThan

from audit import packing, seals
from audit.models import Bytes, Event, SharedText

PAGE = 2000
_SMALL_BYTES = 4096
_TEXTS_KEPT = 64


def at(positions: Sequence[int]) -> Iterator[tuple[int, bytes]]:
    """(position, leaf) for each of these events, in this order. A lost leaf is empty."""
    reader = _Reader(Event.objects.filter(pk__in=positions))
    return ((position, reader.leaf(position)) for position in positions)


def sealed(workspace_id: UUID, size: int, after: int = 0) -> Iterator[bytes]:
    """The first `size` leaves of the workspace's tree, less the first `after`, as the events hold them now."""
    for page in sealed_pages(workspace_id, size, after):
        yield from (leaf for _, leaf in at(page) if leaf)


def sealed_pages(workspace_id: UUID, size: int, after: int) -> Iterator[list[int]]:
    """The positions of those events."""
    return (seals.positions(workspace_id, start, min(start + PAGE, size)) for start in range(after, size, PAGE))


def of(events: QuerySet[Event]) -> Iterator[bytes]:
    """The leaves of these events, sealed or not, oldest first."""
    after, found = 0, PAGE
    while found == PAGE:
        reader = _Reader(events.filter(position__gt=after).order_by("position")[:PAGE])
        yield from map(reader.leaf, reader.rows)
        after, found = max(reader.rows, default=0), len(reader.rows)


class _Reader:
    """A page of events. A rare large one, such as one that holds a tool's schema, is fetched when its turn comes."""

    def __init__(self, events: QuerySet[Event]) -> None:
        small = Case(When(LessThan(Length("body"), _SMALL_BYTES), then=F("body")), output_field=Bytes())
        columns = events.values_list("pk", small, "layout", "digests", "shared", *Event.OPENING)
        self.rows = {row[0]: row[1:] for row in columns}
        self._text = lru_cache(_TEXTS_KEPT)(_shared_text)

    def leaf(self, position: int) -> bytes:
        if position not in self.rows:
            return b""
        small, layout, digests, shared_id, *opening = self.rows[position]
        body = bytes(small or Event.objects.filter(pk=position).values_list("body", flat=True).first() or b"")
        if layout is None:
            return body
        packed = packing.Packed(layout, body, digests, shared_id and self._text(shared_id))
        return packing.unpack(packing.opening(*opening), packed)


def _shared_text(pk: UUID) -> str | None:
    found = SharedText.objects.filter(pk=pk).first()
    return found.checked if found else None
