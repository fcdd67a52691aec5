"""Noticing a rewind: a database that went back in time, after a failover to a lagging replica or the load of a copy.

A call that such a database holds as approved may have run since, or been denied. Two signs give it away: the data is
not where it was last used, or it lacks an event that a high-water mark names. Every transition looks for both, inside
its own transaction, as a pooler can switch servers between any two. `rewind_recovery.py` says what follows.
"""

import logging
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any
from uuid import UUID

from django.db import DatabaseError, connection, transaction
from django.db.models import CharField, Func, QuerySet, Subquery

from approvals.models import DatabaseIdentity
from approvals.transaction import dump_loading, high_water
from approvals.transaction.high_water import Mark
from audit import events
from audit.events import Actor
from audit.models import Event
from audit.names import EventName
from core import clock, file_identity
from core.statements import prepared
from workspaces.models import Workspace

ELSEWHERE = "its data is on another server, timeline or file than where it was last used"
EVENTS_LOST = "audit events that it had committed are missing"

# Loading a dump makes a new table, and a copy of a database or of a server gets a new id. Any user may read these.
_TABLE = "(SELECT oid FROM pg_database WHERE datname = current_database()), tableoid"
_SERVER = "(pg_control_system()).system_identifier"
# A promotion starts a new timeline. `pg_control_checkpoint()` would only show it after the next checkpoint.
_TIMELINE = "left(pg_walfile_name(pg_current_wal_lsn()), 8)"
# A marked event is looked for among this many first, as the search for one that is absent reads to the end of the log.
_NEARBY = 1000
_LONGEST_WORK = timedelta(minutes=1)
_NO_MARK = Mark(UUID(int=0), 0, UUID(int=0), datetime.min.replace(tzinfo=UTC))

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Inspection:
    # Why the database is taken to have gone back in time, if it is.
    rewind: str | None
    # Whether it has stored where it is. A new or newly upgraded database has not.
    knows_location: bool = True
    origin: UUID | None = None
    newest_position: int = 0

    @property
    def is_sound(self) -> bool:
        return self.knows_location and not self.rewind

    def mark(self, event: UUID, *, after: int | None = None, seen_at: datetime | None = None) -> None:
        """Advance the high-water marks to an event of this transaction, once it commits."""
        if self.origin:
            position = self.newest_position if after is None else after
            mark = Mark(self.origin, position, event, seen_at or clock.now())
            transaction.on_commit(lambda: high_water.advance(mark))


def marks() -> list[Mark]:
    """The argument for `inspect`. Read them first: an event that is marked later may be too new for the query."""
    return high_water.read()


def prefetch_inspection(marked: list[Mark]) -> None:
    _inspection.prefetch(*_searches(marked))


def inspect(marked: list[Mark]) -> Inspection:
    for stored, found, newest, *positions in _inspection(*_searches(marked)):
        origin: UUID | None
        if marked and all(positions):
            origin, is_lost = marked[0].origin, False
        else:
            origin = Event.objects.order_by("position").values_list("id", flat=True).first()
            is_lost = any(_is_lost(mark) for mark in marked if mark.origin == origin)
        if stored != _location(found):
            return Inspection(ELSEWHERE if stored else EVENTS_LOST if is_lost else None, knows_location=bool(stored))
        return Inspection(EVENTS_LOST if is_lost else None, origin=origin, newest_position=newest or 0)
    return Inspection(None, knows_location=False)


def mark_newest_event() -> bool:
    """Advance the marks to the log's end, whoever wrote it. Returns False, and marks nothing, if that is unsafe."""
    marked, seen_at = marks(), clock.now()
    # Read before the inspection: if the database is rewound between the two, the inspection is of the new one.
    # And if another process has dealt with that rewind already, the mark is from before it, and does not count.
    newest = Event.objects.order_by("-position").values_list("position", "id").first()
    inspection = inspect(marked)
    if newest and inspection.is_sound:
        inspection.mark(newest[1], after=newest[0] - 1, seen_at=seen_at)
    return inspection.is_sound


