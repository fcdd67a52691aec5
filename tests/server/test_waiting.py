import asyncio
import json
import socket
import threading
from collections import Counter
from contextlib import ExitStack
from uuid import uuid4

import pytest
from django.conf import settings
from django.db import connection
from redis import Redis

from approvals.queries import poll
from approvals.transaction import wakeups
from audit.events import COMMAND_LINE
from secondkey.api.base import ApiView
from secondkey.server import background, caller_limits
from tests.support.gate import approved, rule, running
from tests.support.ports import eventually
from workspaces import tokens


class Wait:
    """A GET on a bare socket, so that the test spends no thread on it either."""

    def __init__(self, api, path):
        self.socket = socket.create_connection(("127.0.0.1", settings.TEST_SERVER_PORT), timeout=30)
        head = f"GET /api/v1{path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {api.token}\r\n"
        self.socket.sendall(f"{head}Connection: close\r\n\r\n".encode())

    def answer(self):
        """Gives up well before a wait of 60 s would end by itself."""
        with self.socket.makefile("rb") as stream:
            return json.loads(stream.read().partition(b"\r\n\r\n")[2])


@pytest.fixture
def parked(application):
    return lambda: [waiter for waiter in application.hub.waiters() if waiter.park_seconds > 0]


@pytest.fixture
def wait(parked, application):
    """Starts a wait for a request, or on a path, and returns once it is parked."""
    with ExitStack() as sockets:

        def start(api, target, seconds=60):
            count = len(parked())
            waiting = Wait(api, f"{target if isinstance(target, str) else f'/approvals/{target.id}'}?wait={seconds}")
            sockets.enter_context(waiting.socket)
            eventually(lambda: len(parked()) > count)
            return waiting

        yield start
    eventually(lambda: not application.hub.waiters())


async def never(hub, threads):
    pass


@pytest.fixture
def no_recheck(monkeypatch):
    monkeypatch.setattr(background, "recheck_once", never)


def test_a_hint_wakes_a_wait_on_each_change_of_status_and_waiting_never_claims(acme, wait, no_recheck):
    request = acme.agent.submit(acme.agent.open_run(resumable=True))
    waits, resumes = [wait(acme.agent, request), wait(acme.vi, request)], wait(acme.agent, "/resumes")
    acme.bo.approve(request)
    assert [((seen := each.answer())["status"], seen["grant"]) for each in waits] == [("approved", None)] * 2
    assert resumes.answer()["results"][0]["approval"] == request.id
    waiting = wait(acme.agent, acme.agent.claim(request))
    acme.agent.receipt(request, result=7)
    assert waiting.answer()["result"] == 7


def test_a_wait_has_subscribed_before_its_first_query_so_it_misses_no_change(acme, no_recheck, monkeypatch):
    request, bo, authenticate = acme.agent.ask(), acme.bo, ApiView.authenticate

    def then_approve(*arguments):
        monkeypatch.setattr(ApiView, "authenticate", authenticate)
        principal = authenticate(*arguments)  # on PostgreSQL, this has fetched the request too
        assert bo.approve(request).status == "approved"
        return principal

    monkeypatch.setattr(ApiView, "authenticate", then_approve)
    waiting = Wait(acme.agent, f"/approvals/{request.id}?wait=60")
    with waiting.socket:
        assert waiting.answer()["status"] == "approved"


def test_a_wait_holds_through_a_vote_and_an_edit(acme, wait):
    acme.apply(rules=[rule(quorum=2, editable=True)])
    request = acme.agent.ask()
    waiting = wait(acme.agent, request)
    acme.bo.approve(request)
    acme.bo.deny(acme.cy.edit(request, {}))
    assert waiting.answer()["status"] == "denied"


def test_a_wait_ends_when_its_time_is_up_and_only_pending_or_running_holds(acme, wait, parked):
    request = acme.agent.ask()
    assert acme.agent.read(request, wait=0.1).status == "pending"
    assert acme.agent.get("/resumes", wait=0.1).results == []
    for status, settled in (("approved", approved(acme)), ("unknown", acme.agent.receipt(running(acme), "unknown"))):
        waiting = Wait(acme.agent, f"/approvals/{settled.id}?wait=60")
        with waiting.socket:
            assert waiting.answer()["status"] == status
    wait(acme.agent, request, 3600)
    assert 30 < parked()[0].park_seconds <= 60


