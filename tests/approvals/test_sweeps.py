import threading

import pytest

from approvals import sweeps, uptime
from approvals.transaction import lock
from runs.models import Run
from secondkey.operations import vitals
from tests.support.gate import approved, at_once, damage, later, on_run, rule, run_status, running, stored
from tests.support.workspace import RUNNERS


@pytest.fixture(autouse=True)
def time_enough(monkeypatch):
    """So that a slow machine does not cut a pass short."""
    monkeypatch.setattr(sweeps, "BUDGET_SECONDS", 30)


@pytest.fixture
def stopped(clock):
    """The clock moves only when told, so that a slow machine is not taken for an outage."""
    clock.stop()


def sweep_for(seconds, clock):
    """Passes with no gap between them."""
    for _ in range(seconds):
        clock.advance(1)
        sweeps.run_pass()


def test_a_pass_stores_what_is_overdue_and_leaves_the_rest(acme, clock):
    overdue = [acme.agent.ask(), approved(acme), running(acme)]
    run = acme.agent.open_run(deadline=later(clock, 100))
    clock.advance(661)
    fresh = [acme.agent.ask(), approved(acme), running(acme)]
    sweeps.run_pass()
    assert stored(*overdue, *fresh) == ["expired", "expired", "unknown", "pending", "approved", "running"]
    assert Run.objects.get(pk=run.id).status == "abandoned"
    assert not any(sweeps.run_pass().values())


def test_a_pass_closes_the_open_requests_of_an_ended_run(acme, clock):
    run = acme.agent.open_run()
    orphans = [acme.agent.submit(run), approved(acme, run), running(acme, run)]
    unswept = approved(acme)
    Run.objects.update(status="completed", ended_at=clock.now())
    assert acme.agent.claim(unswept).approval["status"] == "cancelled"
    sweeps.run_pass()
    assert stored(*orphans) == ["cancelled", "cancelled", "unknown"]


def test_a_pass_marks_requests_that_lost_their_authority(acme):
    lost, kept = [acme.agent.ask(), approved(acme), running(acme)], acme.other.ask()
    acme.apply(runners=[{**RUNNERS[0], "enabled": False}, RUNNERS[1]])
    sweeps.run_pass()
    assert stored(*lost, kept) == ["stale", "stale", "unknown", "pending"]
    assert not any(sweeps.run_pass().values())


def test_only_the_sweep_abandons_a_run_that_misses_its_heartbeat(acme, clock, stopped):
    silent, beating, exempt = (acme.agent.open_run(heartbeat_seconds=seconds) for seconds in (10, 10, None))
    requests = [acme.agent.submit(silent), running(acme, silent)]
    sweep_for(6, clock)
    on_run(acme.agent, beating, "heartbeat")
    sweep_for(5, clock)
    assert [run_status(acme.agent, run) for run in (silent, beating, exempt)] == ["abandoned", "running", "running"]
    assert stored(*requests) == ["cancelled", "unknown"]
    clock.advance(100)
    assert on_run(acme.agent, beating, "heartbeat").status == "running"


@pytest.mark.parametrize("outage", ["between passes", "within a pass"])
def test_after_a_gap_in_the_passes_a_run_gets_one_more_period(acme, clock, stopped, monkeypatch, outage):
    run = acme.agent.open_run(heartbeat_seconds=10)
    sweeps.run_pass()
    if outage == "between passes":
        clock.advance(100)
    else:
        first, *rest = sweeps.SWEEPS
        with monkeypatch.context() as patch:
            stalling = sweeps.Sweep(first.name, lambda now: clock.advance(100) or first.find(now))
            patch.setattr(sweeps, "SWEEPS", (stalling, *rest))
            sweeps.run_pass()
    sweep_for(5, clock)
    assert run_status(acme.agent, run) == "running"
    sweep_for(6, clock)
    assert run_status(acme.agent, run) == "abandoned"


@pytest.fixture
def with_celery(settings, acme, stopped):
    """The sweeps run apart from the web processes. Nothing connects to this Redis but to send a hint."""
    settings.REDIS_URL = "redis://127.0.0.1:9"


def serve_and_sweep_for(seconds, clock):
    for _ in range(seconds):
        uptime.note_serving()
        sweep_for(1, clock)


@pytest.mark.parametrize("clock_was_ahead", [0, 3600])
def test_a_run_gets_a_whole_period_once_a_web_process_is_back(acme, clock, with_celery, clock_was_ahead):
    run = acme.agent.open_run(heartbeat_seconds=5)
    clock.advance(clock_was_ahead)
    serve_and_sweep_for(2, clock)
    clock.advance(-clock_was_ahead)
    sweep_for(8, clock)
    serve_and_sweep_for(4, clock)
    assert run_status(acme.agent, run) == "running"
    serve_and_sweep_for(3, clock)
    assert run_status(acme.agent, run) == "abandoned"


