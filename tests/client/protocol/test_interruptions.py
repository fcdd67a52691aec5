"""Ctrl-C and cancellation, which differ between the two clients."""

import asyncio
import threading

import anyio
import pytest

from secondkey_client import AsyncClient, Client
from tests.client.fault_proxy import lose_request
from tests.client.harness import counting, raising

pytestmark = pytest.mark.once


@pytest.fixture
def client(desk, proxy):
    return AsyncClient(proxy.url, desk.runner_token)


@pytest.mark.parametrize("interruption", [KeyboardInterrupt, SystemExit])
def test_an_interrupted_tool_is_recorded_as_unknown_and_not_repeated(desk, interruption):
    lookup = counting("lookup", raising(interruption()))
    with Client(desk.url, desk.runner_token).run("job") as run:
        with pytest.raises(interruption):
            run.call(lookup)
        assert [request["status"] for request in desk.requests()] == ["unknown"]
        assert run.call(lookup).status == "unknown"
    assert len(lookup.calls) == 1


def test_a_task_cancelled_inside_its_tool_sends_the_receipt_first(client, desk, proxy):
    async def lookup():
        asyncio.current_task().cancel()
        await asyncio.sleep(30)

    async def script():
        async with client.run("job") as run:
            await run.call(lookup)

    proxy.spoil("receipt", lose_request)
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(script())
    assert [request["status"] for request in desk.requests()] == ["unknown"]


def test_a_cancel_scope_around_a_threaded_tool_lets_the_receipt_through(client, desk):
    release = threading.Event()

    async def script():
        def lookup():
            anyio.from_thread.run_sync(scope.cancel)
            release.wait(30)

        with anyio.CancelScope() as scope:
            async with client.run("job") as run:
                await run.call(lookup)
        release.set()
        return scope.cancelled_caught

    assert asyncio.run(script())
    assert [request["status"] for request in desk.requests()] == ["unknown"]


def test_a_cancellation_during_the_receipt_does_not_lose_it(client, desk, proxy):
    async def script():
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        proxy.spoil("receipt", lambda forward: loop.call_soon_threadsafe(task.cancel) and None)
        async with client.run("job") as run:
            await run.call(counting("lookup"))

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(script())
    assert [request["status"] for request in desk.requests()] == ["succeeded"]


def test_a_cancelled_wait_leaves_the_review_open_for_the_next_call(desk):
    refund = counting("refund")

    async def script():
        async def give_up(outcome):
            limit.reschedule(asyncio.get_running_loop().time() + 0.1)

        run = await AsyncClient(desk.url, desk.runner_token, on_wait=give_up).run("job")
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(None) as limit:
                await run.call(refund)
        desk.approve(desk.await_pending())
        return await run.call(refund)

    assert asyncio.run(script()).ok
    assert (len(refund.calls), len(desk.requests())) == (1, 1)
