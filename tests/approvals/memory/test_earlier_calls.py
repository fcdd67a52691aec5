"""`after` and `unless_after`."""

import pytest

from approvals import sweeps
from approvals.memory import backfill
from approvals.models import ContentBlob
from tests.support.gate import rule
from tests.support.memory import DAY, call, finished

AFTER = {"tools": ["crm.*"]}
TESTED = {"tools": ["test"], "same": ["args.commit"], "seconds": 3600}
SLOW = rule("slow", tools=["crm.*", "test"], when="has(args.slow)", editable=True)


@pytest.fixture
def acme_keys():
    return {"default": "allow", "rules": rules()}


def rules(after=AFTER, unless_after=TESTED):
    return [
        rule("read-then-send", tools=["send"], after=after),
        rule("tested", "deny", tools=["deploy"], unless_after=unless_after),
        SLOW,
    ]


def is_held(acme, run, **arguments):
    return call(acme.agent, "send", run, **arguments).status == "pending"


def deploys(acme, run, commit="a"):
    return call(acme.agent, "deploy", run, commit=commit).status == "approved"


@pytest.mark.once
def test_after_matches_while_the_run_has_a_counting_call_and_names_it(acme, clock):
    run = acme.agent.open_run()
    finished(acme.agent, "crm.export")
    assert not is_held(acme, run)
    waiting = call(acme.agent, "crm.export", run, slow=True)
    assert is_held(acme, run)
    acme.bo.deny(waiting)
    call(acme.agent, "crm.export", run, slow=True)
    clock.advance(601)
    assert not is_held(acme, run)
    export = finished(acme.agent, "crm.export", run, "failed")
    [reason] = acme.bo.read(call(acme.agent, "send", run)).remembered
    assert (reason["text"], reason["earlier"]) == ("It follows a call of crm.* in this run.", export.id)
    assert reason["url"] == export.url


@pytest.mark.once
def test_after_takes_when_same_and_seconds_and_a_doubt_satisfies_it(acme, clock):
    acme.apply(rules=rules(AFTER | {"when": "args.rows > 10", "same": ["args.id"], "seconds": 100}))
    run = acme.agent.open_run()
    finished(acme.agent, "crm.export", run, rows=5, id=1)
    export = call(acme.agent, "crm.export", run, rows=50, id=2)
    clock.advance(200)
    assert [is_held(acme, run, **same) for same in ({"id": 1}, {"id": 2.0}, {})] == [False, True, True]
    acme.agent.claim(export)
    clock.advance(70)
    assert is_held(acme, run, id=2)
    clock.advance(31)
    assert not is_held(acme, run, id=2)
    finished(acme.agent, "crm.export", run, rows="many", id=2)
    assert is_held(acme, run, id=1)


def test_across_the_runner_any_of_its_runs_will_do_and_no_other_runners(acme, clock):
    finished(acme.other, "crm.export")
    finished(acme.agent, "crm.export", id=1)
    acme.apply(rules=rules(AFTER | {"across": "runner", "seconds": 100}))
    assert is_held(acme, None)
    clock.advance(101)
    finished(acme.other, "crm.export")
    assert not is_held(acme, None)
    call(acme.agent, "crm.export", slow=True)
    assert is_held(acme, None)
    clock.advance(601)
    assert not is_held(acme, None)


def test_unless_after_needs_the_latest_such_call_to_have_succeeded_in_time(acme, clock):
    run = acme.agent.open_run()
    finished(acme.agent, "test", commit="a")
    assert not deploys(acme, run)
    finished(acme.agent, "test", run, commit="a")
    finished(acme.agent, "test", run, "failed", commit="b")
    assert (deploys(acme, run), deploys(acme, run, "b"), deploys(acme, run, None)) == (True, False, False)
    again = call(acme.agent, "test", run, commit="a", slow=True)
    assert not deploys(acme, run)
    acme.bo.deny(again)
    assert deploys(acme, run)
    unsure = finished(acme.agent, "test", run, "unknown", commit="a")
    assert acme.bo.read(call(acme.agent, "deploy", run, commit="a")).remembered[0]["earlier"] == unsure.id
    acme.bo.act(unsure, "reconcile", outcome="succeeded", note="The log says so.")
    assert deploys(acme, run)
    clock.advance(3601)
    assert not deploys(acme, run)


