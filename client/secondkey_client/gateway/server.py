"""The MCP server that an agent talks to, on any transport and protocol revision."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from functools import partial
from importlib.metadata import version
from typing import Any

from mcp import Client, MCPError, types
from mcp.server import NotificationOptions, Server
from mcp.server.context import CallNext, HandlerResult
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from .._base.errors import SecondkeyError
from .._base.log import logger
from .._http.wire import Document
from . import answers, names
from .callers import Caller
from .catalogue import UNCACHED, Catalogue
from .gate import Gate, ResultTooLarge
from .notifications import Notifications
from .operations import ToolCall
from .questions import InputRequired
from .routing import current_key
from .sessions import Context, session_id
from .upstream import Upstream, UpstreamDown, dump


class GatewayServer(Server[Any]):
    def __init__(self, gate: Gate) -> None:
        super().__init__(
            "secondkey",
            version=version("secondkey-client"),
            instructions="\n\n".join(each.instructions for each in gate.upstreams if each.instructions) or None,
            get_tool_input_schema=self._input_schema,
        )
        self._gate = gate
        self.middleware.append(self._set_current_key)
        catalogue, paged = Catalogue(gate), types.PaginatedRequestParams
        self.notifications = notifications = Notifications(gate, catalogue)
        for method, capability, field, ask in [
            ("resources/list", "resources", "resources", Client.list_resources),
            ("resources/templates/list", "resources", "resourceTemplates", Client.list_resource_templates),
            ("prompts/list", "prompts", "prompts", Client.list_prompts),
        ]:
            self._add_ungated(method, paged, partial(catalogue.page, capability, field, ask))
        self._add_gated("resources/read", types.ReadResourceRequestParams, catalogue.read_resource)
        self._add_gated("prompts/get", types.GetPromptRequestParams, catalogue.get_prompt)
        self._add_ungated("completion/complete", types.CompleteRequestParams, catalogue.complete)
        self._add_ungated("tools/list", paged, self._list_tools)
        self._add_gated("tools/call", types.CallToolRequestParams, self._call_tool)
        self._add_ungated("resources/subscribe", types.SubscribeRequestParams, notifications.subscribe)
        self.add_request_handler("resources/unsubscribe", types.UnsubscribeRequestParams, notifications.unsubscribe)
        self.add_request_handler("subscriptions/listen", types.SubscriptionsListenRequestParams, notifications.listen)
        self.add_notification_handler("notifications/initialized", types.NotificationParams, notifications.announce)
        self.add_request_handler("logging/setLevel", types.SetLevelRequestParams, self._set_log_level)

    def get_capabilities(
        self, notification_options: NotificationOptions | None = None, *others: Any, **options: Any
    ) -> types.ServerCapabilities:
        offered = super().get_capabilities(NotificationOptions(True, True, True), *others, **options)
        subscribe = any(each.offers_subscriptions for each in self._gate.upstreams)
        offered.resources = types.ResourcesCapability(list_changed=True, subscribe=subscribe)
        for name in ("resources", "prompts", "completions", "logging"):
            if not any(getattr(each.capabilities, name) for each in self._gate.upstreams):
                setattr(offered, name, None)
        return offered

    async def _set_current_key(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        """The tasks that a request starts, such as its `SharedCall`, inherit the key."""
        token = current_key.set(self._gate)
        try:
            return await call_next(ctx)
        finally:
            current_key.reset(token)

    def _add_ungated(
        self, method: str, shape: type[Any], answer: Callable[[Context, Any], Awaitable[Document]]
    ) -> None:
        async def handle(context: Context, params: Any) -> Document:
            try:
                # No decision is asked for, so this is what shuts out a runner that was disabled.
                await self._gate.runner.refresh()
                result = await answer(context, params)
                # An older client refuses an empty result that has any field.
                return _complete(result) if context.protocol_version in MODERN_PROTOCOL_VERSIONS else result
            except SecondkeyError as error:
                raise MCPError(types.INTERNAL_ERROR, str(error), {"code": error.code}) from None

        self.add_request_handler(method, shape, handle)

    def _add_gated(self, method: str, shape: type[Any], ask: Callable[[Any, Caller], Awaitable[Document]]) -> None:
        async def handle(context: Context, params: Any) -> Document:
            caller = Caller(context, params, self.notifications.sessions.get(session_id(context)))
            with caller.reply.presence if caller.reply else nullcontext():
                try:
                    answer = await ask(params, caller)
                except InputRequired as asked:
                    return asked.result
                except ResultTooLarge as kept:
                    if caller.is_modern:
                        request_id = kept.answer["_meta"][answers.META_KEY]["id"]
                        return {"resultType": "input_required", "requestState": request_id}
                    answer = answers.to_collect(kept.answer)
                    if method != "tools/call":
                        answers.or_raise(answer)
                if not caller.is_modern and not isinstance(answer.get("structuredContent"), dict):
                    answer = {name: value for name, value in answer.items() if name != "structuredContent"}
                return _complete(answer)
            raise MCPError(types.CONNECTION_CLOSED, "The caller has left.")

        self.add_request_handler(method, shape, handle)

    async def _list_tools(self, context: Context, params: types.PaginatedRequestParams) -> Document:
        runner, upstreams = self._gate.runner, self._gate.upstreams
        listings = await asyncio.gather(*map(self._tools_of, upstreams))
        tools = [tool for listing in listings for tool in listing if runner.allows(tool["name"])]
        if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            for tool in tools:
                # Earlier revisions know only objects, and one such schema would spoil the whole list.
                if tool.get("outputSchema", {}).get("type") != "object":
                    tool.pop("outputSchema", None)
        return {"tools": tools, **UNCACHED}

    async def _tools_of(self, upstream: Upstream) -> list[Document]:
        try:
            tools = await upstream.tools()
        except UpstreamDown as error:
            logger().warning("%s", upstream.failure or error)
            if len(self._gate.upstreams) == 1:
                raise
            return []
        return [dump(tool) | {"name": name} for name, tool in tools.items()]

    def _input_schema(self, name: str) -> Document | None:
        upstream = self._gate.upstream_for(name)
        tool = upstream.known_tools.get(name) if upstream else None
        return tool.input_schema if tool and self._gate.runner.allows(name) else None

    async def _call_tool(self, params: types.CallToolRequestParams, caller: Caller) -> Document:
        if (upstream := self._gate.upstream_for(params.name)) is None:
            raise MCPError(types.INVALID_PARAMS, f"Unknown tool: {params.name[:128]}")
        tool = names.of_tool(upstream.prefix, params.name.removeprefix(upstream.prefix))
        return await self._gate.call(ToolCall(upstream, tool, params.arguments or {}), caller)

    async def _set_log_level(self, context: Context, params: types.SetLevelRequestParams) -> Document:
        self.notifications.session_of(context).log_level = params.level
        return {}


def _complete(result: Document) -> Document:
    return result | {"resultType": "complete"}
