"""What holds in each framework alike."""

import asyncio
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from secondkey_client import Client, SecondkeyError, Unavailable, current_grant
from secondkey_client.resumes import NotSuspended, ResumeWorker
from tests.client.frameworks.agents_under_test import AsyncToolNode, LangChain, OpenAI, Pydantic
from tests.client.frameworks.stage import LARGE_REFUND, LOOKUP, REFUND, broken_server, command
from tests.support.ports import eventually

pytestmark = pytest.mark.once
SECRET = "sk-" + "a1" * 12


@pytest.fixture(params=[LangChain, OpenAI, Pydantic])
def make(request, stage):
    return partial(request.param, stage)


also_a_tool_node = pytest.mark.parametrize("make", [LangChain, AsyncToolNode, OpenAI, Pydantic], indirect=True)


def test_a_call_waits_in_place_and_the_model_gets_its_real_result(make, stage):
    def review(outcome):
        assert stage.ran == []
        stage.desk.approve(outcome)

    stage.does = lambda: f"paid under {current_grant().idempotency_key}"
    turn = make([REFUND], on_wait=review, title="Order 7").start()
    assert not turn.suspended
    assert "paid under" in turn.told["one"]
    assert (stage.ran, stage.statuses()) == ([5], {"one": "succeeded"})
    run = stage.desk.run(stage.request("one").run)
    assert (run.key, run.title, run.status, run.resumable) == ("job", "Order 7", "running", False)


def test_refusals_reach_the_model_with_their_reason(make, stage):
    deny = partial(stage.desk.deny, reason="Already refunded.")
    told = make([REFUND, ("banned", {}, "ban")], on_wait=deny).start().told
    assert "Their reason: Already refunded." in told["one"]
    assert "did not run" in told["ban"]
    assert (stage.ran, stage.statuses()) == ([], {"one": "denied", "ban": "denied"})


def test_asking_for_changes_invites_the_model_to_call_again(make, stage):
    def review(asked):
        if asked.call_id.startswith("two"):
            stage.desk.send_back(asked, "Only 5.")
        else:
            stage.desk.approve(asked)

    told = make([LARGE_REFUND], [REFUND], on_wait=review).start().told
    assert "ask again with a new call. Their reason: Only 5." in told["two"]
    assert (stage.ran, stage.statuses()) == ([5], {"two": "denied", "one": "succeeded"})


@also_a_tool_node
def test_an_edit_is_what_runs_and_is_explained_also_on_a_replay(make, stage):
    agent = make([LARGE_REFUND], suspend=True)
    waiting = agent.start()
    stage.desk.edit(stage.request("two"), {"amount": 40})
    stage.approve("two")
    told = agent.resume(waiting).told["two"]
    assert all(part in told for part in ("done", "A reviewer edited this call", '"amount": 40'))
    assert agent.resume(waiting).told["two"] == told
    assert stage.ran == [40]


@also_a_tool_node
def test_only_tools_on_both_allowlists_are_offered(make, acme):
    acme.apply(runners=[{"name": "agent", "tools": ["look*", "banned"]}])
    agent = make(tools=["lookup", "refund"])
    agent.start()
    assert agent.offered == ["lookup"]


def test_a_tool_that_leaves_the_allowlist_during_review_does_not_run_and_the_agent_goes_on(make, stage, acme):
    agent = make([REFUND], suspend=True)
    waiting = agent.start()
    stage.approve("one")
    acme.apply(runners=[{"name": "agent", "tools": ["lookup"]}])
    turn = agent.resume(waiting)
    assert (turn.suspended, list(turn.told), stage.ran, agent.offered) == (False, ["one"], [], ["lookup"])


@pytest.mark.parametrize(("error", "status"), [(ValueError, "failed"), (TimeoutError, "unknown")])
def test_an_exception_is_never_success_and_its_secrets_are_masked(make, stage, error, status):
    stage.raises(error(f"the bank refused {SECRET}"))
    agent = make([LOOKUP])
    told = agent.start().told["look"]
    assert "the bank refused [masked]" in told
    assert ("Do not repeat it" in told) == (status == "unknown")
    assert agent.start().told["look"] == told
    assert (stage.ran, stage.statuses()) == (["lookup"], {"look": status})


@pytest.mark.parametrize("kind", [AsyncToolNode, OpenAI, Pydantic])
def test_an_async_tool_is_stopped_when_its_run_is_cancelled(kind, stage):
    async def lookup():
        """Hang, once a person has cancelled the run."""
        await asyncio.to_thread(
            lambda: stage.desk.api.post(f"/runs/{stage.request('look').run}/end", status="cancelled")
        )
        await asyncio.Event().wait()

    assert "may or may not have taken effect" in kind(stage, [LOOKUP], functions=[lookup]).start().told["look"]
    assert stage.statuses() == {"look": "unknown"}


def test_a_returned_error_is_failed_and_reaches_the_model_whole_but_is_stored_masked(make, stage, caplog):
    stage.does = lambda: {"exit_code": 3, "output": f"no such order for {SECRET}", "password": "hunter2"}
    agent = make([LOOKUP])
    assert f"no such order for {SECRET}" in agent.start().told["look"]
    assert "stored masked and cut" in caplog.text
    replayed = agent.start().told["look"]
    assert ("no such order for [masked]" in replayed, "hunter2" in replayed) == (True, False)
    assert (stage.ran, stage.statuses()) == (["lookup"], {"look": "failed"})


