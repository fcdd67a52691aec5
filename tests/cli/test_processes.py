"""What only a real process shows: first starts, file modes, ports and exit codes."""

import base64
import os
import socket
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import pytest

from core.errors import SetupError, StoreUnreachable
from core.keys import Kind
from secondkey import startup
from tests.support.api import Api
from tests.support.ports import eventually, free_port

MANAGE = Path(__file__).parents[2] / "manage.py"


def refusal(done):
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("secondkey: "), done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr


def manage(installation, *arguments, **variables):
    command = [sys.executable, MANAGE, *arguments]
    return subprocess.run(command, env=installation.environ | variables, capture_output=True, text=True)


def together(*commands):
    with ThreadPoolExecutor() as threads:
        return [future.result() for future in [threads.submit(command) for command in commands]]


def test_two_first_commands_at_once_make_one_private_installation_that_serves(installation):
    together(installation.apply, lambda: installation.run("migrate"))
    installation.serve()
    agent = installation.api(runner="agent")
    assert agent.ask().url.startswith(installation.url)

    data = installation.folder / "data"
    modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in data.iterdir()}
    assert {"secondkey.sqlite3", "secondkey.sqlite3-wal", *(kind.file.name for kind in Kind)} <= set(modes)
    assert (set(modes.values()), stat.S_IMODE(data.stat().st_mode)) == ({0o600}, 0o700)
    assert agent.token.encode() not in b"".join(file.read_bytes() for file in data.iterdir())

    assert "URLconf" not in Api._http.get(f"{installation.url}/no-such-page").text
    with socket.socket() as probe:  # a server on every interface would answer on any loopback address
        probe.settimeout(1)
        assert probe.connect_ex(("127.0.0.2", installation.port)) != 0

    assert 'default: "review" -> "deny"' in installation.apply(default="deny").stdout
    assert agent.ask().code == "policy_denied"

    busy = refusal(installation.run("serve", "--port", installation.port, check=False))
    assert f"127.0.0.1:{installation.port}: Address already in use. Choose another --port." in busy


def test_manage_py_migrates_and_makes_only_the_keys_that_the_environment_lacks(installation):
    installation.environ["SECONDKEY_ENCRYPTION_KEYS"] = base64.b64encode(os.urandom(32)).decode()
    migrated = manage(installation, "migrate")
    assert migrated.returncode == 0, migrated.stderr
    assert "Applying approvals.0001_initial" in migrated.stdout
    assert (installation.folder / "data/digest.key").exists()
    assert installation.run("token", "list").stdout.startswith("ID")

    del installation.environ["SECONDKEY_ENCRYPTION_KEYS"]
    lost = installation.run("serve", "--port", installation.port, check=False)
    assert "SECONDKEY_ENCRYPTION_KEYS" in refusal(lost)
    assert not (installation.folder / "data/encryption.key").exists()


@pytest.mark.usefixtures("migrated")
def test_a_short_command_imports_no_slow_library_that_it_does_not_use(installation):
    report = installation.run("token", "list", PYTHONPROFILEIMPORTTIME="1").stderr
    packages = {line.rpartition("|")[2].strip().partition(".")[0] for line in report.splitlines()}
    assert "django" in packages
    assert packages & {"celery", "fido2", "psycopg", "redis", "requests", "slack_sdk", "sqlglot", "uvicorn"} == set()


def test_a_new_database_replays_no_migration(installation):
    code = "from django.db.migrations import Migration; del Migration.apply; from secondkey.cli import main; main()"
    assert installation.start("python", "-c", code, "migrate").wait() == 0
    assert installation.log.read_text() == "The database is up to date.\n"


def test_a_misspelt_setting_stops_every_way_of_starting(installation):
    installation.environ["SECONDKEY_DATABSE_URL"] = "postgresql://localhost/secondkey"
    message = "secondkey: SECONDKEY_DATABSE_URL is not a setting. Did you mean SECONDKEY_DATABASE_URL?\n"
    assert refusal(installation.run("serve", "--port", installation.port, check=False)) == message
    assert refusal(manage(installation, "check")) == message
    assert installation.start("celery", "-A", "secondkey", "worker").wait() == 1
    assert installation.log.read_text() == message
    assert not (installation.folder / "data").exists()


def test_celery_without_redis_says_what_it_needs(installation):
    assert installation.start("celery", "-A", "secondkey", "beat").wait() == 1
    assert "Celery needs SECONDKEY_REDIS_URL" in installation.log.read_text()


def test_a_file_that_is_no_database_is_named_and_left_alone(installation):
    file = installation.folder / "notes.txt"
    file.write_text("Not a database. " * 100)
    refused = installation.run("migrate", check=False, SECONDKEY_DATABASE_URL=f"sqlite:///{file}")
    assert f"({file}): file is not a database" in refusal(refused)
    assert file.read_text() == "Not a database. " * 100


def test_an_unreachable_postgresql_is_explained_without_its_password(installation):
    address = f"postgresql://secondkey:hunter2@127.0.0.1:{free_port()}/secondkey"
    message = refusal(installation.run("migrate", check=False, SECONDKEY_DATABASE_URL=address))
    assert "SECONDKEY_DATABASE_URL" in message
    assert "Connection refused" in message
    assert "hunter2" not in message


def test_a_worker_waits_for_a_database_that_is_starting_but_not_for_a_migration(installation, postgres, redis):
    installation.environ |= {"SECONDKEY_DATABASE_URL": postgres.new_database(), "SECONDKEY_REDIS_URL": redis.url}
    postgres.stop()
    try:
        worker = installation.start("celery", "-A", "secondkey", "worker")
        eventually(lambda: "Trying again" in installation.log.read_text() or worker.poll() is not None)
    finally:
        postgres.start()
    assert worker.wait() == 1
    assert "Connection refused" in (said := installation.log.read_text())
    assert said.endswith("secondkey: The database is not up to date. Run `secondkey migrate`.\n")


def test_a_worker_gives_up_on_its_database_after_a_minute(monkeypatch):
    pauses = []
    monkeypatch.setattr(startup, "time", Mock(monotonic=lambda: sum(pauses), sleep=pauses.append))
    monkeypatch.setattr(startup, "prepare", Mock(side_effect=[StoreUnreachable("It is down.")] * 100))
    monkeypatch.setattr(startup, "release_connections", Mock())  # the suite's server shares the pool
    with pytest.raises(SetupError, match="It is down"):
        startup.prepare_patiently()
    assert 60 <= sum(pauses) < 70


@pytest.mark.postgresql
def test_postgresql_is_migrated_only_on_request_and_two_requests_may_overlap(installation, postgres, redis):
    database = postgres.owned_database("unmigrated")  # migrating takes no superuser
    installation.environ |= {"SECONDKEY_DATABASE_URL": database, "SECONDKEY_REDIS_URL": redis.url}
    assert "Run `secondkey migrate`" in refusal(installation.run("serve", "--port", installation.port, check=False))

    migrations = together(*[lambda: installation.run("migrate")] * 2)
    assert [done.stdout for done in migrations] == ["The database is up to date.\n"] * 2
    assert "workspace acme" in installation.apply().stdout
