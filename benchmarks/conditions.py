"""What many conditions cost on one large call, against one condition: `python -m benchmarks.conditions`.

Each figure is the processor time of a whole submission, in the web process and its sandbox.
"""

import argparse
import asyncio
import itertools
from statistics import median
from typing import Any

from benchmarks.stack import Stack
from benchmarks.wire import Connection

TEXT = {"text": "Lörem ipsum dolor sit amet. " * 34_000, "amount": 5}
ROWS = {"rows": [{"id": n, "name": f"row {n}"} for n in range(32_000)]}
# A condition, with `{n}` for its number, and the arguments that it is asked about.
CASES = {
    "unread": ("args.amount == 1{n}", TEXT),
    "equal": ("args.text == 'x{n}'", TEXT),
    "lower": ("args.text.lowerAscii().startsWith('x{n}')", TEXT),
    "matches": ("args.text.matches('secret-{n}')", TEXT),
    "rows": ("size(args.rows) == {n}", ROWS),
    "member": ("'x{n}' in args.ids", {"ids": [f"id{n}" for n in range(90_000)]}),
    "within": ("within(args.path, '/x{n}')", {"path": "/a" * 500_000}),
    "shell": ("shell(args.command).runs('tool{n}')", {"command": "cat notes.txt; " * 1000}),
    "sql": ("'t{n}' in sql(args.query, 'postgres').tables", {"query": "select a from b; " * 2000}),
    "emails": ("size(emails(args.to)) == {n}", {"to": [f"u{n}@example.com" for n in range(40_000)]}),
}


def new(arguments: dict[str, Any], number: int) -> dict[str, Any]:
    """With texts that no cache has seen."""
    return {name: each + " " * number if isinstance(each, str) else each for name, each in arguments.items()}


async def measure(stack: Stack, case: str, turns: int) -> list[float]:
    link, seconds = Connection(stack.port, stack.runner), {"one": [], "many": []}
    run = await link.post("/runs", key=case)
    numbers = itertools.count()
    for _ in range(turns + 1):
        for count, taken in seconds.items():
            before = stack.cpu_seconds()["web"]
            call = {"tool": f"{case}.{count}", "arguments": new(CASES[case][1], next(numbers))}
            await link.post(f"/runs/{run['id']}/approvals", call_id=str(next(numbers)), **call)
            taken.append(stack.cpu_seconds()["web"] - before)
    link.close()
    return [median(taken[1:]) for taken in seconds.values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--conditions", type=int, default=150)
    parser.add_argument("--turns", type=int, default=3)
    options = parser.parse_args()
    rules = [
        {
            "name": f"{case} {count} {n}",
            "tools": [f"{case}.{count}"],
            "when": CASES[case][0].format(n=n),
            "level": "deny",
        }
        for case in options.cases
        for count, size in (("one", 1), ("many", options.conditions))
        for n in range(size)
    ]
    with Stack(workers=1, embedded=True) as stack:
        stack.apply(rules=rules)
        for case in options.cases:
            one, many = asyncio.run(measure(stack, case, options.turns))
            print(f"{case:8} {one * 1000:5.0f} ms with one, {many * 1000:6.0f} ms with many: {many / one:.1f} times")


if __name__ == "__main__":
    main()
