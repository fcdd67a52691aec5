"""If an upgrade of Django changes something undocumented that we use, one of these says what."""

import inspect
import threading

import pytest
from django.contrib.sessions.backends.db import SessionStore
from django.db import connection, connections, transaction
from django.db.backends.postgresql.base import DatabaseWrapper as DjangoBackend
from django.db.models import F
from django.db.utils import ConnectionHandler

from approvals.models import ApprovalRequest
from approvals.models.content import blob_by_id
from core import django_internals
from core.postgres.base import DatabaseWrapper
from runs.models import Run


def compiled_results(queryset):
    query = django_internals.compile_query(queryset)
    with connection.cursor() as cursor:
        cursor.execute(query.sql, query.parameters)
        return query.results(list(map(list, cursor.fetchall())), connection)


def state(row):
    return {**vars(row), "_state": (row._state.adding, row._state.db)}


def test_a_compiled_query_gives_the_instances_that_the_orm_gives(acme):
    acme.agent.ask()
    requests = ApprovalRequest.objects.all()
    for queryset in (requests, requests.only("status"), requests.annotate(opened=F("run__created_at"))):
        assert list(map(state, compiled_results(queryset))) == [state(queryset.get())]


def test_a_compiled_query_gives_the_tuples_and_values_that_the_orm_gives(acme):
    acme.agent.ask()
    requests = ApprovalRequest.objects.annotate(opened=F("run__created_at"))
    for queryset in (requests.values_list("opened", "rules", "id"), requests.values_list("due_at", flat=True)):
        assert compiled_results(queryset) == [queryset.get()]


def test_a_compiled_query_knows_whether_it_locks(db):
    with transaction.atomic():
        locks = [
            django_internals.compile_query(each).locks for each in (Run.objects.all(), Run.objects.select_for_update())
        ]
    assert locks == [False, True]


def test_a_row_that_is_marked_as_stored_is_like_one_that_was_loaded(acme):
    loaded, new = Run.objects.get(pk=acme.agent.open_run().id), Run()
    assert (django_internals.is_stored(loaded), django_internals.is_stored(new)) == (True, False)
    django_internals.mark_stored(new)
    assert state(new)["_state"] == state(loaded)["_state"]


def test_a_related_row_that_was_forgotten_is_loaded_again(acme):
    request = ApprovalRequest.objects.get(pk=acme.agent.ask().id)
    loaded = request.content
    assert request.content is loaded
    django_internals.forget_related(request, "content")
    assert request.content is not loaded


def test_a_foreign_key_to_a_blob_is_followed_with_the_prepared_query(acme, monkeypatch):
    request, asked = ApprovalRequest.objects.get(pk=acme.agent.ask().id), []
    call = type(blob_by_id).__call__
    monkeypatch.setattr(type(blob_by_id), "__call__", lambda query, pk: asked.append(query) or call(query, pk))
    assert (request.content.pk, asked) == (request.content_id, [blob_by_id])


@pytest.mark.once
def test_a_session_whose_key_was_forgotten_has_none():
    session = SessionStore("a-made-up-cookie")
    assert session.session_key
    django_internals.forget_session_key(session)
    assert session.session_key is None


@pytest.mark.once
def test_django_keeps_its_connections_in_the_thread_local_that_we_give_it(monkeypatch):
    handler = ConnectionHandler(connections.settings)
    monkeypatch.setattr(django_internals, "connections", handler)
    django_internals.keep_connections_in_thread_locals()
    made = handler["default"]
    assert [vars(each) for each in vars(handler).values() if type(each) is threading.local] == [{"default": made}]


@pytest.mark.once
@pytest.mark.parametrize(
    "name",
    [
        "chunked_cursor",
        "close_if_unusable_or_obsolete",
        "commit",
        "create_cursor",
        "get_new_connection",
        "rollback",
        "savepoint_rollback",
        "set_autocommit",
    ],
)
def test_our_backend_overrides_a_method_that_djangos_has(name):
    ours, djangos = vars(DatabaseWrapper)[name], getattr(DjangoBackend, name)
    assert list(inspect.signature(ours).parameters) == list(inspect.signature(djangos).parameters)
