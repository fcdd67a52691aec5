"""A call's way through the gate, with both clients."""

import functools
import time
from datetime import UTC, datetime

import pytest

from secondkey_client import InvalidCall, SecondkeyError, current_grant
from tests.client.harness import counting

pytestmark = pytest.mark.once

ORDER = {"order": "A-1", "amount": 120}


def test_an_allowed_call_takes_two_requests_and_prints_nothing(agent, proxy, capsys):
    with agent.run() as run:
        assert run.call(counting("lookup")).ok
        assert [seen.step for seen in proxy.seen] == ["open", "submit", "receipt"]
    assert capsys.readouterr().err == ""


def test_a_denial_carries_its_reason_without_terminal_controls(agent, desk):
    refund = counting("refund")
    outcome = agent.call(refund, ORDER, on_wait=lambda asked: desk.deny(asked, "Too much\x1b[2J\u202e"))
    assert (outcome.status, outcome.code, outcome.ok) == ("denied", "approval_denied", False)
    assert "Too much" in outcome.reason
    assert outcome.reason in outcome.message
    assert outcome.message.isprintable()
    assert refund.calls == []


@pytest.mark.parametrize(
    ("name", "status", "code"),
    [
        ("banned", "denied", "policy_denied"),
        ("unlisted", "denied", "tool_not_allowed"),
        ("short_review", "expired", "approval_expired"),
    ],
)
def test_a_refused_call_is_an_outcome_and_never_runs(agent, name, status, code):
    tool = counting(name)
    with agent.run(tools=["banned", "short_*"]) as run:
        outcome = run.call(tool)
    assert (outcome.status, outcome.code, outcome.replayed, tool.calls) == (status, code, False, [])


def test_the_tool_gets_the_edited_arguments(agent, desk):
    def halve(asked):
        desk.edit(asked, ORDER | {"amount": 60})
        desk.approve(asked)

    refund = counting("refund")
    outcome = agent.call(refund, ORDER, on_wait=halve)
    assert outcome.edited
    assert refund.calls == [outcome.arguments] == [ORDER | {"amount": 60}]


def test_changing_the_arguments_during_review_changes_nothing(agent, desk):
    arguments, refund = {"orders": ["A-1"]}, counting("refund")
    agent.call(refund, arguments, on_wait=lambda asked: (arguments["orders"].append("B"), desk.approve(asked)))
    assert refund.calls == [{"orders": ["A-1"]}]


def test_the_same_call_id_with_other_arguments_is_a_conflict(agent):
    lookup = counting("lookup")
    agent.call(lookup, {"amount": 10}, call_id="one")
    with pytest.raises(SecondkeyError) as raised:
        agent.call(lookup, {"amount": 1000}, call_id="one")
    assert (raised.value.code, lookup.calls) == ("call_conflict", [{"amount": 10}])


def test_without_call_ids_identical_calls_each_run_and_each_replay(agent):
    lookup = counting("lookup", lambda **arguments: len(lookup.calls))
    with agent.run() as run:
        first = [run.call(lookup, {"a": a, "b": 2}) for a in (1, 1, 5)]
    with agent.run() as run:
        second = [run.call(lookup, {"b": 2.0, "a": a}) for a in (5, 1, 1)]
    assert [outcome.result for outcome in first + second] == [1, 2, 3, 3, 1, 2]
    assert len(lookup.calls) == 3


def test_a_derived_call_id_depends_on_scope_and_not_on_secrets(agent):
    with agent.run() as run:
        calls = [("hunter2", "a"), ("letmein", "a"), ("hunter2", "b")]
        ids = [run.call(counting("lookup"), {"password": p}, scope={"group": g}).call_id for p, g in calls]
    assert ids[1] == ids[0].removesuffix(":1") + ":2"
    assert ids[2].endswith(":1")
    assert ids[2] != ids[0]


