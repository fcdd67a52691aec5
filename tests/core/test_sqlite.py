import sqlite3
from contextlib import closing, suppress
from types import SimpleNamespace

import pytest
from django.db import OperationalError, connection, transaction

from core.sqlite import base

pytestmark = pytest.mark.once


def test_a_writer_holds_its_turn_until_its_transaction_ends_however_it_ends(db):
    connection.close()  # so that the first transaction also connects
    after_commit = []
    with transaction.atomic():
        transaction.on_commit(lambda: after_commit.append(base._turn.locked()))
        with transaction.atomic():
            pass
        assert base._turn.locked()
    assert after_commit == [False]

    with suppress(ZeroDivisionError), transaction.atomic():
        raise ZeroDivisionError
    assert not base._turn.locked()

    with transaction.atomic():
        connection.close()
    assert not base._turn.locked()

    def refuse(*_):
        raise OperationalError("database is locked")

    with connection.execute_wrapper(refuse), pytest.raises(OperationalError), transaction.atomic():
        pass
    assert not base._turn.locked()


def test_a_writer_that_has_queued_too_long_goes_on_to_sqlites_own_lock(db, monkeypatch):
    monkeypatch.setattr(base, "_QUEUE_SECONDS", 0)
    with base._turn:
        with transaction.atomic():
            assert connection.connection.in_transaction
        assert base._turn.locked()


def test_a_writer_gets_in_once_another_process_has_committed_and_keeps_its_time_out(db, monkeypatch):
    with closing(sqlite3.connect(connection.settings_dict["NAME"], isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        monkeypatch.setattr(base, "time", SimpleNamespace(monotonic=lambda: 0, sleep=lambda _: other.commit()))
        with transaction.atomic():
            assert (connection.connection.in_transaction, other.in_transaction) == (True, False)
    assert connection.connection.execute("PRAGMA busy_timeout").fetchone() == (20_000,)
