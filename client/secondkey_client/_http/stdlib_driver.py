"""A blocking driver on `http.client`, for the hook: importing httpx2 would about double each hook process's time."""

import os
import ssl
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any, Self
from urllib.parse import urlsplit

from .drivers import BlockingDriver, request_failure, request_headers
from .effects import Effect, Reply, Send
from .settings import API_PATH, Settings

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")


def quick_start_driver(settings: Settings) -> BlockingDriver:
    """Proxies and non-ASCII addresses need httpx2: `http.client` reads no proxy variables and lacks IDNA 2008."""
    has_proxy = settings.may_use_proxy and any(map(os.environ.get, _PROXY_VARIABLES))
    return BlockingDriver(settings) if has_proxy or not settings.url.isascii() else _StdlibDriver(settings)


class _StdlibDriver(BlockingDriver):
    """Keeps one connection, so it must not be shared between threads."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._address = urlsplit(settings.url)
        self._connection: HTTPConnection | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._disconnect()

    def _perform(self, effect: Effect) -> Any:
        if not isinstance(effect, Send):
            return super()._perform(effect)
        try:
            connection = self._connection = self._connection or self._connect()
            connection.timeout = effect.timeout
            if connection.sock:
                connection.sock.settimeout(effect.timeout)
            path = self._address.path + API_PATH + effect.path
            connection.request(effect.method, path, effect.body, request_headers(self._settings))
            response = connection.getresponse()
            return Reply(response.status, response.read())
        except (OSError, HTTPException) as error:
            self._disconnect()
            raise request_failure(self._settings, error, [error]) from None

    def _connect(self) -> HTTPConnection:
        if self._address.scheme == "http":
            return HTTPConnection(self._address.netloc)
        return HTTPSConnection(self._address.netloc, context=_tls_context())

    def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()


def _tls_context() -> ssl.SSLContext:
    """As in httpx2: the certificates that the environment names, or else the operating system's."""
    cafile = os.environ.get("SSL_CERT_FILE") or None
    if cafile or os.environ.get("SSL_CERT_DIR"):
        return ssl.create_default_context(cafile=cafile)
    import truststore

    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
