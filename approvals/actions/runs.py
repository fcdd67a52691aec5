"""Starting, ending, restarting and keeping alive a run."""

from datetime import datetime

from approvals.memory import backfill
from approvals.queries import current
from approvals.rules.access import require_own_or_role
from approvals.states import Status
from approvals.transaction import outbox
from approvals.transaction.lock import Locked, locked_run
from audit.names import EventName
from core import clock
from core.errors import Conflict
from runs.models import Run, RunStatus
from runs.opening import Opening, next_heartbeat, open_run, require_runtime
from workspaces.models import Member, Role, Runner
from workspaces.policy import snapshot


def start_run(opening: Opening, *, by: Runner) -> tuple[Run, bool]:
    """The runner's run with this key as it stands, and whether it is new."""
    policy = snapshot.at(by.workspace_id, by.workspace.revision)
    run, created = open_run(opening, by=by, record=lambda event: outbox.store([event], policy))
    if created:
        backfill.skip_for_new_run(run, policy)
    return run if created and not run.deadline else current.settled_run(run), created


def end_run(run: Run, status: RunStatus, *, by: Runner, attempt: int) -> Run:
    """The first end stands."""
    with locked_run(run.id) as tx:
        tx.require_attempt(attempt)
        if tx.run.is_open:
            tx.end_run(status, by=by.actor, cause="the runner ended its run")
        else:
            tx.cancel_open_requests()  # a crash may have cut the first end short
        return tx.run


def cancel_run(run: Run, *, by: Member) -> Run:
    """Stop a run for good. Even one that has already ended can no longer be restarted."""
    with locked_run(run.id) as tx:
        require_own_or_role(tx.current(by), tx.run, Role.REVIEWER, Role.ADMIN)
        if tx.run.is_open:
            tx.end_run(RunStatus.CANCELLED, by=by.actor, cause="a person cancelled its run", restartable=False)
            return tx.run
        if tx.run.is_closing:
            tx.cancel_open_requests()
        if tx.run.restartable:
            tx.update_run(restartable=False)
            tx.record(EventName.RUN_BARRED, by=by.actor, attempt=tx.run.attempt)
        return tx.run


def restart_run(run: Run, *, by: Runner, attempt: int, runtime: str = "", deadline: datetime | None = None) -> Run:
    while True:
        with locked_run(run.id) as tx:
            if attempt > 1 and attempt == tx.run.attempt:
                return tx.run
            if not tx.run.restartable:
                raise Conflict("run_ended", "A person stopped this run, so it cannot be restarted.")
            if attempt != tx.run.attempt + 1:
                raise Conflict("stale_attempt", f"The next attempt is {tx.run.attempt + 1}, not {attempt}.")
            runtime = runtime or tx.run.runtime
            require_runtime(tx.current(by), runtime)
            if tx.has_many_open():  # the next attempt begins only once nothing of this one is open
                tx.close_batch(Status.STALE, by=by.actor, cause="its runner began to restart its run")
                continue
            tx.close_batch(Status.STALE, by=by.actor, cause="its run was restarted")
            _reopen(tx, attempt, runtime, deadline)
            tx.record(
                EventName.RUN_RESTARTED,
                by=by.actor,
                attempt=attempt,
                runtime=runtime,
                deadline=clock.rfc3339(tx.run.deadline),
            )
            tx.settle()
            return tx.run


def heartbeat(run: Run, *, attempt: int) -> Run:
    with locked_run(run.id) as tx:
        tx.require_attempt(attempt)
        tx.require_open()
        if tx.run.heartbeat_seconds:
            tx.update_run(heartbeat_due=next_heartbeat(tx.run.heartbeat_seconds, tx.now))
        return tx.run


def _reopen(tx: Locked, attempt: int, runtime: str, deadline: datetime | None) -> None:
    run = tx.run
    if deadline is None and run.deadline and run.deadline > tx.now:
        deadline = run.deadline
    tx.update_run(
        status=RunStatus.RUNNING,
        ended_at=None,
        attempt=attempt,
        runtime=runtime,
        deadline=deadline,
        heartbeat_due=next_heartbeat(run.heartbeat_seconds, tx.now),
    )
