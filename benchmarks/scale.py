"""What size does to the production stack: waiters, a full inbox, a mass expiry, a long history. And a delivery's delay.

python -m benchmarks.scale [waiters] [pending] [expiry] [history] [delivery] [--waiters 50000] [--workers 2]
"""

import asyncio
import itertools
import json
import os
import resource
import subprocess
import time
from argparse import ArgumentParser
from base64 import b64encode
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from statistics import median
from uuid import UUID, uuid4

import httpx2
import psutil
import psycopg
import uvloop

from benchmarks.crowd import Crowd
from benchmarks.cycles import ARGUMENTS, Pair
from benchmarks.stack import BIN, REVIEWER, Stack
from benchmarks.wire import Connection, read_message

MANY = 10_000
PASSWORD = "only for this benchmark"
TIME_A_PASS = """
import django, statistics, timeit
django.setup()
from approvals import sweeps
print(statistics.median(timeit.repeat(sweeps.run_pass, number=1, repeat=20)))
"""


async def typical(work: Callable[[], Awaitable[object]], times: int = 100) -> float:
    """The median time, in milliseconds."""
    took = []
    for _ in range(times):
        started = time.perf_counter()
        await work()
        took.append(time.perf_counter() - started)
    return round(1000 * median(took), 2)


async def ask(runner: Connection, run: str, **arguments: object) -> dict:
    return await runner.post(f"{run}/approvals", call_id=uuid4().hex, tool="refund", arguments=ARGUMENTS | arguments)


