"""A bare HTTP/1.1 client, so that the load takes little of the two cores that it shares with the server."""

import asyncio
import json
from typing import Any


async def read_message(stream: asyncio.StreamReader) -> tuple[bytes, bytes]:
    head = (await stream.readuntil(b"\r\n\r\n")).lower()
    return head, await stream.readexactly(int(head.partition(b"content-length:")[2].partition(b"\r")[0]))


class Connection:
    def __init__(self, port: int, token: str, source: str | None = None) -> None:
        self._port, self._token, self._source = port, token, (source, 0) if source else None
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def send(self, method: str, path: str, body: dict[str, Any] | None = None) -> None:
        self._streams = self._streams or await asyncio.open_connection("127.0.0.1", self._port, local_addr=self._source)
        data = b"" if body is None else json.dumps(body).encode()
        head = f"{method} /api/v1{path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {self._token}\r\n"
        self._streams[1].write(
            f"{head}Content-Type: application/json\r\nContent-Length: {len(data)}\r\n\r\n".encode() + data
        )

    async def receive(self) -> Any:
        assert self._streams
        head, body = await read_message(self._streams[0])
        if head[9:12] not in (b"200", b"201"):
            raise RuntimeError(f"{head[9:12].decode()}: {body.decode()}")
        return json.loads(body)

    async def get(self, path: str) -> Any:
        await self.send("GET", path)
        return await self.receive()

    async def post(self, path: str, **body: Any) -> Any:
        await self.send("POST", path, body)
        return await self.receive()

    def close(self) -> None:
        if self._streams:
            self._streams[1].close()
