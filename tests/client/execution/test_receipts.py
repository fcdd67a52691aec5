"""What a tool does, and what is recorded of it."""

import asyncio
import concurrent.futures
import dataclasses
import enum
import http.client
import json
import multiprocessing
import smtplib
import socket
import ssl
import subprocess
import types
import urllib.error
import urllib.request
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import PurePosixPath
from uuid import UUID

import anyio
import httpx
import httpx2
import pydantic
import pytest
import requests
import urllib3

from secondkey_client import Client
from tests.client.harness import counting, raising

pytestmark = pytest.mark.once


def caused_by(cause, error=None):
    error = error or RuntimeError("the payment service failed")
    error.__cause__ = cause
    return error


def while_handling(earlier, error):
    error.__context__ = earlier
    return error


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


def test_an_exception_is_failed_or_unknown_by_its_kind(agent, desk):
    expected = {
        ValueError("no such order"): "failed",
        StopIteration(): "failed",
        caused_by(KeyError("order")): "failed",
        subprocess.CalledProcessError(1, "make"): "failed",
        ConnectionRefusedError(): "failed",
        caused_by(ConnectionRefusedError()): "failed",
        caused_by(while_handling(asyncio.CancelledError(), TimeoutError()), httpx2.ConnectTimeout("")): "failed",
        ExceptionGroup("both", [ConnectionRefusedError(), ConnectionRefusedError()]): "failed",
        ExceptionGroup("both", [ConnectionRefusedError(), ConnectionResetError()]): "unknown",
        while_handling(TimeoutError(), ConnectionRefusedError()): "unknown",
        while_handling(TimeoutError(), httpx2.ConnectError("")): "unknown",
        caused_by(httpx2.ReadTimeout(""), httpx2.ConnectError("")): "unknown",
        caused_by(ConnectionRefusedError(), TimeoutError()): "unknown",
        requests.ConnectionError(ConnectionResetError()): "unknown",
        requests.ConnectionError(): "unknown",
        TimeoutError(): "unknown",
        BrokenPipeError(): "unknown",
        subprocess.TimeoutExpired("make", 1): "unknown",
        http.client.IncompleteRead(b""): "unknown",
        urllib.error.URLError(TimeoutError()): "unknown",
        httpx2.ReadTimeout("slow"): "unknown",
        httpx2.RemoteProtocolError("cut"): "unknown",
        httpx.ReadError("cut"): "unknown",
        urllib3.exceptions.ProtocolError(): "unknown",
        urllib3.exceptions.TimeoutError(): "unknown",
        concurrent.futures.BrokenExecutor(): "unknown",
        concurrent.futures.CancelledError(): "unknown",
        multiprocessing.TimeoutError(): "unknown",
        smtplib.SMTPServerDisconnected(): "unknown",
        ssl.SSLEOFError(): "unknown",
        anyio.EndOfStream(): "unknown",
        asyncio.IncompleteReadError(b"", 1): "unknown",
        requests.exceptions.ChunkedEncodingError(): "unknown",
        requests.ReadTimeout(): "unknown",
        caused_by(caused_by(ConnectionResetError())): "unknown",
        ExceptionGroup("both", [ValueError(), TimeoutError()]): "unknown",
    }
    with agent.run() as run:
        outcomes = {error: run.call(counting("lookup", raising(error)), {"n": n}) for n, error in enumerate(expected)}
    assert {error: outcome.status for error, outcome in outcomes.items()} == expected
    assert {error: desk.get(outcome.id)["status"] for error, outcome in outcomes.items()} == expected
    assert {outcome.code for outcome in outcomes.values()} == {
        "tool_execution_failed",
        "tool_outcome_unknown",
    }


async def async_get(url):
    async with httpx2.AsyncClient(trust_env=False) as client:
        await client.get(url)


@pytest.mark.parametrize(
    "get",
    [urllib.request.urlopen, requests.get, httpx2.get, lambda url: asyncio.run(async_get(url))],
    ids=["urllib", "requests", "httpx2", "async httpx2"],
)
def test_a_refused_connection_is_a_failure_that_may_be_tried_again(desk, monkeypatch, get):
    monkeypatch.setenv("no_proxy", "*")
    lookup = counting("lookup", lambda url: get(url))
    with socket.socket() as reserved, Client(desk.url, desk.runner_token).run("job") as run:
        reserved.bind(("127.0.0.1", 0))
        arguments = {"url": f"http://127.0.0.1:{reserved.getsockname()[1]}"}
        outcomes = [run.call(lookup, arguments, wait=0) for _ in range(2)]
    assert ([each.status for each in outcomes], len(lookup.calls)) == (["failed", "failed"], 2)
    assert "may have had some effect" in outcomes[0].message


