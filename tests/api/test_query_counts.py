"""How many statements each step of a call takes. A new one on this path should be a decision, not an accident."""

from unittest import mock

import pytest
from django.db import connection
from django.db.backends.utils import CursorWrapper
from django.test import Client

from approvals.models import ApprovalRequest
from core.postgres.pipeline import Pipeline
from tests.support.factories import FinishedRequest


@pytest.fixture
def call(acme):
    """Makes an API call in this thread."""
    client = Client(SERVER_NAME="localhost")

    def call(who, path, body=None):
        send = client.get if body is None else client.post
        answer = send(f"/api/v1{path}", body, content_type="application/json", headers=bearer(who))
        assert answer.status_code in (200, 201), answer.content
        return answer.json()

    for who in (acme.agent, acme.bo):  # a token's first use is noted, and policy is loaded once
        call(who, "/approvals")
    return call


@pytest.fixture
def count(call):
    """Returns a call's answer, and how many statements it ran."""

    def count(*arguments):
        statements = []

        def note(execute, sql, *rest):
            statements.append(sql)
            return execute(sql, *rest)

        with connection.execute_wrapper(note):
            answer = call(*arguments)
        # SQLite spends a statement of its own on starting a transaction.
        return answer, sum(not sql.startswith("BEGIN") for sql in statements)

    return count


@pytest.fixture
def count_trips(call):
    """Returns a call's answer, and how often it went to PostgreSQL, by the pipeline or by a cursor."""

    def count(*arguments):
        with (
            mock.patch.object(Pipeline, "run", autospec=True, side_effect=Pipeline.run) as run,
            mock.patch.object(CursorWrapper, "_execute", autospec=True, side_effect=CursorWrapper._execute) as execute,
        ):
            return call(*arguments), run.call_count + execute.call_count

    return count


def bearer(who):
    return {"Authorization": f"Bearer {who.token}"}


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


def test_the_statements_of_a_reviewed_cycle(acme, count):
    assert reviewed_cycle(acme, count) == {"open": 4, "submit": 12, "read": 3, "approve": 12, "claim": 9, "receipt": 10}


@pytest.mark.postgresql
def test_the_round_trips_of_a_reviewed_cycle(acme, count_trips):
    trips = reviewed_cycle(acme, count_trips)
    assert trips == {"open": 3, "submit": 4, "read": 1, "approve": 3, "claim": 3, "receipt": 3}


def test_a_call_that_policy_allows_is_submitted_and_claimed_at_once(acme, count):
    acme.apply(default="allow")
    run, _ = count(acme.agent, "/runs", {"key": "one"})
    call = {"call_id": "1", "tool": "refund", "arguments": {}, "claim_id": "c"}
    request, statements = count(acme.agent, f"/runs/{run['id']}/approvals", call)
    assert (request["status"], statements) == ("running", 10)


def test_a_list_takes_the_same_number_however_many_rows_it_has(acme, count):
    like = ApprovalRequest.objects.get(pk=acme.bo.deny(acme.agent.ask()).id)
    _, few = count(acme.bo, "/approvals")
    FinishedRequest.create_batch(30, like=like)
    listed, many = count(acme.bo, "/approvals")
    assert (len(listed["results"]), many) == (31, few)