def just_happened() -> bool:
    """Whether work that is still under way may have begun before a rewind, and so read rows that are gone."""
    recently = DatabaseIdentity.objects.filter(voided_at__gt=clock.now() - _LONGEST_WORK)
    return bool(inspect(marks()).rewind) or recently.exists()


def lock() -> DatabaseIdentity:
    """Whoever holds this row deals with a rewind, so that it is dealt with once."""
    dump_loading.require_finished()
    return DatabaseIdentity.objects.select_for_update().get_or_create(pk=1)[0]


def accept(*, voided: bool, warning: str = "") -> None:
    """Take the database as it is and where it is. With `voided`, what it may have lost has been dealt with."""
    with transaction.atomic():
        identity = lock()
        [(_, found, *_)] = _inspection(*_searches([]))
        identity.location = _location(found)
        if voided:
            # A mark from a clock that ran ahead would otherwise be found missing again and again.
            identity.voided_at = max([clock.now(), *(mark.at for mark in high_water.read())])
            identity.warning = warning
        identity.save()


def warning() -> DatabaseIdentity | None:
    """The last rewind, until it is dismissed."""
    return DatabaseIdentity.objects.exclude(warning="").first()


def dismiss_warning(*, by: Actor) -> None:
    with transaction.atomic():
        if DatabaseIdentity.objects.exclude(warning="").update(warning=""):
            for workspace_id in Workspace.objects.values_list("pk", flat=True):
                events.record(EventName.STORE_REWIND_DISMISSED, {}, workspace_id=workspace_id, by=by)


def _location(found: str) -> str:
    return file_identity.of(connection.settings_dict["NAME"]) if connection.vendor == "sqlite" else found


@cache
def _location_sql() -> str:
    """Some hosted servers, such as Aurora, do not tell their timeline. The other signs still hold there."""
    if connection.vendor == "sqlite":
        return "''"
    parts = [_TABLE]
    for part in (_SERVER, _TIMELINE):
        with connection.cursor() as cursor:
            try:
                with transaction.atomic():
                    cursor.execute(f"SELECT CASE WHEN NOT pg_is_in_recovery() THEN {part} END")
                parts.append(part)
            except DatabaseError as error:
                # No such function, no right to it, or not on this kind of server. Any other error may pass.
                if getattr(error.__cause__, "sqlstate", None) not in ("42883", "42501", "0A000", "55000"):
                    raise
                log.warning("PostgreSQL refuses %s, so a failover is noticed by high-water marks alone.", part)
    return f"concat_ws(' ', {', '.join(parts)})"


def _searches(marked: list[Mark]) -> tuple[int, int, str, int, int, str]:
    first, last = (marked[0], marked[-1]) if marked else (_NO_MARK, _NO_MARK)
    return first.after, first.after + _NEARBY, first.event.hex, last.after, last.after + _NEARBY, last.event.hex


@prepared
def _inspection(after: int, before: int, event: str, after_2: int, before_2: int, event_2: str) -> QuerySet[Any, Any]:
    """Where the data was and is, the log's end, and the position of each marked event that is where it should be."""
    positions = Event.objects.order_by("position").values("position")
    identity = DatabaseIdentity.objects.annotate(
        found=Func(template=_location_sql(), output_field=CharField()),
        newest=Subquery(positions.reverse()[:1]),
        marked=Subquery(positions.filter(position__gt=after, position__lt=before, id=event)[:1]),
        marked_2=Subquery(positions.filter(position__gt=after_2, position__lt=before_2, id=event_2)[:1]),
    )
    return identity.values_list("location", "found", "newest", "marked", "marked_2")


def _is_lost(mark: Mark) -> bool:
    """For a mark of this database. One from before the last rewind has been dealt with."""
    if DatabaseIdentity.objects.filter(voided_at__gte=mark.at).exists():
        return False
    return not Event.objects.filter(position__gt=mark.after, id=mark.event).order_by("position").values("position")[:1]
