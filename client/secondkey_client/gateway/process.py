"""What every gateway command does: start the event loop and the upstreams, and stop on a signal."""

import asyncio
import logging
import os
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

import anyio

from .._base.errors import ConfigurationError, SecondkeyError
from .._base.log import logger
from . import names
from .targets import Program
from .upstream import Upstream, UpstreamDown

T = TypeVar("T")

RETRY_SECONDS = 300


def run(main: Callable[[], Awaitable[T]]) -> T:
    logging.basicConfig(format="secondkey-client: %(message)s")
    try:
        return anyio.run(main)
    except BaseExceptionGroup as group:
        error: BaseException = group
        while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
            error = error.exceptions[0]
        if isinstance(error, SecondkeyError):
            raise error from None
        raise


def local_upstream(command: list[str], name: str | None = None, questions: Collection[str] = ()) -> Upstream:
    """The server that the command line names. It gets the environment that was meant for it, less Secondkey's."""
    token = os.environ.get("SECONDKEY_TOKEN", "").strip()
    environ = {
        variable: value
        for variable, value in os.environ.items()
        if not variable.upper().startswith("SECONDKEY_") and not (token and token in value)
    }
    program = Program(command, os.getcwd(), environ)
    return Upstream(name or names.of_command(command, program.identity), program, questions=questions)


@asynccontextmanager
async def running(upstreams: Sequence[Upstream], *, need_all: bool) -> AsyncIterator[None]:
    async def connect(upstream: Upstream) -> None:
        with suppress(UpstreamDown):
            await upstream.connected()

    async with anyio.create_task_group() as tasks:
        for upstream in upstreams:
            tasks.start_soon(upstream.run)
        await asyncio.gather(*map(connect, upstreams))
        for upstream in upstreams:
            if upstream.failure and need_all:
                raise ConfigurationError(upstream.failure)
            if upstream.failure:
                logger().warning("%s It will be tried again when it is needed.", upstream.failure)
        yield
        tasks.cancel_scope.cancel()


def on_signal(act: Callable[[], None]) -> None:
    loop = asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(act))
