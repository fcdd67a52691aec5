"""Opens the gateway's Secondkey run, and keeps that run's allowlist of tools."""

import itertools
from contextlib import suppress

import anyio

from .._base.errors import Unavailable
from .._base.notice import print_notice
from .._http.drivers import AsyncDriver
from .._http.settings import Settings
from .._http.wire import ApiSession
from .._protocol.options import RunOptions
from .._protocol.run import RunProtocol

_REFRESH_SECONDS = 3


class Runner:
    def __init__(self, settings: Settings, key: str, options: RunOptions) -> None:
        self.driver = AsyncDriver(settings)
        self._api, self._key, self._options = ApiSession(settings), key, options
        self._run: RunProtocol | None = None

    async def run(self) -> RunProtocol:
        """The first run under this key that nobody has ended. It is chosen once, so ending it stops the agent."""
        successors = (f"{self._key}:{number}" for number in itertools.count(2))
        keys = itertools.chain([self._key], successors)
        while self._run is None:
            candidate = RunProtocol(self._api, next(keys), self._options, print_notice)
            await self.driver.drive(candidate.open())
            if candidate.state.is_open:
                self._run = self._run or candidate
        return self._run

    async def refresh(self) -> None:
        """Raises if the token is no longer good. In an outage the last allowlist stands: it releases nothing."""
        run = await self.run()
        with anyio.move_on_after(_REFRESH_SECONDS), suppress(Unavailable):
            await self.driver.drive(run.refresh())

    def allows(self, tool: str) -> bool:
        return self._run is not None and self._run.state.allows(tool)