@pytest.mark.once
def test_unless_after_takes_a_call_as_it_ran_and_never_one_in_doubt(acme, tool):
    run = acme.agent.open_run()
    finished(acme.agent, "test", run)
    assert not deploys(acme, run)
    edited = acme.bo.edit(call(acme.agent, "test", run, commit="a", slow=True), {"commit": "b", "slow": True})
    acme.agent.execute(acme.bo.approve(edited), tool)
    assert (deploys(acme, run), deploys(acme, run, "b")) == (False, True)
    finished(acme.agent, "test", run, "failed")
    assert not deploys(acme, run, "b")


@pytest.mark.once
def test_an_edited_call_is_not_its_own_earlier_call(acme):
    once = rule("once", "deny", tools=["test"], after={"tools": ["test"], "same": ["args.commit"]})
    acme.apply(rules=[once, SLOW])
    run = acme.agent.open_run()
    finished(acme.agent, "test", run, commit="a")
    request = acme.bo.edit(call(acme.agent, "test", run, commit="b", slow=1), {"commit": "b", "slow": 2})
    assert "denied by rule once" in acme.bo.edit(request, {"commit": "a", "slow": 2}).detail
    assert call(acme.agent, "test", run, commit="b").status == "denied"


def test_calls_from_before_the_rule_or_while_it_was_gone_are_read_once(acme, monkeypatch):
    run = acme.agent.open_run()
    finished(acme.agent, "test", run, commit="a")
    assert deploys(acme, run)
    acme.apply(rules=[SLOW])
    finished(acme.agent, "test", run, "failed", commit="a")
    for commit in "bcd":
        finished(acme.agent, "test", run, commit=commit)
    waiting = call(acme.agent, "test", run, commit="d", slow=True)
    acme.apply(rules=rules())
    monkeypatch.setattr(backfill, "BATCH", 2)
    with monkeypatch.context() as slow_machine:
        slow_machine.setattr(backfill, "MOST_SECONDS", -1)
        assert call(acme.agent, "deploy", run, commit="b").problem == (503, "unavailable")
    assert [deploys(acme, run, commit) for commit in "abcd"] == [False, True, True, False]
    acme.bo.deny(waiting)
    decrypted = []
    monkeypatch.setattr(ContentBlob, "read", lambda blob: decrypted.append(blob))
    assert (deploys(acme, run, "d"), decrypted) == (True, [])


@pytest.mark.once
def test_retention_keeps_what_a_rule_has_seen_and_makes_the_rest_a_doubt(acme, clock):
    forever = {"tools": ["test"], "same": ["args.commit"]}
    never = forever | {"when": "args.commit == 'z'"}
    acme.apply(retention_days=1, rules=rules(never, forever))
    run = acme.agent.open_run()
    finished(acme.agent, "test", run, commit="a")
    clock.advance(DAY + 1)
    sweeps.run_pass()
    acme.apply(rules=rules(never | {"seconds": 9 * DAY}, forever | {"seconds": 9 * DAY}))
    assert (deploys(acme, run), deploys(acme, run, "b"), is_held(acme, run, commit="a")) == (True, False, False)
    acme.apply(rules=rules(forever | {"when": "true"}, forever | {"when": "true"}))
    assert (deploys(acme, run), is_held(acme, run, commit="b")) == (False, True)


@pytest.mark.once
def test_a_rule_with_a_total_and_an_earlier_call_needs_both(acme):
    acme.apply(rules=[rule("both", tools=["send"], after=AFTER, over={"max": 1, "per": ["run.key"]})])
    calm, risky = acme.agent.open_run(), acme.agent.open_run()
    finished(acme.agent, "crm.export", risky)
    assert [is_held(acme, run) for run in (calm, calm, risky, risky)] == [False, False, False, True]
