"""A blocking driver for processes that live for one call, where importing httpx2 would take most of their time."""

import os
from contextlib import suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from ssl import SSLError, create_default_context
from typing import Any, Self
from urllib.parse import urlsplit

from .._base.redaction import error_text
from .drivers import BlockingDriver, request_headers
from .effects import Effect, Outage, Reply, Send
from .settings import API_PATH, Settings


class LightDriver(BlockingDriver):
    """For one thread. It leaves proxies, and TLS that the standard library cannot verify, to the full driver."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._address = urlsplit(settings.url)
        self._connection: HTTPConnection | None = None
        has_proxy = any(os.environ.get(spelling) for name in _PROXIES for spelling in (name, name.upper()))
        is_local = settings.is_loopback and self._address.scheme == "http"
        self._is_light = settings.url.isascii() and (is_local or not has_proxy)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._hang_up()

    def _perform(self, effect: Effect) -> Any:
        if not isinstance(effect, Send):
            return super()._perform(effect)
        if self._is_light:
            with suppress(SSLError):
                return self._send(effect)
            self._is_light = False
        with BlockingDriver(self._settings) as full:
            return full._perform(effect)

    def _send(self, effect: Send) -> Reply:
        try:
            connection = self._connection = self._connection or self._connect(effect.timeout)
            connection.timeout = effect.timeout
            if connection.sock:
                connection.sock.settimeout(effect.timeout)
            path = self._address.path + API_PATH + effect.path
            connection.request(effect.method, path, effect.body, request_headers(self._settings))
            response = connection.getresponse()
            return Reply(response.status, response.read())
        except (OSError, HTTPException) as error:
            self._hang_up()
            if isinstance(error, SSLError):
                raise
            raise Outage(error_text(error)) from None

    def _connect(self, timeout: float) -> HTTPConnection:
        if self._address.scheme == "http":
            return HTTPConnection(self._address.netloc, timeout=timeout)
        context = create_default_context(cafile=os.environ.get("SSL_CERT_FILE") or None)
        return HTTPSConnection(self._address.netloc, timeout=timeout, context=context)

    def _hang_up(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()


_PROXIES = ("http_proxy", "https_proxy", "all_proxy")
