"""Exports. Each is on the record before its first byte is sent, and ends where the log stood when it began."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db import transaction

from audit import events, leaves, sealing, spreadsheet
from audit.events import Actor
from audit.filters import Filter
from audit.models import Event
from audit.names import EventName
from audit.sentences import parse, printable, sentence
from core.errors import InvalidRequest

_CHUNK_BYTES = 256 * 1024


@dataclass(frozen=True)
class Format:
    media_type: str
    line: Callable[[bytes], bytes]
    header: bytes = b""


def _as_text(leaf: bytes) -> bytes:
    event = parse(leaf)
    return f"{printable(str(event['at'])):27}  {sentence(event)}\n".encode()


FORMATS = {
    "text": Format("text/plain; charset=utf-8", _as_text),
    "csv": Format("text/csv; charset=utf-8", spreadsheet.row, spreadsheet.HEADER),
    "jsonl": Format("application/jsonl", lambda leaf: leaf + b"\n"),
}


class Export:
    def __init__(self, form: str, source: Iterator[bytes], size: int | None = None) -> None:
        self.format, self._source = FORMATS[form], source
        #: For the sealed log, the size of the tree at which it ends.
        self.size = size
        self.count = 0

    def __iter__(self) -> Iterator[bytes]:
        chunk = bytearray(self.format.header)
        for leaf in self._source:
            chunk += self.format.line(leaf)
            self.count += 1
            if len(chunk) >= _CHUNK_BYTES:
                yield bytes(chunk)
                chunk.clear()
        yield bytes(chunk)


def sealed_log(workspace_id: UUID, size: int | None, *, by: Actor, after: int = 0) -> Export:
    """The first `size` leaves, or all that are sealed: what a checkpoint of that size verifies. It skips `after`."""
    head = sealing.latest(workspace_id)
    sealed = head.size if head else 0
    size = sealed if size is None else size
    if size > sealed:
        raise InvalidRequest("size", f"is more than the {sealed} events that are sealed.")
    if not after:
        _record(workspace_id, by, format="jsonl", size=size)
    elif after < size and _holds_more_than_polls(workspace_id, after, size):
        _record(workspace_id, by, format="jsonl", size=size, after=after)
    return Export("jsonl", leaves.sealed(workspace_id, size, after), size)


def _holds_more_than_polls(workspace_id: UUID, after: int, size: int) -> bool:
    """If a poll that brings only records of exports were recorded, the next poll would bring that one, without end."""
    others = Event.objects.exclude(name=EventName.AUDIT_EXPORTED)
    return any(others.filter(pk__in=page).exists() for page in leaves.sealed_pages(workspace_id, size, after))


def selection(workspace_id: UUID, chosen: Filter, form: str, *, by: Actor) -> Export:
    """The events that fit a filter, sealed or not, oldest first."""
    own = _record(workspace_id, by, format=form, filters=chosen.recordable)
    candidates = leaves.of(chosen.candidates(workspace_id).filter(position__lt=own.position))
    return Export(form, filter(chosen.fits, candidates))


@transaction.atomic
def _record(workspace_id: UUID, by: Actor, **data: Any) -> Event:
    return events.record(EventName.AUDIT_EXPORTED, data, workspace_id=workspace_id, by=by)
