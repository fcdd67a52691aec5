"""Who goes next. A test holds the server at a gate, queues requests behind it, and looks at the order they run in."""

import json
import socket
import threading
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from urllib.parse import urlencode
from uuid import uuid4

import pytest
from django.conf import settings

from core import limits
from secondkey.server import buffers, callers, fair_queue, threads
from tests.support.portal import Visitor
from tests.support.ports import eventually

pytestmark = pytest.mark.once
HUNG = 60  # only stops a test that would hang


class Server(ExitStack):
    """Sends requests without waiting for them, and notes each one's label as it reaches Django."""

    def __init__(self, application, monkeypatch):
        super().__init__()
        self.order, self.gate, self._threads, self._monkeypatch = (
            [],
            threading.Event(),
            application.threads,
            monkeypatch,
        )
        self._sent, django = [], application.django

        def noting(environ, start_response):
            if label := environ.get("HTTP_X_LABEL"):
                self.order.append(label)
                assert label != "held" or self.gate.wait(HUNG)
            return django(environ, start_response)

        monkeypatch.setattr(application, "django", noting)
        monkeypatch.setattr(self._threads, "slots", threads.SLOTS)

    def hold(self):
        """From now on requests run one at a time, and none before `finish`."""
        self._monkeypatch.setattr(self._threads, "slots", 1)
        self._monkeypatch.setattr(threads, "GIVE_WAY_SECONDS", 0)
        self._monkeypatch.setattr(threads, "PATIENCE_SECONDS", 3600)
        eventually(lambda: self._threads.unfinished == 0)
        self.queue("held", "GET", "/readyz", None, {})

    def send(self, label, method, path, body, headers):
        http = self.enter_context(closing(HTTPConnection("127.0.0.1", settings.TEST_SERVER_PORT, timeout=HUNG)))
        http.request(method, path, body, {"X-Label": label, **headers})
        return http

    def queue(self, *request):
        before = self._threads.unfinished
        self._sent.append(self.send(*request))
        eventually(lambda: self._threads.unfinished > before)
        return self._sent[-1]

    def post(self, label, token, path, /, **body):
        return self.queue(label, "POST", f"/api/v1{path}", json.dumps(body), {"Authorization": f"Bearer {token}"})

    def submit(self, label, api, run):
        return self.post(label, api.token, f"/runs/{run.id}/approvals", tool="refund", arguments={"n": uuid4().hex})

    def finish(self):
        """Open the gate, and return the statuses of the callers that are still there."""
        self.gate.set()
        return [each.getresponse().status for each in self._sent if each.sock]


@pytest.fixture
def server(application, server_url, monkeypatch):
    with Server(application, monkeypatch) as made:
        yield made
        made.gate.set()


def running(acme):
    asked = acme.agent.ask()
    acme.bo.approve(asked)
    assert acme.agent.claim(asked).grant
    return asked


def test_runners_take_turns_however_many_calls_one_of_them_has_queued(acme, server):
    mine, theirs = acme.agent.open_run(), acme.other.open_run()
    server.hold()
    for _ in range(6):
        server.submit("flood", acme.agent, mine)
    for _ in range(2):
        server.submit("other", acme.other, theirs)
    assert server.finish() == [200, *[201] * 8]
    assert server.order[1:] == ["flood", "other", "flood", "other", *["flood"] * 4]


def test_decisions_pauses_and_a_runners_own_receipts_go_before_its_queued_calls(acme, server, monkeypatch):
    monkeypatch.setattr(fair_queue, "URGENT_IN_A_ROW", 10)
    run, started, (first, second), browser = (
        acme.agent.open_run(),
        running(acme),
        [acme.agent.ask() for _ in "ab"],
        Visitor(acme, "cy"),
    )
    cookies = browser.http.cookies
    server.hold()
    for _ in range(3):
        server.submit("call", acme.agent, run)
    server.post("receipt", acme.agent.token, f"/approvals/{started.id}/receipt", claim_id="claim", outcome="succeeded")
    server.post("decision", acme.bo.token, f"/approvals/{first.id}/decision", decision="deny")
    server.queue(
        "portal",
        "POST",
        f"/requests/{second.id}/decide/",
        urlencode({"decision": "deny", "csrfmiddlewaretoken": cookies["secondkey_csrf"]}),
        {"Cookie": "; ".join(map("=".join, cookies.items())), "Content-Type": "application/x-www-form-urlencoded"},
    )
    server.post("pause", acme.ana.token, "/pauses", reason="Stop.")
    server.post("heartbeat", acme.other.token, f"/runs/{uuid4()}/heartbeat")
    assert server.finish()[1:] == [423, 423, 423, 200, 200, 302, 201, 404]
    assert server.order[1:] == ["receipt", "decision", "portal", "pause", "heartbeat", "call", "call", "call"]
    assert acme.agent.read(second).status == "denied"


