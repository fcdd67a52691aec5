"""An async tool that loses its right to run, and errors that a tool returns."""

import asyncio

import pytest

from audit.models import Event
from secondkey_client import AsyncClient, current_grant
from secondkey_client._base import timings
from tests.client.fault_proxy import FOREVER, answer
from tests.client.harness import counting
from tests.support.ports import eventually

pytestmark = pytest.mark.once


@pytest.fixture
def call(desk, proxy):
    def call(function, tool):
        async def script():
            run = await AsyncClient(proxy.url, desk.runner_token, on_wait=desk.approve).run("job")
            outcome = await run.call(function, tool=tool)
            # The caller's own task goes on undisturbed.
            await asyncio.sleep(0)
            assert asyncio.current_task().cancelling() == 0
            return outcome

        return asyncio.run(script())

    return call


@pytest.fixture
def overdue(desk, clock, monkeypatch):
    """Lets the running call's time run out on the server, and gives its request."""
    monkeypatch.setattr(timings, "OVERDUE_POLL", 0.05)
    monkeypatch.setattr(timings, "POLL", 0.05)

    def overdue():
        clock.advance(241)
        request = desk.get(desk.requests()[0]["id"])
        assert request.status == "unknown"
        return request

    return overdue


def test_an_async_tool_outlives_its_grant_and_its_receipt_settles_the_request(call, desk, proxy, overdue):
    async def slow():
        await asyncio.sleep(current_grant().seconds_left)
        overdue()
        await asyncio.to_thread(eventually, lambda: proxy.count("read") >= 2)
        return "done"

    outcome = call(slow, "slow")
    assert (outcome.status, outcome.result, desk.get(outcome.id).status) == ("succeeded", "done", "succeeded")


@pytest.mark.parametrize("what", ["run", "request", "restart"])
def test_an_overdue_tool_can_still_be_stopped(call, acme, desk, proxy, overdue, what):
    steps = []

    async def slow():
        request = overdue()
        await asyncio.to_thread(eventually, lambda: proxy.count("read"))
        if what == "request":
            desk.api.act(request, "cancel")
        elif what == "run":
            desk.api.post(f"/runs/{request.run}/end", status="cancelled")
        else:
            acme.agent.post(f"/runs/{request.run}/restart", attempt=2)
        try:
            await asyncio.sleep(50)
        finally:
            await asyncio.sleep(0.01)
            steps.append("cleaned up")

    outcome = call(slow, "lookup")
    assert (outcome.status, outcome.recorded, steps) == ("unknown", True, ["cleaned up"])
    assert Event.objects.filter(name="approval.stop_requested").count() == (what == "request")


def test_an_overdue_tool_stops_once_its_token_is_refused(call, proxy, overdue):
    async def slow():
        proxy.spoil("wait", answer(401, b'{"code": "unauthenticated"}'), FOREVER)
        await asyncio.sleep(50)

    outcome = call(slow, "slow")
    assert outcome.status == "unknown"
    assert "its grant ended, and Secondkey no longer accepts" in outcome.message


@pytest.mark.parametrize("what", ["run", "request"])
def test_an_async_tool_is_cancelled_with_its_run_or_request(call, desk, what):
    async def slow():
        (request,) = desk.requests()
        if what == "run":
            desk.api.post(f"/runs/{request['run']}/end", status="cancelled")
        else:
            desk.api.act(request, "cancel")
        await asyncio.sleep(50)

    outcome = call(slow, "lookup")
    assert (outcome.status, outcome.recorded) == ("unknown", True)
    assert "cancelled, or its run ended" in outcome.message


def test_a_tool_that_finishes_in_spite_of_the_cancellation_is_believed(call, desk):
    async def stubborn():
        desk.api.act(desk.requests()[0], "cancel")
        try:
            await asyncio.sleep(50)
        except asyncio.CancelledError:
            return "done"

    outcome = call(stubborn, "lookup")
    assert (outcome.result, desk.get(outcome.id).status) == ("done", "succeeded")


def test_an_outage_does_not_break_off_a_tool(call, proxy):
    async def patient():
        proxy.spoil("wait", answer(500), FOREVER)
        return await asyncio.to_thread(eventually, lambda: proxy.count("wait") >= 2)

    assert call(patient, "lookup").ok


def test_a_returned_error_is_whole_for_its_caller_and_masked_and_cut_for_the_record(agent, acme, caplog):
    image = {"type": "image", "mimeType": "image/png", "data": "A" * 20_000}
    text = {"type": "text", "text": "No route to postgres://app:hunter2@db\r\n" + "x" * 100_000}
    returned = {"isError": True, "content": [text, image], "api_key": "hunter2"}
    outcome = agent.call(counting("lookup", lambda: returned))
    assert (outcome.status, outcome.result is returned) == ("failed", True)
    assert "stored masked and cut" in caplog.text
    stored = acme.agent.read({"id": outcome.id}).result
    assert "hunter2" not in str(stored) + outcome.message + caplog.text
    shown, kept = stored["content"]
    assert shown["text"].startswith("No route to postgres://app:[masked]@db\r\n")
    assert (len(shown["text"]) < 8100, kept) == (True, image)
