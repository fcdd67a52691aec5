"""Seals, exports and verifies a large audit log, at two sizes.

    python benchmarks/audit_log.py [--events 1000000]

Each step is the real command in a process of its own, on a fresh SQLite installation. It exits 1 if an export or a
verification takes more than 200 MB or two minutes, or if ten times the events cost more than 15 times the CPU time.
"""

import os
import subprocess
import sys
import tempfile
import time
from argparse import SUPPRESS, ArgumentParser
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

BIN = Path(sys.executable).parent
MOST_MB, MOST_SECONDS, MOST_GROWTH = 200, 120, 15
VERIFY = ["verify", "out/events.jsonl", "--checkpoint", "out/checkpoint.txt", "--key", "out/keys.txt"]
STEPS = {
    "seal": [BIN / "secondkey", "audit", "checkpoint"],
    "export JSON Lines": [BIN / "secondkey", "audit", "export", "out"],
    "verify": [BIN / "secondkey-client", *VERIFY],
    "export CSV": [BIN / "secondkey", "audit", "events", "--format", "csv"],
}


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    megabytes: float


def fill(count: int) -> None:
    """Store the five events of a reviewed call over and over, as the server writes them."""
    import django

    django.setup()
    from django.db import transaction

    from audit import events
    from workspaces.models import Workspace

    workspace = Workspace.objects.get().id
    runner, person = events.Actor("runner", "billing-agent"), events.Actor("person", "bo@example.com")
    rule = {"name": "large-refunds", "tools": ["refund"], "when": "args.amount > 1000", "level": "review", "quorum": 1}
    for start in range(0, count, 5000):
        batch = []
        while len(batch) < min(5000, count - start):
            ids = {"workspace_id": workspace, "run_id": uuid4(), "approval_id": uuid4()}
            call = {"tool": "refund", "digest": os.urandom(32).hex()}
            asked = {"tool": "refund", "call_id": uuid4().hex, "attempt": 1, **call, "level": "review", "rules": [rule]}
            asked |= {"repeats": None, "preview_hash": os.urandom(32).hex(), "expires_at": "2030-01-31T12:00:00Z"}
            ended = {"outcome": "succeeded", "result": os.urandom(32).hex(), "result_omitted": False}
            batch += [
                events.build("approval.requested", asked, by=runner, **ids),
                events.build("vote.cast", call | {"decision": "approve", "reason": "Checked."}, by=person, **ids),
                events.build("approval.approved", call | {"approvers": [person.name]}, by=person, **ids),
                events.build("approval.running", call | {"finish_by": "2030-01-31T12:00:00Z"}, by=runner, **ids),
                events.build("approval.succeeded", call | ended, by=runner, **ids),
            ]
        with transaction.atomic():
            events.store(batch)


def measure(command: list[str | Path], folder: Path) -> Cost:
    environ = {name: value for name, value in os.environ.items() if not name.startswith("SECONDKEY_")}
    environ |= {"SECONDKEY_DATA_DIR": str(folder / "data"), "DJANGO_SETTINGS_MODULE": "secondkey.settings"}
    started = time.monotonic()
    process = subprocess.Popen(command, cwd=folder, env=environ, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(map(str, command))} failed.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(time.monotonic() - started, usage.ru_utime + usage.ru_stime, peak / 1e6)


def run(count: int) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory(prefix="secondkey-benchmark-") as name:
        folder, costs = Path(name), {}
        (folder / "workspace.yaml").write_text("workspace: benchmark\n")
        measure([BIN / "secondkey", "apply", "workspace.yaml"], folder)
        measure([sys.executable, Path(__file__).resolve(), "--fill", str(count)], folder)
        for step, command in STEPS.items():
            cost = costs[step] = measure(command, folder)
            figures = f"{cost.wall:6.1f} s wall {cost.cpu:6.1f} s CPU {cost.megabytes:5.0f} MB"
            print(f"{count:>10,} events  {step:18} {figures}", flush=True)
        print(f"The export is {(folder / 'out/events.jsonl').stat().st_size / 1e6:,.0f} MB.", flush=True)
        return costs


def main() -> int:
    parser = ArgumentParser(description="Seals, exports and verifies a large audit log.")
    parser.add_argument("--events", type=int, default=1_000_000, help="the larger size (default: %(default)s)")
    parser.add_argument("--fill", type=int, help=SUPPRESS)
    options = parser.parse_args()
    if options.fill is not None:
        fill(options.fill)
        return 0
    small, large = run(options.events // 10), run(options.events)
    missed = False
    for step, cost in large.items():
        growth = cost.cpu / small[step].cpu
        too_costly = step != "seal" and (cost.megabytes > MOST_MB or cost.wall > MOST_SECONDS)
        verdict = "MISSED" if too_costly or growth > MOST_GROWTH else "ok"
        missed |= verdict != "ok"
        print(f"{step:18} ten times the events took {growth:4.1f} times the CPU time  {verdict}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
