"""The hook's direct connection to the server: a socket, whose responses httptools parses.

`http.client` would do, but importing it, with the `email` and `ssl` that it needs, adds a quarter to the hook's time.
"""

import os
import socket
import time
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from .effects import Response, SendRequest
from .settings import Settings
from .wire import request_failure

if TYPE_CHECKING:
    from ssl import SSLContext

# The server may have closed a connection that was idle for longer.
_IDLE_SECONDS = 1


class Connection:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._address = settings, urlsplit(settings.api_url)
        self._tls = None if settings.is_plain_http else tls_context()
        self._socket: socket.socket | None = None
        self._reusable_until = 0.0

    def send(self, effect: SendRequest) -> Response:
        # Nothing here can hold a line break: `load_settings` checks the address and the token, and a path holds ids.
        headers = {"Host": self._address.netloc, **self._settings.headers, "Accept-Encoding": "identity"}
        if effect.body is not None:
            headers["Content-Length"] = str(len(effect.body))
        lines = [f"{effect.method} {self._address.path}{effect.path} HTTP/1.1", *map(": ".join, headers.items())]
        try:
            connection = self._open(effect.timeout)
            connection.sendall("\r\n".join([*lines, "", ""]).encode() + (effect.body or b""))
            reply = _Reply()
            while reply.response is None:
                reply.feed(connection.recv(65536))
        except (OSError, HttpParserError, HttpParserUpgrade) as error:
            raise request_failure(self._settings, error, [error]) from None
        self._reusable_until = time.monotonic() + _IDLE_SECONDS if reply.keeps_alive else 0
        return reply.response

    def _open(self, timeout: float) -> socket.socket:
        # Only a whole response makes it reusable again.
        is_reusable, self._reusable_until = time.monotonic() < self._reusable_until, 0
        if self._socket and is_reusable:
            self._socket.settimeout(timeout)
            return self._socket
        if self._socket:
            self._socket.close()
        host, port = self._address.hostname or "", self._address.port or (443 if self._tls else 80)
        # As bytes, which spares loading the IDNA codec for a name that is ASCII already.
        self._socket = socket.create_connection((host.encode(), port), timeout)  # type: ignore[arg-type]
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._tls:
            self._socket = self._tls.wrap_socket(self._socket, server_hostname=host)
        return self._socket


class _Reply:
    """Collects one response. The parser calls the `on_` methods."""

    def __init__(self) -> None:
        self.response: Response | None = None
        self.keeps_alive = False
        self._parser = HttpResponseParser(self)
        self._body = bytearray()
        self._states_length = False

    def feed(self, data: bytes) -> None:
        """No data means that the server has closed the connection."""
        if data:
            self._parser.feed_data(data)
        elif self._body and not self._states_length:
            self.on_message_complete()
        else:
            raise ConnectionResetError("The connection was closed before the response was complete")

    def on_header(self, name: bytes, value: bytes) -> None:
        self._states_length |= name.lower() in (b"content-length", b"transfer-encoding")

    def on_body(self, data: bytes) -> None:
        self._body += data

    def on_message_complete(self) -> None:
        # A 1xx status comes ahead of the real one.
        if (status := self._parser.get_status_code()) >= 200:
            self.response, self.keeps_alive = Response(status, bytes(self._body)), self._parser.should_keep_alive()


def tls_context() -> "SSLContext":
    """As in httpx2: the certificates that the environment names, or else the operating system's."""
    import ssl

    if cafile := os.environ.get("SSL_CERT_FILE"):
        return ssl.create_default_context(cafile=cafile)
    if capath := os.environ.get("SSL_CERT_DIR"):
        return ssl.create_default_context(capath=capath)
    import truststore

    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
