import asyncio
import json
import threading
from concurrent.futures import wait
from contextlib import closing
from http.client import HTTPConnection

import pytest
from django.conf import settings

from core import limits
from secondkey.server import background, bridge

pytestmark = pytest.mark.once


@pytest.fixture
def http(server_url):
    with closing(HTTPConnection("127.0.0.1", settings.TEST_SERVER_PORT, timeout=30)) as connection:
        yield connection


@pytest.mark.parametrize("chunked", [False, True])
def test_a_caller_that_sends_all_of_an_oversized_body_before_it_reads_is_told_the_limit(acme, http, chunked):
    body = b" " * (2 * limits.BODY_BYTES)
    headers = {"Connection": "close", "Authorization": f"Bearer {acme.agent.token}"}
    http.request("POST", "/api/v1/runs", iter([body]) if chunked else body, headers)
    reply = http.getresponse()
    assert (reply.status, json.load(reply)["code"]) == (413, "too_large")


def test_an_oversized_body_is_refused_before_it_is_sent(http):
    http.request("POST", "/api/v1/runs", headers={"Content-Length": str(limits.BODY_BYTES + 1)})
    reply = http.getresponse()
    assert (reply.status, json.load(reply)["code"]) == (413, "too_large")


@pytest.mark.parametrize(
    ("headers", "start"), [({"Content-Length": "100"}, b"{"), ({"Transfer-Encoding": "chunked"}, b"1\r\n{\r\n")]
)
def test_a_caller_that_goes_silent_in_its_body_is_told_to_repeat_the_request(http, monkeypatch, headers, start):
    monkeypatch.setattr(bridge, "STALLED_SECONDS", 0.01)
    http.request("POST", "/api/v1/runs", start, headers)
    reply = http.getresponse()
    assert (reply.status, json.load(reply)["code"], reply.headers["Connection"]) == (503, "unavailable", "close")


def test_the_server_says_it_is_alive_while_every_thread_waits_for_the_store(http, application):
    store_answers = threading.Event()
    waiting = threading.Barrier(settings.THREADS + 1)

    async def stall():
        await application.threads.run(lambda: (waiting.wait(), store_answers.wait()), caller=object())

    stalled = [asyncio.run_coroutine_threadsafe(stall(), application.hub.loop) for _ in range(settings.THREADS)]
    try:
        waiting.wait(timeout=30)  # more than have a turn, so the slow ones have passed theirs on
        http.request("GET", "/healthz")
        reply = http.getresponse()
        assert (reply.status, json.load(reply)) == (200, {"status": "alive"})
    finally:
        store_answers.set()
        wait(stalled)


def test_a_background_loop_that_dies_says_so_at_once(caplog):
    async def rechecking():
        raise RecursionError

    async def main():
        await asyncio.wait([background.start(rechecking())])
        assert caplog.messages == ["The background loop rechecking has stopped. Restart this process."]

    asyncio.run(main())
