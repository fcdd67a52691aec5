"""A submission under five remembering rules, with 1,000 calls in the window and with 1,000,000.

python -m benchmarks.remembering

The earlier calls are copies of a real one. All are in the measured call's own run, and in its own totals.
"""

import json
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from statistics import median
from uuid import uuid4

import psycopg
import uvloop

from benchmarks.scale import copy, database
from benchmarks.stack import Stack
from benchmarks.wire import Connection

SIZES = (1_000_000, 1_000)
TURNS, CALLS_IN_A_TURN = 15, 40
AMOUNT, MOST = 20, 10**9
MEMORIES = {
    "daily": {"over": {"sum": "args.amount", "per": ["args.customer"], "seconds": 86400, "max": MOST}},
    "hourly": {"over": {"sum": "args.amount", "seconds": 3600, "max": MOST}},
    "runaway": {"over": {"per": ["run.key"], "max": MOST}},
    "twice": {"after": {"tools": ["refund"], "same": ["args.order"]}},
    "in turn": {"unless_after": {"tools": ["refund"], "same": ["args.customer"], "seconds": 86400}},
}


async def refund(runner: Connection, run: str, amount: int = AMOUNT) -> dict:
    arguments = {"order": uuid4().hex, "customer": "dana", "amount": amount}
    return await runner.post(f"{run}/approvals", call_id=uuid4().hex, tool="refund", arguments=arguments, claim_id="c")


async def finish(runner: Connection, request: dict) -> None:
    await runner.post(f"/approvals/{request['id']}/receipt", claim_id="c", outcome="succeeded")


def grow(sql: psycopg.Connection, request_id: str, count: int) -> None:
    """Store what `count` more calls like this one would have left, spread over the last 20 hours."""
    request, at = (
        "md5('request' || n)::uuid",
        f"now() - interval '1 minute' - ({count} - n) * interval '20 hours' / {count}",
    )
    sql.execute("SET session_replication_role = replica")  # loading, so no triggers or foreign-key checks
    sql.execute("SET synchronous_commit = off")
    own = dict.fromkeys(("call_id", "claim_hash", "fingerprint"), "md5('call' || n)")
    times = dict.fromkeys(("created_at", "claimed_at", "changed_at"), at)
    copy(sql, "approvals_approvalrequest", request_id, count, id=request, **own, **times)
    # One rule's traces differ by their order, and the other's are all for one customer.
    first, second = (pk for (pk,) in sql.execute("SELECT id FROM approvals_trace ORDER BY id").fetchall())
    for pk, key in ((first, "source.key"), (second, "md5(n::text) || md5(n::text)")):
        numbered = "nextval(pg_get_serial_sequence('approvals_trace', 'id'))"
        copy(sql, "approvals_trace", pk, count, id=numbered, request_id=request, at=at, key=key)
    sql.execute(
        f"""INSERT INTO approvals_subtotal (total_id, at, claimed)
        SELECT id, {at}, (n * reserved::bigint)::text FROM approvals_total, generate_series(1, {count}) n"""
    )
    sql.execute(f"UPDATE approvals_total SET claimed = ({count} * reserved::bigint)::text, claimed_at = now()")
    sql.execute("VACUUM ANALYZE")
    sql.execute("CHECKPOINT")


async def with_calls(stack: Stack, count: int) -> Callable[[], Awaitable[float]]:
    """Returns a function that gives the median milliseconds of some allowed calls, each submitted and claimed."""
    stack.apply(default="allow", rules=[{"name": name, "level": "review", **keys} for name, keys in MEMORIES.items()])
    runner, reviewer = Connection(stack.port, stack.runner), Connection(stack.port, stack.reviewer)
    run = f"/runs/{(await runner.post('/runs', key='long'))['id']}"
    first = await refund(runner, run)
    await reviewer.post(f"/approvals/{first['id']}/decision", decision="approve", digest=first["digest"])
    await runner.post(f"/approvals/{first['id']}/claim", claim_id="c")
    await finish(runner, first)
    with database(stack) as sql:
        grow(sql, first["id"], count - 1)
    runner, reviewer = Connection(stack.port, stack.runner), Connection(stack.port, stack.reviewer)
    held = await reviewer.get(f"/approvals/{(await refund(runner, run, MOST))['id']}")
    assert held["remembered"][0]["used"] == str(count * AMOUNT), held["remembered"]
    await runner.post(f"/approvals/{held['id']}/cancel")

    async def turn() -> float:
        runner, took = Connection(stack.port, stack.runner), []
        for _ in range(CALLS_IN_A_TURN):
            started = time.perf_counter()
            request = await refund(runner, run)
            took.append(time.perf_counter() - started)
            await finish(runner, request)
        runner.close()
        return 1000 * median(took)

    return turn


async def measure() -> dict[str, object]:
    """Two stacks, measured in turns, as a machine's speed can drift by more than the difference."""
    with ExitStack() as both:
        sites = [await with_calls(both.enter_context(Stack(workers=1, celery=False)), size) for size in SIZES]
        turns = [[await turn() for turn in sites] for _ in range(TURNS)]
    ratios = [many / few for many, few in turns]
    return {
        **{f"ms with {size:,}": round(median(each[n] for each in turns), 2) for n, size in enumerate(SIZES)},
        "ratio": {name: round(of(ratios), 2) for name, of in (("median", median), ("least", min), ("most", max))},
    }


if __name__ == "__main__":
    print(json.dumps(uvloop.run(measure())))
