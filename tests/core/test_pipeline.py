"""On PostgreSQL, writes wait for the next round trip and reads may come early. Neither may change a result."""

from contextlib import contextmanager, suppress

import pytest
from django.db import (
    DatabaseError,
    IntegrityError,
    InternalError,
    OperationalError,
    ProgrammingError,
    close_old_connections,
    connection,
    transaction,
)

from approvals.transaction import prepared_queries
from core import clock, statements
from core.postgres import session
from runs.models import Run
from tests.support.gate import approved, at_once, stored

pytestmark = pytest.mark.postgresql
KILL = "SELECT pg_terminate_backend(pg_backend_pid())"
MEGABYTES = bytes(range(256)) * 2**14


@pytest.fixture
def run(acme):
    return Run.objects.get(pk=acme.agent.open_run().id)


def another(run, key):
    return Run(workspace_id=run.workspace_id, runner_id=run.runner_id, key=key, created_at=clock.now())


def keys_beside(run):
    return set(Run.objects.exclude(pk=run.pk).values_list("key", flat=True))


def retitle_elsewhere(run):
    at_once(lambda: Run.objects.filter(pk=run.pk).update(title="new"))


@contextmanager
def refused(table):
    with connection.cursor() as cursor:
        cursor.execute(f"CREATE TRIGGER broken BEFORE INSERT ON {table} EXECUTE FUNCTION secondkey_refuse()")
        try:
            yield
        finally:
            cursor.execute(f"DROP TRIGGER broken ON {table}")


def test_a_claim_whose_audit_event_fails_on_its_way_with_the_commit_grants_nothing(acme):
    request = approved(acme)
    with refused("audit_event"):
        claim = acme.agent.claim(request)
    assert (claim.http, stored(request)) == (500, ["approved"])
    assert acme.agent.claim(request).status == "running"


def test_an_ordinary_query_sees_the_writes_before_it_and_a_rollback_takes_them_all(run):
    with suppress(ZeroDivisionError), transaction.atomic():
        statements.insert([another(run, "sent")])
        assert keys_beside(run) == {"sent"}
        statements.insert([another(run, "unsent")])
        raise ZeroDivisionError
    assert keys_beside(run) == set()


def test_a_savepoint_takes_back_its_own_writes_alone(run):
    with transaction.atomic():
        statements.insert([another(run, "before")])
        with suppress(ZeroDivisionError), transaction.atomic():
            statements.insert([another(run, "abandoned")])
            raise ZeroDivisionError
        with pytest.raises(IntegrityError), transaction.atomic():
            statements.insert([another(run, "before")])
        statements.insert([another(run, "after")])
    assert keys_beside(run) == {"before", "after"}


def test_a_transaction_whose_failed_write_was_swallowed_does_not_pass_for_committed(run):
    def swallow():
        statements.insert([another(run, "one"), another(run, run.key)])
        with suppress(DatabaseError):
            keys_beside(run)

    with pytest.raises(InternalError, match="cannot commit"):
        transaction.atomic(swallow)()
    assert keys_beside(run) == set()


@pytest.mark.parametrize(
    ("sql", "error"),
    [
        (KILL, OperationalError),
        ("SELECT pg_cancel_backend(pg_backend_pid()), pg_sleep(30)", OperationalError),
        ("SELECT no_such_column", ProgrammingError),
    ],
    ids=["killed", "cancelled", "not prepared"],
)
def test_a_failure_in_the_middle_of_a_trip_stores_nothing_and_spoils_no_later_transaction(run, sql, error):
    def fail():
        statements.insert([another(run, "lost")])
        connection.write(sql, [])
        connection.write("SELECT length(%s::bytea)", [MEGABYTES])

    with pytest.raises(error):
        transaction.atomic(fail)()
    transaction.atomic(statements.insert)([another(run, "next")])
    assert keys_beside(run) == {"next"}


def test_a_trip_carries_more_than_the_sockets_hold_in_both_directions(db):
    echo = "SELECT %s::bytea, %s::integer"
    for number in range(3):
        connection.prefetch(echo, [MEGABYTES, number], locks=False)
    assert all(connection.read(echo, [MEGABYTES, number], locks=False) == [[MEGABYTES, number]] for number in range(3))


def test_a_connection_that_dies_while_it_is_set_up_gives_its_place_in_the_pool_back(db, monkeypatch):
    spare = connection.copy("spare")
    spare.settings_dict["OPTIONS"]["pool"].update(min_size=1, max_size=1)
    try:
        with monkeypatch.context() as patch:
            patch.setattr(session, "INSPECT", f"{KILL}, %s::text[]")
            with pytest.raises(OperationalError):
                spare.ensure_connection()
        assert spare.read("SELECT 1", [], locks=False) == [[1]]
    finally:
        spare.close()
        spare.close_pool()


def test_a_write_outside_a_transaction_is_sent_at_once(run):
    statements.insert([another(run, "alone")])
    assert at_once(lambda: keys_beside(run)) == [{"alone"}]


@pytest.mark.parametrize(
    "meanwhile",
    [
        lambda run: statements.update(run, ["attempt"]),
        lambda run: Run.objects.filter(pk=run.pk).update(attempt=1),
        lambda run: prepared_queries.lock_run(run.pk),
    ],
    ids=["a write", "an ordinary query", "a lock"],
)
def test_what_was_prefetched_is_read_again_after(run, meanwhile):
    with transaction.atomic():
        prepared_queries.run_by_id.prefetch(run.pk)
        prepared_queries.request_keys(run.pk)
        retitle_elsewhere(run)
        meanwhile(run)
        assert prepared_queries.run_by_id(run.pk)[0].title == "new"


@pytest.mark.parametrize("edge", [close_old_connections, transaction.atomic(lambda: None)], ids=["request", "commit"])
def test_what_was_prefetched_is_forgotten_at_the_edge_of_a(run, edge):
    prepared_queries.run_by_id.prefetch(run.pk)
    prepared_queries.request_keys(run.pk)
    connection.close_at = None  # as on a request thread, which keeps its connection
    retitle_elsewhere(run)
    edge()
    assert prepared_queries.run_by_id(run.pk)[0].title == "new"
