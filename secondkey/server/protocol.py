"""uvicorn's HTTP parser runs on the event loop, where callers do not take turns. This bounds what it does there."""

from typing import Any

from secondkey.server import open_files

HEAD_BYTES = 64 * 1024
HEADERS = 200
_TOO_LARGE = f"A request may have {HEADERS} headers, and {HEAD_BYTES // 1024} KiB with its URL.".encode()
_REFUSAL = (
    b"HTTP/1.1 431 Request Header Fields Too Large\r\nConnection: close\r\nContent-Type: text/plain\r\n"
    b"Content-Length: %d\r\n\r\n%s" % (len(_TOO_LARGE), _TOO_LARGE)
)


class Protocol(open_files.Protocol):
    """Refuses oversized headers, which uvicorn would buffer without limit, and joins a body's chunks."""

    # Bytes received since the parser last finished a request or its headers, or found any of its body.
    _unfinished = 0
    _is_too_large = False

    def __init__(self, *arguments: Any, **named: Any) -> None:
        # A body can come in a million chunks. The parser calls this for each, and it runs no Python.
        self._chunks = bytearray()
        self.on_body = self._chunks.extend  # type: ignore[assignment, method-assign]
        super().__init__(*arguments, **named)

    def data_received(self, data: bytes) -> None:
        self._unfinished += len(data)
        super().data_received(data)
        self._pass_on_chunks()
        if self._unfinished > HEAD_BYTES and not self.transport.is_closing():
            self._refuse()

    def on_headers_complete(self) -> None:
        size = len(self.url) + sum(len(name) + len(value) for name, value in self.headers)
        if size > HEAD_BYTES or len(self.headers) > HEADERS:
            self._is_too_large = True
            raise ValueError  # stops the parser, and uvicorn then calls `send_400_response`
        self._unfinished = 0
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._pass_on_chunks()
        self._unfinished = 0
        super().on_message_complete()

    def send_400_response(self, msg: str) -> None:
        if self._is_too_large:
            self._refuse()
        else:
            super().send_400_response(msg)

    def _pass_on_chunks(self) -> None:
        if self._chunks:
            super().on_body(bytes(self._chunks))
            self._chunks.clear()
            self._unfinished = 0

    def _refuse(self) -> None:
        self.transport.write(_REFUSAL)
        self.transport.close()
