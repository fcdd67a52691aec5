"""Each framework under a pause."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from secondkey_client._base import timings
from secondkey_client.resumes import ResumeWorker
from tests.client.frameworks.agents_under_test import AsyncToolNode, LangChain, OpenAI, Pydantic
from tests.client.frameworks.stage import LOOKUP, REFUND
from tests.support.pauses import REASON, paused
from tests.support.ports import eventually

pytestmark = pytest.mark.once


@pytest.fixture(params=[LangChain, AsyncToolNode, OpenAI, Pydantic])
def make(request, stage, monkeypatch):
    monkeypatch.setattr(timings, "PAUSE_POLL", 0.05)
    return partial(request.param, stage)


def test_the_model_is_told_nothing_runs_and_a_later_call_works(make, stage, acme):
    with paused(acme):
        for suspend in (False, True):
            turn = make([LOOKUP, REFUND], suspend=suspend).start()
            assert not turn.suspended
            assert all("did not run" in turn.told[each] and REASON in turn.told[each] for each in ("look", "one"))
    assert (stage.ran, stage.statuses()) == ([], {})
    make([LOOKUP]).start()
    assert stage.ran == ["lookup"]


@pytest.mark.parametrize("lapses", [False, True])
def test_an_approved_call_waits_in_place_until_the_pause_is_lifted(make, stage, acme, clock, caplog, lapses):
    with ThreadPoolExecutor() as pool:
        agent = pool.submit(make([REFUND]).start)
        request = stage.desk.await_pending()
        with paused(acme):
            stage.desk.approve(request)
            eventually(lambda: REASON in caplog.text)
            assert (stage.ran, agent.done()) == ([], False)
            if lapses:
                clock.advance(3600)
    assert (REASON in agent.result().told["one"], stage.ran) == ((True, []) if lapses else (False, [5]))


def test_the_resume_worker_keeps_a_paused_agent_for_when_the_pause_is_lifted(make, stage, acme, caplog):
    turns = [make([REFUND], suspend=True).start()]

    def resume(command):
        agent = make([REFUND], suspend=True)
        if agent.should_resume(turns[-1], command):
            turns.append(agent.resume(turns[-1]))

    worker = ResumeWorker(resume, stage.client())
    with paused(acme):
        stage.approve("one")
        assert (worker.run_once(), stage.ran, len(turns)) == ([], [], 1)
        assert "waits for a pause to be lifted" in caplog.text
    eventually(worker.run_once)
    assert (stage.ran, turns[-1].suspended, "done" in turns[-1].told["one"]) == ([5], False, True)
