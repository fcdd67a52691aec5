"""A call that policy allows behaves as it would without the gate.

Each scripted agent runs twice, straight and through one of the client's doors, and effects and results must agree.
"""

import asyncio
import dataclasses
import multiprocessing
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from decimal import Decimal
from functools import wraps

import pytest
from anyio.from_thread import start_blocking_portal

from secondkey_client import AsyncClient, Client, OutcomeError, gated
from tests.client.programs import ended

pytestmark = pytest.mark.once


@pytest.fixture
def acme_keys():
    return {"rules": [{"name": "all", "tools": ["*"], "level": "allow"}]}


@dataclasses.dataclass
class Price:
    amount: Decimal


class World:
    """Tools that write their effects to a file, which forked processes can do too."""

    def __init__(self, path, pass_time):
        self._path, self._pass_time = path, pass_time
        self._together = threading.Barrier(3, timeout=10)
        path.touch()

    @property
    def effects(self):
        return sorted(self._path.read_text().splitlines())

    def note(self, text):
        with self._path.open("a") as file:
            file.write(f"{text!r}\n")
        return text

    def withdraw(self, amount):
        self.note(amount)
        return 100 - len(self.effects) * amount

    def meet(self):
        self.note("met")
        return self._together.wait()

    def dawdle(self):
        self.note("debit")
        self._pass_time()
        return self.note("credit")

    def fetch(self, kind):
        self.note(kind)
        return {
            "error": {"exit_code": 1, "log": "password=x " * 5000, "next_page_token": "page-2"},
            "large": "x" * (4 * 2**20 + 1),
            "typed": (Price(Decimal("1.10")), datetime(2030, 1, 2, tzinfo=UTC), {1: b"\xff"}),
            "not text": "half an emoji \ud83d",
            "nothing": None,
        }[kind]


def repeated(call, world):
    return [call(world.withdraw, amount=amount) for amount in (7, 7, 7.0, 7)]


def parallel(call, world):
    with ThreadPoolExecutor(3) as pool:
        return sorted(pool.map(lambda _: call(world.meet), range(3)))


def forked(call, world):
    context = multiprocessing.get_context("fork")
    results, first = context.Queue(), call(world.note, text="parent")
    workers = [context.Process(target=lambda n=n: results.put(call(world.note, text=n))) for n in range(3)]
    for worker in workers:
        worker.start()
    try:
        return [first, *sorted(results.get(timeout=30) for _ in workers), call(world.note, text="parent")]
    finally:
        for worker in workers:
            worker.kill()
            worker.join()


def slow(call, world):
    return [call(world.dawdle), call(world.note, text="next")]


def unusual_results(call, world):
    return [call(world.fetch, kind=kind) for kind in ("error", "large", "typed", "not text", "nothing")]


def unusual_arguments(call, world):
    return [call(world.note, text=text) for text in ({"z": 1, "a": 1.0}, 10**30, -0.0, 1e300, "\0é\r\n", [[], None])]


def straight(tool, **arguments):
    return tool(**arguments)


@contextmanager
def through(door, desk):
    settings = {"url": desk.url, "token": desk.runner_token, "on_wait": lambda asked: pytest.fail(asked.message)}
    if door.startswith("async"):
        with (
            start_blocking_portal() as loop,
            loop.wrap_async_context_manager(AsyncClient(**settings).run("job")) as run,
        ):
            adapt = as_async if door == "async tool" else lambda tool: tool
            yield lambda tool, **arguments: loop.call(run.call, adapt(tool), arguments).result
        return

    def decorated(tool, **arguments):
        try:
            return gated(tool, run=run)(**arguments)
        except OutcomeError as error:
            return error.outcome.result

    with Client(**settings).run("job") as run:
        yield {
            "call": lambda tool, **arguments: run.call(tool, arguments).result,
            "batch": lambda tool, **arguments: run.call_all([(tool, arguments)])[0].result,
            "decorator": decorated,
        }[door]


def as_async(tool):
    @wraps(tool)
    async def awaiting(**arguments):
        return await asyncio.to_thread(tool, **arguments)

    return awaiting


BLOCKING, ASYNC = ["call", "decorator", "batch"], ["async", "async tool"]
SCRIPTS = [repeated, parallel, slow, unusual_results, unusual_arguments]


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
@pytest.mark.parametrize(
    ("script", "door"),
    [*((script, door) for script in SCRIPTS for door in BLOCKING + ASYNC), *((forked, door) for door in BLOCKING)],
    ids=lambda each: getattr(each, "__name__", each),
)
def test_an_agent_does_and_gets_the_same_through_the_gate(desk, clock, tmp_path, script, door):
    def outlast_the_grant():
        clock.advance(241)
        assert desk.get(desk.requests()[0]["id"]).status == "unknown"
        # Long enough for the client's first look at a running async tool.
        time.sleep(0.7 if door == "async tool" else 0)

    ungated, world = World(tmp_path / "ungated", lambda: None), World(tmp_path / "gated", outlast_the_grant)
    expected = script(straight, ungated)
    with through(door, desk) as call:
        results = script(call, world)
    assert (repr(results) == repr(expected), world.effects) == (True, ungated.effects)
    assert {each["status"] for each in desk.requests()} <= {"succeeded", "failed"}


def test_an_id_that_is_reused_in_another_run_names_another_call(agent, tmp_path):
    ungated, world, results = World(tmp_path / "ungated", None), World(tmp_path / "gated", None), []
    for key in ("monday", "tuesday"):
        with agent.run(key) as run:
            results.append(run.call(world.withdraw, {"amount": 7}, call_id="call_0").result)
    assert (results, world.effects) == ([ungated.withdraw(7), ungated.withdraw(7)], ungated.effects)


def test_commands_do_and_give_the_same_through_exec(programs):
    # Each waits until its twin has started, and then prints much and fails.
    script = (
        'echo x >> "$0"; for i in $(seq 300); do [ $(wc -l < "$0") -ge 2 ] && break; sleep 0.1; done; seq 9999; exit 3'
    )
    results = {}
    for name, prefix in {"ungated": [], "gated": ["secondkey-client", "exec", "--wait", "0", "--"]}.items():
        twins = [programs.start(*prefix, "sh", "-c", script, name) for _ in range(2)]
        results[name] = [*map(ended, twins), (programs.folder / name).read_text()]
    assert results["gated"] == results["ungated"]
