"""Runs the storm, and gathers what everyone saw."""

import itertools
import json
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

import httpx2

from benchmarks.chaos.checks import Kill, Record
from benchmarks.chaos.failover import fail_over
from benchmarks.chaos.fleet import Fleet
from benchmarks.chaos.journal import Journal, Trap
from benchmarks.chaos.losses import Failover
from benchmarks.chaos.reviewers import Reviewers
from benchmarks.stack import BIN
from tests.support.api import Api

# A starred kill waits until a tool is held between its effect and its receipt. The first nine cover every kind that
# all stacks on PostgreSQL have. A freeze is no kill, but counts as one: PostgreSQL is stopped for a while.
_VICTIMS = (
    "runner* worker web* runner* runner redis postgres* beat web runner* "
    "runner web* runner* pooler* runner redis* postgres worker* runner* freeze* web"
)
_OPEN = """
SELECT 'request ' || call_id || ' is ' || status FROM approvals_approvalrequest
WHERE status IN ('pending', 'approved', 'running')
UNION ALL SELECT 'run ' || key || ' has not ended' FROM runs_run WHERE ended_at IS NULL
"""


@dataclass(frozen=True)
class Storm:
    """It goes on until it has made both its calls and its kills."""

    calls: int = 10_000
    kills: int = 100
    # They take at least two runners.
    failovers: int = 0
    runners: int = 3
    threads: int = 6
    grant_seconds: int = 10
    embedded: bool = False
    pooled: bool = False
    # One of the faults in `broken.py`.
    broken: str | None = None

    def run(self, say: Callable[[str], None] = lambda line: None) -> Record:
        started = time.monotonic()
        sizes = {"runners": self.runners, "threads": self.threads, "grant_seconds": self.grant_seconds}
        with Fleet(embedded=self.embedded, pooled=self.pooled, broken=self.broken, **sizes) as fleet:
            try:
                with closing(Reviewers(Api(fleet.proxy.url, fleet.reviewer), fleet.folder)) as reviewers:
                    kills, failovers = self._rage(fleet, reviewers, say)
                    (fleet.folder / "stop").touch()
                    fleet.wait_until(fleet.runners_have_left)
                say("The runners have finished. Checking.")
                for line in fleet.log.read_text().splitlines():
                    if "A request failed" in line:  # the trace of a 500, which would go with the scratch folder
                        say(line)
                return _gather(fleet, self, kills, failovers, started)
            except Exception:
                errors = [entry["error"] for entry in Journal(fleet.folder, "errors").read()]
                print(fleet.log.read_text()[-8000:], *errors[:20], sep="\n", file=sys.stderr)
                raise

    def _rage(
        self, fleet: Fleet, reviewers: Reviewers, say: Callable[[str], None]
    ) -> tuple[list[Kill], list[Failover]]:
        kills, failovers = list[Kill](), list[Failover]()
        progress, turns = _Progress(fleet), Counter[str]()
        victims = (each for each in itertools.cycle(_VICTIMS.split()) if each.rstrip("*") in fleet.sizes)
        for count, victim in enumerate(itertools.islice(victims, self.kills), start=1):
            progress.reach(self.calls * count // (self.kills + 1))
            if count == self.kills // 2 + 1:
                _keep_checkpoint(fleet)
            kind = victim.rstrip("*")
            number = turns[kind] % fleet.sizes[kind]
            turns[kind] += 1
            kill = _strike(fleet, kind, number, hold=victim.endswith("*"))
            say(f"Kill {count}, after {len(progress.calls):,} calls: {kind}" + (", a tool held" if kill.held else ""))
            kills.append(kill)
            while len(failovers) < min(self.failovers, (self.failovers + 1) * count // self.kills):
                failovers.append(fail_over(fleet, reviewers, len(failovers), progress.advance))
                say(f"Failover {len(failovers)}: {len(failovers[-1].rewound_calls):,} calls went back in time")
        progress.reach(self.calls)
        return kills, failovers


class _Progress:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet, self._answers, self._counted = fleet, Journal(fleet.folder, "answers"), 0
        self.calls: set[str] = set()

    def reach(self, target: int) -> None:
        self._count_new_calls()
        while len(self.calls) < target:
            self._fleet.wait_until(self._count_new_calls)

    def advance(self, calls: int) -> None:
        self._count_new_calls()
        self.reach(len(self.calls) + calls)

    def _count_new_calls(self) -> int:
        before, entries = len(self.calls), self._answers.read()
        self.calls.update(entry["call"] for entry in entries[self._counted :])
        self._counted = len(entries)
        return len(self.calls) - before


def _strike(fleet: Fleet, kind: str, number: int, *, hold: bool) -> Kill:
    fleet.wait_until_working(kind, number)
    trap, held = Trap(fleet.folder, number if kind == "runner" else 0), None
    if hold:
        trap.set()
        held = fleet.wait_until(trap.caught)
    fleet.kill(kind, number)
    if hold:
        trap.release()
    fleet.revive(kind, number)
    return Kill(kind, held)


def _keep_checkpoint(fleet: Fleet) -> None:
    """As an auditor would, to see later that the crashes took nothing back."""

    def checkpoint() -> bytes | None:
        with suppress(httpx2.TransportError):
            headers = {"Authorization": f"Bearer {fleet.reviewer}"}
            reply = Api._http.get(f"{fleet.proxy.url}/api/v1/audit/checkpoint", headers=headers)
            return reply.content if reply.status_code == 200 else None
        return None

    (fleet.folder / "earlier.txt").write_bytes(fleet.wait_until(checkpoint))


def _gather(fleet: Fleet, storm: Storm, kills: list[Kill], failovers: list[Failover], started: float) -> Record:
    fleet.wait_for_all("web", "worker", "beat", "redis")
    left_open = _left_open(fleet)
    fleet.run("audit", "export", "export")
    files = ["export/events.jsonl", "--checkpoint", "export/checkpoint.txt", "--key", "export/keys.txt"]
    command = [BIN / "secondkey-client", "verify", *files, "--earlier", "earlier.txt"]
    verified = subprocess.run(command, cwd=fleet.folder, capture_output=True, text=True)
    journals = {name: Journal(fleet.folder, name).read() for name in ("effects", "answers", "decisions", "errors")}
    ended = (Journal(fleet.folder, f"runs-{number}").read() for number in range(storm.runners))
    return Record(
        calls_wanted=storm.calls,
        kills=kills,
        failovers=failovers,
        **journals,
        ended_runs={entry["key"] for entry in itertools.chain(*ended) if entry["ended"]},
        runs=dict(fleet.query("SELECT key, status FROM runs_run")),
        requests=list(_requests(fleet)),
        left_open=left_open,
        events=[json.loads(line) for line in (fleet.folder / "export/events.jsonl").read_bytes().splitlines()],
        verifier_complaint=(verified.stderr.strip() or "It failed.") if verified.returncode else "",
        replies=fleet.proxy.statuses.copy(),
        replies_lost=fleet.proxy.lost,
        seconds=time.monotonic() - started,
        total=_total(fleet),  # last, as it makes a call of its own
    )


def _total(fleet: Fleet) -> int:
    agent, reviewer = (Api(f"http://127.0.0.1:{fleet.ports[0]}", token) for token in (fleet.runner, fleet.reviewer))

    def told() -> Any:
        run = agent.open_run("over the limit")
        denied = agent.submit(run, arguments={"amount": 10**13}, call_id="1") if run.http != 503 else run
        return denied.http != 503 and reviewer.read(denied).get("remembered")

    return int(fleet.wait_until(told)[0]["used"])


def _left_open(fleet: Fleet) -> list[str]:
    """What the sweeps have not closed, a minute after the last runner left."""
    stop_at = time.monotonic() + 60
    while (rows := fleet.query(_OPEN)) and time.monotonic() < stop_at:
        time.sleep(0.2)
    return [text for (text,) in rows]


def _requests(fleet: Fleet) -> Iterator[dict[str, Any]]:
    api, address = Api(f"http://127.0.0.1:{fleet.ports[0]}", fleet.runner), "/approvals"

    def next_page() -> Any:
        page = api.get(address)
        return page.http != 503 and page  # a pool may still hold connections to a database that was killed

    while address:
        page = fleet.wait_until(next_page)
        yield from page.results
        address = page.next