async def ask_many(stack: Stack, **run_options: object) -> list[str]:
    """`MANY` pending requests, each in a run of its own."""

    async def some(runner: Connection) -> list[str]:
        runs = [await runner.post("/runs", key=uuid4().hex, **run_options) for _ in range(MANY // 10)]
        return [(await ask(runner, f"/runs/{run['id']}"))["id"] for run in runs]

    parts = await asyncio.gather(*(some(Connection(stack.port, stack.runner)) for _ in range(10)))
    return [each for part in parts for each in part]


def database(stack: Stack) -> psycopg.Connection:
    return psycopg.connect(stack.postgres.url(), autocommit=True)


async def waiters(most: int, workers: int) -> dict[str, object]:
    """As many as the hard limit on open files, up to `most`, with the server started under a soft limit of 1,024."""
    count = min(most, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    with ExitStack() as held:
        with open_file_limit(1024):
            stack = held.enter_context(Stack(workers=workers))
        sql, pair = held.enter_context(database(stack)), Pair(stack)
        # Another runner's calls are the ones decided.
        stack.apply(runners=[{"name": name, "tools": ["*"]} for name in ("agent", "other")])
        other = Connection(stack.port, stack.run("token", "create", "--workspace", "bench", "--runner", "other"))
        ids = pending_copies(sql, await ask(pair.runner, await pair.open_run()), count)
        run = f"/runs/{(await other.post('/runs', key='other'))['id']}"

        async def decisions(until: Callable[[], bool]) -> dict[str, float]:
            took: list[float] = []
            while len(took) < 20 or not until():
                asked, reviewer = (
                    await ask(other, run, amount=2000 + next(amounts)),
                    Connection(stack.port, stack.reviewer),
                )
                started = time.perf_counter()
                await reviewer.post(f"/approvals/{asked['id']}/decision", decision="approve", digest=asked["digest"])
                took.append(1000 * (time.perf_counter() - started))
                reviewer.close()
                await asyncio.sleep(0.05)
            return {"median": round(median(took), 1), "slowest": round(max(took), 1)}

        def megabytes() -> int:
            web = psutil.Process(stack.web.pid)
            return sum(each.memory_info().rss for each in (web, *web.children())) // 2**20

        amounts = itertools.count()
        await decisions(lambda: True)  # lets every process finish starting
        times, memory = {"nobody waits": await decisions(lambda: True)}, megabytes()
        crowd = held.enter_context(Crowd(stack.port, stack.runner, ids))
        times["they arrive"] = await decisions(crowd.has_arrived)
        waiting, memory, ends = crowd.waiting(), megabytes() - memory, time.monotonic() + 10
        times["they wait"] = await decisions(lambda: time.monotonic() > ends)
        # No hint is sent, so the recheck finds them all at once.
        cancel = "UPDATE approvals_approvalrequest SET status = 'cancelled', due_at = NULL WHERE id = ANY(%s)"
        sql.execute(cancel, [ids])
        started = time.monotonic()
        times["all wake"] = await decisions(lambda: not crowd.waiting())
        return {
            "sent": count,
            "waiting": waiting,
            "kib_each": round(memory * 1024 / waiting, 1),
            "decision_ms_while": times,
            "answered": crowd.answered(),
            "all_answered_in_s": round(time.monotonic() - started, 1),
        }


@contextmanager
def open_file_limit(soft: int) -> Iterator[None]:
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)


def pending_copies(sql: psycopg.Connection, request: dict, count: int) -> list[UUID]:
    """Copy a pending request into runs of their own."""
    sql.execute("SET session_replication_role = replica")  # loading, so no triggers or foreign-key checks
    copy(sql, "runs_run", request["run"], count, id="md5('run' || n)::uuid", key="'run' || n")
    own = {"id": "md5('request' || n)::uuid", "run_id": "md5('run' || n)::uuid"}
    copy(sql, "approvals_approvalrequest", request["id"], count, **own)
    sql.execute("ANALYZE")
    copies = sql.execute("SELECT id FROM approvals_approvalrequest WHERE id <> %s", [request["id"]])
    return [each for (each,) in copies]


def sweep_ms(stack: Stack) -> float:
    environ = stack.environ | {"DJANGO_SETTINGS_MODULE": "secondkey.settings"}
    return round(1000 * float(subprocess.check_output([BIN / "python", "-c", TIME_A_PASS], env=environ)), 2)


async def pending() -> dict[str, object]:
    """Two stacks in turns. The pending requests are of the runner whose cycles are measured."""

    async def turn(stack: Stack) -> dict[str, float]:
        pair, before = Pair(stack), stack.cpu_seconds()
        for _ in range(50):
            await pair.cycle()
        after = stack.cpu_seconds()
        cpu = sum(after[name] - before[name] for name in ("web", "postgres"))
        return {"cycle_cpu_ms": round(1000 * cpu / 50, 1), "sweep_ms": sweep_ms(stack)}

    with ExitStack() as both:
        stacks = {size: both.enter_context(Stack(workers=1, celery=False)) for size in (10, MANY)}
        for size, stack in stacks.items():
            pair = Pair(stack)
            with database(stack) as sql:
                pending_copies(sql, await ask(pair.runner, await pair.open_run()), size - 1)
            await turn(stack)
        turns = [{size: await turn(stack) for size, stack in stacks.items()} for _ in range(5)]
    figures: dict[str, object] = {}
    for name in turns[0][MANY]:
        figures[name] = {f"{size:,} pending": median(each[size][name] for each in turns) for size in stacks}
        figures[f"{name}_ratio"] = round(median(each[MANY][name] / each[10][name] for each in turns), 2)
    return figures


async def expiry() -> dict[str, object]:
    with Stack() as stack, database(stack) as sql:
        pair = Pair(stack)
        await ask_many(stack)
        run, answers = await pair.open_run(), []
        sql.execute("UPDATE approvals_approvalrequest SET expires_at = now(), due_at = now()")
        started = time.monotonic()
        while sql.execute("SELECT 1 FROM approvals_approvalrequest WHERE status = 'pending' LIMIT 1").fetchone():
            answers.append(await pair.allowed_call(run))
            await asyncio.sleep(0.1)
        calls = {"median": round(1000 * median(answers), 1), "slowest": round(1000 * max(answers), 1)}
        return {"settled_in_s": round(time.monotonic() - started, 1), "allowed_call_ms_meanwhile": calls}


async def delivery() -> dict[str, object]:
    heard: asyncio.Queue[bytes] = asyncio.Queue()

    async def receive(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        heard.put_nowait((await read_message(reader))[1])
        writer.write(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")
        writer.close()

    hook = await asyncio.start_server(receive, "127.0.0.1", 0)
    url, secret = f"http://127.0.0.1:{hook.sockets[0].getsockname()[1]}/", b64encode(os.urandom(32)).decode()
    with Stack(SECONDKEY_PRIVATE_HOSTS="127.0.0.1", HOOK_SECRET=f"whsec_{secret}") as stack:
        stack.apply(channels=[{"name": "hook", "kind": "webhook", "url": url, "secret_env": "HOOK_SECRET"}])
        pair, took = Pair(stack), []
        run = await pair.open_run()
        await heard.get()  # so the worker has started
        for number in range(30):
            await asyncio.sleep(number / 30)  # at every phase of the courier's polling
            started, asked = time.perf_counter(), await ask(pair.runner, run)
            while asked["id"].encode() not in await heard.get():
                pass
            took.append(round(1000 * (time.perf_counter() - started)))
        return {"submission_to_webhook_ms": {"median": median(took), "slowest": max(took)}}


def copy(sql: psycopg.Connection, table: str, source: str, count: int, **changed: str) -> None:
    """Store `count` copies of one row, with these columns set from SQL, in which `n` counts the copies."""
    names = [column.name for column in sql.execute(f"SELECT * FROM {table} LIMIT 0").description]
    values = ", ".join(changed.get(name, f'source."{name}"') for name in names)
    sql.execute(
        f"INSERT INTO {table} SELECT {values} FROM {table} source, generate_series(1, {count}) n WHERE id = %s",
        [source],
    )


def grow(sql: psycopg.Connection, request: dict, *, in_its_run: int, elsewhere: int) -> None:
    """Add finished requests like this one: some to its run, and the rest in runs of ten."""
    salt = uuid4().hex
    own = {
        "id": "gen_random_uuid()",
        "call_id": f"'{salt}' || n",
        "claim_hash": f"md5('{salt}' || n)",
        **dict.fromkeys(("created_at", "changed_at"), "source.created_at - n * interval '1 second'"),
    }
    sql.execute("SET session_replication_role = replica")  # loading, so no triggers or foreign-key checks
    copy(sql, "runs_run", request["run"], elsewhere // 10, id=f"md5('{salt}' || n)::uuid", key=f"'{salt}' || n")
    copy(sql, "approvals_approvalrequest", request["id"], in_its_run, **own)
    spread = {"run_id": f"md5('{salt}' || (n + 9) / 10)::uuid", "fingerprint": f"md5('{salt}' || n)"}
    copy(sql, "approvals_approvalrequest", request["id"], elsewhere, **own, **spread)
    sql.execute("VACUUM ANALYZE")
    sql.execute("CHECKPOINT")


async def with_history(stack: Stack, browser: httpx2.Client, size: int) -> Callable[[], Awaitable[dict[str, float]]]:
    """Store `size` finished requests, a tenth of them in one run. Returns a function that takes the times."""
    pair, address = Pair(stack), f"http://127.0.0.1:{stack.port}"
    run = await pair.open_run()
    await pair.allowed_call(run)
    (finished,) = (await pair.runner.get("/approvals"))["results"]
    for _ in range(20):
        await ask(pair.runner, await pair.open_run())
    stack.run("password", REVIEWER, input=PASSWORD)
    browser.get(f"{address}/accounts/login/")
    form = {"login": REVIEWER, "password": PASSWORD, "csrfmiddlewaretoken": browser.cookies["secondkey_csrf"]}
    browser.post(f"{address}/accounts/login/", data=form)
    with database(stack) as sql:
        grow(sql, finished, in_its_run=size // 10, elsewhere=size - size // 10)

    async def inbox() -> None:
        browser.get(address).raise_for_status()

    async def times() -> dict[str, float]:
        sweep = sweep_ms(stack)
        pair = Pair(stack)  # the old connections have idled out
        return {
            "inbox_ms": await typical(inbox, 20),
            "allowed_call_in_the_long_run_ms": await typical(lambda: pair.allowed_call(run), 50),
            "cycle_ms": await typical(pair.cycle, 20),
            "sweep_ms": sweep,
        }

    return times


async def history() -> dict[str, object]:
    """Two stacks, measured in turns, as a machine's speed can drift by more than the difference."""
    with ExitStack() as both:
        sites = {}
        for size in (1_000_000, 10_000):
            stack, browser = both.enter_context(Stack(celery=False)), both.enter_context(httpx2.Client(trust_env=False))
            sites[size] = await with_history(stack, browser, size)
        turns = [{size: await times() for size, times in sites.items()} for _ in range(9)]
    return {
        f"{size:,} finished": {name: median(turn[size][name] for turn in turns) for name in turns[0][size]}
        for size in sorted(sites)
    }


def main() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--waiters", type=int, default=50_000)
    parser.add_argument("--workers", type=int, default=2, help="web processes, for `waiters`")
    arguments = parser.parse_args()
    measures = {"waiters": partial(waiters, arguments.waiters, arguments.workers)}
    measures |= {each.__name__: each for each in (pending, expiry, history, delivery)}
    for name in arguments.names or measures:
        print(json.dumps({name: uvloop.run(asyncio.wait_for(measures[name](), 900))}), flush=True)


if __name__ == "__main__":
    main()