def test_a_wait_wakes_at_the_deadline_with_no_sweeper(acme, clock, no_recheck):
    for path in ("/approvals/{id}", "/resumes"):
        request = acme.agent.submit(acme.agent.open_run(resumable=path == "/resumes"))
        clock.advance(599.5)
        waiting = Wait(acme.agent, f"{path.format(**request)}?wait=60")
        with waiting.socket:
            assert '"status": "expired"' in json.dumps(waiting.answer())


def test_a_wait_wakes_when_another_requests_expiry_fails_the_run(acme, clock, no_recheck):
    acme.apply(rules=[rule(tools=["hurry"], review_seconds=10)])
    run = acme.agent.open_run(on_deny="fail")
    request, _ = acme.agent.submit(run), acme.agent.submit(run, "hurry")
    clock.advance(9.5)
    waiting = Wait(acme.agent, f"/approvals/{request.id}?wait=60")
    with waiting.socket:
        assert waiting.answer()["status"] == "cancelled"


def test_the_recheck_catches_a_change_whose_hint_never_arrived(acme, wait, monkeypatch):
    request = acme.agent.submit(acme.agent.open_run(resumable=True))
    waiting, resumes = wait(acme.agent, request), wait(acme.agent, "/resumes")
    monkeypatch.setattr(wakeups, "listeners", [])
    assert acme.bo.deny(request).status == "denied"
    assert waiting.answer()["status"] == resumes.answer()["results"][0]["status"] == "denied"


def test_a_token_revoked_during_a_wait_learns_nothing(acme, wait):
    request = acme.agent.ask()
    waiting = wait(acme.vi, request)
    tokens.revoke(acme.member("vi").tokens.get(), by=COMMAND_LINE)
    acme.bo.approve(request)
    assert waiting.answer()["code"] == "unauthenticated"


def test_a_waiter_that_disconnects_is_dropped(acme, wait, application):
    wait(acme.agent, acme.agent.ask()).socket.close()
    eventually(lambda: not application.hub.waiters(), seconds=30)


@pytest.mark.once
def test_a_token_that_holds_every_slot_gives_one_up_to_another_but_takes_none_back(
    acme, wait, application, monkeypatch
):
    monkeypatch.setattr(application, "_waiter_slots", caller_limits.WaiterSlots(connections=20))
    request = acme.agent.ask()
    assert acme.vi.read(request).status == "pending"
    *kept, newest = [wait(acme.agent, request) for _ in range(16)]
    assert acme.agent.read(request, wait=60).problem == (503, "unavailable")
    other = Wait(acme.vi, f"/approvals/{request.id}?wait=60")
    with other.socket:
        assert "limit on open files" in newest.answer()["detail"]
        assert acme.agent.read(request, wait=60).problem == (503, "unavailable")
        acme.bo.deny(request)
        assert [each.answer()["status"] for each in (*kept, other)] == ["denied"] * 16


@pytest.mark.once
def test_a_tokens_paced_wake_ups_do_not_hold_up_another_tokens(acme, wait, parked, monkeypatch, no_recheck):
    monkeypatch.setattr("secondkey.web.waiting.WAKES_AT_ONCE", 1)
    monkeypatch.setattr("secondkey.web.waiting.WAKES_A_SECOND", 1 / 3600)
    request = acme.agent.ask()
    for _ in range(5):
        wait(acme.agent, request)
    other = wait(acme.vi, request)
    acme.bo.approve(request)
    assert other.answer()["status"] == "approved"
    eventually(lambda: len(parked()) == 4)


@pytest.mark.once
def test_at_a_shutdown_the_waiters_there_is_no_time_for_are_told_to_repeat(acme, wait, application, monkeypatch):
    monkeypatch.setattr("secondkey.web.waiting.ANSWERED_AT_SHUTDOWN", 2)
    monkeypatch.setattr(application.hub, "draining", False)  # so that it is undone
    request = acme.agent.ask()
    waits = [wait(acme.agent, request) for _ in range(3)]
    application.hub.drain()
    assert Counter(each.answer()["status"] for each in waits) == {"pending": 2, 503: 1}


def test_the_recheck_names_exactly_the_topics_that_are_not_as_they_were_seen(acme):
    same, moved = acme.agent.ask(), acme.bo.deny(acme.agent.ask(arguments={"other": 1}))
    same, moved, missing = (wakeups.request_topic(each) for each in (same.id, moved.id, uuid4()))
    assert poll.changed([(same, "pending"), (moved, "pending"), (missing, "running")]) == {moved, missing}


