"""Mends answers that the MCP SDK would reject. By then the tool has run, so a rejection would lose its result."""

import codecs
import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from encodings import utf_8
from typing import TYPE_CHECKING, Any

import httpx2
from mcp import types
from pydantic import TypeAdapter, ValidationError

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

#: UTF-8, read with `_Decoder`. A codec is the only hook that the SDK's stdio transport has before its JSON parser.
ENCODING = "secondkey_json"
#: The `data` of the error that stands for an HTTP error with no JSON-RPC body, such as a proxy's 502 page.
BARE_HTTP_ERROR = "secondkey/bare_http_error"

_ESCAPES = re.compile(r"\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(\\u[dD][89a-fA-F]\w\w)")
_ESCAPE_CHARACTERS = "\\u0123456789abcdefABCDEF"
_BLOCK: TypeAdapter[types.ContentBlock] = TypeAdapter(types.ContentBlock)
_RESULT_FIELDS = {"content", "structuredContent", "isError", "resultType", "_meta"}


class _Decoder(utf_8.IncrementalDecoder):
    """Replaces half a surrogate pair with U+FFFD. JavaScript writes one when it cuts a text inside an emoji."""

    def __init__(self, errors: str = "replace") -> None:
        super().__init__(errors)
        self._held: list[str] = []

    def decode(self, input: "ReadableBuffer", final: bool = False) -> str:
        text = super().decode(input, final)
        # The chunk may end inside an escape, or between the two halves of a pair.
        whole = text if final else text.rstrip(_ESCAPE_CHARACTERS)
        if not whole and not final:
            self._held.append(text)
            return ""
        ready, self._held = "".join([*self._held, whole]), [text[len(whole) :]]
        return _ESCAPES.sub(lambda match: r"\ufffd" if match[1] else match[0], ready)


_CODEC = codecs.CodecInfo(utf_8.encode, utf_8.decode, incrementaldecoder=_Decoder, name=ENCODING)
codecs.register(lambda name: _CODEC if name == ENCODING else None)


class _MendedBody(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response) -> None:
        self._original = httpx2.Response(response.status_code, headers=response.headers, stream=response.stream)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        decoder = _Decoder()
        async for chunk in self._original.aiter_bytes():
            yield decoder.decode(chunk).encode()
        yield decoder.decode(b"", final=True).encode()

    async def aclose(self) -> None:
        await self._original.aclose()


async def mend_body(response: httpx2.Response) -> None:
    """An httpx response hook."""
    response.stream = _MendedBody(response)
    # The new body is already decompressed.
    response.headers.pop("content-encoding", None)
    # The SDK would report such a page as a plain INTERNAL_ERROR, which looks like the tool's own refusal.
    if response.is_error and response.status_code != 404 and response.request.method == "POST":
        async with aclosing(response.stream) as stream:
            body = b"".join([chunk async for chunk in stream])
        if not _is_rpc_error(response.headers.get("content-type", ""), body):
            error = {"code": types.INTERNAL_ERROR, "message": f"HTTP {response.status_code}", "data": BARE_HTTP_ERROR}
            body = json.dumps({"jsonrpc": "2.0", "id": None, "error": error}).encode()
            response.headers["content-type"] = "application/json"
        response.stream = httpx2.ByteStream(body)


def _is_rpc_error(content_type: str, body: bytes) -> bool:
    try:
        message = types.jsonrpc_message_adapter.validate_json(body, by_name=False)
    except ValidationError:
        return False
    return isinstance(message, types.JSONRPCError) and content_type.lower().startswith("application/json")


async def mend_tool_result(message: Any, call_next: Callable[[Any], Awaitable[dict[str, Any]]]) -> dict[str, Any]:
    """SDK client middleware. Whatever MCP has no place for reaches the agent as JSON in a text block."""
    result = await call_next(message)
    if message.method != "tools/call" or result.get("resultType", "complete") != "complete":
        return result
    result = {name: value for name, value in result.items() if value is not None}
    if "content" not in result:
        others = {name: value for name, value in result.items() if name not in _RESULT_FIELDS}
        result["content"] = [_as_text(others)] if others else []
    blocks = result["content"] if isinstance(result["content"], list) else [result["content"]]
    result["content"] = [block if _is_block(block) else _as_text(block) for block in blocks]
    # Only from 2026-07-28, whose results have a `resultType`, may this be other than an object.
    if "resultType" not in result and not isinstance(result.get("structuredContent", {}), dict):
        result["content"].append(_as_text(result.pop("structuredContent")))
    # PHP, for one, writes an empty object as `[]`.
    if not isinstance(result.get("_meta", {}), dict):
        del result["_meta"]
    return result


def _is_block(block: object) -> bool:
    try:
        _BLOCK.validate_python(block, by_name=False)
    except ValidationError:
        return False
    return isinstance(block, dict) and "type" in block


def _as_text(value: object) -> dict[str, str]:
    return {"type": "text", "text": value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}
