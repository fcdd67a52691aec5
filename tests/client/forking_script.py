"""Makes one call, and then has a pool of four forked workers make one each. Prints what each got.

Arguments: the client's class, and `same`, `different` or `named`.
"""

import asyncio
import json
import multiprocessing
import os
import sys

from secondkey_client import AsyncClient, Client, InvalidCall

kind, mode = sys.argv[1:]
together = multiprocessing.get_context("fork").Barrier(4, timeout=30)


def lookup(page_token):
    return [page_token, os.getpid()]


def work(n):
    together.wait()
    arguments = {"page_token": n if mode == "different" else 0}
    try:
        outcome = run.call(lookup, arguments, call_id=f"worker-{n}" if mode == "named" else None, wait=0)
        outcome = asyncio.run(outcome) if kind == "AsyncClient" else outcome
    except InvalidCall as error:
        return str(error)
    return outcome.result == [arguments["page_token"], os.getpid()] or outcome.status


def fork():
    with multiprocessing.get_context("fork").Pool(4) as pool:
        print(json.dumps(pool.map(work, range(4), chunksize=1)))


async def main():
    global run
    async with AsyncClient().run("job") as run:
        await run.call(lookup, {"page_token": "before"})
        await asyncio.to_thread(fork)
        assert (await run.call(lookup, {"page_token": "after"})).ok


if kind == "AsyncClient":
    asyncio.run(main())
else:
    with Client().run("job") as run:
        run.call(lookup, {"page_token": "before"})
        fork()
        if not (child := os.fork()):
            # This child leaves the block before its parent does.
            run.__exit__(None)
            os._exit(0)
        os.waitpid(child, 0)
        assert run.call(lookup, {"page_token": "after"}).ok
