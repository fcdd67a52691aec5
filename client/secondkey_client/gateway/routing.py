"""Finds the call that an upstream's question or log message belongs to, on a connection that all keys share.

From 2026-07-28 a question is the call's own result. Over HTTP, a message arrives on the stream of its call, and the SDK
handles it in that call's context. Anything else names no call, and may come from work that outlived an earlier request.
So it passes only while a single key has used the connection.
"""

import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.shared.exceptions import ConnectionClosedError
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from .._base import timings
from .._base.log import logger
from .._http.wire import Document
from .questions import KINDS, Dialogue, Unanswered

#: Set while a granted call is being sent.
current_dialogue: ContextVar[Dialogue | None] = ContextVar("current_dialogue", default=None)
#: Stands for the key whose request is being served. None in the gateway's own work, such as renewing a subscription.
current_key: ContextVar[object] = ContextVar("current_key", default=None)

_MAY_ASK = {"tools/call", "resources/read", "prompts/get", "completion/complete"}
_LEVEL_SECONDS = 5
# Between rounds that ask nothing, with which a server polls its own work.
_POLL_SECONDS = 0.25

Send = Callable[[Any], Awaitable[Document]]


class MessageRouter:
    """One for each connection. `middleware`, `on_question` and `on_log` are hooks of the SDK's client."""

    def __init__(self, upstream_name: str, *, is_shared: Callable[[], bool]) -> None:
        """`is_shared` says whether several keys can reach the upstream."""
        self._name, self._is_shared = upstream_name, is_shared
        #: None stands for a request of the gateway's own, such as the read behind a diff.
        self._in_flight: list[Dialogue | None] = []
        #: A server may ignore a cancellation, so a request that was given up could still be the one that asks.
        self._given_up_at = -math.inf
        self._keys_seen: set[object] = set()
        self._logs_everything = False

    async def middleware(self, message: Any, send: Send) -> Document:
        if message.method in _MAY_ASK or _is_subscription(message):
            self._keys_seen.add(current_key.get())
        if message.method not in _MAY_ASK:
            return await send(message)
        dialogue = current_dialogue.get()
        if message.context.protocol_version in MODERN_PROTOCOL_VERSIONS:
            return await self._in_rounds(message, send, dialogue)
        if dialogue and dialogue.caller and dialogue.caller.session.log_level:
            await self._ask_for_all_logs(message.context)
        return await self._send(message, send, dialogue)

    async def on_question(self, method: str, _context: object, params: Any) -> Any:
        request = {"method": method, "params": params.model_dump(by_alias=True, mode="json", exclude_none=True)}
        try:
            if (dialogue := current_dialogue.get() or self._only_call()) is None:
                why = "no single call can own it" if self._has_one_key() else "it could be another key's"
                logger().warning("Refused a question of the MCP server %s: it names no call, and %s.", self._name, why)
                raise Unanswered("the gateway cannot tell which call it belongs to")
            return (await dialogue.ask({"question": request}))["question"]
        except Unanswered as error:
            # A server may repeat this code in its own answer, where some others would mean an unknown outcome.
            return types.ErrorData(code=types.INTERNAL_ERROR, message=f"The question was not answered: {error}.")

    async def on_log(self, params: types.LoggingMessageNotificationParams) -> None:
        dialogues = [current_dialogue.get()]
        if dialogues == [None] and self._has_one_key():
            dialogues = self._in_flight
        for caller in {each.caller.session: each.caller for each in dialogues if each and each.caller}.values():
            await caller.log(params)

    def _has_one_key(self) -> bool:
        return not self._is_shared() or len(self._keys_seen) == 1

    def _only_call(self) -> Dialogue | None:
        is_certain = len(self._in_flight) == 1 and time.monotonic() - self._given_up_at > timings.ABANDONED_TOOL
        return self._in_flight[0] if is_certain and self._has_one_key() else None

    async def _send(self, message: Any, send: Send, dialogue: Dialogue | None) -> Document:
        self._in_flight.append(dialogue)
        try:
            return await send(message)
        except BaseException as error:
            if isinstance(error, ConnectionClosedError) or not isinstance(error, MCPError):
                self._given_up_at = time.monotonic()
            raise
        finally:
            self._in_flight.remove(dialogue)

    async def _in_rounds(self, first: Any, send: Send, dialogue: Dialogue | None) -> Document:
        """Every round repeats the first message, so the arguments and the idempotency key stay the granted ones."""
        caller = dialogue.caller if dialogue else None
        message = first = first.with_meta(
            {
                types.CLIENT_CAPABILITIES_META_KEY: caller.capabilities if caller else {},
                types.LOG_LEVEL_META_KEY: caller.lowest_log_level if caller else None,
            }
        )
        while (result := await self._send(message, send, dialogue)).get("resultType") == "input_required":
            wanted = types.InputRequiredResult.model_validate(result, by_name=False)
            further: Document = {} if wanted.request_state is None else {"requestState": wanted.request_state}
            if dialogue is None:
                raise MCPError(types.INTERNAL_ERROR, "The server asked for input, which only a granted call can get.")
            if wanted.input_requests:
                further["inputResponses"] = await dialogue.ask(result["inputRequests"])
            else:
                await anyio.sleep(_POLL_SECONDS)
                await dialogue.ask({})
            message = replace(first, params={**first.params, **further})
        return result

    async def _ask_for_all_logs(self, session: Any) -> None:
        """The level is the connection's, so each caller's own is applied on the way out."""
        if self._logs_everything or session.server_capabilities.logging is None:
            return
        with anyio.move_on_after(_LEVEL_SECONDS), suppress(MCPError):
            request = types.SetLevelRequest(params=types.SetLevelRequestParams(level="debug"))
            await session.send_request(request, types.EmptyResult)
        self._logs_everything = True


async def offer_no_questions(message: Any, send: Send) -> Document:
    """Middleware that has a server older than 2026-07-28 do without questions, where most would be refused."""
    if message.method == "initialize":
        offered = {name: each for name, each in message.params["capabilities"].items() if name not in KINDS.values()}
        message = replace(message, params={**message.params, "capabilities": offered})
    return await send(message)


def _is_subscription(message: Any) -> bool:
    if message.method == "subscriptions/listen":
        return bool(message.params["notifications"].get("resourceSubscriptions"))
    return bool(message.method == "resources/subscribe")