def test_a_flood_of_receipts_holds_up_neither_a_decision_nor_a_call(acme, server):
    asked, run = acme.agent.ask(), acme.other.open_run()
    acme.bo.read(asked)
    server.hold()
    for _ in range(8):
        server.post("flood", acme.agent.token, f"/approvals/{asked.id}/receipt")
    server.submit("call", acme.other, run)
    server.post("decision", acme.bo.token, f"/approvals/{asked.id}/decision", decision="deny")
    server.finish()
    assert server.order[1:5] == ["flood", "decision", "flood", "call"]


def test_made_up_tokens_and_sessions_share_one_turn_and_a_real_session_has_its_own(acme, server):
    (bo := Visitor(acme, "bo")).get("/")  # a session is known from its first page on
    session = bo.http.cookies["secondkey_session"]
    made_up = [uuid4().hex for _ in range(3)]
    for token in made_up:  # an answer from a route that asks for no token must not vouch for it
        answer = server.send("", "GET", "/api/v1/no-such-route", None, {"Authorization": f"Bearer {token}"})
        assert answer.getresponse().status == 404
    server.hold()
    for token in made_up:
        server.post("stranger", token, "/runs")
        server.queue("stranger", "GET", "/", None, {"Cookie": f"secondkey_session={token}"})
    server.queue("person", "GET", "/", None, {"Cookie": f"secondkey_session={session}"})
    server.finish()
    assert "person" in server.order[1:3]


def test_a_token_that_is_refused_under_another_scheme_keeps_its_place(acme, server):
    """If a 401 made the server forget it, the token would start afresh, and here it would queue with the strangers."""
    run = acme.agent.open_run()
    refused = server.send("", "GET", "/api/v1/approvals", None, {"Authorization": f"Basic {acme.agent.token}"})
    assert refused.getresponse().status == 401
    server.hold()
    for _ in range(3):
        server.post("stranger", uuid4().hex, "/runs")
    server.submit("runner", acme.agent, run)
    server.finish()
    assert "runner" in server.order[1:3]


