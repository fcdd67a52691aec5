import shutil
from pathlib import Path

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from secondkey.operations import readiness


@pytest.fixture
def probe(db, monkeypatch):
    monkeypatch.setattr(readiness, "TRUSTED_SECONDS", 0)
    readiness.doubt()
    yield lambda: Client(SERVER_NAME="localhost").get("/readyz").status_code
    readiness.doubt()


def test_frequent_probes_share_one_write(probe, monkeypatch):
    monkeypatch.setattr(readiness, "TRUSTED_SECONDS", 600)
    with CaptureQueriesContext(connection) as queries:
        assert [probe() for _ in range(20)] == [200] * 20
    assert sum(query["sql"].startswith("UPDATE") for query in queries) == 1


@pytest.mark.once
def test_a_disk_with_no_room_for_a_call_is_not_ready_though_a_write_in_place_works(probe, monkeypatch):
    real = shutil.disk_usage
    assert probe() == 200
    monkeypatch.setattr(shutil, "disk_usage", lambda path: real(path)._replace(free=4096))
    assert probe() == 503


@pytest.mark.postgresql
def test_a_postgresql_that_can_make_no_new_file_is_not_ready_until_it_can(probe, postgres):
    assert probe() == 200
    (scratch := Path(postgres.folder, "base/pgsql_tmp")).chmod(0o500)
    try:
        assert probe() == 503
    finally:
        scratch.chmod(0o700)
    assert probe() == 200


@pytest.mark.postgresql
@pytest.mark.parametrize(
    ("setting", "status"), [("default_transaction_read_only = on", 503), ("temp_file_limit = 0", 200)]
)
def test_a_read_only_postgresql_is_not_ready_and_one_that_forbids_temporary_files_is(probe, setting, status):
    with connection.cursor() as cursor:
        cursor.execute(f"SET {setting}")
    try:
        assert probe() == status
    finally:
        connection.connection.close()  # so that the pool does not hand the setting on
        connection.close()
