"""A run can have any number of requests open. No one transaction closes them all, which would hold up everyone."""

from datetime import timedelta
from itertools import count
from unittest.mock import Mock

import pytest
from django.db.models import Q

from approvals import sweeps
from approvals.memory import backlog
from approvals.models import ApprovalRequest, Postponement, Total
from approvals.transaction import lock, outbox, prepared_queries
from core import statements
from core.clock import rfc3339
from runs.models import Run
from tests.support.factories import RequestCopy
from tests.support.gate import on_run, rule, run_status, running, statuses, stored
from tests.support.memory import cap, finished
from tests.support.personal import KEYS, agent_of
from tests.support.portal import Html, Visitor
from tests.support.rows_read import analyse, rows_read, vacuum
from tests.support.workspace import RUNNERS

OPEN = 7


@pytest.fixture
def acme_keys():
    return {"default": "allow"}


@pytest.fixture
def batches(monkeypatch):
    """How many requests each transaction has closed."""
    sizes, store = [], outbox.store

    def counting(events, policy):
        closed = sum(each.name in ("approval.cancelled", "approval.stale", "approval.expired") for each in events)
        sizes.extend([closed] if closed else [])
        store(events, policy)

    monkeypatch.setattr(lock, "CLOSED_AT_ONCE", 3)
    monkeypatch.setattr(outbox, "store", counting)
    return sizes


def filled(acme, **options):
    run = acme.agent.open_run(**options)
    return run, [acme.agent.submit(run, arguments={"amount": n}) for n in range(OPEN)]


@pytest.mark.parametrize(
    ("action", "body", "status"), [("end", {"status": "cancelled"}, "cancelled"), ("restart", {"attempt": 2}, "stale")]
)
def test_all_are_closed_by_the_time_of_the_answer(acme, batches, action, body, status):
    run, requests = filled(acme)
    assert on_run(acme.agent, run, action, **body).http == 200
    assert (stored(*requests), batches) == ([status] * OPEN, [3, 3, 1])


def test_a_claim_waits_until_all_that_are_overdue_have_expired(acme, batches, clock):
    run, requests = filled(acme, deadline=rfc3339(clock.now() + timedelta(seconds=30)))
    clock.advance(31)
    assert acme.agent.claim(requests[-1]).problem == (409, "not_claimable")
    assert (stored(*requests), batches) == (["expired"] * OPEN, [3, 3, 1])
    assert run_status(acme.agent, run) == "abandoned"


def test_an_expiry_that_fails_the_run_cancels_none_that_are_overdue(acme, batches, clock):
    _, requests = filled(acme, on_deny="fail")
    clock.advance(10**6)
    sweeps.run_pass()
    assert stored(*requests) == ["expired"] * OPEN


@pytest.mark.parametrize("finisher", ["sweep", "repeat", "cancel", "read"])
def test_what_a_failure_leaves_open_cannot_be_claimed_and_is_closed_later(acme, batches, monkeypatch, finisher):
    run, requests = filled(acme)
    with monkeypatch.context() as patch:
        patch.setattr(lock, "_cancel_the_rest", lambda *_: 1 / 0)
        assert on_run(acme.agent, run, "end", status="cancelled").http == 200
    assert stored(*requests) == ["cancelled"] * 3 + ["approved"] * 4
    assert acme.agent.claim(requests[-1]).problem == (409, "not_claimable")
    if finisher == "sweep":
        monkeypatch.setattr(sweeps, "BATCH", 3)
        sweeps.run_pass()
    elif finisher == "read":
        assert statuses(acme.agent, *requests) == ["cancelled"] * OPEN
    else:
        on_run(acme.agent if finisher == "repeat" else acme.bo, run, "end", status="cancelled")
    assert stored(*requests) == ["cancelled"] * OPEN


@pytest.fixture
def two_in_a_row(batches, monkeypatch):
    monkeypatch.setattr(lock, "_BATCHES_IN_A_ROW", 2)
    monkeypatch.setattr(sweeps, "BATCH", 3)


