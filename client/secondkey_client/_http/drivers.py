"""The blocking and async drivers, which do the I/O that the protocol asks for (see effects.py) over httpx2.

A driver counts its open `with` blocks and closes its connections after the last, so users have nothing to close.
httpx2 and anyio are imported on first use, to keep the package quick to import.
"""

import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Self, cast

from .._base.errors import ConfigurationError
from .._base.forks import ForkAware
from .._base.redaction import error_text
from .cancellation import run_until_stopped
from .effects import CallFunction, Effect, ReserveThread, Response, SendRequest, Sleep, Steps, T, drive_blocking
from .settings import Settings
from .wire import request_failure

if TYPE_CHECKING:
    import httpx2


# Connections that a forked process inherited. Referenced here so that the child never closes the parent's.
_inherited: list[object] = []


class BlockingDriver(ForkAware):
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._users = 0
        self._http: httpx2.Client | None = None
        super().__init__()

    def __enter__(self) -> Self:
        import httpx2

        with self._lock, _translate_errors(self._settings):
            self._http = self._http or httpx2.Client(**_http_options(self._settings))
            self._users += 1
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users and self._http:
                http, self._http = self._http, None
                http.close()

    def after_fork(self) -> None:
        _inherited.append(self._http)
        self._lock, self._http = threading.Lock(), None

    def drive(self, steps: Steps[T]) -> T:
        with self:
            return drive_blocking(steps, self._send)

    def _send(self, effect: SendRequest) -> Response:
        # Entered again, because the user's code may have forked since `drive` began.
        with self, _translate_errors(self._settings):
            assert self._http is not None
            response = self._http.request(effect.method, effect.path, content=effect.body, timeout=effect.timeout)
        return Response(response.status_code, response.content)


class AsyncDriver(ForkAware):
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._users = 0
        self._http: httpx2.AsyncClient | None = None
        super().__init__()

    async def __aenter__(self) -> Self:
        import httpx2

        with _translate_errors(self._settings):
            self._http = self._http or httpx2.AsyncClient(**_http_options(self._settings))
        self._users += 1
        return self

    async def __aexit__(self, *_: object) -> None:
        import anyio

        self._users = max(0, self._users - 1)
        if not self._users and self._http:
            http, self._http = self._http, None
            with anyio.CancelScope(shield=True):
                await http.aclose()

    def after_fork(self) -> None:
        _inherited.append(self._http)
        # The child runs event loops of its own, and a connection must not outlive its loop.
        self._users, self._http = 0, None

    async def drive(self, steps: Steps[T]) -> T:
        import anyio

        resume: Callable[[Any], Effect] = steps.send
        value: Any = None
        interrupted = False
        async with self:
            while True:
                try:
                    effect = resume(value)
                except StopIteration as done:
                    return cast(T, done.value)
                try:
                    # A cancelled anyio scope raises at every await. Shield, so that the receipt can still be sent.
                    with anyio.CancelScope(shield=interrupted):
                        resume, value = steps.send, await self._perform(effect)
                except BaseException as error:
                    resume, value = steps.throw, error
                    interrupted = interrupted or not isinstance(error, Exception)

    async def _perform(self, effect: Effect) -> Any:
        import anyio

        from . import threads

        if isinstance(effect, Sleep):
            return await anyio.sleep(effect.seconds)
        if isinstance(effect, CallFunction):
            if effect.may_block and not inspect.iscoroutinefunction(effect.function):
                value = await threads.run(effect.function)
            else:
                value = effect.function()
            if effect.stop_conditions and inspect.isawaitable(value):
                return await run_until_stopped(value, [partial(self.drive, steps) for steps in effect.stop_conditions])
            return await value if inspect.isawaitable(value) else value
        if isinstance(effect, ReserveThread):
            return await threads.reserve(effect.seconds)
        async with self:
            assert self._http is not None
            with _translate_errors(self._settings):
                response = await self._http.request(
                    effect.method, effect.path, content=effect.body, timeout=effect.timeout
                )
        return Response(response.status_code, response.content)


def post_form(url: str, path: str, fields: dict[str, str]) -> Response:
    """One request to an OAuth route of the API, which takes no bearer token."""
    import httpx2

    settings = Settings(url, token="", retry_seconds=0)
    options = _http_options(settings)
    options["headers"] = {"Accept": "application/json", "User-Agent": "secondkey-client"}
    with _translate_errors(settings), httpx2.Client(**options) as http:
        response = http.post(path, data=fields, timeout=30)
    return Response(response.status_code, response.content)


def _http_options(settings: Settings) -> dict[str, Any]:
    import ssl

    import httpx2

    return {
        # Plain HTTP needs no trust store, and loading one is most of the cost of a new client.
        "verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if settings.is_plain_http else True,
        "base_url": settings.api_url,
        "headers": settings.headers,
        # Each long poll occupies a connection, and a receipt must never queue behind them.
        "limits": httpx2.Limits(max_connections=None, max_keepalive_connections=20, keepalive_expiry=2),
        "trust_env": settings.may_use_proxy,
    }


@contextmanager
def _translate_errors(settings: Settings) -> Iterator[None]:
    """Turns httpx2's errors into `Outage` or `ConfigurationError`."""
    import httpx2

    try:
        yield
    except httpx2.InvalidURL as error:
        raise ConfigurationError(f"SECONDKEY_URL (or url=) is not usable: {error_text(error)}") from None
    except httpx2.RequestError as error:
        # httpx2 raises from httpcore2's error, whose argument is the socket's own.
        raise request_failure(settings, error, error.__cause__.args if error.__cause__ else ()) from None
