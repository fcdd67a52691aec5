"""Stores the events that every call has in a fraction of their size, and gives back their exact bytes.

A packed event keeps only what varies. Its ids, time, name and actor come from the row's own columns, and its keys from
a layout. What policy said is the same for many calls, so it is a `SharedText`. An event that fits no layout is stored
whole. Values stay text, so that the database can still search them.

Signed trees cover the bytes that `unpack` gives. So layouts may be added, but neither they nor `opening` may change.
"""

import json
import re
from datetime import UTC, datetime
from hashlib import sha256
from typing import NamedTuple
from uuid import UUID

from audit.names import EventName

_DIGEST_BYTES = 32
# The holes in a layout: the optional `person`, a value, a SHA-256 digest in hex, and the shared text.
_HOLES = {"?": r'((?:"person":"[^"]*",)?)', "$": r"([^,\n]*)", "#": r"([0-9a-f]{64})", "@": r'("level":.*)'}


class Packed(NamedTuple):
    layout: int
    # The values, a line each.
    body: bytes
    digests: bytes
    shared: str | None


class Layout:
    """The part of a leaf that follows its `opening`."""

    def __init__(self, name: EventName, data: str) -> None:
        self.name, self.text = name, f'?"data":{data}}}'
        self._holes = [each for each in self.text if each in _HOLES]
        self._pattern = re.compile("".join(_HOLES.get(each, re.escape(each)) for each in self.text))
        self._format = "".join("%s" if each in _HOLES else each for each in self.text)

    def split(self, rest: str) -> tuple[bytes, bytes, str | None] | None:
        if not (match := self._pattern.fullmatch(rest)):
            return None
        values, digests, shared = [], "", None
        for hole, found in zip(self._holes, match.groups(), strict=True):
            if hole == "#":
                digests += found
            elif hole == "@":
                shared = found
            else:
                values.append(found)
        return "\n".join(values).encode(), bytes.fromhex(digests), shared

    def join(self, body: bytes, digests: bytes, shared: str | None) -> str:
        """Raises ValueError if the parts do not fit."""
        values = body.decode().split("\n")
        parts = {
            "?": values,
            "$": values,
            "#": digests.hex(" ", _DIGEST_BYTES).split(),
            "@": [shared] if shared else [],
        }
        filled = tuple(parts[hole].pop(0) for hole in self._holes if parts[hole])
        if len(filled) != len(self._holes) or any(parts.values()):
            raise ValueError("The parts do not fit the layout.")
        return self._format % filled


LAYOUTS = [
    Layout(
        EventName.APPROVAL_REQUESTED,
        '{"tool":$,"call_id":$,"attempt":$,"digest":"#",@,"repeats":null,"preview_hash":"#","expires_at":$}',
    ),
    Layout(EventName.APPROVAL_APPROVED, '{"tool":$,"digest":"#"}'),
    Layout(EventName.APPROVAL_RUNNING, '{"tool":$,"digest":"#","finish_by":$}'),
    Layout(
        EventName.APPROVAL_SUCCEEDED,
        '{"tool":$,"digest":"#","outcome":"succeeded","result":"#","result_omitted":false}',
    ),
    Layout(
        EventName.APPROVAL_SUCCEEDED, '{"tool":$,"digest":"#","outcome":"succeeded","result":null,"result_omitted":$}'
    ),
]
#: The keys of an `opening`.
OPENING_KEYS = "id at event actor type name run approval"


def opening(
    event_id: UUID, at: datetime, name: str, actor_type: str, actor: str, run_id: UUID | None, approval_id: UUID | None
) -> str:
    """A leaf's JSON, as far as the columns of its row tell it."""
    time = at.astimezone(UTC).isoformat().replace("+00:00", "Z")
    run, approval = (f'"{each}"' if each else "null" for each in (run_id, approval_id))
    return (
        f'{{"id":"{event_id}","at":"{time}","event":"{name}","actor":{{"type":"{actor_type}","name":{json.dumps(actor)}}},'
        f'"run":{run},"approval":{approval},'
    )


def pack(name: str, rest: str) -> Packed | None:
    """`rest` is what follows the leaf's `opening`."""
    for number, layout in enumerate(LAYOUTS):
        if layout.name == name and (parts := layout.split(rest)):
            return Packed(number, *parts)
    return None


def unpack(start: str, packed: Packed) -> bytes:
    """The leaf with this `opening`. A damaged row gives one that is not JSON, for verification to report."""
    try:
        rest = LAYOUTS[packed.layout].join(packed.body, packed.digests or b"", packed.shared)
    except (ValueError, IndexError, TypeError):
        rest = f"damaged: {packed.body!r}"
    return (start + rest).encode(errors="replace")


def id_of_text(text: str) -> UUID:
    return UUID(bytes=sha256(text.encode()).digest()[:16])
