"""Under a pause, each way to call says why, runs nothing, and can go on. Frameworks and the gateway have their own."""

import pytest

from secondkey_client import Paused
from tests.client.harness import counting
from tests.client.programs import answer_of, decision_of, denial_of, ended, event
from tests.support.pauses import REASON, paused

pytestmark = pytest.mark.once


def test_a_paused_call_raises_and_its_run_stays_open_for_the_same_call(agent, acme):
    lookup = counting("lookup")
    for call in (lambda run: run.call(lookup, {"n": 1}), lambda run: run.call_all([(lookup, {"n": 1})])):
        with paused(acme), agent.run() as run, pytest.raises(Paused, match=REASON) as raised:
            call(run)
        assert (raised.value.code, lookup.calls) == ("paused", [])
    assert (agent.call(lookup, {"n": 1}).ok, lookup.calls) == (True, [{"n": 1}])


def test_an_approved_call_that_was_paused_runs_on_the_same_approval(agent, acme, desk):
    refund = counting("refund")
    with agent.run() as run:
        asked = run.call(refund, {"amount": 5}, wait=0)
        desk.approve(asked)
        with paused(acme), pytest.raises(Paused):
            run.call(refund, {"amount": 5})
        assert refund.calls == []
        outcome = run.call(refund, {"amount": 5}, wait=0)
    assert (outcome.id, outcome.ok, len(refund.calls)) == (asked.id, True, 1)


def test_a_batch_stops_at_a_paused_call_and_keeps_the_earlier_results(agent, acme):
    made = []
    first = counting("lookup", lambda n: made.append(acme.bo.post("/pauses", reason=REASON)) or n)
    later = counting("lookup")
    batch = [(first, {"n": 1}), (later, {"n": 2}), (later, {"n": 3})]
    with agent.run() as run:
        outcomes = run.call_all(batch)
        assert [each.status for each in outcomes] == ["succeeded", "approved", "approved"]
        assert (outcomes[0].result, outcomes[1].code, REASON in outcomes[1].message) == (1, "paused", True)
        acme.bo.post(f"/pauses/{made[0].id}/lift")
        assert all(each.ok for each in run.call_all(batch))
    assert (first.calls, later.calls) == ([{"n": 1}], [{"n": 2}, {"n": 3}])


def wait_until_it_says(process, words):
    assert any(words in line for line in iter(process.stderr.readline, ""))


def test_the_hook_denies_a_new_call_and_holds_an_approved_one_until_the_pause_is_lifted(programs, acme, desk):
    waiting = programs.hook(event())
    request = desk.await_pending()
    with paused(acme):
        desk.approve(request)
        assert REASON in denial_of(programs.hook(event("lookup", tool_use_id="toolu_2")))
        wait_until_it_says(waiting, REASON)
        assert [each["status"] for each in desk.requests()] == ["approved"]
    assert decision_of(waiting)["permissionDecision"] == "allow"
    assert answer_of(programs.hook(event("lookup", tool_use_id="toolu_2"))) == {}


def test_exec_refuses_a_new_command_and_holds_an_approved_one_until_the_pause_is_lifted(programs, acme, desk):
    waiting = programs.exec("--", "touch", "approved")
    request = desk.await_pending()
    with paused(acme):
        desk.approve(request)
        status, _, errors = ended(programs.exec("--", "touch", "new"))
        assert (status, REASON in errors) == (77, True)
        wait_until_it_says(waiting, REASON)
        assert not list(programs.folder.iterdir())
    assert (ended(waiting)[0], [each.name for each in programs.folder.iterdir()]) == (0, ["approved"])
