"""`run.call_all`, through both clients."""

import json

import pytest

from secondkey_client import InvalidCall, SecondkeyError, UnexpectedAnswer
from tests.client.fault_proxy import answer
from tests.client.harness import counting, raising

pytestmark = pytest.mark.once


def statuses(outcomes):
    return [outcome.status for outcome in outcomes]


def test_nothing_runs_until_all_are_decided_and_then_the_approved_run_in_order(agent, desk):
    order = []
    lookup, refund = (counting(name, lambda n: order.append(n) or n) for name in ("lookup", "refund"))
    broken = counting("lookup", raising(ValueError("no")))
    batch = [(lookup, {"n": 0}), (refund, {"n": 1}), (refund, {"n": 2}, {"call_id": "mine"}), (broken, None)]
    batch += [(refund, {"n": 4})]
    with agent.run(on_wait=None) as run:
        asked = run.call_all(batch, wait=0)
        assert statuses(asked) == ["approved", "pending", "pending", "approved", "pending"]
        desk.approve(asked[4])
        desk.approve(asked[1])
        assert statuses(run.call_all(batch, wait=0)) == ["approved", "approved", "pending", "approved", "approved"]
        assert order == []
        desk.deny(asked[2])
        outcomes = run.call_all(batch)
    assert statuses(outcomes) == ["succeeded", "succeeded", "denied", "failed", "succeeded"]
    assert [each.id for each in outcomes] == [each.id for each in asked]
    assert order == [0, 1, 4]
    assert run.status == "completed"


def test_reviewers_have_the_whole_batch_at_once_and_identical_calls_each_run(agent, desk):
    refund, seen = counting("refund"), []

    def review(asked):
        seen.append(len(desk.requests()))
        desk.approve(asked)

    for replayed in (False, True):
        with agent.run(on_wait=review) as run:
            assert [each.replayed for each in run.call_all([(refund, {"n": 1})] * 2)] == [replayed] * 2
            assert run.call_all([]) == []
    assert (seen, len(refund.calls)) == ([2, 2], 2)


def test_one_bad_call_keeps_the_whole_batch_from_being_asked_for(agent, desk):
    lookup = counting("lookup")
    with agent.run() as run:
        for bad in [
            lookup,
            ("lookup", {}),
            (lambda order: None, {"other": 1}, {"tool": "refund"}),
            (lookup, {"when": object()}),
            (lookup, {"text": "x" * 2**20}),
            (lookup, {}, {"tool": "no spaces"}),
            (lookup, {}, {"call_id": "first"}),
            (lookup, {}, {"call_id": ""}),
            (lookup, {}, {"scope": {"n": 1}}),
            (lookup, {}, {"reason": object()}),
            (lookup, {}, {"reason": 5}),
            (lookup, {}, {"changes": [{"before": "no path"}]}),
            (lookup, {"deep": json.loads("[" * 70 + "]" * 70)}),
            (lookup, {}, {"wait": 1}),
        ]:
            with pytest.raises(InvalidCall, match=r"calls\[1\]"):
                run.call_all([(lookup, {}, {"call_id": "first"}), bad])
    assert (desk.requests(), lookup.calls) == ([], [])


def test_a_used_call_id_keeps_the_whole_batch_from_being_asked_for(agent, desk):
    with agent.run() as run:
        run.call(counting("lookup"), call_id="used")
        with pytest.raises(SecondkeyError, match=r"calls\[1\].*call_conflict"):
            run.call_all([(counting("refund"), {}), (counting("refund"), {}, {"call_id": "used"})], wait=0)
    assert len(desk.requests()) == 1


def test_slow_calls_cost_an_allowed_one_nothing_but_a_persons_approval_still_expires(agent, desk, clock):
    slow = counting("lookup", lambda n: clock.advance(700))
    with agent.run(on_wait=desk.approve) as run:
        outcomes = run.call_all([(slow, {"n": 1}), (slow, {"n": 2}), (counting("refund"), {})])
    assert statuses(outcomes) == ["succeeded", "succeeded", "expired"]


def test_a_batch_that_breaks_off_goes_on_where_it_stopped(agent, desk, proxy):
    first, second = counting("lookup", lambda n: proxy.spoil("claim", answer(500))), counting("lookup")
    batch = [(first, {"n": 1}), (second, {"n": 2})]
    with agent.run() as run:
        with pytest.raises(UnexpectedAnswer):
            run.call_all(batch)
        assert [(each.ok, each.replayed) for each in run.call_all(batch)] == [(True, True), (True, False)]
    assert (len(first.calls), len(second.calls), len(desk.requests())) == (1, 1, 2)


def test_a_batch_over_the_limit_on_pending_requests_is_asked_for_as_room_is_made(agent, acme, desk):
    acme.apply(max_pending_per_run=2)
    refund, seen = counting("refund"), []

    def review(asked):
        seen.append(len(refund.calls))
        desk.approve(asked)

    with agent.run(on_wait=review) as run:
        outcomes = run.call_all([(refund, {"n": n}) for n in range(5)])
    assert (statuses(outcomes), seen) == (["succeeded"] * 5, [0] * 5)
    assert refund.calls == [{"n": n} for n in range(5)]


def test_a_batch_over_the_limit_that_cannot_wait_goes_on_when_repeated(agent, acme, desk):
    acme.apply(max_pending_per_run=2)
    refund = counting("refund")
    batch = [(refund, {"n": n}) for n in range(3)]
    with agent.run(on_wait=None) as run:
        asked = run.call_all(batch, wait=0)
        assert [each.code for each in asked] == ["approval_pending", "approval_pending", "too_many_pending"]
        with pytest.raises(SecondkeyError, match="too_many_pending"):
            run.call_all([(refund, {"n": "another batch"})], wait=0)
        desk.approve(asked[0])
        desk.approve(asked[1])
        desk.approve(run.call_all(batch, wait=0)[2])
        assert statuses(run.call_all(batch, wait=0)) == ["succeeded"] * 3
    assert (len(refund.calls), len(desk.requests()), run.status) == (3, 3, "completed")


def test_a_denial_that_fails_the_run_stops_the_whole_batch(agent, desk):
    lookup = counting("lookup")
    with agent.run(on_wait=desk.deny, on_deny="fail") as run:
        assert statuses(run.call_all([(lookup, {}), (counting("refund"), {})])) == ["cancelled", "denied"]
    assert lookup.calls == []
