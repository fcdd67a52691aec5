"""Queues plain tools for the threads on which an async framework runs them.

A tool that waited for a thread after its claim would use up its grant there, so it waits before it is submitted.
"""

import asyncio
import os
from collections.abc import Awaitable, Callable

from anyio.lowlevel import RunVar

#: Waits until a thread is free, and gives the function that frees it again.
ThreadQueue = Callable[[], Awaitable[Callable[[], None]]]

_slots: RunVar[asyncio.Semaphore] = RunVar("secondkey_executor_slots")


async def asyncio_thread() -> Callable[[], None]:
    if (slots := _slots.get(None)) is None:
        # The loop makes its executor on first use, and has no public way to ask for its size.
        executor = getattr(asyncio.get_running_loop(), "_default_executor", None)
        size = getattr(executor, "_max_workers", min(32, (os.cpu_count() or 1) + 4))
        _slots.set(slots := asyncio.Semaphore(size))
    await slots.acquire()
    return slots.release