@pytest.mark.usefixtures("two_in_a_row")
@pytest.mark.parametrize("way", ["cancel", "deny"])
def test_a_reviewer_who_stops_a_huge_run_is_answered_early_and_the_next_pass_closes_the_rest(acme, batches, way):
    acme.apply(rules=[rule(tools=["wire"])])
    run, requests = filled(acme, on_deny="fail")
    held = acme.agent.submit(run, "wire") if way == "deny" else None
    assert (acme.bo.deny(held) if held else on_run(acme.bo, run, "end", status="cancelled")).http == 200
    assert batches == [3, 3]
    counts = sweeps.run_pass()
    assert (counts["closing"], counts["orphans"]) == (1, 0)
    assert (stored(*requests), sweeps.run_pass()["closing"]) == (["cancelled"] * OPEN, 0)


@pytest.mark.usefixtures("two_in_a_row")
@pytest.mark.parametrize("options", [{}, {"twin_group": "same"}])
def test_a_running_call_is_in_doubt_from_the_moment_that_its_run_ends(acme, options):
    run = acme.agent.open_run()
    calls = [running(acme, run, "refund", {"amount": n}, **options) for n in range(OPEN)]
    assert acme.agent.ask("refund", {"amount": OPEN - 1}).level == "allow"
    on_run(acme.agent, run, "end", status="failed")
    assert stored(*calls) == ["unknown"] * 6 + ["running"]
    assert [acme.agent.ask("refund", {"amount": n}, **options).status for n in (0, OPEN - 1)] == ["pending"] * 2
    assert acme.other.ask("refund", {"amount": OPEN - 1}).status == "approved"


@pytest.mark.usefixtures("two_in_a_row")
def test_a_restart_takes_over_from_an_unfinished_end_and_no_sweep_touches_the_new_attempt(acme):
    run, requests = filled(acme)
    on_run(acme.agent, run, "end", status="failed")
    assert on_run(acme.agent, run, "restart", attempt=2).http == 200
    new = acme.agent.submit(run, attempt=2)
    assert sweeps.run_pass()["closing"] == 0
    assert stored(*requests, new) == ["cancelled"] * 6 + ["stale", "approved"]


@pytest.mark.usefixtures("two_in_a_row")
def test_a_backlog_of_overdue_calls_costs_a_list_one_batch_and_a_pass_a_few(acme, batches, clock):
    bo, run = Visitor(acme, "bo"), acme.agent.open_run()
    requests = [acme.agent.submit(run, arguments={"amount": n}) for n in range(14)]
    clock.advance(7200)
    assert (bo.get("/").status_code, batches) == (200, [3])
    sweeps.run_pass()
    assert batches == [3, 3, 3]
    sweeps.run_pass()
    assert stored(*requests) == ["expired"] * 14


def test_a_list_that_comes_upon_the_expiry_that_fails_a_run_leaves_the_rest_to_the_sweeps(acme, batches, clock):
    acme.apply(rules=[rule(tools=["wire"], review_seconds=60)])
    run, requests = filled(acme, on_deny="fail")
    acme.agent.submit(run, "wire")
    clock.advance(61)
    assert (acme.bo.pending(), stored(*requests)) == ([], ["cancelled"] * 3 + ["approved"] * 4)


def test_no_total_counts_an_overdue_call_however_many_batches_they_fill(acme, batches, clock):
    acme.apply(rules=[cap(per=[])])
    filled(acme)
    clock.advance(7200)
    assert acme.other.ask("refund", {"amount": 500}).status == "approved"


@pytest.mark.usefixtures("two_in_a_row")
@pytest.mark.parametrize("way", ["expiry", "list", "end"])
def test_no_total_counts_the_calls_that_an_ended_run_has_left_open(acme, clock, way):
    acme.apply(rules=[cap(level="deny", per=[], tools=["refund"]), rule(tools=["wire"], review_seconds=60)])
    run, requests = filled(acme, on_deny="fail")
    if way == "end":
        on_run(acme.agent, run, "end", status="failed")
    else:
        acme.agent.submit(run, "wire")
        clock.advance(61)
    if way == "list":
        acme.bo.pending()
    assert "approved" in stored(*requests)
    assert acme.other.ask("refund", {"amount": 500}).status == "approved"
    assert stored(*requests) == ["cancelled"] * OPEN


