import asyncio
import threading
import weakref

import pytest

from secondkey.server import threads
from secondkey.server.threads import SLOTS, Threads
from tests.support.ports import eventually

COUNT = SLOTS + 3
ENDLESS = 3600
HUNG = 30  # only stops a test that would hang


def on_threads(scenario):
    async def main():
        async with Threads(COUNT, lambda: None) as pool:
            return await asyncio.wait_for(scenario(pool), HUNG)

    return asyncio.run(main())


async def threads_used(pool, *, together, rounds=1):
    """No job ends until that many are under way."""
    everyone = threading.Barrier(together)

    def job():
        everyone.wait(HUNG)
        return threading.get_ident()

    return len(set(await asyncio.gather(*(pool.run(job, caller=object()) for _ in range(together * rounds)))))


def test_a_job_that_fails_tells_its_caller_and_keeps_its_thread_and_slot(monkeypatch):
    monkeypatch.setattr(threads, "PATIENCE_SECONDS", ENDLESS)

    async def scenario(pool):
        for _ in range(COUNT):
            with pytest.raises(ZeroDivisionError):
                await pool.run(lambda: 1 / 0)
        return await threads_used(pool, together=SLOTS, rounds=10)

    assert on_threads(scenario) == SLOTS


def test_slow_jobs_pass_their_turns_on_and_none_is_lost_or_doubled(monkeypatch):
    async def scenario(pool):
        monkeypatch.setattr(threads, "PATIENCE_SECONDS", 0)  # so that losing a slot races with finishing
        while_slow = await threads_used(pool, together=COUNT, rounds=10)
        monkeypatch.setattr(threads, "PATIENCE_SECONDS", ENDLESS)
        return while_slow, await threads_used(pool, together=SLOTS, rounds=10)

    assert on_threads(scenario) == (COUNT, SLOTS)


def test_a_job_that_is_slow_after_a_quiet_spell_still_passes_its_turn_on():
    async def scenario(pool):
        await pool.run(lambda: None)
        await asyncio.to_thread(eventually, lambda: not pool.is_watching)
        return await threads_used(pool, together=COUNT)

    assert on_threads(scenario) == COUNT


def test_a_job_whose_caller_has_gone_finishes_if_it_began_and_otherwise_never_begins(monkeypatch, caplog):
    monkeypatch.setattr(threads, "PATIENCE_SECONDS", ENDLESS)
    began, gone, done = threading.Barrier(SLOTS + 1), threading.Event(), []

    async def scenario(pool):
        jobs = [pool.run(lambda: (began.wait(HUNG), gone.wait(HUNG), done.append("begun"))) for _ in range(SLOTS)]
        jobs.append(pool.run(lambda: done.append("queued")))
        began.wait(HUNG)
        for job in jobs:
            job.cancel()
        gone.set()
        return await threads_used(pool, together=SLOTS)

    assert (on_threads(scenario), done, caplog.records) == (SLOTS, ["begun"] * SLOTS, [])


def test_an_idle_thread_keeps_no_answer_alive():
    async def scenario(pool):
        answer = weakref.ref(await pool.run(threading.Event))
        await asyncio.to_thread(eventually, lambda: answer() is None)

    on_threads(scenario)


def test_stopping_waits_for_every_job_even_a_stream_that_needs_the_event_loop():
    stopping, sent = threading.Event(), []

    def stream(loop):
        stopping.wait(HUNG)
        sent.append(asyncio.run_coroutine_threadsafe(asyncio.sleep(0, "chunk"), loop).result(HUNG))

    async def main():
        loop = asyncio.get_running_loop()
        async with Threads(COUNT, lambda: None) as pool:
            for _ in range(COUNT + 1):
                pool.run(lambda: stream(loop))
            loop.call_soon(stopping.set)
        assert sent == ["chunk"] * (COUNT + 1)

    asyncio.run(main())