def test_a_bounded_wait_returns_pending_and_the_next_call_goes_on(agent, desk, capsys):
    refund = counting("refund")
    with agent.run() as run:
        pending = run.call(refund, ORDER, wait=0)
        began = time.monotonic()
        again = run.call(refund, ORDER, wait=0.3)
        assert time.monotonic() - began >= 0.3
        assert (again.id, again.status, again.code) == (pending.id, "pending", "approval_pending")
        assert refund.calls == []
        desk.approve(pending)
        done = run.call(refund, ORDER, wait=0)
    assert (done.id, done.ok, len(refund.calls)) == (pending.id, True, 1)
    assert run.status == "completed"

    printed = capsys.readouterr()
    assert (printed.out, printed.err.count(pending.url)) == ("", 1)
    assert f"{pending.expires_at.astimezone():%Y-%m-%d %H:%M:%S}" in printed.err
    assert pending.expires_at > datetime.now(UTC)


@pytest.mark.parametrize(("at_claim", "status", "runs"), [("v1", "succeeded", 1), ("v2", "stale", 0)])
def test_preconditions_are_read_again_at_the_claim(agent, desk, at_claim, status, runs):
    versions, write = iter(["v1", at_claim]), counting("write")
    outcome = agent.call(
        write,
        {"path": "a.txt"},
        preconditions=lambda: {"a.txt": next(versions)},
        changes=[{"path": "a.txt", "before": None, "after": "new"}],
        prompt="Tidy up.",
        reason="It is missing.",
        on_wait=desk.approve,
    )
    assert (outcome.status, len(write.calls)) == (status, runs)


def test_a_tool_can_read_its_grant(agent):
    def lookup():
        grant = current_grant()
        return [grant.idempotency_key, grant.scope, grant.seconds_left]

    key, scope, seconds = agent.call(lookup, scope={"group": "ops"}).result
    assert key
    assert scope == {"group": "ops"}
    assert 200 < seconds < 240


def refund(order, amount=1):
    raise AssertionError("must not run")


@functools.wraps(refund)
def logged_refund(*args, **kwargs):
    return refund(*args, **kwargs)


CYCLE = {}
CYCLE["order"] = CYCLE


@pytest.mark.parametrize(
    ("function", "arguments", "options", "says"),
    [
        (refund, {"order": {1, 2}}, {}, r"arguments\['order'\] is of type set"),
        (refund, {"order": [float("nan")]}, {}, r"arguments\['order'\]\[0\] is nan"),
        (refund, {"order": {1: 2}}, {}, "key of type int"),
        (refund, {"order": "\ud800"}, {}, "lone surrogate"),
        (refund, CYCLE, {}, "contains itself"),
        (refund, ["A-1"], {}, "must be a dict"),
        (refund, {"order": 1, "amonut": 2}, {}, "do not fit refund.*amonut"),
        (logged_refund, {"order": 1, "amonut": 2}, {}, "do not fit refund.*amonut"),
        (refund, {"order": "x" * 2**21}, {}, "too_large"),
        (refund, {"order": "x" * 2**24}, {"call_id": "huge"}, "16 MiB"),
        (refund, {"order": 1}, {"tool": "two words"}, "tool"),
        (refund, {"order": 1}, {"wait": -1}, "wait must be"),
        (lambda: None, {}, {}, "tool="),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_call_that_cannot_work_is_refused_before_anyone_is_asked(agent, desk, function, arguments, options, says):
    with pytest.raises(InvalidCall, match=says):
        agent.call(function, arguments, **{"wait": 0} | options)
    assert desk.requests() == []


def test_a_prompt_too_large_to_send_is_cut_and_the_call_goes_on(agent, desk):
    assert agent.call(refund, {"order": 1}, prompt="x " * 2**23, wait=0).status == "pending"
    assert len(desk.requests()) == 1


def test_a_misspelt_option_is_named(agent):
    with pytest.raises(TypeError, match="'callid'"):
        agent.call(refund, {"order": 1}, callid="one")
