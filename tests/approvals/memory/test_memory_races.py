"""Calls in different runs hold different run locks, so these races are for the totals' own locks to settle."""

import contextlib
import os
import threading
from collections import Counter
from decimal import Decimal
from functools import partial

import pytest

from approvals import sweeps
from approvals.actions import submit
from approvals.memory import judging
from approvals.queries import totals
from approvals.transaction import lock
from tests.support.api import Api
from tests.support.gate import at_once, rule
from tests.support.memory import call, cap, finished, refund
from workspaces.policy import snapshot


@pytest.fixture
def acme_keys():
    return {"default": "allow"}


@pytest.mark.postgresql
def test_64_refunds_in_64_runs_through_two_web_processes_never_pass_the_cap(acme, installation):
    """One is the suite's own server. The first round also races to make the total, and the second finds it there."""
    acme.apply(rules=[cap(level="deny")])
    installation.environ |= {name: os.environ[name] for name in ("SECONDKEY_DATABASE_URL", "SECONDKEY_DATA_DIR")}
    installation.serve()
    agents = [acme.agent, Api(installation.url, acme.agent.token)] * 32
    runs = [agent.open_run() for agent in agents]
    refund(acme, 0, "eli")
    for customer in ("dana", "eli"):
        asks = [
            partial(call, agent, "refund", run, claim=number % 4 < 2, amount=49.99, customer=customer)
            for number, (agent, run) in enumerate(zip(agents, runs, strict=True))
        ]
        assert Counter(each.level for each in at_once(*asks)) == {"allow": 10, "deny": 54}
        last = [call(agents[0], "refund", amount=amount, customer=customer).level for amount in (0.11, 0.1)]
        assert last == ["deny", "allow"]


@pytest.mark.postgresql
@pytest.mark.usefixtures("either_route")
def test_edits_claims_denials_and_sweeps_over_shared_totals_neither_deadlock_nor_lose_a_share(acme, clock):
    by_key = [cap(key, per=[f"args.{key}"], max=10**6) for key in ("a", "b")]
    acme.apply(rules=[*by_key, rule("all", editable=True), rule("quick", when="args.amount == 1", review_seconds=5)])
    agent, bo = acme.agent, acme.bo

    def ask(amount, a, b, run=None):
        return call(agent, "refund", run, amount=amount, a=a, b=b)

    actions = []
    for a, b in [(0, 1), (1, 0), (0, 0), (1, 1)]:
        run = agent.open_run()
        ask(1, a, b, run), ask(1, b, a, run)
        actions += [
            partial(ask, 10, a, b, run),
            partial(bo.edit, ask(7, a, b), {"amount": 100, "a": 1 - a, "b": 1 - b}),
            partial(agent.claim, bo.approve(ask(1000, a, b))),
            partial(bo.deny, ask(7, a, b)),
        ]
    clock.advance(6)
    *answers, _ = at_once(*actions, sweeps.run_pass)
    assert {each.http for each in answers} == {200, 201}
    rows = [row for each in totals.current(snapshot.current(acme.workspace.id)) for row in each.rows]
    assert [Decimal(row.used) for row in rows] == [2220] * 4


@pytest.mark.postgresql
@pytest.mark.usefixtures("either_route")
def test_of_two_calls_in_different_runs_that_each_bar_the_other_one_is_denied(acme, monkeypatch):
    once = {"tools": ["deploy"], "across": "runner", "seconds": 60}
    acme.apply(rules=[rule("once", "deny", tools=["deploy"], after=once)])
    acme.agent.act(call(acme.agent, "deploy"), "cancel")
    runs, both, flush = [acme.agent.open_run() for _ in range(2)], threading.Barrier(2), lock.Locked.flush

    def linger(tx):
        with contextlib.suppress(threading.BrokenBarrierError):
            both.wait(0.3)
        flush(tx)

    monkeypatch.setattr(lock.Locked, "flush", linger)
    answers = at_once(*(partial(call, acme.agent, "deploy", run) for run in runs))
    assert sorted(each.status for each in answers) == ["approved", "denied"]


@pytest.mark.once
@pytest.mark.parametrize("added", [cap(level="deny"), rule("once", "deny", after={"tools": ["lookup"]})])
def test_a_rule_that_is_saved_between_the_conditions_and_the_lock_still_applies(acme, monkeypatch, added):
    run, prepare = acme.agent.open_run(), judging.prepare
    finished(acme.agent, "lookup", run)

    def prepare_then_change(*arguments):
        judged = prepare(*arguments)
        acme.apply(rules=[added])
        return judged

    monkeypatch.setattr(submit.judging, "prepare", prepare_then_change)
    assert refund(acme, 600, run=run).status == "denied"
