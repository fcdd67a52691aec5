import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from secondkey_client import Client, ConfigurationError, InvalidCall
from secondkey_client._base import timings
from secondkey_client.resumes import AsyncResumeWorker, NotSuspended, ResumeWorker
from tests.client.frameworks.stage import broken_server
from tests.support.ports import eventually

pytestmark = pytest.mark.once


@pytest.fixture
def run(acme):
    return acme.agent.open_run("job", resumable=True)


@pytest.fixture
def owed(acme):
    return lambda: [each["call_id"] for each in acme.agent.get("/resumes").results]


@pytest.fixture(params=["ResumeWorker", "AsyncResumeWorker"])
def passes(request, stage):
    """Makes a worker, and gives its `run_once`."""

    def make(resume):
        if request.param == "ResumeWorker":
            return ResumeWorker(resume, stage.client()).run_once

        async def aresume(command):
            resume(command)

        worker = AsyncResumeWorker(aresume, stage.client())
        return lambda wait=0: asyncio.run(worker.run_once(wait))

    return make


def not_suspended(command):
    raise NotSuspended


def test_a_waiting_worker_hears_of_a_decision_and_acknowledges_it_afterwards(acme, run, passes, owed):
    request, during = acme.agent.submit(run, call_id="one"), []
    with ThreadPoolExecutor() as pool:
        working = pool.submit(passes(lambda command: during.extend(owed())), 30)
        acme.bo.deny(request)
    (command,) = working.result()
    assert (command.run_key, command.approval, command.call_id, command.status) == ("job", request.id, "one", "denied")
    assert (during, owed()) == (["one"], [])


def test_a_resume_that_fails_is_kept_for_later_and_holds_up_no_other(acme, run, passes, owed, caplog):
    for call_id in ("broken", "fine"):
        acme.bo.approve(acme.agent.submit(run, call_id=call_id))
    faults = [RuntimeError("the store is down; password=hunter2")]

    def resume(command):
        if command.call_id == "broken" and faults:
            raise faults.pop()

    run_once = passes(resume)
    assert ([each.call_id for each in run_once()], owed()) == (["fine"], ["broken"])
    assert "the store is down; password=[masked]" in caplog.text
    assert ([each.call_id for each in eventually(run_once)], owed()) == (["broken"], [])


def test_a_page_of_postponed_commands_does_not_hide_the_next(acme, run, proxy):
    while not acme.agent.get("/resumes", limit=1).next:
        acme.bo.approve(acme.agent.submit(run))
    acme.bo.approve(acme.agent.submit(run, call_id="last"))
    proxy.page_size = 1
    client = Client(proxy.url, acme.agent.token)
    worker = ResumeWorker(lambda command: command.call_id == "last" or not_suspended(command), client)
    assert [each.call_id for each in worker.run_once()] == ["last"]


def test_a_command_is_dropped_once_its_agent_has_run_the_call_without_help(acme, run, passes, owed):
    request = acme.agent.submit(run, call_id="one")
    acme.bo.approve(request)
    run_once = passes(not_suspended)
    assert (run_once(), owed()) == ([], ["one"])
    acme.agent.claim(request)
    acme.agent.receipt(request)
    eventually(run_once)
    assert owed() == []


def test_a_command_that_no_state_waits_for_outlasts_its_run_only_for_a_while(acme, run, passes, owed, monkeypatch):
    monkeypatch.setattr(timings, "RESUME_LONGEST_BACKOFF", 0)
    monkeypatch.setattr(timings, "RESUME_FIRST_BACKOFF", 0)
    acme.bo.deny(acme.agent.submit(run, call_id="one"))
    run_once = passes(not_suspended)
    assert (run_once(), run_once(), owed()) == ([], [], ["one"])
    acme.agent.post(f"/runs/{run.id}/end", status="cancelled")
    assert (len(run_once()), owed()) == (1, [])


def test_the_loop_goes_on_until_interrupted_and_an_interrupted_resume_is_kept(acme, stage, run, owed):
    first, second = (acme.agent.submit(run, call_id=call_id) for call_id in ("one", "two"))
    acme.bo.approve(first)

    def resume(command):
        if command.call_id == "two":
            raise KeyboardInterrupt
        acme.bo.approve(second)

    with pytest.raises(KeyboardInterrupt):
        ResumeWorker(resume, stage.client()).run()
    assert owed() == ["two"]


def test_the_async_loop_outlives_an_outage_and_ends_when_cancelled(stage, caplog):
    async def work(url):
        working = asyncio.create_task(AsyncResumeWorker(print, Client(url, "token", retry_seconds=0)).run())
        await asyncio.to_thread(eventually, lambda: "will try again" in caplog.text)
        assert working.cancel()
        await working

    with broken_server() as url, pytest.raises(asyncio.CancelledError):
        asyncio.run(work(url))


def test_mistakes_stop_the_worker_at_once(stage):
    with pytest.raises(ConfigurationError, match="token"):
        ResumeWorker(print, Client(stage.desk.url, "wrong")).run()
    with pytest.raises(InvalidCall, match="AsyncResumeWorker"):
        ResumeWorker(asyncio.sleep, stage.client()).run()
    with pytest.raises(InvalidCall, match="wait"):
        ResumeWorker(print, stage.client()).run_once(-1)
