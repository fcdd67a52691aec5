"""High-water marks: the newest audit event known to have committed, remembered outside the database.

Events are never deleted, so a database that lacks a marked event has gone back in time. Each process keeps a mark in
memory, and all share one in the data folder, which outlives a restart.
"""

import os
import zlib
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from uuid import UUID

from django.conf import settings

FILE_NAME = "high-water-mark"
# Every record is padded to this size, so that one write replaces the whole of the one before.
_RECORD_BYTES = 160
_WRITING = os.O_WRONLY | os.O_CREAT


@dataclass(frozen=True)
class Mark:
    # The log's first event, which tells this database and its copies from another that shares the data folder.
    origin: UUID
    # The marked event lies shortly after this position. Event ids have no index, and positions do.
    after: int
    event: UUID
    at: datetime


# At most one, with its record as the file would hold it.
_in_memory: list[tuple[bytes, Mark]] = []


def read() -> list[Mark]:
    """This process's mark and the data folder's, where there are any and they differ."""
    own = dict(_in_memory)
    with suppress(OSError, ValueError):
        if (record := os.pread(_file(os.O_RDONLY), _RECORD_BYTES, 0)) not in own:
            own[record] = _parse(record)
    return list(own.values())


def advance(mark: Mark) -> None:
    """Call once the event has committed, in a database that was found to hold the earlier marks."""
    text = f"{mark.origin} {mark.after} {mark.event} {mark.at.isoformat()}".encode()
    record = (b"%d %s" % (zlib.crc32(text), text)).ljust(_RECORD_BYTES)
    _in_memory[:] = [(record, mark)]
    with suppress(OSError):  # a read-only or full data folder leaves the mark in memory
        os.pwrite(_file(_WRITING), record, 0)


def forget() -> None:
    """Drop both marks, for a database that is being replaced on purpose."""
    _in_memory.clear()
    with suppress(OSError):
        os.ftruncate(_file(_WRITING), 0)


def _parse(record: bytes) -> Mark:
    checksum, _, text = record.strip().partition(b" ")
    # Processes read and write without a lock, so a read can catch half of a write.
    if int(checksum) != zlib.crc32(text):
        raise ValueError("The record is torn.")
    origin, after, event, at = text.decode().split()
    return Mark(UUID(origin), int(after), UUID(event), datetime.fromisoformat(at))


@cache
def _file(flags: int) -> int:
    """Reading creates nothing: a file that `sudo secondkey doctor` had made would be closed to the server."""
    return os.open(settings.DATA_DIR / FILE_NAME, flags, 0o600)
