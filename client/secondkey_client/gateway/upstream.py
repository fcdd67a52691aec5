"""One upstream MCP server: a connection that is made again when it breaks, and the requests sent over it."""

import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import anyio
from mcp import Client, MCPError, types
from mcp.shared.dispatcher import ProgressFnT
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp.shared.subscriptions import (
    PromptsListChanged,
    ResourcesListChanged,
    ServerEvent,
    ToolsListChanged,
    event_from_wire,
)
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import BaseModel, ValidationError

from .._base import timings
from .._base.errors import SecondkeyError
from .._base.log import logger
from .._base.redaction import error_text
from . import names, repairs
from .questions import KINDS, Unanswered
from .routing import MessageRouter, offer_no_questions
from .subscriptions import Subscriptions
from .targets import Program, Target

T = TypeVar("T")

# A first `npx` run downloads its server.
_CONNECT_SECONDS = 120
_READ_SECONDS = 30
_MAX_PAGES = 1000
# The SDK reports its own transport failures under these codes too, so they do not show that the tool refused.
_DOUBTFUL_CODES = (types.CONNECTION_CLOSED, types.REQUEST_TIMEOUT, types.PARSE_ERROR, types.INVALID_REQUEST)
# The SDK's refusal of roots has one of those codes, and a server may repeat it as its own answer.
_NO_ROOTS = "List roots not supported"


class UpstreamDown(SecondkeyError):
    code = "upstream_unavailable"


def dump(model: BaseModel) -> dict[str, Any]:
    """A message as JSON, without what belongs to the hop that it came over."""
    document = model.model_dump(by_alias=True, mode="json", exclude_none=True, exclude={"result_type"})
    if meta := document.pop("_meta", None):
        meta.pop(types.SERVER_INFO_META_KEY, None)
    return document | ({"_meta": meta} if meta else {})


@dataclass
class _Connection:
    client: Client | None = None
    wanted: anyio.Event = field(default_factory=anyio.Event)
    tried: anyio.Event = field(default_factory=anyio.Event)
    broken: anyio.Event = field(default_factory=anyio.Event)


