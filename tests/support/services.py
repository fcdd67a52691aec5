"""Throwaway PostgreSQL, PgBouncer and Redis servers, on loopback."""

import glob
import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
import pytest

from tests.support.ports import eventually, free_port, is_listening


def missing(what):
    """Skip a test for want of a program, except in CI, where everything must run."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is not installed")
    pytest.skip(f"{what} is not installed")


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or missing(names[0])


def postgres_folder():
    candidates = [*sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"), reverse=True), shutil.which("initdb")]
    return next((Path(found).resolve().parent for found in candidates if found), None)


@contextmanager
def frozen(server):
    """SIGSTOP every process of one of these servers, and give them."""
    parent = psutil.Process(server.process.pid)
    stopped = [parent]
    try:
        parent.suspend()
        eventually(lambda: parent.status() == psutil.STATUS_STOPPED)  # from now on it starts no more children
        for child in parent.children():
            with suppress(psutil.NoSuchProcess):
                child.suspend()
                stopped.append(child)
        yield stopped
    finally:
        for process in stopped:
            with suppress(psutil.NoSuchProcess):
                process.resume()


class Postgres:
    def __init__(self, port=None, *, durable=False, replica_of=None):
        self._tuning = [] if durable else ["fsync=off", "full_page_writes=off"]
        self.bin = postgres_folder() or missing("PostgreSQL")
        self.port = port or free_port()
        self.folder = tempfile.mkdtemp(prefix="secondkey-postgres-")
        # PostgreSQL refuses to run as root.
        self._as = {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}
        if self._as:
            shutil.chown(self.folder, "nobody")
        if replica_of:
            fill = [self.bin / "pg_basebackup", "-d", replica_of.url(), "--write-recovery-conf", "--checkpoint=fast"]
        else:
            fill = [self.bin / "initdb", "-U", "secondkey", "-A", "trust", "-E", "UTF8", "--no-locale"]
        subprocess.run([*fill, "-D", self.folder, "--no-sync"], check=True, capture_output=True, **self._as)
        self.start()

    def start(self):
        options = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "max_connections=200"]
        options += self._tuning
        command = [self.bin / "postgres", "-D", self.folder, "-p", str(self.port), *(f"--{each}" for each in options)]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **self._as)
        eventually(self._answers)

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        self.process.wait()

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)

    def url(self, database="postgres"):
        return f"postgresql://secondkey@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The URL of a new, empty database."""
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE template0")
        return self.url(name)

    def owned_database(self, name):
        """The URL of a new, empty database, for a user who owns it and is no superuser."""
        with psycopg.connect(self.url(), autocommit=True) as connection:
            if not connection.execute("SELECT 1 FROM pg_roles WHERE rolname = 'plain'").fetchone():
                connection.execute("CREATE ROLE plain LOGIN")
            connection.execute(f"CREATE DATABASE {name} OWNER plain TEMPLATE template0")
        return self.url(name).replace("secondkey@", "plain@")

    def _answers(self):
        assert self.process.poll() is None, "PostgreSQL exited"
        try:
            psycopg.connect(self.url()).close()
        except psycopg.OperationalError:
            return False
        return True


class Redis:
    def __init__(self, *options):
        """`{port}` in an option stands for the server's port."""
        self._options = options
        self._program = program("redis-server", "valkey-server")
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.start()

    def start(self):
        command = [self._program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        command += [str(each).format(port=self.port) for each in self._options]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=tempfile.gettempdir())
        eventually(lambda: is_listening(self.port))

    def stop(self):
        self.process.kill()
        self.process.wait()


class PgBouncer:
    """In transaction mode, in front of `postgres`, and otherwise with its defaults and these settings."""

    def __init__(self, postgres, **settings):
        self._program = program("pgbouncer", "/usr/sbin/pgbouncer")
        self._postgres, self.port = postgres, free_port()
        self._folder = Path(tempfile.mkdtemp(prefix="secondkey-pgbouncer-"))
        self._folder.chmod(0o755)
        (self._folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=secondkey\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\n" + "".join(f"{name} = {value}\n" for name, value in settings.items())
        )
        self.start()

    def start(self):
        user = {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}  # it refuses to run as root
        self.process = subprocess.Popen([self._program, "--quiet", self._folder / "pgbouncer.ini"], **user)
        eventually(lambda: is_listening(self.port))

    def url(self, database="postgres"):
        return f"postgresql://secondkey@127.0.0.1:{self.port}/{database}"

    def url_for(self, direct_url):
        return self.url(direct_url.rpartition("/")[2])

    def new_database(self):
        return self.url_for(self._postgres.new_database())

    def answers(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url(), autocommit=True) as connection:
            return bool(connection.execute("SELECT 1"))
        return False

    def stop(self):
        self.process.kill()
        self.process.wait()

    def remove(self):
        self.stop()
        shutil.rmtree(self._folder)
