"""Real databases are swapped for older copies, and nobody runs a command."""

import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from tests.support import services, store, stored
from tests.support.ports import eventually


class Scene:
    """Two approved calls, and after the copy is taken, one of them runs and the other is denied."""

    def __init__(self, installation, tool):
        self.installation, self.tool = installation, tool
        self.agent, self.reviewer = installation.set_up("bo")
        self.server = installation.serve()

    def approve(self):
        self.calls = [self.reviewer.approve(self.agent.ask(arguments={"n": n})) for n in range(2)]
        self.tool.calls.clear()

    def go_on(self):
        assert self.agent.execute(self.calls[0], self.tool).status == "succeeded"
        assert self.reviewer.deny(self.calls[1]).status == "denied"

    def stop(self, *, keep_mark=False):
        self.installation.kill(self.server)
        if not keep_mark:
            (self.installation.folder / "data/high-water-mark").unlink()

    def start(self):
        self.server = self.installation.serve()

    def check_nothing_runs_again(self, times=1):
        eventually(lambda: self.agent.read(self.calls[0]).http == 200)
        assert [self.agent.execute(each, self.tool).code for each in self.calls] == ["not_claimable"] * 2
        assert ([self.agent.read(each).status for each in self.calls], len(self.tool.calls)) == (["unknown"] * 2, 1)
        assert len(stored.rows(self.installation, "SELECT 1 FROM audit_event WHERE name = 'store.rewound'")) == times


def copy_sqlite(source, target):
    with closing(sqlite3.connect(source)) as one, closing(sqlite3.connect(target)) as other:
        one.backup(other)


@pytest.mark.once
def test_an_older_sqlite_file_or_data_folder_is_noticed_after_a_restart(migrated, installation, tool, tmp_path):
    scene, data = Scene(installation, tool), installation.folder / "data"
    scene.approve()
    copy_sqlite(data / "secondkey.sqlite3", tmp_path / "copy")
    scene.go_on()
    scene.stop(keep_mark=True)
    copy_sqlite(tmp_path / "copy", data / "secondkey.sqlite3")
    scene.start()
    scene.check_nothing_runs_again()
    doctor = installation.run("doctor", check=False)
    assert (doctor.returncode, "revocations" in doctor.stdout) == (1, True)

    # The whole folder goes back, so its mark does too.
    scene.approve()
    scene.stop(keep_mark=True)
    shutil.copytree(data, tmp_path / "folder")
    scene.start()
    scene.go_on()
    scene.stop(keep_mark=True)
    data.rename(tmp_path / "abandoned")
    (tmp_path / "folder").rename(data)
    scene.start()
    scene.check_nothing_runs_again(times=2)


def as_owner(server, database):
    """The URL of a new, migrated database, for a user who owns all of it and is no superuser."""
    return store.load_schema(server, server.owned_database(database))


@pytest.fixture
def own_postgres():
    server = services.Postgres()
    yield server
    server.remove()


@pytest.mark.postgresql
def test_a_promoted_replica_and_a_loaded_dump_are_noticed_with_no_mark_and_a_restart_is_not(
    own_postgres, elsewhere, tool, tmp_path
):
    server, url = own_postgres, as_owner(own_postgres, "gate")
    scene = Scene(elsewhere(SECONDKEY_DATABASE_URL=url), tool)
    scene.approve()
    replica = tmp_path / "replica"
    backup = [server.bin / "pg_basebackup", "-d", server.url(), "-D", replica, "--checkpoint=fast", "--no-sync"]
    subprocess.run(backup, check=True)
    server.stop()
    server.start()
    eventually(lambda: scene.agent.read(scene.calls[0]).http == 200)
    scene.go_on()

    scene.stop()
    server.stop()
    owner = Path(server.folder).stat().st_uid
    shutil.rmtree(server.folder)
    shutil.move(replica, server.folder)
    (Path(server.folder) / "standby.signal").touch()
    subprocess.run(["chown", "-R", str(owner), server.folder], check=True)
    server.start()
    with psycopg.connect(server.url(), autocommit=True) as connection:
        assert connection.execute("SELECT pg_promote()").fetchone() == (True,)
    scene.start()
    scene.check_nothing_runs_again()

    scene.approve()
    subprocess.run([server.bin / "pg_dump", url, "--clean", "--file", tmp_path / "dump"], check=True)
    scene.go_on()
    scene.stop()
    subprocess.run([server.bin / "psql", url, "--quiet", "--file", tmp_path / "dump"], check=True, capture_output=True)
    scene.start()
    scene.check_nothing_runs_again(times=2)


@pytest.mark.postgresql
def test_a_dump_that_is_loaded_under_a_running_server_is_dealt_with_only_once_it_is_whole(postgres, elsewhere, tool):
    url = as_owner(postgres, "reloaded")
    scene = Scene(elsewhere(SECONDKEY_DATABASE_URL=url), tool)
    scene.approve()
    dump = subprocess.run([postgres.bin / "pg_dump", url, "--clean"], check=True, capture_output=True, text=True).stdout
    scene.go_on()

    # A large audit log takes a while to load. It comes after the requests, and before their runs.
    early, late = dump.split("COPY public.audit_event ")
    psql = [postgres.bin / "psql", url, "--quiet", "--set", "ON_ERROR_STOP=1"]
    with subprocess.Popen(psql, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as loading:
        print(early + "SELECT 'paused';", file=loading.stdin, flush=True)
        next(line for line in loading.stdout if "paused" in line)
        log, seen = scene.installation.log, len(scene.installation.log.read_text())
        eventually(lambda: re.search("still being loaded|went back in time", log.read_text()[seen:]))
        loading.communicate("COPY public.audit_event " + late)
    scene.check_nothing_runs_again()
    assert loading.returncode == 0


@pytest.mark.postgresql
def test_a_server_that_does_not_tell_its_timeline_still_works(postgres, elsewhere, tool):
    url = as_owner(postgres, "reticent")
    with psycopg.connect(postgres.url("reticent"), autocommit=True) as connection:
        connection.execute("REVOKE EXECUTE ON FUNCTION pg_current_wal_lsn FROM PUBLIC")
    scene = Scene(elsewhere(SECONDKEY_DATABASE_URL=url), tool)
    scene.approve()
    scene.go_on()
    assert "high-water marks alone" in scene.installation.log.read_text()