def test_a_timeout_that_the_caller_is_handling_is_not_the_tools(agent):
    try:
        raise TimeoutError
    except TimeoutError:
        assert agent.call(counting("lookup", raising(ValueError()))).status == "failed"


def test_a_failure_replays_with_its_masked_text(agent):
    error = ValueError("postgres://app:hunter2@db refused\x1b[2J " + "x" * 10**5)
    lookup = counting("lookup", raising(error))
    first, second = agent.call(lookup), agent.call(lookup)
    assert (first.error, second.error, second.replayed, len(lookup.calls)) == (error, None, True, 1)
    assert (first.message, first.result) == (second.message, second.result)
    assert "ValueError: postgres://app:[masked]@db refused\\x1b" in first.message
    assert "hunter2" not in repr(first)
    assert len(first.message) < 2500


def test_a_returned_error_is_failed_and_reaches_the_caller(agent, desk):
    cases = [
        ({"isError": True, "content": []}, "failed"),
        (types.SimpleNamespace(is_error=True), "failed"),
        (subprocess.CompletedProcess("make", 2), "failed"),
        ({"exit_code": 1}, "failed"),
        ({"isError": False}, "succeeded"),
        (subprocess.CompletedProcess("make", 0), "succeeded"),
        (None, "succeeded"),
        (False, "succeeded"),
    ]
    with agent.run() as run:
        for value, status in cases:
            outcome = run.call(counting("lookup", lambda value=value: value))
            assert (outcome.status, desk.get(outcome.id)["status"]) == (status, status), value
            assert outcome.result is value


@pytest.mark.parametrize(
    "value",
    [object(), [float("inf")], {1: 2}, "\ud800", "x" * (4 * 2**20 + 1), nested(70), nested(500), 10**2000],
    ids=["object", "infinite", "integer key", "surrogate", "large", "deep", "very deep", "long integer"],
)
def test_a_result_that_cannot_be_stored_still_reaches_the_caller(agent, caplog, value):
    lookup = counting("lookup", lambda: value)
    first, second = agent.call(lookup), agent.call(lookup)
    assert first.result is value
    assert caplog.text.count("The result of lookup is not stored") == 1
    assert (first.ok, first.recorded, first.result_omitted) == (True, True, True)
    assert (second.ok, second.result, second.result_omitted, len(lookup.calls)) == (True, None, True, 1)


class Colour(enum.Enum):
    RED = 1


@dataclasses.dataclass
class Line:
    price: Decimal
    days: list[date]


class Invoice(pydantic.BaseModel):
    id: UUID
    total: Decimal


def test_common_types_are_stored_as_json(agent, caplog):
    line, invoice = Line(Decimal("1.10"), [date(2030, 1, 2)]), Invoice(id=UUID(int=1), total=Decimal("2.50"))
    value = [line, invoice, datetime(2030, 1, 2, tzinfo=UTC), UUID(int=2), Colour.RED, PurePosixPath("/a")]
    lookup = counting("lookup", lambda: value)
    first, second = agent.call(lookup), agent.call(lookup)
    assert (first.result is value, second.replayed, second.result_omitted, caplog.text) == (True, True, False, "")
    assert second.result == [
        {"price": "1.10", "days": ["2030-01-02"]},
        {"id": str(UUID(int=1)), "total": "2.50"},
        *("2030-01-02T00:00:00+00:00", str(UUID(int=2)), 1, "/a"),
    ]


def test_keys_of_common_types_are_stored_as_strings_unless_two_would_be_the_same(agent, caplog):
    totals = counting("lookup", lambda: {date(2030, 1, 2): {UUID(int=1): Decimal(3)}})
    replay = [agent.call(totals) for _ in range(2)][1]
    assert (replay.result, caplog.text) == ({"2030-01-02": {str(UUID(int=1)): "3"}}, "")

    with agent.run("other") as run:
        assert run.call(lambda: {Decimal(1): "a", "1": "b"}, tool="lookup").result_omitted
    assert "two keys that are the same as strings" in caplog.text


class Login(pydantic.BaseModel):
    passwords: list[pydantic.SecretStr]


def test_a_models_secret_is_stored_as_stars_with_a_warning(agent, caplog):
    lookup = counting("lookup", lambda: {"login": Login(passwords=["hunter2"])})
    first = agent.call(lookup)
    assert first.result["login"].passwords[0].get_secret_value() == "hunter2"
    assert "holds a pydantic secret" in caplog.text
    assert agent.call(lookup).result == {"login": {"passwords": ["**********"]}}


def test_results_at_the_limits_are_stored(agent):
    for n, value in enumerate([nested(64), "é" * (2 * 2**20 - 1)]):
        with agent.run(f"job-{n}") as run:
            outcomes = [run.call(counting("lookup", lambda v=value: v), call_id="one") for _ in range(2)]
        assert outcomes[1].replayed
        assert outcomes[1].result == value
