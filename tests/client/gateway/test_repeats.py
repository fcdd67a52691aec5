"""Identical calls: which of them run, and what the others are told."""

import sys
import time

import pytest

from tests.client.gateway.rig import fields, is_shared, text
from tests.support.ports import eventually

pytestmark = pytest.mark.once

BLOCKED = {"block": True}


def start_together(agent, count, tool="lookup"):
    calls = [agent.start(tool, BLOCKED) for _ in range(count)]
    eventually(lambda: all(call.progress for call in calls))
    return calls


def have_all_succeeded(rig):
    return {each["status"] for each in rig.requests()} == {"succeeded"}


def test_allowed_calls_sent_together_all_run_and_a_possible_retry_is_told_that_it_did_not(rig):
    rig.serve()
    agent, stranger, sessionless = rig.http(mode="legacy"), rig.http(mode="legacy"), rig.http()
    together = start_together(agent, 3)
    retries = [stranger.start("lookup", BLOCKED)]
    time.sleep(1.1)
    retries.append(agent.start("lookup", BLOCKED))
    for each in (stranger, agent) * 2:
        each.list_tools()  # The round trips let the gateway hear of the retries.
    rig.upstream.switch("release")
    assert sorted(text(call.result()) for call in together) == ["execution 1", "execution 2", "execution 3"]
    assert all(is_shared(call.result()) for call in retries)
    assert len(rig.upstream.calls) == 3

    rig.upstream.switch("release", on=False)
    together = start_together(sessionless, 2)
    rig.upstream.switch("release")
    assert sorted(text(call.result()) for call in together) == ["execution 4", "execution 5"]
    assert rig.kept() == []


def test_each_cancelled_call_answers_one_retry_unless_its_tool_is_idempotent(rig):
    rig.acme.apply(tools=[{"name": "read_balance", "idempotent": True}])
    rig.upstream.describe(read_balance="A tool.")
    agent = rig.stdio()
    for call in start_together(agent, 2):
        agent.leave(call)
    for _ in range(2):
        agent.leave(*start_together(agent, 1, "read_balance"))
    assert len(rig.upstream.calls) == 4
    rig.upstream.switch("release")
    eventually(lambda: have_all_succeeded(rig))

    fresh = agent.call_tool("read_balance", BLOCKED)
    assert (text(fresh), fields(fresh)["replayed"]) == ("execution 5", False)
    retries = [agent.call_tool("lookup", BLOCKED) for _ in range(3)]
    assert [is_shared(each) for each in retries] == [True, True, False]
    assert sorted(each.content[0].text for each in retries) == ["execution 1", "execution 2", "execution 6"]
    assert rig.kept() == []


def test_a_hung_tool_that_nobody_waits_for_is_given_up_as_unknown(rig, monkeypatch):
    without_the_hour = (
        "from secondkey_client._base import timings; timings.ABANDONED_TOOL = 0; "
        "from secondkey_client.cli import main; main()"
    )
    monkeypatch.setattr("tests.client.gateway.rig.COMMAND", [sys.executable, "-c", without_the_hour])
    rig.acme.apply(rules=[{"name": "hurried", "tools": ["hurried"], "level": "allow", "execution_seconds": 2}])
    agent = rig.stdio()
    agent.leave(*start_together(agent, 1, "hurried"))
    (request,) = rig.requests()
    eventually(lambda: "never answered" in str(rig.acme.agent.read(request).result))
    assert rig.status(request) == "unknown"
