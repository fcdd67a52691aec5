"""The sweeps: they store what nobody is reading, and find what no read can.

Each picks runs without a lock, and then checks every one again under its lock, in a transaction of its own.
So any number of passes can run at once.
"""

import logging
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from itertools import accumulate
from typing import Any, TypeVar
from uuid import UUID

from django.conf import settings
from django.db.models import F, Max, Model, Q, QuerySet

from approvals import uptime
from approvals.actions import retention, standing
from approvals.models import ApprovalRequest, Postponement, SweeperClock
from approvals.models.open_index import OPEN_ANYWHERE
from approvals.queries import spot_checks
from approvals.rules import authority, escalation
from approvals.states import Status
from approvals.transaction.lock import Busy, Locked, check_for_rewind, locked_run
from approvals.transaction.slow_work import along_with, retrying
from audit import sealing
from audit.events import CLOCK
from core import clock, limits
from core.errors import Unavailable
from runs.models import Run, RunStatus
from runs.opening import next_heartbeat

BATCH = 200
# The calls that one transaction rechecks are all in memory at once. The rest of their run waits for the next.
_MOST_CALLS = 200
_MOST_CALL_BYTES = 4 * limits.MIB
# One sweep's share of a pass. A backlog in one then delays the others by no more than this.
BUDGET_SECONDS = 2.0
POSTPONE = timedelta(minutes=1)

Row = TypeVar("Row", bound=Model)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sweep:
    name: str
    # Rows that may need work, each annotated with `target`, its run's id.
    find: Callable[[datetime], QuerySet[Any]]
    # Called once the lock has settled the run's deadlines. Returns False if the run must be postponed.
    mend: Callable[[Locked], bool] = lambda tx: True


def run_pass() -> dict[str, int]:
    """Run every sweep once. Returns how many runs each of them took up."""
    check_for_rewind()
    now = clock.now()
    state, _ = SweeperClock.objects.get_or_create(pk=1, defaults={"passed_at": now, "steady_since": now})
    if state.steady_since > clock.horizon(now):
        uptime.note_gap()
    counts, alive_at = {}, state.passed_at
    seal_at = time.monotonic()
    for sweep in SWEEPS:
        # First, and again between slow sweeps, so that neither their failure nor their backlog holds it up.
        if time.monotonic() >= seal_at:
            alive_at = uptime.note_gap_since(alive_at)
            sealing.sweep()
            seal_at = time.monotonic() + settings.SWEEP_SECONDS
        # A store that hangs, or a suspended machine, can also stall us in the middle of a pass.
        alive_at = uptime.note_gap_since(alive_at)
        counts[sweep.name] = run_sweep(sweep)
    SweeperClock.objects.update(passed_at=uptime.note_gap_since(alive_at))
    return counts


def run_sweep(sweep: Sweep) -> int:
    stop_at, seen = time.monotonic() + BUDGET_SECONDS, 0
    skipped: set[UUID] = set()
    while time.monotonic() < stop_at:
        batch = _batch(sweep, skipped)
        for run_id in dict.fromkeys(batch):
            seen += 1
            if not _mend(sweep, run_id):
                skipped.add(run_id)
            if time.monotonic() >= stop_at:
                break
        if len(batch) < BATCH:
            break
    return seen


def _batch(sweep: Sweep, skipped: Collection[UUID]) -> list[UUID]:
    now = clock.now()
    targets = sweep.find(now).values_list("target", flat=True)
    # Most passes find nothing, so they skip building the exclusions. `exists()` would lose the order, and so the plan.
    if not targets[:BATCH]:
        return []
    return list(targets.exclude(target__in=_postponed(sweep.name, now)).exclude(target__in=skipped)[:BATCH])


def _postponed(sweep: str, now: datetime) -> QuerySet[Any, Any]:
    # One that ends later than any could was stored before the clock went back.
    in_force = Q(until__gt=now, until__lte=clock.horizon(now) + POSTPONE)
    return Postponement.objects.filter(in_force, sweep=sweep).values("run_id")


def _mend(sweep: Sweep, run_id: UUID) -> bool:
    try:
        done = _mend_under_lock(sweep, run_id)
    except Busy:
        return False
    except Exception:
        log.exception("The %s sweep failed on run %s.", sweep.name, run_id)
        done = False
    if not done:
        until = clock.now() + POSTPONE
        Postponement.objects.update_or_create(sweep=sweep.name, run_id=run_id, defaults={"until": until})
    return done


@retrying
def _mend_under_lock(sweep: Sweep, run_id: UUID) -> bool:
    with locked_run(run_id, wait=False) as tx:
        return sweep.mend(tx)


def _open_requests() -> QuerySet[ApprovalRequest]:
    return ApprovalRequest.objects.filter(OPEN_ANYWHERE).annotate(target=F("run_id"))


def _open_runs() -> QuerySet[Run]:
    return Run.objects.filter(ended_at=None).annotate(target=F("id"))