class Upstream:
    def __init__(
        self, name: str, target: Target, prefix: str = "", questions: Collection[str] = (), *, offered: bool = True
    ) -> None:
        """`questions` are the kinds that a server older than 2026-07-28 may ask. If `offered`, it is told so."""
        self.name, self.target, self.prefix = name, target, prefix
        #: One for each key that can reach it.
        self.listeners: list[Callable[[ServerEvent], Awaitable[None]]] = []
        #: As of the last connection, listing or failure.
        self.server_name = ""
        self.instructions: str | None = None
        self.capabilities = types.ServerCapabilities()
        #: By the names that agents and policy use.
        self.known_tools: dict[str, types.Tool] = {}
        self.failure = ""
        #: Held from the check of a file to the end of the call that changes it.
        self.file_lock = anyio.Lock()
        self._connection = _Connection()
        self._questions = questions
        self._middleware = [repairs.mend_tool_result, *([] if offered else [offer_no_questions])]
        self._subscriptions = Subscriptions()
        self._hidden: set[str] = set()

    @property
    def offers_subscriptions(self) -> bool:
        return bool(self.capabilities.resources and self.capabilities.resources.subscribe)

    async def run(self) -> None:
        """Connect whenever a request needs it. The SDK's context must be entered and left in one task."""
        while True:
            connection = self._connection
            await connection.wanted.wait()
            started = time.monotonic()
            try:
                await self._stay_connected(connection)
            except Exception as error:
                self.failure = self._explain(error)
            finally:
                self._retire(connection)
                connection.tried.set()
            if connection.client is not None:
                logger().warning("Lost the connection to the MCP server %s.", self.name)
            await anyio.sleep(max(0, started + timings.UPSTREAM_RECONNECT - time.monotonic()))

    async def connected(self) -> Client:
        connection = self._connection
        connection.wanted.set()
        await connection.tried.wait()
        if connection.client is None:
            raise self._down()
        return connection.client

    async def read(self, request: Callable[[Client], Awaitable[T]], seconds: float = _READ_SECONDS) -> T:
        """Send a request that changes nothing, and so may be repeated on a new connection."""
        with anyio.move_on_after(seconds):
            for _ in range(2):
                client = await self.connected()
                try:
                    return await request(client)
                except MCPError as error:
                    if not self._has_broken(client, error):
                        raise
        raise self._down()

    async def tools(self) -> dict[str, types.Tool]:
        """Every page, asked afresh: a server need not announce a change, and an answer shows that it is up."""
        try:
            listed = await self.read(_all_tools)
        except (MCPError, ValidationError) as error:
            logger().warning("The MCP server %s did not list its tools: %s", self.name, error_text(error))
            raise self._down() from None
        hidden = {name for name, tool in listed.items() if _runs_only_as_task(tool)}
        for name in sorted(hidden - self._hidden):
            why = "it runs only as a task, and tasks do not pass through the gateway"
            logger().warning("The tool %r of the MCP server %s is hidden: %s.", name, self.name, why)
        self._hidden = hidden
        usable = {name: tool for name, tool in listed.items() if name not in hidden}
        self.known_tools = {names.of_tool(self.prefix, name): tool for name, tool in usable.items()}
        return self.known_tools

    async def subscribe(self, uri: str) -> None:
        await self.read(lambda client: self._subscriptions.add(client, uri))

    async def unsubscribe(self, uri: str) -> None:
        await self._subscriptions.remove(self._connection.client, uri)

    async def call(
        self, name: str, arguments: dict[str, Any], meta: Any, on_progress: ProgressFnT | None
    ) -> dict[str, Any]:
        """Send a tool call once. `ConnectionError` means that nobody knows whether it ran."""
        client = await self.connected()
        try:
            return dump(await client.call_tool(name, arguments, progress_callback=on_progress, meta=meta))
        except MCPError as error:
            has_doubtful_code = error.code in _DOUBTFUL_CODES and error.message != _NO_ROOTS
            in_doubt = has_doubtful_code or error.data == repairs.BARE_HTTP_ERROR
            if not self._has_broken(client, error) and not in_doubt:
                raise
            cause = error.message
        except Unanswered:
            raise
        except Exception as error:
            cause = type(error).__name__
        raise ConnectionError(f"The MCP server {self.name} gave no usable answer ({cause}).")

    async def _stay_connected(self, connection: _Connection) -> None:
        identity = types.Implementation(name="secondkey-gateway", version="1")
        router = MessageRouter(self.name, is_shared=lambda: len(self.listeners) > 1)
        ask = {kind: partial(router.on_question, method) for method, kind in KINDS.items() if kind in self._questions}
        with anyio.fail_after(_CONNECT_SECONDS) as limit:
            async with (
                Client(
                    self.target.transport(),
                    client_info=identity,
                    message_handler=self._on_message,
                    middleware=[*self._middleware, router.middleware],
                    logging_callback=router.on_log,
                    elicitation_callback=ask.get("elicitation"),
                    sampling_callback=ask.get("sampling"),
                    cache=None,
                    # The tool has run by then, so a result is passed on for the agent's client to judge.
                    validate_tool_results=False,
                ) as client,
                anyio.create_task_group() as tasks,
            ):
                limit.deadline = float("inf")
                self.server_name = client.server_info.name if client.server_info else ""
                self.capabilities, self.instructions = client.server_capabilities, client.instructions
                if client.protocol_version in MODERN_PROTOCOL_VERSIONS:
                    tasks.start_soon(self._listen, client)
                self._subscriptions.resume(client, tasks)
                connection.client, self.failure = client, ""
                connection.tried.set()
                for event in (ToolsListChanged(), PromptsListChanged(), ResourcesListChanged()):
                    await self._publish(event)
                await connection.broken.wait()
                tasks.cancel_scope.cancel()

    async def _publish(self, event: ServerEvent) -> None:
        for listener in self.listeners:
            await listener(event)

    async def _on_message(self, message: object) -> None:
        about = {"uri": getattr(getattr(message, "params", None), "uri", None)}
        if event := event_from_wire(getattr(message, "method", ""), about):
            await self._publish(event)

    async def _listen(self, client: Client) -> None:
        """From 2026-07-28, a server announces changes only to those who ask."""
        offers = (self.capabilities.tools, self.capabilities.prompts, self.capabilities.resources)
        tools, prompts, resources = (bool(each and each.list_changed) for each in offers)
        while tools or prompts or resources:
            with suppress(Exception):
                async with client.listen(
                    tools_list_changed=tools, prompts_list_changed=prompts, resources_list_changed=resources
                ) as changes:
                    async for event in changes:
                        await self._publish(event)
            await anyio.sleep(5)

    def _has_broken(self, client: Client, error: MCPError) -> bool:
        if not isinstance(error, ConnectionClosedError | SessionNotFoundError):
            return False
        # One failed HTTP request says nothing of the others in flight, which a new connection would cut off.
        is_whole = isinstance(self.target, Program) or isinstance(error, SessionNotFoundError)
        if is_whole and self._connection.client is client:
            self._retire(self._connection)
        return True

    def _retire(self, connection: _Connection) -> None:
        connection.broken.set()
        if self._connection is connection:
            self._connection = _Connection()

    def _down(self) -> UpstreamDown:
        return UpstreamDown(f"The MCP server {self.name} is not answering.")

    def _explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        return f"Cannot connect to the MCP server {self.name}: {error_text(error)}"


def _runs_only_as_task(tool: types.Tool) -> bool:
    return tool.execution is not None and tool.execution.task_support == "required"


async def _all_tools(client: Client) -> dict[str, types.Tool]:
    tools: dict[str, types.Tool] = {}
    cursor = None
    if client.server_capabilities.tools is None:
        return tools
    for _ in range(_MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools |= {tool.name: tool for tool in page.tools}
        if not (cursor := page.next_cursor):
            return tools
    raise MCPError(types.INTERNAL_ERROR, f"Its list goes on past {_MAX_PAGES} pages.")
