"""Calls a WSGI application from ASGI.

Ready-made bridges read the body from the worker thread, which lets a slow sender hold that thread, and
send the answer before the caller can look at it. Parking needs neither to happen.
"""

import asyncio
import io
import sys
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any
from urllib.parse import unquote_to_bytes

from core import limits
from core.errors import TooLarge, Unavailable

Scope = dict[str, Any]
Message = dict[str, Any]
Environ = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Wsgi = Callable[[Any, Any], Iterable[bytes]]

STALLED_SECONDS = 60
LARGE_BYTES = limits.MIB // 8
_STRANGER_BYTES = limits.MIB // 2
_LINGER_SECONDS = 10


class Disconnected(Exception):
    pass


@dataclass(frozen=True)
class Answer:
    status: int
    headers: list[tuple[str, str]]
    body: bytes = b""

    async def send(self, send: Send, *, more: bool = False) -> None:
        headers = [(name.encode("latin-1"), value.strip().encode("latin-1")) for name, value in self.headers]
        if not more and not any(name.lower() == b"content-length" for name, _ in headers):
            headers.append((b"content-length", b"%d" % len(self.body)))
        await send({"type": "http.response.start", "status": self.status, "headers": headers})
        await send({"type": "http.response.body", "body": self.body, "more_body": more})

    async def send_and_wait(self, send: Send) -> None:
        """Return once the caller has read most of it, or gone. The server holds back a last, empty part till then."""
        headers = [each for each in self.headers if each[0].lower() != "content-length"]
        await replace(self, headers=[*headers, ("Content-Length", str(len(self.body)))]).send(send, more=True)
        await send({"type": "http.response.body"})

    async def send_early(self, receive: Receive, send: Send) -> None:
        """Answer a caller that is still sending. Hanging up on unread bytes would reset the answer away."""
        headers = [*self.headers, ("Content-Length", str(len(self.body))), ("Connection", "close")]
        await replace(self, headers=headers).send(send, more=True)
        with suppress(TimeoutError):
            async with asyncio.timeout(_LINGER_SECONDS):
                while (await receive()).get("more_body"):
                    pass
        await send({"type": "http.response.body"})


async def read_body(
    scope: Scope, receive: Receive, vet: Callable[[Scope], Awaitable[None]], make_room: Callable[[int], Awaitable[None]]
) -> bytes:
    """Refuses an oversized body before buffering it, announced or chunked.

    For a large one, `make_room` may wait for memory, and `vet` may refuse its sender.
    """
    announced = next((value for name, value in scope["headers"] if name == b"content-length"), b"0")
    if int(announced) > limits.BODY_BYTES:
        raise TooLarge("body", limits.BODY_BYTES)
    body, vetted, has_room = bytearray(), False, False
    while True:
        if not has_room and max(int(announced), len(body)) > LARGE_BYTES:
            await make_room(int(announced) or limits.BODY_BYTES)
            has_room = True
        if not vetted and max(int(announced), len(body)) > _STRANGER_BYTES:
            await vet(scope)
            vetted = True
        try:
            async with asyncio.timeout(STALLED_SECONDS):
                message = await receive()
        except TimeoutError:
            # Not a 4xx: the network may be at fault, and clients repeat only after a 503.
            raise Unavailable(f"No more of the body came for {STALLED_SECONDS} seconds. Repeat the request.") from None
        if message["type"] == "http.disconnect":
            raise Disconnected
        body += message.get("body", b"")
        if len(body) > limits.BODY_BYTES:
            raise TooLarge("body", limits.BODY_BYTES)
        if not message.get("more_body"):
            return bytes(body)


def environ(scope: Scope, body: bytes) -> Environ:
    host, port = scope.get("server") or ("localhost", 80)
    found: Environ = {}
    for raw_name, raw_value in scope["headers"]:
        if name := _variable_for(raw_name):
            value = raw_value.decode("latin-1")
            found[name] = f"{found[name]}{'; ' if name == 'HTTP_COOKIE' else ','}{value}" if name in found else value
    return found | {
        "REQUEST_METHOD": scope["method"],
        "SCRIPT_NAME": "",
        "PATH_INFO": unquote_to_bytes(scope["raw_path"]).decode("latin-1"),
        "QUERY_STRING": scope["query_string"].decode("latin-1"),
        "CONTENT_TYPE": _without_charset(found.get("CONTENT_TYPE", "")),
        "CONTENT_LENGTH": str(len(body)),
        "SERVER_NAME": host,
        "SERVER_PORT": str(port),
        "SERVER_PROTOCOL": f"HTTP/{scope['http_version']}",
        "REMOTE_ADDR": (scope.get("client") or [""])[0],
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": scope["scheme"],
        "wsgi.input": io.BytesIO(body),
        "wsgi.errors": sys.stderr,
        "wsgi.multithread": True,
        "wsgi.multiprocess": True,
        "wsgi.run_once": False,
    }


@lru_cache(maxsize=64)
def _variable_for(header: bytes) -> str | None:
    if b"_" in header:  # it would be mistaken for the header with a dash, which a proxy may have vetted
        return None
    name = header.decode("latin-1").upper().replace("-", "_")
    return name if name == "CONTENT_TYPE" else f"HTTP_{name}"


@lru_cache(maxsize=8)
def _without_charset(content_type: str) -> str:
    """Everything is UTF-8 here, and Django fails on some other charsets before any view can answer."""
    kind, *parameters = content_type.split(";")
    return ";".join([kind, *(each for each in parameters if each.strip().lower().startswith("boundary="))])


async def send_while_connected(send: Send, receive: Receive, message: Message) -> None:
    """uvicorn silently drops what is sent to a client that has gone, so a stream would run on to its end."""
    # The body has been read, so the only message still to come is the disconnection.
    gone = asyncio.ensure_future(receive())
    try:
        await asyncio.sleep(0)
        if gone.done():
            raise Disconnected
    finally:
        gone.cancel()
    await send(message)


def call(app: Wsgi, environ: Environ, send: Send, loop: asyncio.AbstractEventLoop) -> Answer | None:
    """Run in a worker thread. Returns the answer unsent, or None once it has streamed it."""
    head: list[Any] = []
    response = app(environ, lambda status, headers, exc_info=None: head.extend([int(status[:3]), headers]))
    try:
        if not getattr(response, "streaming", False):
            return Answer(head[0], head[1], b"".join(response))

        def wait_for(sending: Awaitable[None]) -> None:
            asyncio.run_coroutine_threadsafe(asyncio.wait_for(sending, STALLED_SECONDS), loop).result()

        # A stream stays on this thread, which its database cursor belongs to.
        wait_for(Answer(head[0], head[1]).send(send, more=True))
        for chunk in response:
            wait_for(send({"type": "http.response.body", "body": chunk, "more_body": True}))
        wait_for(send({"type": "http.response.body"}))
        return None
    finally:
        getattr(response, "close", lambda: None)()  # returns the database connection to its pool
