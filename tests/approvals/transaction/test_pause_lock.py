"""A pause against claims, on the database that runs them side by side."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from django.db import connection

from approvals.models import ApprovalRequest
from approvals.transaction import lock
from tests.support.gate import approved, at_once, rule
from tests.support.ports import eventually

pytestmark = [pytest.mark.postgresql, pytest.mark.usefixtures("either_route")]
CLAIMERS = 16


@pytest.fixture
def acme_keys():
    return {"rules": [rule("reads", "allow", ["lookup"])]}


def waiting_for_the_pause_lock():
    with connection.cursor() as cursor:
        cursor.execute("SELECT mode FROM pg_locks WHERE locktype = 'advisory' AND NOT granted ORDER BY mode")
        return [mode for (mode,) in cursor.fetchall()]


def claimer(acme, number):
    """Half of them claim an approved call, and half claim as they submit."""
    if number % 2:
        return partial(acme.agent.claim, approved(acme, None, "lookup", {"n": number}))
    return partial(acme.agent.submit, acme.agent.open_run(), "lookup", {"n": number}, claim_id="claim")


@pytest.mark.parametrize("kind", [0, 1], ids=["submission", "claim"])
def test_a_pause_waits_for_the_claim_in_flight_and_a_later_claim_waits_for_the_pause(acme, globex, monkeypatch, kind):
    early, late, pause = claimer(acme, kind), claimer(acme, kind + 2), partial(acme.bo.post, "/pauses", reason="Stop.")
    is_in_flight, may_commit, flush = threading.Event(), threading.Event(), lock.Locked.flush

    def linger(tx):
        if not is_in_flight.is_set():
            is_in_flight.set()
            assert may_commit.wait(60)
        flush(tx)

    monkeypatch.setattr(lock.Locked, "flush", linger)
    with ThreadPoolExecutor() as pool:
        try:
            first = pool.submit(early)
            assert is_in_flight.wait(60)
            pausing = pool.submit(pause)
            eventually(lambda: waiting_for_the_pause_lock() == ["ExclusiveLock"])
            second = pool.submit(late)
            eventually(lambda: waiting_for_the_pause_lock() == ["ExclusiveLock", "ShareLock"])
            assert globex.agent.ask().http == 201
            assert not pausing.done()
        finally:
            may_commit.set()
    assert (first.result().status, pausing.result().http, second.result().problem) == ("running", 201, (423, "paused"))


def test_against_sixteen_claimers_nothing_starts_after_a_pause_is_acknowledged(acme):
    bo = acme.bo

    def started():
        return {str(pk) for pk in ApprovalRequest.objects.filter(status="running").values_list("pk", flat=True)}

    def pause(after):
        eventually(lambda: len(started()) >= after)
        return bo.post("/pauses", reason="Stop."), started()

    for head_start in (0, 1, 4):
        claimers, before = [claimer(acme, number) for number in range(CLAIMERS)], started()
        (made, at_acknowledgement), *replies = at_once(partial(pause, len(before) + head_start), *claimers)
        granted = {reply.id for reply in replies if reply.get("grant")}
        assert started() == at_acknowledgement == before | granted
        assert acme.event_names()[-1] == "pause.created"
        refused = [(claim, reply) for claim, reply in zip(claimers, replies, strict=True) if not reply.get("grant")]
        assert all(reply.problem == (423, "paused") for _, reply in refused)
        bo.post(f"/pauses/{made.id}/lift")
        assert all(claim().grant for claim, _ in refused)