def test_a_runner_whose_requests_all_hang_leaves_threads_for_others_and_for_its_own_receipts(acme, server):
    run, started, asked = acme.agent.open_run(), running(acme), acme.other.ask()
    for _ in range(settings.THREADS):
        server.submit("held", acme.agent, run)
    eventually(lambda: len(server.order) == settings.THREADS * 5 // 8)
    assert acme.bo.deny(asked).status == "denied"
    assert acme.other.ask().status == "pending"
    assert acme.agent.receipt(started).status == "succeeded"
    assert len(server.order) == settings.THREADS * 5 // 8
    assert server.finish() == [201] * settings.THREADS


def test_a_queued_claim_is_dropped_when_its_caller_goes_and_a_queued_denial_is_not(acme, server, application):
    approved, asked = acme.agent.ask(), acme.agent.ask()
    acme.bo.approve(approved)
    server.hold()
    server.post("denial", acme.bo.token, f"/approvals/{asked.id}/decision", decision="deny").close()
    server.post("claim", acme.agent.token, f"/approvals/{approved.id}/claim", claim_id="gone").close()
    eventually(lambda: application.threads.unfinished == 2)
    server.finish()
    assert (acme.agent.read(asked).status, server.order) == ("denied", ["held", "denial"])
    assert acme.agent.claim(approved).grant


def test_a_tokens_large_bodies_wait_for_memory_while_everything_else_goes_on(acme, server, monkeypatch):
    monkeypatch.setattr(buffers, "MOST_BYTES", 1)
    large, started, token = "x" * 200_000, running(acme), {"Authorization": f"Bearer {acme.agent.token}"}
    body = json.dumps({"tool": "refund", "arguments": {"note": large}}).encode()
    path, head = f"/api/v1/runs/{acme.agent.open_run().id}/approvals", {**token, "Content-Length": len(body)}
    slow = server.send("slow", "POST", path, None, {**head, "Expect": "100-continue"})
    assert slow.sock.recv(100).startswith(b"HTTP/1.1 100")  # the server has begun to read it
    waiting = server.send("waiting", "POST", path, body, token)
    assert acme.other.ask(arguments={"note": large}).http == acme.agent.ask().http == 201
    assert acme.agent.receipt(started, result=large).status == "succeeded"
    assert server.order == []
    slow.send(body)
    assert (slow.getresponse().status, waiting.getresponse().status, server.order) == (201, 200, ["slow", "waiting"])


def test_a_token_that_does_not_read_its_large_answers_gets_no_more_until_it_does(acme, server, monkeypatch):
    result, started = "x" * (limits.RESULT_BYTES - 2), [running(acme) for _ in range(3)]
    for each in started:
        acme.agent.receipt(each, result=result)
    monkeypatch.setattr(buffers, "MOST_BYTES", 1)
    slow = server.enter_context(closing(HTTPConnection("127.0.0.1", settings.TEST_SERVER_PORT, timeout=HUNG)))
    slow.connect()
    slow.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)  # so that the kernel cannot take it all
    slow.request("GET", "/api/v1/approvals", None, {"Authorization": f"Bearer {acme.agent.token}"})
    unread = slow.getresponse()
    refused = acme.agent.read(started[0])
    assert (refused.problem, refused.response.headers["Retry-After"]) == ((503, "unavailable"), "1")
    assert acme.agent.ask().http == 201
    assert [each["result"] for each in json.load(unread)["results"]] == [result] * 3
    eventually(lambda: acme.agent.read(started[0]).get("result") == result)


def test_a_flood_stands_still_while_someone_elses_lone_request_runs(acme, server, monkeypatch):
    monkeypatch.setattr(threads, "GIVE_WAY_SECONDS", 3600)
    monkeypatch.setattr(fair_queue, "FLOOD", 0)
    flooded, lone = acme.agent.open_run(), acme.other.open_run()
    server.submit("held", acme.other, lone)
    server.submit("flood", acme.agent, flooded)
    assert server.send("", "GET", "/healthz", None, {}).getresponse().status == 200
    assert eventually(lambda: server.order) == ["held"]
    assert server.finish() == [201, 201]


def test_a_caller_runs_one_request_beside_someone_elses_lone_one(acme, server, monkeypatch):
    monkeypatch.setattr(threads, "GIVE_WAY_SECONDS", 3600)
    monkeypatch.setattr(threads, "PATIENCE_SECONDS", 3600)
    busy, lone = acme.agent.open_run(), acme.other.open_run()
    server.submit("held", acme.other, lone)
    server.submit("held", acme.agent, busy)
    server.submit("second", acme.agent, busy)
    assert server.send("", "GET", "/healthz", None, {}).getresponse().status == 200
    assert eventually(lambda: server.order[1:]) == ["held"]
    assert server.finish() == [201] * 3


def test_one_callers_cpu_bound_requests_run_one_at_a_time(acme, server, monkeypatch):
    monkeypatch.setattr(threads, "PATIENCE_SECONDS", 3600)
    monkeypatch.setattr(callers, "EXPENSIVE_SECONDS", 0)
    mine, theirs = acme.agent.open_run(), acme.other.open_run()
    acme.agent.submit(mine)  # from which the server learns what this caller's submissions cost
    server.submit("held", acme.agent, mine)
    server.submit("second", acme.agent, mine)
    assert acme.other.submit(theirs).http == 201
    assert server.order == ["held"]
    assert server.finish() == [201, 201]


def test_a_flood_gets_its_turns_between_the_queued_requests_of_others(acme, server, monkeypatch):
    monkeypatch.setattr(fair_queue, "FLOOD", 0)
    flooded, busy = acme.agent.open_run(), acme.other.open_run()
    server.hold()
    for _ in range(3):
        server.submit("other", acme.other, busy)
        server.submit("flood", acme.agent, flooded)
    monkeypatch.setattr(threads, "GIVE_WAY_SECONDS", 3600)
    assert server.finish() == [200, *[201] * 6]
    assert server.order[1:] == ["other", "flood"] * 3
