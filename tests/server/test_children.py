"""Heavy requests in real child processes, which the suite's server otherwise does without."""

import asyncio
import json
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, closing, suppress
from http.client import HTTPConnection

import psutil
import pytest
from django.conf import settings

from approvals.transaction import wakeups
from secondkey.server import callers, children
from tests.support.ports import eventually
from workspaces.policy import sandbox

LARGE = {"amount": 120, "note": "é" * 100_000}
HUNG = 60  # only stops a test that would hang


@pytest.fixture
def stop_children(application, server_url, monkeypatch):
    """Turns the children on. Returns a function that does to them what a shutdown does."""
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "secondkey.settings")  # the environment names the tests' store
    stack, loop = AsyncExitStack(), application.hub.loop

    def stop():
        asyncio.run_coroutine_threadsafe(stack.aclose(), loop).result(HUNG)
        assert running() == []

    asyncio.run_coroutine_threadsafe(stack.enter_async_context(application.scheduler.using_children()), loop).result()
    yield stop
    stop()


@pytest.fixture
def here(application, stop_children, monkeypatch):
    """The last part of each path that the web process itself has served."""
    monkeypatch.setattr(callers, "EXPENSIVE_SECONDS", 3600)  # whatever a busy machine makes a request cost
    served, django = [], application.django

    def noting(environ, start_response):
        served.append(environ["PATH_INFO"].rpartition("/")[2])
        return django(environ, start_response)

    monkeypatch.setattr(application, "django", noting)
    return served


def running():
    found = []
    for each in psutil.Process().children():
        with suppress(psutil.NoSuchProcess):
            found += [each] if children.__name__ in " ".join(each.cmdline()) else []
    return found


def test_large_calls_and_expensive_routes_are_served_whole_by_a_child(acme, here, application, monkeypatch):
    run, woken = acme.agent.open_run(), []
    assert (here, running()) == (["runs"], [])

    asked = acme.agent.submit(run, arguments=LARGE)
    [child] = running()
    child.send_signal(signal.SIGTERM)  # as systemd does at a stop, when the web process may still need it
    acme.bo.approve(asked)
    assert acme.agent.claim(asked).grant["arguments"] == LARGE
    monkeypatch.setattr(wakeups, "listeners", [*wakeups.listeners, woken.extend])
    assert acme.agent.receipt(asked, result=LARGE).status == "succeeded"
    assert wakeups.request_topic(asked.id) in woken
    assert acme.other.submit(run, arguments=LARGE).problem == (404, "not_found")
    assert here == ["runs", "decision", "claim"]

    # From now on, reading the large result is expensive enough to move its route, for that caller alone.
    with monkeypatch.context() as patch:
        patch.setattr(callers, "EXPENSIVE_SECONDS", 0)
        patch.setattr(callers, "EXPENSIVE_SHARE", 1e-9)
        patch.setattr(callers, "BURST_SECONDS", 0)
        waiting = acme.agent.submit(run, arguments={"amount": 5})
        here.clear()
        assert [acme.agent.read(asked, wait=30).result for _ in range(3)] == [LARGE] * 3
        assert (acme.bo.read(waiting).status, acme.agent.open_run().http) == ("pending", 201)
        assert here == [asked.id, waiting.id, "runs"]

        with ThreadPoolExecutor() as pool:  # a long poll on that route still waits, and is woken
            answer = pool.submit(acme.agent.read, waiting, wait=60)
            eventually(lambda: any(each.park_seconds > 0 for each in application.hub.waiters()))
            acme.bo.deny(waiting)
            assert answer.result().status == "denied"
    assert running() == [child]


@pytest.mark.once
def test_time_in_the_policy_sandbox_makes_a_route_expensive(acme, here, monkeypatch):
    branch = {"properties": {"a": {"$ref": "#"}}, "required": ["never"]}
    acme.apply(tools=[{"name": "nest", "schema": {"anyOf": [branch, {**branch, "minProperties": 1}]}}])
    monkeypatch.setattr(callers, "EXPENSIVE_SECONDS", sandbox.SECONDS * 0.9)
    monkeypatch.setattr(callers, "EXPENSIVE_SHARE", 1e-9)
    monkeypatch.setattr(callers, "BURST_SECONDS", 0)
    run = acme.agent.open_run()
    endless = acme.agent.submit(run, tool="nest", arguments=json.loads('{"a":' * 50 + "{}" + "}" * 50))
    assert "too much time or memory" in endless.message
    assert (acme.agent.submit(run).http, here) == (201, ["runs", "approvals"])


@pytest.mark.once
def test_a_call_whose_child_dies_or_whose_caller_goes_is_not_claimed_and_can_be_repeated(acme, here, application):
    acme.apply(default="allow")
    run, queue = acme.agent.open_run(), application.scheduler.child_threads
    call = {"tool": "refund", "arguments": LARGE, "call_id": "1"}
    with ThreadPoolExecutor() as pool:
        assert acme.agent.submit(run, arguments=LARGE | {"amount": 1}).http == 201
        [child] = running()
        child.suspend()
        first = pool.submit(acme.agent.submit, run, **call, claim_id="lost")
        eventually(lambda: queue.unfinished == 1)
        with closing(HTTPConnection("127.0.0.1", settings.TEST_SERVER_PORT)) as leaving:
            body, token = json.dumps(call | {"claim_id": "gone"}), {"Authorization": f"Bearer {acme.agent.token}"}
            leaving.request("POST", f"/api/v1/runs/{run.id}/approvals", body, token)
            eventually(lambda: queue.unfinished == 2)
        eventually(lambda: queue.unfinished == 1)
        assert acme.agent.ask().status == "approved"  # its small calls do not wait for its large ones
        child.kill()
        lost = first.result()
    assert (lost.problem, lost.response.headers["Retry-After"]) == ((503, "unavailable"), "1")
    assert acme.agent.submit(run, **call, claim_id="again").grant["arguments"] == LARGE


@pytest.mark.once
def test_a_stuck_child_is_replaced_and_holds_up_no_shutdown(acme, application, stop_children, monkeypatch, caplog):
    run, queue = acme.agent.open_run(), application.scheduler.child_threads

    def freeze_a_child():
        assert acme.agent.submit(run, arguments=LARGE).status == "pending"
        [child] = running()
        child.suspend()

    freeze_a_child()
    with monkeypatch.context() as patch:
        patch.setattr(children, "STUCK_SECONDS", 0.01)
        assert acme.agent.submit(run, arguments=LARGE).problem == (503, "unavailable")
    assert "The process that serves heavy requests gave no answer in 0.01 s." in caplog.messages

    freeze_a_child()
    with ThreadPoolExecutor() as pool:
        last = pool.submit(acme.agent.submit, run, arguments=LARGE)
        eventually(lambda: queue.unfinished == 1)
        stop_children()
        assert last.result().problem == (503, "unavailable")
