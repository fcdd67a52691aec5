"""What the coding starter adds to an allowed Bash call, against a rule that allows Bash by name.

    python -m benchmarks.starter_cost [--turns 20] [--embedded]

The two workspaces take turns on one server. A call is a submission that also claims, and its receipt. No two commands
are the same, so no parse is reused. CPU time is that of the web process, its children and PostgreSQL.
"""

import asyncio
import json
import time
from argparse import ArgumentParser
from collections import Counter
from itertools import count, cycle
from uuid import uuid4

from benchmarks.stack import Stack
from benchmarks.wire import Connection
from workspaces import starters

CALLS_A_TURN = 30
COMMANDS = [
    ("git status && git log --oneline -{n}", []),
    ("ls -la src/part{n}", ["src/part{n}"]),
    ('grep -rn "def render_{n}" src tests --include="*.py" | head -20', ["src", "tests"]),
    ("sed -n '1,{n}p' src/app.py", ["src/app.py"]),
    ("wc -l docs/{n}/*.md", ["docs/{n}/a.md", "docs/{n}/b.md", "docs/{n}/*.md"]),
]
_NUMBERS = count(1)


async def turn(runner: Connection) -> None:
    run = await runner.post("/runs", key=uuid4().hex)
    for _, (command, paths) in zip(range(CALLS_A_TURN), cycle(COMMANDS)):
        number, claim_id = next(_NUMBERS), uuid4().hex
        leads_to = "\n".join(f"/home/dev/app/{path.format(n=number)}" for path in paths)
        asked = await runner.post(
            f"/runs/{run['id']}/approvals",
            call_id=claim_id[:8],
            claim_id=claim_id,
            tool="Bash",
            host_seconds=3600,
            arguments={"command": command.format(n=number), "description": "Look around"},
            scope={"cwd": "/home/dev/app", "project": "/home/dev/app", "leads_to": leads_to},
        )
        assert asked["status"] == "running", command
        await runner.post(f"/approvals/{asked['id']}/receipt", claim_id=claim_id, outcome="succeeded", result="ok")


async def measure(stack: Stack, tokens: dict[str, str], turns: int) -> None:
    def server_seconds() -> float:
        return sum(seconds for name, seconds in stack.cpu_seconds().items() if name in ("web", "postgres"))

    runners = {name: Connection(stack.port, token) for name, token in tokens.items()}
    for runner in runners.values():
        await turn(runner)
    spent = {"cpu": Counter(), "elapsed": Counter()}
    for _ in range(turns):
        for name, runner in runners.items():
            cpu, started = server_seconds(), time.perf_counter()
            await turn(runner)
            spent["elapsed"][name] += time.perf_counter() - started
            spent["cpu"][name] += server_seconds() - cpu
    for clock, seconds in spent.items():
        each = {f"{name}_ms": round(1000 * total / (turns * CALLS_A_TURN), 2) for name, total in seconds.items()}
        print(clock, json.dumps(each | {"ratio": round(seconds["starter"] / seconds["by_name"], 2)}))


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=20)
    parser.add_argument("--embedded", action="store_true")
    options = parser.parse_args()
    with Stack(workers=1, celery=False, embedded=options.embedded) as stack:
        stack.apply(rules=[{"name": "bash", "tools": ["Bash"], "level": "allow"}])
        stack.run("apply", str(starters.path("coding")))
        coding = stack.run("token", "create", "--workspace", "coding", "--runner", "coding-agent")
        asyncio.run(measure(stack, {"by_name": stack.runner, "starter": coding}, options.turns))


if __name__ == "__main__":
    main()
