import sqlite3
from uuid import uuid4

import pytest
from django.db import connection, connections, transaction

from audit import events
from audit.models import Event
from core import clock, statements
from core.errors import SetupError
from runs.models import Run
from secondkey import environment
from tests.support.ports import eventually


def new_events(workspace, count):
    return [
        events.build("run.opened", {}, workspace_id=workspace.id, by=events.CLOCK, at=clock.now(), run_id=None)
        for _ in range(count)
    ]


def numbers_as_stored(rows):
    stored = dict(Event.objects.values_list("id", "position"))
    return [stored[row.id] for row in rows]


def test_rows_stored_in_several_batches_each_learn_their_own_number(acme):
    rows = new_events(acme.workspace, 145)
    statements.insert(rows, numbered=True)
    assert [row.pk for row in rows] == numbers_as_stored(rows)


@pytest.mark.once
def test_a_sqlite_without_returning_is_refused_at_start_up(monkeypatch):
    monkeypatch.delenv("SECONDKEY_DATABASE_URL", raising=False)
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(SetupError, match=r"needs 3\.35 or later"):
        environment.database(pool_size=1)


@pytest.mark.parametrize(
    ("build", "problem"),
    [
        (lambda key: Run.objects.filter(key=key).select_related("runner"), "select_related"),
        (lambda key: Run.objects.filter(key=key).prefetch_related("runner"), "prefetch_related"),
        (lambda key: Run.objects.filter(key=key).values("id"), r"values\(\)"),
        (lambda key: Run.objects.filter(key=key).values_list("id", named=True), "named tuples"),
        (lambda key: Run.objects.filter(key=key, created_at__lt=clock.now()), "a value that changes"),
        (lambda key: Run.objects.filter(key=key, pk=uuid4()), "a value that changes"),
        (lambda key: Run.objects.filter(key=f"run-{key}"), "cannot format"),
    ],
)
def test_a_query_that_cannot_be_prepared_correctly_raises(db, build, problem):
    with pytest.raises(TypeError, match=problem):
        statements.prepared(build)("one")


@pytest.mark.parametrize(("values", "named"), [([None], {}), ([], {"key": "one"}), (["one", "two"], {})])
def test_a_prepared_query_refuses_values_that_it_would_misread(db, values, named):
    with pytest.raises(TypeError, match=r"by position|cannot take None"):
        statements.prepared(lambda key: Run.objects.filter(key=key))(*values, **named)


def test_updating_a_row_that_is_not_stored_is_an_error(db):
    with pytest.raises(RuntimeError, match="is not stored"):
        statements.update(Run(attempt=2), ["attempt"])


@pytest.mark.postgresql
def test_service_goes_on_after_postgresql_drops_every_connection(acme, tool):
    request = acme.agent.ask()
    others = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database()"
    with connection.cursor() as cursor:
        assert cursor.execute(f"{others} AND pid <> pg_backend_pid()").fetchall()
    eventually(lambda: acme.bo.approve(request).http == 200)
    eventually(lambda: acme.agent.claim(request).http == 200)
    assert acme.event_names(request) == ["approval.requested", "vote.cast", "approval.approved", "approval.running"]


@pytest.mark.postgresql
def test_a_pool_full_of_dead_connections_gives_a_working_one_at_the_first_attempt(postgres, db):
    database = postgres.new_database().rpartition("/")[2]
    pooled = type(connections["default"])(connection.settings_dict | {"NAME": database}, alias=database)
    try:
        pooled.pool.open()
        for each in [pooled.pool.getconn(timeout=60) for _ in range(10)]:
            pooled.pool.putconn(each)
        with connection.cursor() as cursor:
            kill = "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE datname = %s"
            assert len(cursor.execute(kill, [database]).fetchall()) >= 10
        with pooled.cursor() as cursor:
            assert cursor.execute("SELECT 1").fetchall() == [(1,)]
    finally:
        pooled.close()
        pooled.close_pool()


@pytest.mark.postgresql
def test_a_request_gives_up_on_a_lock_that_is_never_released(acme):
    request, bo = acme.agent.ask(), acme.bo
    with transaction.atomic():
        list(Run.objects.select_for_update().filter(pk=request.run))
        assert bo.approve(request).problem == (503, "unavailable")
    assert acme.bo.approve(request).status == "approved"