def _runs_due_too_late(now: datetime) -> QuerySet[Run]:
    """Runs whose next heartbeat is due more than a period from now: the clock has gone back since their last."""
    horizon, too_late = clock.horizon(now), Q(pk__in=[])
    ahead = Run.objects.filter(ended_at=None, heartbeat_due__gt=horizon)
    # All are read only if the sweeps saw the clock step, or one of the latest shows that it did.
    periods: QuerySet[Any, Any] = ahead.values_list("heartbeat_due", "heartbeat_seconds")
    last = periods.order_by("-heartbeat_due")[: spot_checks.SAMPLE]
    is_steady = SweeperClock.objects.filter(steady_since__lt=now - uptime.GAP)
    if not last or (all(due <= horizon + timedelta(seconds=each) for due, each in last) and is_steady.exists()):
        return _open_runs().none()
    for seconds, latest in ahead.values_list("heartbeat_seconds").annotate(Max("heartbeat_due")):
        if latest > (limit := horizon + timedelta(seconds=seconds)) and len(too_late) < BATCH:
            too_late |= Q(heartbeat_seconds=seconds, heartbeat_due__gt=limit)
    return _open_runs().filter(too_late)


def _restart_period(tx: Locked) -> bool:
    tx.update_run(heartbeat_due=next_heartbeat(tx.run.heartbeat_seconds, tx.now))
    return True


def _silent_runs(now: datetime) -> QuerySet[Run]:
    up = uptime.current(now)
    return _open_runs().filter(heartbeat_due__lte=up.until, heartbeat_seconds__lte=up.seconds)


def _abandon(tx: Locked) -> bool:
    if _silent_runs(tx.now).filter(pk=tx.run.pk).exists():
        tx.end_run(RunStatus.ABANDONED, by=CLOCK, cause="the run missed its heartbeat")
    return True


def _closing(now: datetime) -> QuerySet[Any]:
    """The open requests of closing runs, so that the sweep goes on while full batches are left.

    Once there are none, the runs themselves, to clear `is_closing`.
    """
    closing = Run.objects.filter(is_closing=True).exclude(pk__in=_postponed("closing", now))
    runs = list(closing.values_list("pk", flat=True)[:BATCH])
    left = ApprovalRequest.objects.filter(run_id__in=runs, due_at__isnull=False).annotate(target=F("run_id"))
    return left if left.exists() else Run.objects.filter(pk__in=runs).annotate(target=F("id"))


def _cancel_orphans(tx: Locked) -> bool:
    if not tx.run.is_open:
        tx.cancel_open_requests()
    return True


def _batch_of_calls(rows: QuerySet[Row], blob: str) -> list[Row]:
    weighed: list[Any] = list(rows.annotate(weight=F(f"{blob}__size"))[:_MOST_CALLS])
    return weighed[: max(1, sum(total <= _MOST_CALL_BYTES for total in accumulate(each.weight for each in weighed)))]


def _recheck(tx: Locked) -> bool:
    revision, done, checked = tx.policy.workspace.revision, True, []
    unchecked = ApprovalRequest.objects.filter(run=tx.run, due_at__isnull=False).exclude(checked_revision=revision)
    batch = [
        (each, each.status == Status.APPROVED) for each in _batch_of_calls(unchecked.order_by("due_at"), "content")
    ]
    with along_with(
        [partial(authority.prepare, each, tx.run, tx.policy, claiming=approved) for each, approved in batch]
    ):
        for request, approved in batch:
            try:
                authority.recheck(tx, request, claiming=approved)
                checked.append(request.pk)
            except Unavailable as error:  # raised before any write, so the run's other requests can go on
                log.error("Request %s cannot be rechecked: %s", request.id, error)
                done = False
    ApprovalRequest.objects.filter(pk__in=checked).update(checked_revision=revision)
    return done


def _escalating(now: datetime) -> QuerySet[ApprovalRequest]:
    # Open and undecided is pending. Put that way, it can use no index but that of escalations.
    pending = ApprovalRequest.objects.filter(due_at__isnull=False, decided_at=None)
    return pending.filter(escalate_at__lte=now).annotate(target=F("run_id"))


def _escalate(tx: Locked) -> bool:
    for request in _escalating(tx.now).filter(run=tx.run).order_by("due_at")[:_MOST_CALLS]:
        escalation.record_due(tx, request)
    return True


def _recheck_standing(tx: Locked) -> bool:
    unchecked = standing.unchecked(tx.now).filter(source__run=tx.run).order_by("created_at", "id")
    batch = _batch_of_calls(unchecked, "source__content")
    with along_with([partial(authority.prepare_standing, each, tx.policy) for each in batch]):
        for each in batch:
            standing.recheck(tx, each)
    return True


SWEEPS = (
    # Expiry and lapsed claims, and then abandonment by deadline: taking the lock is all that they need.
    Sweep("overdue", lambda now: _open_requests().filter(due_at__lte=now).order_by("due_at")),
    Sweep("deadlines", lambda now: _open_runs().filter(deadline__lte=now)),
    Sweep("clock", _runs_due_too_late, _restart_period),
    Sweep("heartbeats", _silent_runs, _abandon),
    Sweep("closing", _closing, _cancel_orphans),
    Sweep("orphans", lambda now: spot_checks.orphans().annotate(target=F("run_id")), _cancel_orphans),
    Sweep("authority", lambda now: spot_checks.unchecked().annotate(target=F("run_id")), _recheck),
    Sweep("escalation", _escalating, _escalate),
    Sweep("standing", lambda now: standing.unchecked(now).annotate(target=F("source__run_id")), _recheck_standing),
    Sweep("retention", lambda now: retention.due(now).annotate(target=F("run_id")), retention.erase_due),
)
