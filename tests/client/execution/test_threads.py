"""Plain functions under `AsyncClient`, when there are more of them than threads."""

import asyncio
import threading

import anyio.to_thread
import pytest

from secondkey_client import AsyncClient
from tests.support.ports import eventually

pytestmark = pytest.mark.once


def in_a_run_with_two_threads(desk, script, on_wait=None):
    async def main():
        anyio.to_thread.current_default_thread_limiter().total_tokens = 2
        async with AsyncClient(desk.url, desk.runner_token, on_wait=on_wait).run("job") as run:
            return await script(run)

    return asyncio.run(main())


def test_nothing_is_claimed_until_it_can_start(desk, clock):
    together, claimed = threading.Barrier(2, timeout=10), []

    def lookup(n):
        if together.wait() == 0:
            claimed.append(len(desk.api.get("/approvals", status="running").results))
            clock.advance(200)
        together.wait()
        return n

    outcomes = in_a_run_with_two_threads(
        desk, lambda run: asyncio.gather(*(run.call(lookup, {"n": n}) for n in range(10)))
    )
    assert ([each.result for each in outcomes], claimed) == (list(range(10)), [2] * 5)


def test_calls_that_wait_for_people_take_no_thread_and_start_at_once_when_approved(desk):
    together = threading.Barrier(3, timeout=10)

    def refund(n):
        together.wait()

    def lookup():
        eventually(lambda: len(desk.api.pending()) == 3)
        for request in desk.api.pending():
            desk.api.approve(request)

    def script(run):
        return asyncio.gather(*(run.call(refund, {"n": n}) for n in range(3)), run.call(lookup))

    assert [each.status for each in in_a_run_with_two_threads(desk, script)] == ["succeeded"] * 4
