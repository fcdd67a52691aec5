"""Worker threads for sync functions under an event loop.

A grant's time runs from the claim, so a claimed tool must not queue for a thread. Instead, a call waits for a
semaphore slot before it is submitted (`reserve`), and gets a thread at once when it runs (`run`).
"""

import math
from collections.abc import Callable
from typing import Any

import anyio
import anyio.lowlevel
import anyio.to_thread

# Not anyio's default limiter: opening a TLS connection needs a slot in that one, so calls that had taken every
# slot could never be submitted.
_slots: anyio.lowlevel.RunVar[anyio.CapacityLimiter] = anyio.lowlevel.RunVar("secondkey_slots")


async def reserve(seconds: float) -> Callable[[], None]:
    """Wait for a slot, of which there are as many as anyio allows threads. Returns an idempotent release function."""
    size = anyio.to_thread.current_default_thread_limiter().total_tokens
    if (slots := _slots.get(None)) is None:
        _slots.set(slots := anyio.CapacityLimiter(size))
    slots.total_tokens = size
    ticket, held = object(), []
    with anyio.move_on_after(seconds):
        await slots.acquire_on_behalf_of(ticket)
        held.append(ticket)
    return lambda: slots.release_on_behalf_of(held.pop()) if held else None


async def run(function: Callable[[], Any]) -> Any:
    return await anyio.to_thread.run_sync(function, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(math.inf))