@pytest.mark.parametrize(
    ("tool", "amount", "status"), [("refund", 100, "approved"), ("refund", "lots", "pending"), ("wire", 900, "pending")]
)
def test_a_call_waits_for_no_backlog_that_cannot_decide_it(acme, batches, clock, tool, amount, status):
    acme.apply(rules=[cap(name, per=[], tools=[name]) for name in ("refund", "wire")])
    filled(acme)
    clock.advance(7200)
    assert (acme.other.ask(tool, {"amount": amount}).status, batches) == (status, [])


def looking_back(kind, tool):
    return [rule("once", "deny", tools=["wire"], **{kind: {"tools": [tool], "across": "runner", "seconds": 86_400}})]


def test_no_lookback_finds_an_overdue_call_of_another_run(acme, batches, clock):
    acme.apply(rules=looking_back("after", "refund"))
    filled(acme)
    assert acme.agent.ask("wire").status == "denied"
    clock.advance(7200)
    assert acme.agent.ask("wire").status == "approved"


def test_no_overdue_call_stands_in_the_way_of_one_that_succeeded(acme, batches, clock):
    acme.apply(rules=looking_back("unless_after", "refund"))
    finished(acme.agent, "refund")
    clock.advance(1)
    filled(acme)
    assert acme.agent.ask("wire").status == "denied"
    clock.advance(7200)
    assert acme.agent.ask("wire").status == "approved"


@pytest.mark.parametrize(("kind", "tool"), [("after", "lookup"), ("unless_after", "backup")])
def test_a_lookback_that_finds_no_unclaimed_call_waits_for_no_backlog(acme, batches, clock, kind, tool):
    acme.apply(rules=[*looking_back(kind, tool), cap(per=[], tools=["refund"])])
    finished(acme.agent, "lookup")
    filled(acme)
    clock.advance(7200)
    assert (acme.agent.ask("wire").status, batches) == ("denied", [])


def test_a_lookback_waits_only_for_the_backlog_of_its_own_person(acme, batches, clock):
    acme.apply(**KEYS | {"default": "allow", "rules": looking_back("after", "refund")})
    dees, elis = agent_of(acme, "dee"), agent_of(acme, "eli")
    dees.ask("refund")
    clock.advance(7200)
    elis.ask("refund")
    assert (elis.ask("wire").status, batches) == ("denied", [])
    assert (dees.ask("wire").status, batches) == ("approved", [1])


@pytest.fixture
def time_for_one_batch(batches, monkeypatch):
    monkeypatch.setattr(backlog, "time", Mock(monotonic=count(step=2).__next__))


@pytest.mark.usefixtures("time_for_one_batch")
@pytest.mark.parametrize("observed", ["rule", "runner"])
def test_a_backlog_that_takes_too_long_refuses_nothing_that_is_only_observed(acme, clock, observed):
    runners = [RUNNERS[0], RUNNERS[1] | {"observe": observed == "runner"}]
    acme.apply(rules=[cap(level="deny", per=[], observe=observed == "rule")], runners=runners)
    filled(acme)
    clock.advance(7200)
    assert acme.other.ask("refund", {"amount": 500}).status == "approved"


