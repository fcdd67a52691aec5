"""Writing audit events."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal
from uuid import UUID, uuid4

from django.db import connection
from django.dispatch import Signal

from audit import packing
from audit.models import Event, SharedText
from audit.names import EventName
from core import clock, statements


@dataclass(frozen=True)
class Actor:
    type: Literal["person", "runner", "system"]
    name: str


POLICY = Actor("system", "policy")
CLOCK = Actor("system", "clock")
COMMAND_LINE = Actor("system", "command line")

_ENCODER = json.JSONEncoder(separators=(",", ":"), allow_nan=False)

#: Sent by `record`, inside the event's transaction, with the stored `event`.
recorded = Signal()


def build(
    name: EventName,
    data: dict[str, Any],
    *,
    workspace_id: UUID,
    by: Actor,
    at: datetime | None = None,
    run_id: UUID | None = None,
    approval_id: UUID | None = None,
    person: str = "",
) -> Event:
    """An event that is yet to be stored. `data` holds ids and digests, never arguments or results.

    `person` is the verified person of its run, if that has one.
    """
    event_id, at = uuid4(), at or clock.now()
    # ASCII only, so that no reader finds a line break (U+2028, NEL) inside an exported line.
    rest = _ENCODER.encode({"person": person, "data": data} if person else {"data": data}).removeprefix("{")
    event = Event(
        id=event_id,
        workspace_id=workspace_id,
        at=at,
        name=name,
        actor_type=by.type,
        actor_name=by.name,
        run_id=run_id,
        approval_id=approval_id,
    )
    # The database searches a packed event's actor in its column, where it can fold the case only of ASCII.
    if run_id and approval_id and by.name.isascii() and (packed := packing.pack(name, rest)):
        event.layout, event.body, event.digests, shared = packed
        if shared:
            event.shared = SharedText(packing.id_of_text(shared), shared)
    else:
        event.body = (packing.opening(event_id, at, name, by.type, by.name, run_id, approval_id) + rest).encode()
    return event


def store(events: Sequence[Event], *, numbered: bool = True) -> None:
    """Unless `numbered`, they do not learn their positions, which saves a round trip."""
    if not connection.in_atomic_block:
        raise RuntimeError("An audit event must commit together with its change.")
    # Every time, as a failover can lose a text that this process has stored before.
    statements.insert([each.shared for each in events if each.shared_id and each.shared], unless_stored=True)
    statements.insert(events, numbered=numbered)


def record(name: EventName, data: dict[str, Any], *, workspace_id: UUID, by: Actor, **ids: Any) -> Event:
    """Build an event and store it. `ids` may hold its `run_id` and `approval_id`."""
    store([event := build(name, data, workspace_id=workspace_id, by=by, **ids)])
    recorded.send(Event, event=event)
    return event
