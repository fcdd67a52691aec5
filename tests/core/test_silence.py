"""A server or pooler that stops answering ends every wait, and service returns with it. Slow work is left alone."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import psutil
import pytest
from django.db import OperationalError, connection, connections, transaction
from psycopg.errors import ConnectionTimeout

from approvals import sweeps
from core.postgres.silence import Probe
from tests.support import services
from tests.support.api import Api
from tests.support.gate import approved, stored
from tests.support.pooling import through_pgbouncer
from tests.support.ports import eventually, free_port

pytestmark = pytest.mark.postgresql
UNAVAILABLE = (503, "unavailable")
MORE_THAN_A_SOCKET_HOLDS = bytes(16 * 2**20)


def by_cursor(sql="SELECT 1", parameters=None):
    with connection.cursor() as cursor:
        return cursor.execute(sql, parameters).fetchall()


def by_pipeline(sql="SELECT 1", parameters=()):
    return connection.read(sql, parameters, locks=False)


def fetching(freeze):
    with transaction.atomic(), connection.chunked_cursor() as cursor:
        cursor.execute("SELECT generate_series(1, 10)")
        freeze()
        cursor.fetchmany(2)


def committing(freeze, send):
    with transaction.atomic():
        send()
        freeze()


def checking_out(freeze):
    freeze()
    connection.close()  # only now, or another thread could take it, and leave the pool with none to check
    by_cursor()


# Each calls `freeze` at the point where the server is to stop.
STALLS = {
    "cursor": lambda freeze: (freeze(), by_cursor()),
    "pipeline": lambda freeze: (by_pipeline(), freeze(), by_pipeline()),
    "preparing": lambda freeze: (freeze(), by_pipeline("SELECT 'never sent before'")),
    "beginning": lambda freeze: (freeze(), transaction.atomic(by_cursor)()),
    "large write": lambda freeze: (
        by_pipeline("SELECT length(%s::bytea)", [b""]),
        freeze(),
        by_pipeline("SELECT length(%s::bytea)", [MORE_THAN_A_SOCKET_HOLDS]),
    ),
    "large write by cursor": lambda freeze: (freeze(), by_cursor("SELECT length(%s)", [MORE_THAN_A_SOCKET_HOLDS])),
    "server-side cursor": fetching,
    "commit": lambda freeze: committing(freeze, by_cursor),
    "commit with writes": lambda freeze: committing(freeze, lambda: (by_pipeline(), connection.write("SELECT 1", ()))),
    "pool's check": checking_out,
}


def outcome(work, *arguments):
    try:
        connection.ensure_connection()
        return work(*arguments)
    except OperationalError as error:
        return error
    finally:
        connection.close()


def is_back():
    return outcome(by_cursor) == [(1,)]


@pytest.mark.parametrize(("is_pooled", "stops"), [(False, "server"), (True, "server"), (True, "pooler")])
def test_every_kind_of_wait_ends_and_new_work_fails_without_waiting_until_it_answers(postgres, db, is_pooled, stops):
    ready, has_stopped = threading.Barrier(len(STALLS) + 2), threading.Event()

    def freeze():
        ready.wait(60)
        has_stopped.wait(60)

    def outwait():
        connection.wait_for_answers(None)
        freeze()
        return by_cursor()

    with through_pgbouncer(postgres) if is_pooled else nullcontext() as pooler, ThreadPoolExecutor(12) as threads:
        stalled = {name: threads.submit(outcome, stall, freeze) for name, stall in STALLS.items()}
        patient = threads.submit(outcome, outwait)
        connection.close()
        ready.wait(60)
        with services.frozen(pooler if stops == "pooler" else postgres):
            has_stopped.set()
            for name, future in stalled.items():
                assert "not answer" in str(future.result(60)), name
            eventually(lambda: str(outcome(by_cursor)) == "PostgreSQL does not answer.")
        assert patient.result(60) == [(1,)]
        eventually(is_back)


def test_every_door_says_so_and_a_claim_in_doubt_is_safe_to_repeat(acme, postgres, installation, monkeypatch):
    request, waited_for, may_commit = approved(acme), acme.agent.ask(), threading.Event()
    at_commit, commit = threading.Event(), type(connections["default"]).commit

    def pause_before_commit(self):
        at_commit.set()
        may_commit.wait(60)
        commit(self)

    def claim():
        return acme.agent.claim(request, "in doubt")

    def page(path):
        return Api._http.get(acme.agent.url + path, headers={"Cookie": "secondkey_session=" + "s" * 32}).status_code

    with ThreadPoolExecutor(50) as threads, monkeypatch.context() as patch:
        patch.setattr(type(connections["default"]), "commit", pause_before_commit)
        in_doubt = threads.submit(claim)
        assert at_commit.wait(60)
        with services.frozen(postgres):
            may_commit.set()
            doctor = threads.submit(installation.run, "doctor", check=False, SECONDKEY_DATABASE_URL=postgres.url())
            queued = [threads.submit(acme.agent.read, waited_for, wait=30) for _ in range(40)]
            pages = [threads.submit(page, path) for path in ("/", "/accounts/login/", "/readyz", "/healthz")]
            with pytest.raises(OperationalError):
                sweeps.run_pass()
            connection.close()
            assert {each.result().problem for each in [in_doubt, *queued]} == {UNAVAILABLE}
            assert [each.result() for each in pages] == [503, 503, 503, 200]
            assert (doctor.result().returncode, "timeout expired" in doctor.result().stdout) == (1, True)
    eventually(is_back)
    assert eventually(lambda: claim().get("grant"))["arguments"] == {"amount": 120}
    assert (stored(request), acme.event_names(request).count("approval.running")) == (["running"], 1)
    assert acme.agent.claim(request).code == "not_claimable"


def test_a_slow_statement_on_a_server_that_answers_is_left_alone(db):
    with ThreadPoolExecutor(2) as threads:
        slow = [threads.submit(outcome, send, "SELECT 1 FROM pg_sleep(2.5)") for send in (by_cursor, by_pipeline)]
        assert [each.result()[0][0] for each in slow] == [1, 1]


def test_one_stuck_session_is_given_up_on_at_its_own_limit(postgres, db):
    def stuck():
        session = psutil.Process(connection.connection.info.backend_pid)
        assert session.ppid() == postgres.process.pid
        connection.wait_for_answers(1)
        session.suspend()
        try:
            by_pipeline()
        finally:
            session.resume()

    with ThreadPoolExecutor(1) as thread:
        assert "may still take effect" in str(thread.submit(outcome, stuck).result())
    assert is_back()


def test_a_server_that_is_down_refuses_later_callers_at_once_until_it_is_back(postgres, db):
    with through_pgbouncer(postgres) as pooler:
        connection.close()
        pooler.stop()
        assert "No connection" in str(outcome(by_cursor))
        assert "refused" in str(outcome(by_cursor))
        pooler.start()
        eventually(is_back)


def test_a_host_with_several_addresses_is_frozen_if_one_is_silent_and_none_answers(postgres, db):
    """Even `localhost` has two."""

    def ask(*ports):
        addresses = {"host": ",".join(["127.0.0.1"] * len(ports)), "port": ",".join(map(str, ports))}
        return Probe(connection.pool, connection.get_connection_params() | addresses | {"connect_timeout": 2}).ask()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        silent = listener.getsockname()[1]
        assert isinstance(ask(silent, free_port()), ConnectionTimeout)
        assert ask(silent, postgres.port) is None