@pytest.mark.parametrize("passes_while_ahead", [0, 1])
def test_silent_runs_are_found_after_the_clock_steps_forward_and_back(acme, clock, stopped, passes_while_ahead):
    before, beating = (acme.agent.open_run(heartbeat_seconds=5) for _ in range(2))
    sweeps.run_pass()
    clock.advance(3600)
    meanwhile = [acme.agent.open_run(heartbeat_seconds=seconds) for seconds in (4, 5)]
    on_run(acme.agent, beating, "heartbeat")
    sweep_for(passes_while_ahead, clock)
    clock.advance(-3600)
    for _ in range(2):
        sweep_for(4, clock)
        assert on_run(acme.agent, beating, "heartbeat").status == "running"
    assert [run_status(acme.agent, run) for run in (before, *meanwhile)] == ["abandoned"] * 3


def test_a_postponement_does_not_last_until_the_clock_has_caught_up(acme, clock, monkeypatch):
    request = acme.agent.ask()
    clock.advance(601 + 3600)
    with monkeypatch.context() as patch:
        patch.setattr(lock.Locked, "flush", lambda tx: 1 / 0)
        sweeps.run_pass()
    clock.advance(-3600)
    assert stored(request) == ["pending"]
    sweeps.run_pass()
    assert stored(request) == ["expired"]


def test_sweeps_that_stopped_while_the_clock_was_ahead_do_not_pass_for_running(db, clock):
    clock.advance(3600)
    sweeps.run_pass()
    clock.advance(-3500)
    assert vitals.sweeps_stopped()
    sweeps.run_pass()
    assert not vitals.sweeps_stopped()


def test_a_pass_out_of_time_stops_and_the_next_takes_up_the_backlog(acme, clock, monkeypatch):
    requests = [acme.agent.ask() for _ in range(5)]
    clock.advance(601)
    monkeypatch.setattr(sweeps, "BATCH", 2)

    class SpentByOneExpiry:
        @staticmethod
        def monotonic():
            return stored(*requests).count("expired") * sweeps.BUDGET_SECONDS * 2

    with monkeypatch.context() as patch:
        patch.setattr(sweeps, "time", SpentByOneExpiry)
        sweeps.run_pass()
    assert stored(*requests) == ["expired", *["pending"] * 4]
    sweeps.run_pass()
    assert stored(*requests) == ["expired"] * 5


def test_a_run_that_throws_is_postponed_and_stalls_no_other(acme, clock, monkeypatch):
    bad, *good = (acme.agent.ask() for _ in range(3))
    clock.advance(601)
    flush = lock.Locked.flush
    with monkeypatch.context() as patch:
        patch.setattr(sweeps, "BATCH", 1)
        patch.setattr(lock.Locked, "flush", lambda tx: 1 / 0 if str(tx.run.id) == bad.run else flush(tx))
        sweeps.run_pass()
        assert stored(bad, *good) == ["pending", "expired", "expired"]
        assert sweeps.run_pass()["overdue"] == 0
    clock.advance(61)
    sweeps.run_pass()
    assert stored(bad) == ["expired"]


def test_damaged_content_does_not_shield_the_rest_of_its_run_and_still_expires(acme, clock):
    run = acme.agent.open_run()
    bad, good = acme.agent.submit(run), acme.agent.submit(run)
    damage(bad)
    acme.apply(rules=[rule(level="deny")])
    sweeps.run_pass()
    assert stored(bad, good) == ["pending", "stale"]
    clock.advance(601)
    sweeps.run_pass()
    assert stored(bad) == ["expired"]


def test_passes_at_once_expire_each_request_once(acme, clock, caplog):
    requests = [acme.agent.submit(acme.agent.open_run(resumable=True)) for _ in range(8)]
    clock.advance(601)
    at_once(*[sweeps.run_pass] * 3)
    assert stored(*requests) == ["expired"] * 8
    assert acme.event_names().count("approval.expired") == len(acme.agent.get("/resumes").results) == 8
    assert caplog.records == []


@pytest.mark.postgresql
def test_a_pass_goes_around_a_run_that_is_locked(acme, clock):
    busy, free = acme.agent.ask(), acme.agent.ask()
    with lock.locked_run(busy.run):
        clock.advance(601)
        passing = threading.Thread(target=at_once, args=[sweeps.run_pass])
        passing.start()
        passing.join(30)
        assert stored(busy, free) == ["pending", "expired"]