# Pydantic AI cannot show such an object to a model at all.
@pytest.mark.parametrize("make", [LangChain, OpenAI], indirect=True)
def test_a_returned_error_that_is_not_json_is_stored_masked_and_cut_too(make, stage):
    stage.does = lambda: subprocess.CompletedProcess("pay", 3, f"no such order for {SECRET} " + "x" * 10**5)
    agent = make([LOOKUP])
    assert agent.start().told["look"] == str(stage.does())
    replayed = agent.start().told["look"]
    assert "no such order for [masked]" in replayed
    assert len(replayed) < 8200
    assert (stage.ran, stage.statuses()) == (["lookup"], {"look": "failed"})


def test_a_failure_to_connect_is_failed_and_holds_no_retry(make, stage):
    stage.raises(ConnectionRefusedError("Connection refused"))
    told = make([LOOKUP], [("lookup", {}, "again")], on_wait=stage.desk.deny).start().told
    assert "Connection refused" in told["look"]
    assert "Do not repeat it" not in told["look"]
    assert (stage.ran, stage.statuses()) == (["lookup"] * 2, {"look": "failed", "again": "failed"})


@also_a_tool_node
def test_resuming_decides_nothing_and_each_parallel_call_keeps_its_own_decision(make, stage):
    agent = make([REFUND, LARGE_REFUND, LOOKUP], suspend=True)
    turn = agent.resume(agent.start())
    assert (turn.suspended, stage.ran) == (True, ["lookup"])
    assert agent.should_resume(turn, command("one"))
    assert agent.should_resume(turn, command("two"))

    stage.approve("one")
    turn = agent.resume(turn)
    assert (turn.suspended, stage.ran) == (True, ["lookup", 5])
    assert agent.should_resume(turn, command("two"))

    stage.desk.deny(stage.request("two"), "Too much.")
    turn = agent.resume(turn)
    assert (turn.suspended, stage.ran) == (False, ["lookup", 5])
    assert "done" in turn.told["one"]
    assert "Too much." in turn.told["two"]
    assert not any(agent.should_resume(turn, command(call_id)) for call_id in ("one", "two"))


@also_a_tool_node
def test_a_state_resumed_by_several_at_once_runs_its_tool_once_and_all_get_the_result(make, stage):
    waiting = make([REFUND], suspend=True).start()
    stage.approve("one")
    latecomer_waits = threading.Event()
    stage.does = lambda: {"paid": latecomer_waits.wait(30)}
    with ThreadPoolExecutor() as pool:
        resumes = [pool.submit(make([REFUND], suspend=True).resume, waiting) for _ in range(2)]
        eventually(lambda: stage.ran)
        late = make([REFUND], suspend=True, on_wait=lambda outcome: latecomer_waits.set()).resume(waiting)
    assert stage.ran == [5]
    assert [each.result().told for each in resumes] == [late.told] * 2
    assert "true" in late.told["one"].lower()


def test_an_expired_review_wakes_the_agent_with_a_refusal(make, stage, clock):
    agent = make([REFUND], suspend=True)
    waiting = agent.start()
    clock.advance(601)
    assert [each.status for each in ResumeWorker(lambda _: agent.resume(waiting), stage.client()).run_once()] == [
        "expired"
    ]
    assert "did not run" in agent.told["one"]
    assert stage.ran == []


@also_a_tool_node
def test_a_decision_that_comes_before_the_state_is_saved_is_kept_for_it(make, stage):
    agent = make([REFUND], [LARGE_REFUND], suspend=True)
    saved = [agent.start()]

    def resume(command):
        if agent.should_resume(saved[-1], command):
            saved.append(agent.resume(saved[-1]))

    worker = ResumeWorker(resume, stage.client())
    stage.approve("one")
    assert [each.call_id for each in worker.run_once()] == ["one"]
    unsaved = saved.pop()
    stage.approve("two")
    with pytest.raises(NotSuspended):
        agent.should_resume(saved[-1], command("two"))
    assert (worker.run_once(), stage.ran) == ([], [5])

    saved.append(unsaved)
    assert [each.call_id for each in eventually(worker.run_once)] == ["two"]
    assert (stage.ran, saved[-1].suspended) == ([5, 9000], False)


def test_a_result_too_large_to_store_arrives_once_and_its_replay_says_so(make, stage):
    stage.does = lambda: "x" * (4 * 2**20 + 1)
    agent = make([LOOKUP])
    assert len(agent.start().told["look"]) > 4 * 2**20
    assert "succeeded. Its result was not stored." in agent.start().told["look"]
    assert stage.ran == ["lookup"]


def test_a_call_id_that_comes_back_with_other_arguments_is_refused(make, stage):
    make([REFUND], suspend=True).start()
    stage.approve("one")
    assert "call_conflict" in make([("refund", {"amount": 9000}, "one")], suspend=True).start().told["one"]
    assert stage.ran == []


def test_an_open_run_is_used_as_it_is_and_stops_the_agent_once_it_has_ended(make, stage):
    with stage.client().run("mine", tools=["lookup"]) as run:
        agent = make([LOOKUP], run=run)
        agent.start()
    assert (agent.offered, stage.request("look").run, run.status) == (["lookup"], run.id, "completed")
    with pytest.raises(Exception, match="takes no new calls") as caught:
        make([("lookup", {}, "again")], run=run).start()
    assert isinstance(caught.value.__cause__ or caught.value, SecondkeyError)
    assert stage.ran == ["lookup"]


def test_an_outage_stops_the_agent(make, stage):
    with broken_server() as url, pytest.raises(Unavailable):
        make([LOOKUP], client=Client(url, stage.desk.runner_token, retry_seconds=0)).start()
    assert stage.ran == []
