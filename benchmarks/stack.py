"""The production stack on loopback, in a scratch folder: PostgreSQL, Redis, web processes, a worker and beat."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import psutil
import yaml

from tests.support.ports import eventually, free_port, is_listening
from tests.support.services import PgBouncer, Postgres, Redis

BIN = Path(sys.executable).parent
_SETTINGS = ("SECONDKEY_", "DJANGO_")
REVIEWER = "reviewer@example.com"
WORKSPACE = {
    "workspace": "bench",
    "max_pending_per_run": 100_000,
    "max_pending_per_runner": 100_000,
    "members": [{"email": REVIEWER, "roles": ["admin", "reviewer", "auditor"]}],
    "runners": [{"name": "agent", "tools": ["*"]}],
    "tools": [{"name": "refund", "schema": {"type": "object", "properties": {"amount": {"type": "integer"}}}}],
    "rules": [
        {"name": "small", "tools": ["refund"], "when": "args.amount <= 50", "level": "allow"},
        {"name": "large", "tools": ["refund"], "when": "args.amount > 1000", "level": "review"},
    ],
}


class Stack(ExitStack):
    """PostgreSQL has its default settings, fsync included. `embedded` leaves it out, with Redis and Celery.

    `pooled` puts PgBouncer in front of it, in transaction mode.
    """

    def __init__(
        self, *, workers: int = 2, celery: bool = True, embedded: bool = False, pooled: bool = False, **variables: str
    ) -> None:
        super().__init__()
        self.embedded, self.pooled = embedded, pooled
        self._workers, self._celery, self._variables = workers, celery, variables
        self.processes: list[subprocess.Popen] = []

    def __enter__(self) -> "Stack":
        try:
            self._start()
        except BaseException:
            self.close()
            raise
        return self

    def _start(self) -> None:
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="secondkey-bench-")))
        self.port = free_port()
        self.environ = {name: value for name, value in os.environ.items() if not name.startswith(_SETTINGS)}
        self.environ |= {"SECONDKEY_DATA_DIR": str(self.folder), **self._variables}
        if not self.embedded:
            self.postgres = Postgres(durable=True)
            self.callback(self.postgres.remove)
            self.redis = Redis()
            self.callback(self.redis.stop)
            self.environ |= {"SECONDKEY_DATABASE_URL": self.postgres.url(), "SECONDKEY_REDIS_URL": self.redis.url}
        if self.pooled:
            self.pooler = PgBouncer(self.postgres)
            self.callback(self.pooler.remove)
            self.environ["SECONDKEY_DATABASE_URL"] = self.pooler.url()
        self.migrate()
        self.apply()
        self.runner = self.run("token", "create", "--workspace", "bench", "--runner", "agent")
        self.reviewer = self.run("token", "create", "--workspace", "bench", "--user", REVIEWER)
        self.start_servers()

    def migrate(self) -> None:
        self.run("migrate")

    def start_servers(self) -> None:
        self.web = self.start("secondkey", "serve", "--port", str(self.port), "--workers", str(self._workers))
        if self._celery and not self.embedded:
            self.start_celery()
        eventually(lambda: is_listening(self.port))

    def start_celery(self) -> None:
        self.start("celery", "-A", "secondkey", "--quiet", "worker", "--concurrency", "2")
        self.start("celery", "-A", "secondkey", "--quiet", "beat")

    def apply(self, **keys: object) -> None:
        (self.folder / "workspace.yaml").write_text(yaml.safe_dump(WORKSPACE | keys))
        self.run("apply", "workspace.yaml")

    def run(self, *arguments: str, input: str = "") -> str:
        command = [BIN / "secondkey", *arguments]
        options = {"env": self.environ, "cwd": self.folder, "input": input, "text": True}
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout.strip()

    def start(self, program: str, *arguments: str, **options: Any) -> subprocess.Popen:
        command = [BIN / program, *arguments]
        process = subprocess.Popen(command, env=self.environ, cwd=self.folder, start_new_session=True, **options)
        self.processes.append(process)
        self.callback(kill, process)
        return process

    def cpu_seconds(self) -> dict[str, float]:
        if self.embedded:
            return {"web": _cpu(self.web), "load": sum(os.times()[:2])}
        others = [self.redis.process, *(each for each in self.processes if each is not self.web)]
        return {
            "web": _cpu(self.web),
            "postgres": _cpu(self.postgres.process),
            **({"pgbouncer": _cpu(self.pooler.process)} if self.pooled else {}),
            "celery and redis": sum(map(_cpu, others)),
            "load": sum(os.times()[:2]),
        }


def kill(process: subprocess.Popen) -> None:
    if process.returncode is None:  # once it is reaped, its id may be someone else's
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _cpu(process: subprocess.Popen) -> float:
    root, total = psutil.Process(process.pid), 0.0
    for each in (root, *root.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(each.cpu_times()[:4])
    return total