@pytest.mark.usefixtures("time_for_one_batch")
@pytest.mark.parametrize("is_observed", [False, True])
def test_a_backlog_that_takes_too_long_delays_an_edit_and_keeps_what_was_typed(acme, clock, is_observed):
    review = rule(when="args.amount >= 100", editable=True, review_seconds=10_000)
    acme.apply(rules=[cap(level="deny", per=[]), review])
    filled(acme)
    asked, bo = acme.other.ask("refund", {"amount": 100}), Visitor(acme, "bo")
    acme.apply(runners=[RUNNERS[0], RUNNERS[1] | {"observe": is_observed}])
    clock.advance(7200)
    form = {"digest": asked.digest, "arguments": '{"amount": 499}'}
    answers = [bo.post(f"{asked.url}edit/", step=step, **form) for step in ("compare", "save", "compare")]
    assert [(each.status_code, "499" in Html(each).text) for each in answers] == [(503, True), (503, True), (200, True)]


def test_looking_for_a_backlog_reads_each_overdue_call_a_few_times_at_most(acme, clock):
    vacuum()
    run = acme.agent.open_run()
    RequestCopy.create_batch(300, like=ApprovalRequest.objects.get(pk=acme.agent.submit(run).id))
    clock.advance(7200)
    assert rows_read(lambda: backlog.may_exist(acme.workspace.id) and backlog.clear(acme.workspace.id)) < 300 * 20


@pytest.mark.parametrize("statistics_of", ["nothing open", "an overdue run", "the other run"])
@pytest.mark.parametrize("in_question", ["all", "a total", "a runner"])
def test_closing_a_backlog_reads_no_open_call_of_other_runs(acme, clock, statistics_of, in_question):
    def reached(moment):
        if moment == statistics_of:
            analyse()

    vacuum()
    acme.apply(rules=[cap(per=[]), rule(tools=["wire"], review_seconds=10_000)])
    finished(acme.agent, "refund", amount=1)
    reached("nothing open")
    overdue = acme.agent.ask("refund", {"amount": 1})
    reached("an overdue run")
    waiting = ApprovalRequest.objects.get(pk=acme.agent.ask("wire", {"amount": 1}).id)
    statements.insert(RequestCopy.build_batch(1000, like=waiting))
    reached("the other run")
    clock.advance(7200)
    matching = {
        "all": backlog.EVERYTHING,
        "a total": backlog.in_totals([Total.objects.get().pk]),
        "a runner": Q(runner_id=waiting.runner_id, person=""),
    }
    assert rows_read(lambda: backlog.clear(acme.workspace.id, matching[in_question])) < 500
    assert stored(overdue) == ["expired"]


@pytest.mark.usefixtures("time_for_one_batch")
def test_a_backlog_that_takes_too_long_delays_a_call_and_never_denies_it(acme, batches, clock):
    acme.apply(rules=[cap(level="deny", per=[])])
    filled(acme)
    clock.advance(7200)
    run = acme.other.open_run()
    answers = [acme.other.submit(run, "refund", {"amount": 500}, call_id="large") for _ in range(3)]
    assert [each.problem for each in answers[:2]] == [(503, "unavailable")] * 2
    assert (answers[2].status, batches) == ("approved", [3, 3, 1])


@pytest.mark.usefixtures("two_in_a_row")
def test_a_closing_run_that_is_postponed_keeps_no_other_from_being_finished(acme, clock):
    (stuck, _), (emptied, requests) = filled(acme), filled(acme)
    for run in (stuck, emptied):
        on_run(acme.agent, run, "end", status="failed")
    acme.agent.read(requests[-1])
    Postponement.objects.create(sweep="closing", run_id=stuck.id, until=clock.now() + timedelta(seconds=50))
    assert Run.objects.filter(is_closing=True).count() == 2
    sweeps.run_pass()
    assert [str(run.id) for run in Run.objects.filter(is_closing=True)] == [stuck.id]


@pytest.mark.once
def test_the_last_of_more_overdue_approvals_than_a_batch_holds_cannot_be_claimed(acme, clock):
    run = acme.agent.open_run()
    *_, last = (acme.agent.submit(run, arguments={"amount": n}) for n in range(prepared_queries.CLOSED_AT_ONCE + 1))
    clock.advance(7200)
    assert acme.agent.claim(last).problem == (409, "not_claimable")
    assert set(ApprovalRequest.objects.values_list("status", flat=True)) == {"expired"}
