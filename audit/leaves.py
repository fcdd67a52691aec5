"""Reading many events in bounded memory, with no cursor or transaction left open between pages."""

from collections.abc import Iterator
from typing import Any
from uuid import UUID

from django.db.models import Case, F, OuterRef, QuerySet, Subquery, When
from django.db.models.functions import Length
from django.db.models.lookups import LessThan

from audit.models import Bytes, Event, Seal

PAGE = 2000
_SMALL_BYTES = 4096


def read(rows: QuerySet[Any], limit: int) -> Iterator[tuple[int, bytes]]:
    """(position, leaf) for the first rows of events, or of a table whose key is an event. A lost leaf is empty.

    A rare large leaf, such as one that holds a tool's schema, is fetched alone when its turn comes.
    """
    column: Any = Case(When(LessThan(Length("leaf"), _SMALL_BYTES), then=F("leaf")), output_field=Bytes())
    if rows.model is not Event:
        # For a join, PostgreSQL may choose to walk every event that there is.
        column = Subquery(Event.objects.filter(pk=OuterRef("pk")).values_list(column))
    for position, small in list(rows.values_list("pk", column)[:limit]):
        leaf = small or Event.objects.filter(pk=position).values_list("leaf", flat=True).first()
        yield position, bytes(leaf or b"")


def sealed(workspace_id: UUID, size: int, after: int = 0) -> Iterator[bytes]:
    """The first `size` leaves of the workspace's tree, less the first `after`, as the events hold them now."""
    seals = Seal.objects.filter(workspace_id=workspace_id).order_by("index")
    for start in range(after, size, PAGE):
        page = seals.filter(index__gte=start, index__lt=min(start + PAGE, size))
        yield from (leaf for _, leaf in read(page, PAGE) if leaf)


def of(events: QuerySet[Event]) -> Iterator[bytes]:
    """The leaves of these events, sealed or not, oldest first."""
    after, found = 0, PAGE
    while found == PAGE:
        found = 0
        for position, leaf in read(events.filter(position__gt=after).order_by("position"), PAGE):
            after, found = position, found + 1
            yield leaf
