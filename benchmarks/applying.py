"""What `secondkey apply` costs for a large file, and how long it holds up calls: `python -m benchmarks.applying`.

While each `apply` runs on SQLite, another process takes the write lock again and again, and notes its longest wait.
"""

import argparse
import os
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

from benchmarks.stack import WORKSPACE, Stack


def measure(stack: Stack, name: str, **keys: Any) -> None:
    before, longest = sum(os.times()[2:4]), 0.0
    store = sqlite3.connect(stack.folder / "secondkey.sqlite3", timeout=0, isolation_level=None)
    with ThreadPoolExecutor() as threads, closing(store):
        applying, busy_since = threads.submit(stack.apply, **keys), None
        while not applying.done():
            try:
                store.executescript("BEGIN IMMEDIATE; ROLLBACK")
                busy_since = None
            except sqlite3.OperationalError:
                busy_since = busy_since or time.monotonic()
                longest = max(longest, time.monotonic() - busy_since)
            time.sleep(0.005)
        applying.result()
    print(f"{name:10} {sum(os.times()[2:4]) - before:4.1f} s of CPU, writes held up for {longest:.2f} s")


class Unserved(Stack):
    def start_servers(self) -> None:
        pass


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rules", type=int, default=1000)
    parser.add_argument("--members", type=int, default=500)
    options = parser.parse_args()
    members = [{"email": f"u{n}@example.com", "roles": ["reviewer"], "teams": ["ops"]} for n in range(options.members)]
    rules = [
        {"name": f"r{n}", "tools": [f"t{n}"], "when": f"args.amount > {n}", "level": "review", "team": "ops"}
        for n in range(options.rules)
    ]
    members += WORKSPACE["members"]
    with Unserved(embedded=True) as stack:
        measure(stack, "small file")
        measure(stack, "first", members=members, rules=rules)
        measure(stack, "unchanged", members=members, rules=rules)
        measure(stack, "one rule", members=members, rules=[rules[0] | {"when": "args.amount > -1"}, *rules[1:]])
        measure(stack, "every rule", members=members, rules=[each | {"quorum": 2} for each in rules])
        measure(stack, "all gone")


if __name__ == "__main__":
    main()
