"""Promotes a streaming replica that lags, so that commits which were acknowledged are lost."""

import time
from collections.abc import Callable
from contextlib import closing

import psutil
import psycopg

from benchmarks.chaos import plan
from benchmarks.chaos.fleet import Fleet
from benchmarks.chaos.journal import Journal, Trap
from benchmarks.chaos.losses import Failover, Request, State
from benchmarks.chaos.plan import Fate
from benchmarks.chaos.reviewers import Reviewers
from tests.support.ports import free_port
from tests.support.services import Postgres

# How many calls are begun while the replica hears nothing, and how many afterwards before the runners start over.
LOST_CALLS, LATER_CALLS = 40, 10


def fail_over(fleet: Fleet, reviewers: Reviewers, turn: int, make_calls: Callable[[int], None]) -> Failover:
    """One runner dies with the primary. The others go on against the survivor, and later redo what it lost."""
    runners = range(fleet.sizes["runner"])
    doomed, other = runners[turn % len(runners)], runners[(turn + 1) % len(runners)]
    fleet.wait_for_all("web", "worker")
    primary, replica = fleet.postgres, Postgres(durable=True, replica_of=fleet.postgres)
    fleet.callback(replica.remove)

    staged = _start_lagging(fleet, reviewers, replica, doomed, other)

    def primary_has_ended_them() -> bool:
        requests = _state(primary).requests
        return all(requests[call].status in ("succeeded", "failed", "unknown") for call in staged)

    fleet.wait_until(primary_has_ended_them)
    make_calls(LOST_CALLS)
    fleet.kill("postgres", 0)
    failed_at = time.time()
    fleet.kill("runner", doomed)

    assert _query(replica, "SELECT pg_promote(wait_seconds => 600)") == [(True,)]
    survivor = _state(replica)  # before Secondkey can reach it
    replica.stop()
    # It takes over the address. The primary comes back at another, only to tell what was lost.
    replica.port, primary.port, fleet.postgres = primary.port, free_port(), replica
    fleet.revive("postgres", 0)
    primary.start()
    failover = Failover(failed_at, primary=_state(primary), survivor=survivor)
    primary.stop()

    reviewers.forget(failover.rewound_calls)
    make_calls(LATER_CALLS)
    for number in runners:
        if number != doomed:
            fleet.kill("runner", number)
        journal = Journal(fleet.folder, f"runs-{number}")
        for key in failover.rewound_runs & {entry["key"] for entry in journal.read()}:
            journal.add(key=key, ended=False)
        fleet.revive("runner", number)
    return failover


def _start_lagging(fleet: Fleet, reviewers: Reviewers, replica: Postgres, doomed: int, other: int) -> set[str]:
    """Cut the replica off while it has calls that are claimed, approved and pending. Returns those calls.

    Left to chance it would seldom have an approved one, as a claim follows its approval within milliseconds.
    """
    reviewers.passed_over.clear()
    reviewers.pass_over = lambda call: call.startswith(f"{doomed}.") and plan.fate(call) == Fate.APPROVE
    fleet.wait_until(lambda: len(reviewers.passed_over) >= 3)
    fleet.kill("runner", doomed)
    pending, *approved = list(reviewers.passed_over)
    reviewers.pass_over = lambda call: call == pending
    trap = Trap(fleet.folder, other)
    trap.set()
    claimed = fleet.wait_until(trap.caught)

    def replica_has_them() -> bool:
        known = _state(replica).requests
        return {pending, claimed, *approved} <= set(known) and all(
            known[call].verdict == "approve" and (call != claimed or known[call].is_claimed)
            for call in (claimed, *approved)
        )

    fleet.wait_until(replica_has_them)
    [(sender,)] = fleet.query("SELECT pid FROM pg_stat_replication")
    psutil.Process(sender).suspend()  # it is killed with the primary
    fleet.callback(_resume, psutil.Process(sender))  # unless the storm ends first: a shutdown would wait for it
    trap.release()
    reviewers.pass_over = lambda call: False
    fleet.revive("runner", doomed)
    return {claimed, pending, *approved}


def _resume(process: psutil.Process) -> None:
    if process.is_running():
        process.resume()


def _state(server: Postgres) -> State:
    requests = _query(server, "SELECT call_id, id::text, status, decision, digest FROM approvals_approvalrequest")
    runs = _query(server, "SELECT key, status FROM runs_run")
    return State({call: Request(*fields) for call, *fields in requests}, dict(runs))


def _query(server: Postgres, sql: str) -> list[tuple]:
    with closing(psycopg.connect(server.url(), autocommit=True)) as connection:
        return connection.execute(sql).fetchall()
