"""Opening a run. Ending and restarting one also close its requests, so those are in `approvals`."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import IntegrityError, transaction
from django.db.models import QuerySet

from audit import events
from audit.models import Event
from audit.names import EventName
from core import clock, statements
from core.errors import Conflict, InvalidRequest, RuntimeNotAllowed
from core.statements import prepared
from runs.models import CallIdScheme, OnDeny, Run
from workspaces.models import Runner


@dataclass(frozen=True)
class Opening:
    key: str
    title: str = ""
    runtime: str = ""
    on_behalf_of: str = ""
    tools: list[str] | None = None
    deadline: datetime | None = None
    heartbeat_seconds: int | None = None
    on_deny: str = OnDeny.CONTINUE
    resumable: bool = False


def open_run(opening: Opening, *, by: Runner, record: Callable[[Event], None]) -> tuple[Run, bool]:
    """Return the caller's run with this key, and whether it is new. `record` stores a new run's audit event."""
    if opening.resumable and opening.heartbeat_seconds:
        raise InvalidRequest("heartbeat_seconds", "cannot go with `resumable`: a suspended run sends none.")
    if not (found := _by_key(by.pk, by.person, opening.key)):
        try:
            return create_run(opening, by, record), True
        except IntegrityError:  # a concurrent request opened it first
            if not (found := _by_key(by.pk, by.person, opening.key)):
                raise
    _require_same(found[0], opening)
    return found[0], False


def require_runtime(runner: Runner, runtime: str) -> None:
    if not runner.allows_runtime(runtime):
        stated = f"the runtime {runtime!r}" if runtime else "a run without a `runtime`"
        raise RuntimeNotAllowed(f"The runner {runner} lists its runtimes, and does not allow {stated}.")


def next_heartbeat(seconds: int | None, now: datetime) -> datetime | None:
    return now + timedelta(seconds=seconds) if seconds else None


@prepared
def _by_key(runner_id: int, person: str, key: str) -> QuerySet[Run]:
    return Run.objects.filter(runner_id=runner_id, person=person, key=key)


@transaction.atomic
def create_run(opening: Opening, runner: Runner, record: Callable[[Event], None]) -> Run:
    require_runtime(runner, opening.runtime)
    now = clock.now()
    run = Run(
        workspace_id=runner.workspace_id,
        runner_id=runner.pk,
        person=runner.person,
        created_at=now,
        call_id_scheme=CallIdScheme.UNDECIDED,
        heartbeat_due=next_heartbeat(opening.heartbeat_seconds, now),
        **vars(opening),
    )
    statements.insert([run])
    data = {**vars(opening), "deadline": clock.rfc3339(opening.deadline)}
    del data["title"]  # often the user's request in their own words, and the log cannot be erased
    opened = events.build(
        EventName.RUN_OPENED, data, workspace_id=run.workspace_id, by=runner.actor, run_id=run.id, person=run.person
    )
    record(opened)
    return run


def _require_same(run: Run, opening: Opening) -> None:
    differs = {
        "runtime": opening.runtime and opening.runtime != run.runtime,
        "on_behalf_of": opening.on_behalf_of and opening.on_behalf_of != run.on_behalf_of,
        "tools": opening.tools is not None and (run.tools is None or set(opening.tools) != set(run.tools)),
    }
    if names := [name for name, different in differs.items() if different]:
        raise Conflict("run_conflict", f"A run with this key exists, with a different {' and '.join(names)}.")
