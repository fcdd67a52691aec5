import threading
import time
from datetime import datetime, timedelta

import pytest

from secondkey_client import InvalidCall, SecondkeyError
from secondkey_client._base import timings
from tests.client.fault_proxy import answer, lose_reply
from tests.client.harness import counting
from tests.support.ports import eventually

pytestmark = pytest.mark.once


def is_beating():
    return any(thread.name == "secondkey-heartbeat" for thread in threading.enumerate())


def test_every_option_reaches_the_server(agent, desk):
    options = {
        "title": "Invoice 42",
        "runtime": "billing-1.4",
        "on_behalf_of": "dee@example.com",
        "tools": ["refund"],
        "on_deny": "fail",
        "resumable": True,
    }
    with agent.run(deadline=timedelta(hours=1), **options) as run:
        stored = desk.run(run.id)
    assert {name: stored[name] for name in options} == options
    assert 3500 < datetime.fromisoformat(stored["deadline"]).timestamp() - time.time() <= 3600


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"deadline": datetime.fromisoformat("2100-01-01")}, "time zone"),
        ({"on_deny": "approve"}, "on_deny"),
        ({"tools": "refund"}, "tools"),
        ({"heartbeat_seconds": 5, "resumable": True}, "heartbeat"),
    ],
)
def test_a_bad_option_is_named(agent, options, says):
    with pytest.raises(InvalidCall, match=says), agent.run(**options):
        pass


def test_an_exception_leaves_the_run_open(agent):
    with pytest.raises(ZeroDivisionError), agent.run():
        raise ZeroDivisionError
    with agent.run() as run:
        assert run.status == "running"


@pytest.mark.parametrize("status", ["pending", "approved"])
def test_a_clean_exit_cancels_no_request_of_this_process_or_another(agent, desk, status):
    asked = agent.call(counting("refund"), wait=0)
    if status == "approved":
        desk.approve(asked)
    assert agent.call(counting("lookup")).ok
    assert desk.get(asked.id)["status"] == status


def test_a_run_stays_open_for_a_decision_that_its_process_has_not_seen(agent, desk):
    with agent.run() as run:
        desk.deny(run.call(counting("refund"), wait=0))
    assert desk.run(run.id)["status"] == "running"


def test_ending_a_run_cancels_its_requests_and_refuses_new_calls(agent, desk):
    lookup = counting("lookup")
    with agent.run() as run:
        asked = run.call(counting("refund"), wait=0)
        run.refresh()
        assert run.status == "waiting"
        run.end("failed")
        with pytest.raises(SecondkeyError, match="use a new key, or restart") as raised:
            run.call(lookup)
    assert (raised.value.code, lookup.calls) == ("run_ended", [])
    assert (run.status, desk.get(asked.id)["status"]) == ("failed", "cancelled")


def test_a_restart_replays_what_finished_and_asks_again_for_what_did_not(agent, desk, proxy):
    lookup, refund = counting("lookup"), counting("refund")
    with agent.run() as run:
        run.call(lookup)
        first = run.call(refund, wait=0)
        proxy.spoil("restart", lose_reply)
        run.restart()
        assert (run.attempt, run.call(lookup).replayed) == (2, True)
        assert run.call(refund, wait=0).id != first.id
    desk.approve(desk.await_pending())
    second = agent.call(refund)
    assert (second.ok, desk.get(first.id)["status"]) == (True, "stale")
    assert (len(lookup.calls), len(refund.calls)) == (1, 1)


def test_a_superseded_process_can_neither_call_nor_end_the_run(agent, desk):
    lookup = counting("lookup")
    with agent.run() as old:
        with pytest.raises(ZeroDivisionError), agent.run() as new:  # noqa: PT012
            new.restart()
            raise ZeroDivisionError
        old.refresh()
        with pytest.raises(SecondkeyError) as raised:
            old.call(lookup)
    assert (raised.value.code, lookup.calls) == ("stale_attempt", [])
    assert desk.run(old.id)["status"] == "running"


@pytest.fixture
def quick_heartbeats(monkeypatch):
    monkeypatch.setattr(timings, "HEARTBEATS_PER_TIMEOUT", 40)


def test_heartbeats_are_opt_in(agent):
    with agent.run():
        assert not is_beating()


@pytest.mark.usefixtures("quick_heartbeats")
def test_heartbeats_go_on_through_a_fault_and_a_busy_tool_and_stop_with_the_block(agent, proxy):
    proxy.spoil("heartbeat", answer(503))
    with agent.run(heartbeat_seconds=2) as run:
        assert run.call(counting("lookup", lambda: eventually(lambda: proxy.count("heartbeat") >= 3))).ok
        run.restart()
        eventually(lambda: any(seen.step == "heartbeat" and seen.body["attempt"] == 2 for seen in proxy.seen))
        run.call(counting("refund"), wait=0)
    eventually(lambda: not is_beating())


@pytest.mark.usefixtures("quick_heartbeats")
def test_heartbeats_stop_when_a_person_cancels_the_run(agent, desk, caplog):
    with agent.run(heartbeat_seconds=2) as run:
        desk.api.post(f"/runs/{run.id}/end", status="cancelled")
        eventually(lambda: not is_beating())
    assert "run_ended" in caplog.text
    assert run.status == "cancelled"
