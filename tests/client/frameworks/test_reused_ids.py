"""Reviews and resumes, with a model that gives its calls the same id. `test_parity` has the allowed calls."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import anyio.to_thread
import pytest

from audit.models import Event
from secondkey_client.resumes import NotSuspended
from tests.client.frameworks.chats import LangChainChat, OpenAIChat, PydanticChat, ToolNodeChat
from tests.client.frameworks.stage import command
from tests.support.ports import eventually

pytestmark = pytest.mark.once
REFUND, LOOKUP = ("refund", {"amount": 5}, "call_0"), ("lookup", {}, "call_0")
ASYNC = [LangChainChat, OpenAIChat, PydanticChat]


@pytest.fixture
def chat(stage):
    stage.does = lambda: f"effect {len(stage.ran)}"
    return lambda kind, *script: kind(script, stage.tools, {"client": stage.client(), "suspend": True})


def pending(stage):
    return sorted(call_id for call_id, status in stage.statuses().items() if status == "pending")


@pytest.mark.parametrize("kind", [*ASYNC, ToolNodeChat])
def test_each_use_of_an_id_is_reviewed_and_runs_once_however_often_it_is_resumed(stage, chat, kind):
    agent = chat(kind, [REFUND], [], [REFUND]).say()
    assert pending(stage) == ["call_0"]
    stage.approve("call_0")
    before_the_second = agent.resume().fork()

    agent.say("Again.")
    (second,) = pending(stage)
    assert (agent.suspended, stage.ran) == (True, [5])
    assert agent.should_resume(command(second))
    with pytest.raises(NotSuspended):
        before_the_second.should_resume(command(second))

    stage.approve(second)
    resumed = [agent.fork().resume() for _ in range(2)]
    assert ([each.told for each in resumed], stage.ran) == ([[["effect 2"]]] * 2, [5, 5])
    assert not resumed[0].should_resume(command(second))
    assert stage.statuses() == {"call_0": "succeeded", second: "succeeded"}


@pytest.mark.parametrize("kind", [LangChainChat, ToolNodeChat])
def test_identical_calls_with_one_id_in_one_turn_each_keep_their_own_decision(stage, chat, kind):
    agent = chat(kind, [REFUND, REFUND, REFUND]).say()
    assert pending(stage) == ["call_0", "call_0@2", "call_0@3"]
    stage.approve("call_0@2")
    assert agent.should_resume(command("call_0@2"))
    assert (agent.resume().suspended, stage.ran) == (True, [5])

    stage.desk.deny(stage.request("call_0"), "Once is enough.")
    stage.approve("call_0@3")
    ((first, *others),) = agent.resume().told
    assert ("Once is enough." in first, others, stage.ran) == (True, ["effect 1", "effect 2"], [5, 5])


@pytest.mark.parametrize("kind", ASYNC)
def test_a_second_conversation_in_the_run_gets_a_review_of_its_own(stage, chat, kind):
    first = chat(kind, [REFUND]).say("Refund order 7.")
    stage.approve("call_0")
    first.resume()
    second = chat(kind, [REFUND]).say("Refund order 8.")
    (call_id,) = pending(stage)
    assert second.should_resume(command(call_id))
    with pytest.raises(NotSuspended):
        first.should_resume(command(call_id))
    stage.approve(call_id)
    assert [second.fork().resume().told for _ in range(2)] == [[["effect 2"]]] * 2
    assert stage.ran == [5, 5]


@pytest.mark.parametrize("kind", ASYNC)
def test_a_tools_exception_is_replayed_to_its_own_conversation_only(stage, chat, kind):
    stage.raises(ValueError("No such order."))
    for _ in range(2):
        with suppress(Exception):  # some frameworks end the run on it
            chat(kind, [LOOKUP]).say("Find order 7.")
    assert stage.statuses() == {"call_0": "failed"}
    stage.does = lambda: "Found."
    assert (chat(kind, [LOOKUP]).say("Find order 8.").told, stage.ran) == ([["Found."]], ["lookup"] * 2)


def test_a_call_whose_id_a_parallel_conversation_is_using_still_gets_its_request(stage, chat):
    finish = threading.Event()
    stage.does = lambda: finish.wait(30)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(chat(PydanticChat, [LOOKUP]).say, "Look.")
        eventually(lambda: stage.ran)
        second = pool.submit(chat(PydanticChat, [REFUND]).say, "Refund.")
        eventually(Event.objects.filter(name="call.conflict").exists)
        finish.set()
    assert (first.result().told, second.result().suspended, len(pending(stage))) == ([["true"]], True, 1)


@pytest.mark.parametrize("kind", ASYNC)
def test_a_later_use_that_an_older_client_submitted_under_the_plain_id_keeps_its_request(stage, acme, chat, kind):
    agent = chat(kind, [LOOKUP], [], [REFUND])
    # The first prompt belonged to another run, so the older client found the id free in this one.
    gate, agent.gate = agent.gate, None
    agent.say().gate = gate
    acme.agent.submit(acme.agent.open_run("job"), "refund", {"amount": 5}, call_id="call_0")

    assert agent.say("Refund it.").suspended
    assert agent.should_resume(command("call_0"))
    stage.approve("call_0")
    assert [agent.fork().resume().told for _ in range(2)] == [[["effect 2"]]] * 2
    assert (stage.ran, stage.statuses()) == (["lookup", 5], {"call_0": "succeeded"})


def test_a_rerun_replays_what_an_older_client_stored_and_runs_the_turn_that_it_skipped(stage, chat):
    with stage.client().run("job") as run:
        run.call(lambda: {"output": {"value": "stored"}, "paused": False}, tool="lookup", call_id="call_0")
        assert chat(PydanticChat, [LOOKUP], [LOOKUP]).say().told == [["stored"], ["effect 1"]]


def test_a_call_in_review_holds_no_thread_from_the_others(stage):
    async def on_one_thread():
        anyio.to_thread.current_default_thread_limiter().total_tokens = 1
        await PydanticChat([[REFUND, ("lookup", {}, "call_1")]], stage.tools, {"client": stage.client()}).go("Go.")

    with ThreadPoolExecutor() as pool:
        running = pool.submit(asyncio.run, on_one_thread())
        try:
            eventually(lambda: stage.ran)
        finally:
            stage.desk.approve(stage.desk.await_pending())
    running.result()
    assert stage.ran == ["lookup", 5]
