"""The stack's processes and the runners, each of which can be killed and started again."""

import json
import sqlite3
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import httpx2
import psutil
import psycopg

from benchmarks.chaos import plan
from benchmarks.chaos.journal import Journal
from benchmarks.chaos.proxy import Proxy
from benchmarks.stack import Stack, kill
from tests.support import typescript
from tests.support.api import Api
from tests.support.ports import eventually, free_port
from tests.support.services import frozen

ROOT = Path(__file__).parents[2]
# Only stops a storm that would hang.
PATIENCE_SECONDS = 180
# Long enough for the servers to give up, and so to leave commits in doubt.
FREEZE_SECONDS = 9


class Fleet(Stack):
    """A process is named by its kind and a number, as in ("web", 1)."""

    def __init__(
        self, *, embedded: bool, pooled: bool, broken: str | None, runners: int, threads: int, grant_seconds: int
    ) -> None:
        # Built first: during a slow install, the other runners would be making calls that nobody reviews.
        self._typescript_runner = typescript.program("test/storm-runner") if runners > 1 else []
        super().__init__(embedded=embedded, pooled=pooled, PYTHONPATH=str(ROOT))
        self._broken, self._threads, self._grant_seconds = broken, threads, grant_seconds
        others = {"web": 1} if embedded else {"web": 2, "worker": 1, "beat": 1, "redis": 1, "postgres": 1, "freeze": 1}
        self.sizes = {"runner": runners, **others, **({"pooler": 1} if pooled else {})}
        self._running: dict[tuple[str, int], subprocess.Popen] = {}
        self._started_at: dict[tuple[str, int], float] = {}

    def apply(self, **keys: object) -> None:
        super().apply(rules=plan.RULES, review_seconds=3600, execution_seconds=self._grant_seconds, **keys)

    def start_servers(self) -> None:
        self.log = self.folder / "processes.log"
        self._output = self.enter_context(self.log.open("a"))
        self._answers = Journal(self.folder, "answers")
        self.ports = [free_port() for _ in range(self.sizes["web"])]
        self.proxy = self.enter_context(closing(Proxy(self.ports)))
        self._start_all("web", "worker", "beat")
        self.wait_for_all("web")
        self.environ["SECONDKEY_TOKEN"] = self.runner
        self._start_all("runner")

    def wait_until(self, check: Any) -> Any:
        """Poll, and fail at once if a process has died that the storm did not kill."""

        def checked() -> Any:
            for (kind, number), process in self._running.items():
                assert process.poll() in (None, 0), f"{kind} {number} exited by itself, with {process.returncode}"
            return check()

        checked.__name__ = check.__name__
        return eventually(checked, seconds=PATIENCE_SECONDS)

    def wait_for_all(self, *kinds: str) -> None:
        for kind, number in self._named(kinds):
            self.wait_until_working(kind, number)

    def wait_until_working(self, kind: str, number: int) -> None:
        """Killing a process that is still starting would prove little."""
        since = self._started_at.get((kind, number), 0)

        def web_answers() -> bool:
            with suppress(httpx2.TransportError):
                return Api._http.get(f"http://127.0.0.1:{self.ports[number]}/healthz").status_code == 200
            return False

        def runner_has_an_answer() -> bool:
            latest = (entry for entry in reversed(self._answers.read()) if entry["call"].startswith(f"{number}."))
            return next(latest, {"at": 0})["at"] > since

        def sweeps_have_passed() -> bool:
            return any(at.timestamp() > since for (at,) in self.query("SELECT passed_at FROM approvals_sweeperclock"))

        if kind in (
            "postgres",
            "pooler",
            "freeze",
        ):  # a web process that starts without its database exits, and says why
            self.wait_for_all("web", "worker")
        else:
            self.wait_until({"web": web_answers, "runner": runner_has_an_answer}.get(kind, sweeps_have_passed))

    def runners_have_left(self) -> bool:
        return all(self._running["runner", number].poll() == 0 for number in range(self.sizes["runner"]))

    def kill(self, kind: str, number: int) -> None:
        if kind == "postgres":
            self._kill_postgres()
        elif kind == "freeze":
            with frozen(self.postgres):
                time.sleep(FREEZE_SECONDS)
        elif kind in ("redis", "pooler"):
            getattr(self, kind).stop()
        else:
            kill(self._running.pop((kind, number)))

    def revive(self, kind: str, number: int) -> None:
        if kind in ("postgres", "redis", "pooler"):
            getattr(self, kind).start()
            if self.pooled and kind != "redis":  # PgBouncer refuses clients for a while after its server was down
                self.wait_until(self.pooler.answers)
        elif kind != "freeze":
            command = self._command(kind, number)
            streams = {"stdin": subprocess.PIPE, "stdout": self._output, "stderr": self._output}
            self._running[kind, number] = self.start(*command, **streams)
        self._started_at[kind, number] = time.time()

    def query(self, sql: str) -> list[Any]:
        """Straight from the database: a read through the API would settle what is overdue."""
        store = (
            sqlite3.connect(self.folder / "secondkey.sqlite3")
            if self.embedded
            else psycopg.connect(self.postgres.url())
        )
        with closing(store):
            return store.execute(sql).fetchall()

    def _start_all(self, *kinds: str) -> None:
        for kind, number in self._named(kinds):
            self.revive(kind, number)

    def _named(self, kinds: tuple[str, ...]) -> list[tuple[str, int]]:
        return [(kind, number) for kind in kinds for number in range(self.sizes.get(kind, 0))]

    def _command(self, kind: str, number: int) -> list[str]:
        if kind == "runner" and number % 2:  # every second runner uses the TypeScript client
            settings = {"runner": number, "tasks": self._threads, "url": self.proxy.url, **plan.for_typescript()}
            return [*self._typescript_runner, json.dumps(settings)]
        if kind == "runner":
            return ["python", "-m", "benchmarks.chaos.runner", ".", str(number), str(self._threads), self.proxy.url]
        fault = ["python", "-m", "benchmarks.chaos.broken", self._broken] if self._broken else []
        if kind == "web":
            return [*fault, "secondkey", "serve", "--port", str(self.ports[number]), "--workers", "1"]
        options = ["--concurrency", "1"] if kind == "worker" else []
        return [*fault, "celery", "-A", "secondkey", "--quiet", kind, *options]

    def _kill_postgres(self) -> None:
        """Every process at once, so that none can write a checkpoint."""
        postmaster = psutil.Process(self.postgres.process.pid)
        postmaster.suspend()
        eventually(lambda: postmaster.status() == psutil.STATUS_STOPPED)
        children = postmaster.children()
        for process in (*children, postmaster):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.postgres.process.wait()
        eventually(lambda: all(map(_is_dead, children)))
        command = [self.postgres.bin / "pg_controldata", self.postgres.folder]
        control = subprocess.run(command, env={"LC_ALL": "C"}, capture_output=True, text=True, check=True).stdout
        assert "in production" in control, "PostgreSQL shut down cleanly, so it would skip crash recovery"


def _is_dead(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True
