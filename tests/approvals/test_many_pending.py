"""What a call and a pass of the sweeps cost does not grow with the requests that wait, and the caps stay exact."""

from collections import Counter
from datetime import timedelta
from functools import partial
from uuid import UUID, uuid4

import pytest

from approvals import sweeps
from approvals.actions import claim, decide, receipts, resumes, submit
from approvals.content.calls import Call
from approvals.models import ApprovalRequest, PendingCount, SweeperClock
from approvals.queries import current, spot_checks
from approvals.rules import quotas
from approvals.states import Decision, Outcome
from approvals.transaction.prepared_queries import FEW
from core import statements
from runs.models import Run
from tests.support.gate import at_once, rule, stored
from tests.support.rows_read import analyse, rows_read
from workspaces.models import Runner

MANY = 1500


def copy(row, **own):
    return type(row)(**{field.attname: getattr(row, field.attname) for field in row._meta.concrete_fields} | own)


def pile_up(asked, count, *, in_its_run=False, fingerprint="other"):
    """Copies of a request, each in a copy of its run."""
    like = ApprovalRequest.objects.get(pk=asked.id)
    runs = [like.run if in_its_run else copy(like.run, id=uuid4(), key=uuid4().hex) for _ in range(count)]
    statements.insert([] if in_its_run else runs)
    statements.insert(
        copy(like, id=uuid4(), run_id=run.id, call_id=uuid4().hex, fingerprint=fingerprint) for run in runs
    )


def cycle(run, runner, reviewer):
    request = submit.submit(run, submit.Submission(Call("refund", {"n": 1}), call_id=uuid4().hex), by=runner).request
    current.watch(request)
    decide.decide(request, Decision.APPROVE, by=reviewer, digest=request.digest)
    claim.claim(request, "claim", by=runner, attempt=1, preconditions={})
    receipts.record(request, receipts.Receipt("claim", Outcome.SUCCEEDED), by=runner)


def test_a_cycle_and_a_pass_read_no_more_when_many_more_requests_and_runs_are_open(acme, clock):
    def reads_with(more):
        pile_up(asked, more)
        analyse()
        for _ in range(3):
            sweeps.run_pass()
        SweeperClock.objects.update(steady_since=clock.now() - timedelta(minutes=1))
        # The least of a few, as the server's own threads read too.
        return [min(rows_read(work) for _ in range(3)) for work in (one_cycle, sweeps.run_pass, reading_all)]

    clock.stop()
    run = Run.objects.get(pk=acme.agent.open_run().id)
    one_cycle = partial(cycle, run, Runner.objects.get(pk=run.runner_id), acme.member("bo"))
    reading_all = ApprovalRequest.objects.filter(tool__contains="x").count
    asked = acme.agent.submit(acme.agent.open_run(heartbeat_seconds=3600))
    few, many = reads_with(500), reads_with(MANY)
    assert [after - before > MANY / 3 for before, after in zip(few, many, strict=True)] == [False, False, True]


@pytest.mark.postgresql
def test_both_read_few_even_if_postgresql_took_its_statistics_of_one_repeated_call_with_nothing_open(acme):
    run = Run.objects.get(pk=acme.agent.open_run().id)
    one_cycle = partial(cycle, run, Runner.objects.get(pk=run.runner_id), acme.member("bo"))
    one_cycle()
    pile_up(finished := ApprovalRequest.objects.get(), MANY, fingerprint=finished.fingerprint)
    analyse()
    pile_up(acme.other.ask(), MANY)
    for work in (one_cycle, sweeps.run_pass):
        assert min(rows_read(work) for _ in range(6)) < MANY / 2


def test_a_wait_for_resume_commands_finds_its_deadline_without_reading_every_suspended_call(acme):
    asked = acme.agent.submit(acme.agent.open_run(resumable=True))
    pile_up(asked, MANY)
    analyse()
    first = ApprovalRequest.objects.select_related("runner").get(pk=asked.id)
    assert resumes.next_expiry(first.runner) == first.expires_at
    assert min(rows_read(partial(resumes.next_expiry, first.runner)) for _ in range(3)) < MANY / 3


@pytest.mark.parametrize("cap", ["max_pending_per_runner", "max_pending_per_run"])
def test_a_high_cap_is_exact_as_requests_come_and_go(acme, clock, monkeypatch, cap):
    monkeypatch.setattr(quotas, "_IN_FLIGHT", 8)
    monkeypatch.setattr(quotas, "_RECOUNT_AFTER", 3)
    acme.apply(**{cap: FEW + 20})
    run = acme.agent.open_run()
    ask = partial(acme.agent.submit, run) if cap == "max_pending_per_run" else acme.agent.ask
    pile_up(first := acme.agent.submit(run), FEW - 3, in_its_run=True)
    waiting = [ask() for _ in range(17)]
    assert Counter(reply.http for reply in at_once(*[ask] * 8)) == {201: 5, 429: 3}
    acme.bo.approve(first)
    acme.bo.deny(waiting[0])
    assert [ask(arguments={"n": n}).http for n in range(3)] == [201, 201, 429]
    assert PendingCount.objects.exists()
    clock.advance(601)
    assert ask(arguments={"n": 9}).http == 201


def test_among_many_the_sweeps_find_every_request_that_a_change_of_policy_ends(acme, monkeypatch):
    monkeypatch.setattr(spot_checks, "SAMPLE", 2)
    monkeypatch.setattr(sweeps, "BUDGET_SECONDS", 30)
    kept, lost = [acme.agent.ask() for _ in range(6)], [acme.agent.ask("wire") for _ in range(6)]
    for _ in range(4):
        sweeps.run_pass()
    acme.apply(rules=[rule(level="deny", tools=["wire"])])
    sweeps.run_pass()
    assert stored(*kept, *lost) == ["pending"] * 6 + ["stale"] * 6


def test_the_sample_reaches_a_request_that_no_change_of_policy_points_to(acme, clock, monkeypatch):
    monkeypatch.setattr(spot_checks, "SAMPLE", 2)
    for _ in range(6):
        acme.agent.ask()
    *_, unchecked, orphan = ApprovalRequest.objects.order_by("run_id")
    monkeypatch.setattr(spot_checks, "uuid4", lambda: UUID(int=0))
    for _ in range(4):
        sweeps.run_pass()
    ApprovalRequest.objects.filter(pk=unchecked.pk).update(checked_revision=uuid4())
    Run.objects.filter(pk=orphan.run_id).update(status="completed", ended_at=clock.now())
    monkeypatch.setattr(spot_checks, "uuid4", lambda: unchecked.run_id)
    counts = sweeps.run_pass()
    assert (counts["orphans"], counts["authority"], stored({"id": orphan.id})) == (1, 1, ["cancelled"])
