"""How many statements each step of a call takes. A new one on this path should be a decision, not an accident."""

import threading
from functools import partial

import httpx2
import pytest
from django.conf import settings
from django.db.backends.utils import CursorWrapper

from approvals.models import ApprovalRequest
from approvals.transaction.lock import check_for_rewind, locked
from core.postgres.pipeline import Pipeline
from secondkey.server import bridge
from tests.support.factories import RequestCopy


@pytest.fixture
def trips_of(acme, monkeypatch):
    """Calls the real server. Returns its answer, and for each trip to the database the number of statements in it.

    Django's own ways to watch queries would turn the pipeline off, and so count a path that production never takes.
    """
    trips, thread = [], threading.local()
    call_view, run_pipeline, execute = bridge.call, Pipeline.run, CursorWrapper.execute

    def counted_view(*arguments):
        thread.trips = trips  # so that the server's background queries are left out
        try:
            return call_view(*arguments)
        finally:
            del thread.trips

    def note(count):
        getattr(thread, "trips", []).append(count)

    def counted_pipeline(pipeline, statements):
        edges = {pipeline.statement(sql).command for sql in ("BEGIN", "COMMIT")}
        note(sum(each.command not in edges for each in statements))
        return run_pipeline(pipeline, statements)

    def counted_cursor(cursor, sql, *arguments):
        note(0 if sql.startswith("BEGIN") else 1)
        return execute(cursor, sql, *arguments)

    monkeypatch.setattr(bridge, "call", counted_view)
    monkeypatch.setattr(Pipeline, "run", counted_pipeline)
    monkeypatch.setattr(CursorWrapper, "execute", counted_cursor)

    def trips_of(who, path, body=None):
        trips.clear()
        headers = {"Authorization": f"Bearer {who.token}"}
        answer = client.request("GET" if body is None else "POST", path, json=body, headers=headers)
        assert answer.status_code in (200, 201), answer.content
        return answer.json(), list(trips)

    with httpx2.Client(base_url=f"{settings.PUBLIC_URL}/api/v1", trust_env=False, timeout=30) as client:
        for who in (acme.agent, acme.bo):  # a token's first use is noted, and policy is loaded once
            trips_of(who, "/approvals")
        check_for_rewind()  # a server has a high-water mark after its first second
        yield trips_of


@pytest.fixture
def count(trips_of):
    """Returns a call's answer, and how many statements it ran."""
    return partial(measured, trips_of, sum)


@pytest.fixture
def count_trips(trips_of):
    return partial(measured, trips_of, len)


def measured(trips_of, measure, *arguments):
    answer, trips = trips_of(*arguments)
    return answer, measure(trips)


def reviewed_cycle(acme, count):
    counts = {}
    run, counts["open"] = count(acme.agent, "/runs", {"key": "one"})
    call = {"call_id": "1", "tool": "refund", "arguments": {"amount": 1}}
    request, counts["submit"] = count(acme.agent, f"/runs/{run['id']}/approvals", call)
    path = f"/approvals/{request['id']}"
    _, counts["read"] = count(acme.agent, path)
    _, counts["approve"] = count(acme.bo, f"{path}/decision", {"decision": "approve", "digest": request["digest"]})
    _, counts["claim"] = count(acme.agent, f"{path}/claim", {"claim_id": "c"})
    _, counts["receipt"] = count(acme.agent, f"{path}/receipt", {"claim_id": "c", "outcome": "succeeded", "result": 1})
    return counts


def test_the_statements_of_a_reviewed_cycle(acme, count, clock):
    clock.stop()  # a submission that spans the turn of a second takes more
    expected = {"open": 4, "submit": 13, "read": 3, "approve": 11, "claim": 9, "receipt": 10}
    assert reviewed_cycle(acme, count) == expected


def test_a_request_brings_its_call_until_it_is_claimed_and_its_preview_until_it_is_decided(acme):
    def loaded():
        with locked(row) as (_, fresh):
            keys = (ApprovalRequest.content.field, ApprovalRequest.preview.field)
            return {getattr(fresh, key.attname) for key in keys if key.is_cached(fresh)}

    request = acme.agent.ask()
    row = ApprovalRequest.objects.get(pk=request.id)
    assert loaded() == {row.content_id, row.preview_id}
    acme.bo.approve(request)
    assert loaded() == {row.content_id}
    acme.agent.claim(request)
    assert loaded() == set()


@pytest.mark.postgresql
def test_the_round_trips_of_a_reviewed_cycle(acme, count_trips, clock):
    clock.stop()  # a submission that spans the turn of a second takes more
    trips = reviewed_cycle(acme, count_trips)
    assert trips == {"open": 3, "submit": 3, "read": 1, "approve": 3, "claim": 3, "receipt": 3}


def test_a_call_that_policy_allows_is_submitted_and_claimed_at_once(acme, count, clock):
    clock.stop()
    acme.apply(default="allow")
    run, _ = count(acme.agent, "/runs", {"key": "one"})
    call = {"call_id": "1", "tool": "refund", "arguments": {}, "claim_id": "c"}
    request, statements = count(acme.agent, f"/runs/{run['id']}/approvals", call)
    assert (request["status"], statements) == ("running", 11)


def test_a_list_takes_the_same_number_however_many_rows_it_has(acme, count):
    like = ApprovalRequest.objects.get(pk=acme.bo.deny(acme.agent.ask()).id)
    _, few = count(acme.bo, "/approvals")
    RequestCopy.create_batch(30, like=like)
    listed, many = count(acme.bo, "/approvals")
    assert (len(listed["results"]), many) == (31, few)
