"""Our settings and statements hold on a direct connection, and through PgBouncer in transaction mode."""

from contextlib import nullcontext
from urllib.parse import urlsplit

import psycopg
import pytest
from django.db import OperationalError, connection, connections, transaction

from tests.support import services

pytestmark = pytest.mark.postgresql
SETTINGS = "SELECT current_setting('synchronous_commit'), current_setting('lock_timeout'), current_setting('jit')"


@pytest.fixture(scope="module")
def pgbouncer(postgres):
    pooler = services.PgBouncer(postgres)
    yield pooler
    pooler.remove()


@pytest.fixture(params=["postgres", "pgbouncer"])
def url(request, db):
    return request.getfixturevalue(request.param).new_database()


@pytest.fixture
def connect(url, postgres):
    """Opens one of our connections, to a database with these settings of its operator's."""
    made, address = [], urlsplit(url)

    def open_one(commit_level="off", **settings):
        with psycopg.connect(postgres.url(), autocommit=True) as admin:
            for name, value in {"synchronous_commit": commit_level, **settings}.items():
                admin.execute(f"ALTER DATABASE {address.path[1:]} SET {name} = '{value}'")
        made.append(ours := connection.copy(f"spare-{len(made)}"))
        ours.settings_dict.update(NAME=address.path[1:], PORT=address.port)
        connections[ours.alias] = ours
        ours.ensure_connection()
        return ours

    yield open_one
    for each in made:
        each.close()
        each.close_pool()
        del connections[each.alias]


def by_pipeline(ours, sql):
    return ours.read(sql, [], locks=False)


def by_cursor(ours, sql, kind="cursor"):
    with getattr(ours, kind)() as cursor:
        cursor.execute(sql)
        return list(map(list, cursor.fetchall()))


def by_iterator(ours, sql):
    return by_cursor(ours, sql, "chunked_cursor")


def test_two_connections_never_run_each_others_statements(connect):
    one, two = connect(), connect()
    answers = [by_pipeline(ours, f"SELECT {n}") for ours, n in [(one, 1), (two, 2), (two, 1), (one, 2), (one, 1)]]
    assert answers == [[[1]], [[2]], [[1]], [[2]], [[1]]]


def test_every_statement_has_our_settings_and_no_other_client_gets_them(connect, url):
    ours = connect()
    ours.session.limit(lock_timeout=10_000)
    for send in (by_pipeline, by_cursor, by_iterator):
        for within in (nullcontext, transaction.atomic):
            with within(ours.alias):
                assert [send(ours, SETTINGS) for _ in range(2)] == [[["on", "10s", "off"]]] * 2, (send, within)
            with psycopg.connect(url, autocommit=True) as stranger:
                assert stranger.execute(SETTINGS).fetchone() == ("off", "0", "on")
                assert stranger.execute("SELECT count(*) FROM pg_cursors").fetchone() == (0,)


def test_our_time_zone_is_utc_whatever_the_servers_and_no_other_client_gets_it(connect, url):
    ours = connect(timezone="Asia/Tokyo")
    for send in (by_pipeline, by_cursor):
        assert send(ours, "SHOW timezone") == [["UTC"]]
        with psycopg.connect(url, autocommit=True) as stranger:
            assert stranger.execute("SHOW timezone").fetchone() == ("Asia/Tokyo",)


@pytest.mark.parametrize(("servers", "ours"), [("local", "on"), ("remote_apply", "remote_apply")])
def test_a_weaker_commit_is_raised_and_a_stronger_one_is_kept(connect, servers, ours):
    assert by_cursor(connect(servers), "SHOW synchronous_commit") == [[ours]]


def test_the_operators_planner_settings_and_shorter_time_outs_are_kept(connect):
    ours = connect(random_page_cost=2, jit="on", lock_timeout="3s", statement_timeout="5min")
    ours.session.limit(lock_timeout=10_000, statement_timeout=30_000)
    names = ["random_page_cost", "jit", "plan_cache_mode", "lock_timeout", "statement_timeout"]
    assert [by_cursor(ours, f"SHOW {name}")[0][0] for name in names] == ["2", "on", "force_generic_plan", "3s", "30s"]


def test_the_next_user_of_a_connection_from_the_pool_does_not_inherit_its_time_outs(url):
    address, spare = urlsplit(url), connection.copy("spare")
    spare.settings_dict.update(NAME=address.path[1:], PORT=address.port)
    spare.settings_dict["OPTIONS"]["pool"].update(min_size=1, max_size=1)
    try:
        spare.ensure_connection()
        first = spare.connection
        spare.session.limit(lock_timeout=10_000)
        assert by_cursor(spare, "SHOW lock_timeout") == [["10s"]]
        spare.close()
        assert (by_cursor(spare, "SHOW lock_timeout"), spare.connection) == ([["0"]], first)
    finally:
        spare.close()
        spare.close_pool()


def test_a_time_out_ends_a_statement_outside_a_transaction_too(connect):
    ours = connect()
    ours.session.limit(statement_timeout=100)
    for send in (by_pipeline, by_cursor):
        with pytest.raises(OperationalError, match="statement timeout"):
            send(ours, "SELECT pg_sleep(20)::text")


def test_a_transaction_can_still_choose_its_isolation_as_a_backup_does(connect):
    ours = connect()
    with transaction.atomic(ours.alias), ours.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        assert by_pipeline(ours, "SHOW transaction_isolation") == [["repeatable read"]]
