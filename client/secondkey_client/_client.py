"""The blocking and the async client. Each only hands the shared protocol to its driver."""

from collections.abc import Callable, Generator, Iterable, Mapping
from contextvars import ContextVar
from typing import Any, Self, Unpack

from ._base.errors import InvalidCall
from ._base.notice import print_notice
from ._base.outcome import Outcome
from ._execution.tools import is_async
from ._http.drivers import AsyncDriver, BlockingDriver
from ._http.settings import load_settings
from ._http.wire import ApiSession
from ._protocol import batch
from ._protocol.options import CallOptions, Deadline, EndStatus, OnWait, RunOptions, deadline_of
from ._protocol.run import RunProtocol

#: The runs whose `with` blocks enclose the running code, innermost last.
entered_runs: ContextVar[tuple["BaseRun", ...]] = ContextVar("secondkey_runs", default=())


class BaseRun:
    def __init__(self, protocol: RunProtocol) -> None:
        self._protocol = protocol

    @property
    def id(self) -> str:
        return self._protocol.state.id

    @property
    def key(self) -> str:
        return self._protocol.key

    @property
    def attempt(self) -> int:
        return self._protocol.state.attempt

    @property
    def status(self) -> str:
        """As of the last open, `refresh`, `restart` or `end`."""
        return self._protocol.state.status

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.key!r}>"

    def _become_current(self) -> None:
        entered_runs.set((*entered_runs.get(), self))

    def _cease_to_be_current(self) -> None:
        # Not a reset by token: frameworks may leave a block in another context than they entered it.
        runs = list(reversed(entered_runs.get()))
        if self in runs:
            runs.remove(self)
        entered_runs.set(tuple(reversed(runs)))


class Run(BaseRun):
    """One piece of an agent's work, from `Client.run`. Threads may share it."""

    def __init__(self, protocol: RunProtocol) -> None:
        super().__init__(protocol)
        self._driver = BlockingDriver(protocol.api.settings)
        self._driver.drive(protocol.open())

    def __enter__(self) -> Self:
        self._driver.drive(self._protocol.open())
        self._driver.__enter__()
        self._become_current()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._cease_to_be_current()
        try:
            self._driver.drive(self._protocol.leave(clean=kind is None))
        finally:
            self._driver.__exit__()

    def call(
        self,
        function: Callable[..., Any],
        arguments: Mapping[str, Any] | None = None,
        **options: Unpack[CallOptions],
    ) -> Outcome:
        """Ask for the call, wait for the decision, run `function` at most once, and store its receipt."""
        if is_async(function):
            raise InvalidCall("This tool is an async function. Call it through AsyncClient.")
        return self._driver.drive(self._protocol.call(function, arguments, options))

    def call_all(self, calls: Iterable[batch.Entry], *, wait: float | None = None) -> list[Outcome]:
        """Ask for every `(function, arguments[, options])`, wait for all decisions, then run the approved in order."""
        entries = batch.entries(calls)
        if any(is_async(function) for function, _, _ in entries):
            raise InvalidCall("A tool of this batch is an async function. Call it through AsyncClient.")
        return self._driver.drive(batch.call_all(self._protocol, entries, deadline_of(wait)))

    def refresh(self) -> None:
        """Read the run's `status` again."""
        self._driver.drive(self._protocol.refresh())

    def restart(self, *, runtime: str | None = None, deadline: Deadline | None = None) -> None:
        """Start the next attempt. Waiting requests become `stale`; finished calls still replay."""
        self._driver.drive(self._protocol.restart(runtime, deadline))

    def end(self, status: EndStatus = "completed") -> None:
        """End the run now, which cancels its waiting requests."""
        self._driver.drive(self._protocol.end(status))


class AsyncRun(BaseRun):
    """A `Run` for async code, from `AsyncClient.run`. The tasks of one event loop may share it."""

    def __init__(self, protocol: RunProtocol) -> None:
        super().__init__(protocol)
        self._driver = AsyncDriver(protocol.api.settings)

    def __await__(self) -> Generator[Any, None, Self]:
        yield from self._driver.drive(self._protocol.open()).__await__()
        return self

    async def __aenter__(self) -> Self:
        await self
        await self._driver.__aenter__()
        self._become_current()
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._cease_to_be_current()
        try:
            await self._driver.drive(self._protocol.leave(clean=kind is None))
        finally:
            await self._driver.__aexit__()

    async def call(
        self,
        function: Callable[..., Any],
        arguments: Mapping[str, Any] | None = None,
        **options: Unpack[CallOptions],
    ) -> Outcome:
        """As `Run.call`. A plain function runs in a worker thread."""
        return await self._driver.drive(self._protocol.call(function, arguments, options))

    async def call_all(self, calls: Iterable[batch.Entry], *, wait: float | None = None) -> list[Outcome]:
        """As `Run.call_all`. The calls run one after another."""
        return await self._driver.drive(batch.call_all(self._protocol, batch.entries(calls), deadline_of(wait)))

    async def refresh(self) -> None:
        """Read the run's `status` again."""
        await self._driver.drive(self._protocol.refresh())

    async def restart(self, *, runtime: str | None = None, deadline: Deadline | None = None) -> None:
        """Start the next attempt. Waiting requests become `stale`; finished calls still replay."""
        await self._driver.drive(self._protocol.restart(runtime, deadline))

    async def end(self, status: EndStatus = "completed") -> None:
        """End the run now, which cancels its waiting requests."""
        await self._driver.drive(self._protocol.end(status))


class BaseClient:
    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        retry_seconds: float = 300,
        on_wait: OnWait | None = print_notice,
    ) -> None:
        """`url` and `token` default to SECONDKEY_URL and SECONDKEY_TOKEN.

        An outage is ridden out for `retry_seconds`. `on_wait` hears once of each call that has to wait.
        """
        self._api = ApiSession(load_settings(url, token, retry_seconds))
        self._on_wait = on_wait


class Client(BaseClient):
    def run(self, key: str, **options: Unpack[RunOptions]) -> Run:
        """Open the run with this key, or pick it up as it stands."""
        return Run(RunProtocol(self._api, key, options, self._on_wait))


class AsyncClient(BaseClient):
    def run(self, key: str, **options: Unpack[RunOptions]) -> AsyncRun:
        """Open the run with this key, or pick it up as it stands. Use `async with`, or await it."""
        return AsyncRun(RunProtocol(self._api, key, options, self._on_wait))