def test_200_waiters_hold_no_thread_and_no_connection(acme, tool, parked, no_recheck):
    request, before = acme.agent.ask(), set(threading.enumerate())
    with ExitStack() as sockets:
        waits = [Wait(acme.agent, f"/approvals/{request.id}?wait=60") for _ in range(200)]
        for each in waits:
            sockets.enter_context(each.socket)
        eventually(lambda: len(parked()) == 200)
        # The fixed pools start their threads on first use.
        assert len(set(threading.enumerate()) - before) <= settings.THREADS + 2
        if connection.vendor == "postgresql":
            # Each of the fixed threads may keep an idle connection, and so may this test. No waiter has one.
            stats = connection.pool.get_stats()
            assert stats["pool_size"] - stats["pool_available"] <= settings.THREADS + 1
            with connection.cursor() as cursor:
                busy = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND state <> 'idle'"
                eventually(lambda: len(cursor.execute(busy).fetchall()) == 1, seconds=30)
        assert acme.agent.execute(approved(acme), tool).status == "succeeded"
        assert len(parked()) == 200
        acme.bo.approve(request)
        assert {each.answer()["status"] for each in waits} == {"approved"}


@pytest.mark.once
def test_a_hint_from_another_process_arrives_through_redis_and_its_loss_costs_only_time(
    acme, wait, redis, application, monkeypatch
):
    monkeypatch.setattr(settings, "REDIS_URL", redis.url)
    monkeypatch.setattr(wakeups, "listeners", [])
    hinted, unhinted = acme.agent.ask(), acme.agent.ask()
    listening = asyncio.run_coroutine_threadsafe(background.listen(application.hub), application.hub.loop)
    try:
        with Redis.from_url(redis.url) as client, monkeypatch.context() as patch:
            patch.setattr(background, "recheck_once", never)
            eventually(lambda: client.pubsub_numsub(wakeups.CHANNEL)[0][1])
            waiting = wait(acme.agent, hinted)
            acme.bo.approve(hinted)
            assert waiting.answer()["status"] == "approved"
        redis.stop()
        waiting = wait(acme.agent, unhinted)
        assert acme.bo.approve(unhinted).status == waiting.answer()["status"] == "approved"
    finally:
        listening.cancel()


@pytest.fixture
def next_hints(redis, monkeypatch):
    """Gives the topics of the next message to Redis."""
    monkeypatch.setattr(settings, "REDIS_URL", redis.url)
    monkeypatch.setattr(wakeups, "_paused_until", 0)  # another test may just have stopped its Redis
    with Redis.from_url(redis.url) as client, client.pubsub(ignore_subscribe_messages=True) as heard:
        heard.subscribe(wakeups.CHANNEL)
        eventually(lambda: client.pubsub_numsub(wakeups.CHANNEL)[0][1])
        yield lambda: set(eventually(lambda: heard.get_message(timeout=1))["data"].decode().split())


def topics(*requests):
    return {wakeups.request_topic(each.id) for each in requests}


@pytest.mark.once
def test_a_receipts_hint_waits_for_the_next_message_while_hints_are_deferred(acme, wait, no_recheck, next_hints):
    first, second, third = running(acme), running(acme), running(acme)
    assert [next_hints() for _ in range(3)] == [topics(first), topics(second), topics(third)]
    pending, repeating = acme.agent.ask(), wait(acme.agent, first)
    with wakeups.deferring():
        acme.agent.receipt(first)
        assert repeating.answer()["status"] == "succeeded"  # in the same process, it needs no Redis
        acme.bo.approve(pending)
        assert next_hints() == topics(first, pending)
        acme.agent.receipt(second)
    assert next_hints() == topics(second)
    acme.agent.receipt(third)
    assert next_hints() == topics(third)


@pytest.mark.once
def test_the_hint_that_stops_a_running_tool_is_never_deferred(acme, next_hints):
    call = running(acme)
    assert next_hints() == topics(call)
    with wakeups.deferring():
        assert acme.bo.act(call, "cancel").status == "unknown"
        assert next_hints() == topics(call)


@pytest.mark.once
def test_a_deferred_hint_is_sent_when_no_decision_follows(acme, next_hints):
    call = running(acme)
    assert next_hints() == topics(call)

    async def hints_after_the_receipt():
        publishing = asyncio.create_task(background.publish_deferred_hints())
        await asyncio.sleep(0)
        await asyncio.to_thread(acme.agent.receipt, call)
        heard = await asyncio.to_thread(next_hints)
        publishing.cancel()
        return heard

    assert asyncio.run(hints_after_the_receipt()) == topics(call)
