"""How many bytes the database grows by for each allowed call, by table and index.

    python -m benchmarks.storage CALLS.jsonl [--calls 100000] [--calls-a-second 20] [--store postgresql|sqlite]

The file is the one that `benchmarks.reviews` takes. The hook's own code works out each call's scope and diff. The calls
that the coding starter allows are then stored over and over, in runs as long as the file's, each under a home folder
of its own so that no two are the same. The server's actions run in this process, with no HTTP and no fsync.
PostgreSQL's autovacuum has its default settings, and nothing else vacuums.

Two things add to the figure in real use. The file has no results, so each call gets a stand-in of 47 bytes, where a
hook sends the tool's whole response. And each second that has an event gets a checkpoint, which that second's calls
share: `--calls-a-second 1` shows what a lone agent pays.
"""

import json
import multiprocessing
import os
import secrets
import tempfile
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import count, groupby, islice
from pathlib import Path
from typing import Any
from uuid import uuid4

import django

from benchmarks.reviews import laid_out
from benchmarks.stack import Stack
from secondkey.cli.parser import whole
from secondkey_client._hosts import dialects, diffs
from secondkey_client._hosts.adapter import adapter_for
from tests.support.services import Postgres
from workspaces import starters

STORES = ("postgresql", "sqlite")
RESULT = {"stdout": "ok", "stderr": "", "interrupted": False}
SIZES = {
    "postgresql": """
        SELECT relname, relname, pg_table_size(relid) FROM pg_stat_user_tables
        UNION ALL SELECT relname, indexrelname, pg_table_size(indexrelid) FROM pg_stat_user_indexes""",
    "sqlite": """
        SELECT tbl_name, name, SUM(pgsize) FROM dbstat JOIN sqlite_schema USING (name) GROUP BY name
        UNION ALL SELECT 'free', 'free', freelist_count * page_size FROM pragma_freelist_count, pragma_page_size""",
}


def as_the_hook_sends(calls: list[dict[str, Any]], scratch: Path) -> list[dict[str, Any]]:
    homes = {str(Path(*Path(call["project"]).parts[:3])) for call in calls}
    sent = []
    for each in calls:
        call = laid_out(each, scratch, homes)
        os.environ["CLAUDE_PROJECT_DIR"] = call["project"]
        event = {"hook_event_name": "PreToolUse", "session_id": "session", "tool_use_id": "call", "cwd": call["cwd"]}
        event |= {"tool_name": call["tool"], "tool_input": call["arguments"], "permission_mode": "default"}
        host = adapter_for(dialects.CLAUDE_CODE, event)
        fields = diffs.describe(host).fields
        fields["preconditions"] = fields.get("preconditions", dict)()
        text = json.dumps({"tool": call["tool"], "arguments": call["arguments"], "scope": host.scope(), **fields})
        for home in homes:
            text = text.replace(f"{scratch}{home}", "/home/USER")
        sent.append({"run": call["run"], "text": text})
    return sent


def store(sent: list[dict[str, Any]]) -> Iterator[None]:
    """Store one more allowed call, with its receipt, at each step."""
    from approvals.actions import receipts, runs, submit
    from approvals.content.calls import Call, Context
    from approvals.states import Outcome
    from runs.opening import Opening
    from workspaces.models import Level, Runner
    from workspaces.policy import snapshot

    runner, numbers = Runner.objects.get(), count()

    def open_run() -> Any:
        return runs.start_run(Opening(str(uuid4()), title="Claude Code in project", runtime="claude-code"), by=runner)[
            0
        ]

    def read(text: str) -> tuple[Call, Context]:
        body = json.loads(text.replace("/home/USER", f"/home/u{next(numbers)}"))
        call = Call(body["tool"], body["arguments"], body["scope"], body["preconditions"], from_hook=True)
        return call, Context(reason=body.get("reason"), changes=body.get("changes", []))

    policy, trial = snapshot.current(runner.workspace_id), open_run()
    allowed = [each for each in sent if read(each["text"])[0].judge(policy, trial).level == Level.ALLOW]
    print(f"The starter allows {len(allowed)} of the file's {len(sent)} calls.", flush=True)
    while allowed:
        for _, session in groupby(allowed, lambda each: each["run"]):
            run, twin_group = open_run(), secrets.token_hex(32)
            for each in session:
                ids = {"call_id": f"toolu_{secrets.token_urlsafe(18)}", "claim_id": secrets.token_urlsafe(24)}
                asked = submit.Submission(*read(each["text"]), **ids, twin_group=twin_group, host_seconds=3600)
                done = submit.submit(run, asked, by=runner)
                assert done.grant, each["text"]
                receipts.record(done.request, receipts.Receipt(ids["claim_id"], Outcome.SUCCEEDED, RESULT), by=runner)
                yield


def sizes() -> Counter[tuple[str, str]]:
    """The bytes on disk of each table and each of its indexes."""
    from django.db import connection

    with connection.cursor() as cursor:
        cursor.execute(SIZES[connection.vendor])
        return Counter({(table, name): size for table, name, size in cursor.fetchall()})


def measure(name: str, calls: list[dict[str, Any]], total: int, calls_a_second: int) -> None:
    with ExitStack() as cleanup:
        stack = Stack(embedded=True)
        stack.folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="secondkey-bench-"))).resolve()
        for variable in [each for each in os.environ if each.startswith("SECONDKEY_")]:
            del os.environ[variable]
        os.environ.update(SECONDKEY_DATA_DIR=str(stack.folder), DJANGO_SETTINGS_MODULE="secondkey.settings")
        if name == "postgresql":
            cleanup.callback((postgres := Postgres()).remove)
            os.environ["SECONDKEY_DATABASE_URL"] = postgres.url()
        stack.environ = dict(os.environ)
        stack.migrate()
        stack.run("apply", str(starters.path("coding")))
        django.setup()
        from django.db import connection

        from audit import sealing

        cleanup.callback(connection.close)
        if name == "sqlite":
            connection.cursor().execute("PRAGMA synchronous = OFF")
        steps, before, stored = store(as_the_hook_sends(calls, stack.folder / "disk")), sizes(), 0
        for stored, _ in enumerate(islice(steps, total), 1):
            if stored % calls_a_second == 0 or stored == total:
                sealing.sweep()
            if stored % 10_000 == 0:
                print(f"{stored:,} calls: {(sizes() - before).total() / stored:,.0f} bytes each", flush=True)
        if stored:
            report(name, sizes() - before, stored)


def report(name: str, growth: Counter[tuple[str, str]], stored: int) -> None:
    for (table, part), size in sorted(growth.items(), key=lambda each: (each[0][0], each[0][0] != each[0][1])):
        if size >= stored:
            print(f"{size / stored:8,.0f}  {table if part == table else f'    {part}'}")
    print(f"{name}: {growth.total() / stored:,.0f} bytes for each of {stored:,} allowed calls", flush=True)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--calls", type=whole(1, 10**9), default=100_000, help="default: %(default)s")
    parser.add_argument("--calls-a-second", type=whole(1, 1000), default=20, help="default: %(default)s")
    parser.add_argument("--store", action="append", choices=STORES, help="by default, both")
    options = parser.parse_args()
    calls = [json.loads(line) for line in options.file.read_text().splitlines() if line.strip()]
    for name in options.store or STORES:
        arguments = name, calls, options.calls, options.calls_a_second
        # A process for each, as Django reads its settings once.
        process = multiprocessing.get_context("fork").Process(target=measure, args=arguments)
        process.start()
        process.join()
        if process.exitcode:
            raise SystemExit(process.exitcode)


if __name__ == "__main__":
    main()
