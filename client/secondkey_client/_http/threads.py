"""Worker threads for plain functions under an event loop.

A tool that queued for a thread after its claim would use up its grant there. So calls queue before they are
submitted, and whatever has been claimed gets a thread at once.
"""

import math
from collections.abc import Callable
from typing import Any

import anyio
import anyio.lowlevel
import anyio.to_thread

# Not anyio's default limiter: opening a TLS connection needs a place in that one, so the calls that hold every
# place could never be submitted.
_places: anyio.lowlevel.RunVar[anyio.CapacityLimiter] = anyio.lowlevel.RunVar("secondkey_places")


async def reserve(seconds: float) -> Callable[[], None]:
    """Wait for one of as many places as anyio allows threads. Returns a function that frees it, and may be repeated."""
    size = anyio.to_thread.current_default_thread_limiter().total_tokens
    if (places := _places.get(None)) is None:
        _places.set(places := anyio.CapacityLimiter(size))
    places.total_tokens = size
    ticket, held = object(), []
    with anyio.move_on_after(seconds):
        await places.acquire_on_behalf_of(ticket)
        held.append(ticket)
    return lambda: places.release_on_behalf_of(held.pop()) if held else None


async def run(function: Callable[[], Any]) -> Any:
    return await anyio.to_thread.run_sync(function, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(math.inf))
