"""One HTTP reply of the gateway: plain JSON wherever it can be, and aware of its client leaving.

Before 2026-07-28 the SDK opens an event stream for every request, in which some clients take no result over 1 MiB,
and it lets a handler go on after the connection has closed.
"""

import json
import re
import time

import anyio
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SCOPE_KEY = "secondkey.reply"
# Many proxies drop a connection that has been silent for a minute. The SDK pings every 15 s.
_SILENCE_SECONDS = 40
_DATA = re.compile(rb"^data: (.*)$", re.MULTILINE)


class Reply:
    def __init__(self, receive: Receive, send: Send) -> None:
        self.is_stream = False
        #: Cancelled once nothing more can reach the client.
        self.presence = anyio.CancelScope()
        self._receive, self._send = receive, send
        self._held: Message | None = None
        self._is_sent = False
        self._began = time.monotonic()

    async def serve(self, app: ASGIApp, scope: Scope) -> None:
        try:
            await app({**scope, SCOPE_KEY: self}, self._receive_noting_disconnect, self._pass_on)
        finally:
            self.presence.cancel()
        if self._held:
            await self._pass_on({"type": "http.response.body"})

    async def _receive_noting_disconnect(self) -> Message:
        message = await self._receive()
        if message["type"] == "http.disconnect":
            self.presence.cancel()
        return message

    async def _pass_on(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            if dict(message.get("headers", ())).get(b"content-type", b"").startswith(b"text/event-stream"):
                self._held = message
                return
        elif start := self._held:
            data = _DATA.search(message.get("body", b""))
            if not data and message.get("more_body") and time.monotonic() - self._began < _SILENCE_SECONDS:
                return
            self._held = None
            if data and "method" not in json.loads(data[1]):
                await self._send_json(start, data[1])
            else:
                self.is_stream = True
                await self._send(start)
        if not self._is_sent:
            await self._send(message)

    async def _send_json(self, start: Message, body: bytes) -> None:
        self._is_sent = True
        headers = dict(start["headers"]) | {b"content-type": b"application/json", b"content-length": b"%d" % len(body)}
        await self._send({**start, "headers": list(headers.items())})
        await self._send({"type": "http.response.body", "body": body})
