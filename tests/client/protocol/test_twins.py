"""Identical calls: parallel ones all run, and what could be a retry waits for a person."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import anyio
import pytest

from secondkey_client import AsyncClient, Client

pytestmark = pytest.mark.once


@pytest.fixture
def client(desk):
    return AsyncClient(desk.url, desk.runner_token, on_wait=None)


def test_threads_that_make_the_same_allowed_call_all_run(desk):
    together = threading.Barrier(4, timeout=10)
    with Client(desk.url, desk.runner_token, on_wait=None).run("job") as run, ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(lambda _: run.call(together.wait, tool="lookup", wait=0), range(4)))
    assert [each.status for each in outcomes] == ["succeeded"] * 4
    assert sorted(each.result for each in outcomes) == [0, 1, 2, 3]


def test_a_twin_that_is_running_in_another_process_holds_the_call(agent, acme):
    with agent.run(on_wait=None) as run:
        acme.agent.submit({"id": run.id}, "lookup", {"n": 1}, claim_id="other", twin_group="other")
        assert run.call(lambda n: n, {"n": 1}, tool="lookup", wait=0).status == "pending"


def test_a_twin_whose_caller_was_cancelled_holds_the_call_while_it_unwinds(client):
    async def script():
        started, retried = asyncio.Event(), asyncio.Event()

        async def lookup():
            if not started.is_set():
                started.set()
                try:
                    await asyncio.sleep(50)
                finally:
                    await retried.wait()

        async with client.run("job") as run:
            first = asyncio.create_task(run.call(lookup))
            await started.wait()
            first.cancel()
            retry = await run.call(lookup, call_id="retry", wait=0)
            retried.set()
            await asyncio.gather(first, return_exceptions=True)
            return retry

    assert asyncio.run(script()).status == "pending"


def test_a_twin_that_is_opening_a_connection_holds_nothing_though_anyio_cancels_its_task_to_do_so(client, desk):
    async def script():
        started, finished, server = asyncio.Event(), asyncio.Event(), urlsplit(desk.url)

        async def lookup():
            if not started.is_set():
                started.set()
                async with await anyio.connect_tcp(server.hostname, server.port):
                    await finished.wait()

        async with client.run("job") as run:
            first = asyncio.create_task(run.call(lookup))
            await started.wait()
            while not first.cancelling():
                await asyncio.sleep(0)
            second = await run.call(lookup, wait=0)
            finished.set()
            return (await first).status, second.status

    assert asyncio.run(script()) == ("succeeded", "succeeded")


@pytest.mark.parametrize(("event", "status"), [("overdue", "succeeded"), ("cancelled", "pending")])
def test_a_twin_that_is_only_slow_holds_nothing_and_one_that_was_cancelled_does(desk, clock, event, status):
    def outer():
        (request,) = desk.requests()
        clock.advance(241) if event == "overdue" else desk.api.act(request, "cancel")
        assert desk.get(request["id"]).status == "unknown"
        return run.call(lambda: None, tool="lookup", wait=0).status

    with Client(desk.url, desk.runner_token, on_wait=None).run("job") as run:
        assert run.call(outer, tool="lookup").result == status


def test_a_twin_that_ended_in_doubt_holds_the_call_though_another_still_waits(desk):
    def times_out():
        raise TimeoutError

    def outer():
        return [run.call(each, tool="lookup", wait=0).status for each in (times_out, lambda: None)]

    with Client(desk.url, desk.runner_token, on_wait=None).run("job") as run:
        assert run.call(outer, tool="lookup").result == ["unknown", "pending"]


def test_a_call_that_was_asked_for_earlier_joins_the_group_of_the_caller_that_claims_it(desk, acme):
    with Client(desk.url, desk.runner_token, on_wait=None).run("job") as run:
        acme.agent.post(f"/runs/{run.id}/approvals", tool="lookup", arguments={}, call_id="first")
        outcome = run.call(lambda: run.call(lambda: 7, tool="lookup", wait=0).result, tool="lookup", call_id="first")
    assert outcome.result == 7
