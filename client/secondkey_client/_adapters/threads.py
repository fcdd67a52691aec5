"""Queues plain tools for the threads on which an async framework runs them.

A tool that waited for a thread after its claim would use up its grant there, so it waits before it is submitted.
"""

import asyncio
import math
import os
from collections.abc import Awaitable, Callable

from anyio.lowlevel import RunVar

from .._http import threads

#: Waits until a thread is free, and gives the function that frees it again.
ThreadQueue = Callable[[], Awaitable[Callable[[], None]]]

_places: RunVar[asyncio.Semaphore] = RunVar("secondkey_executor_places")


async def anyio_thread() -> Callable[[], None]:
    return await threads.reserve(math.inf)


async def asyncio_thread() -> Callable[[], None]:
    if (places := _places.get(None)) is None:
        # The loop makes its executor on first use, and has no public way to ask for its size.
        executor = getattr(asyncio.get_running_loop(), "_default_executor", None)
        size = getattr(executor, "_max_workers", min(32, (os.cpu_count() or 1) + 4))
        _places.set(places := asyncio.Semaphore(size))
    await places.acquire()
    return places.release
