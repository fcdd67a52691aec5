"""Resources, prompts and completions. Reading one is a call like any other; listing them needs no decision."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from mcp import Client, MCPError, types
from pydantic import ValidationError

from .._base.errors import SecondkeyError
from .._http.wire import Document
from . import answers
from .callers import Caller
from .gate import Gate, UnknownState
from .names import GET_PROMPT, READ_RESOURCE
from .operations import PromptGet, ResourceRead
from .upstream import Upstream, UpstreamDown, dump

# What one key may see is not for a shared cache, whatever the upstream said.
UNCACHED = {"ttlMs": 0, "cacheScope": "private"}
# The tool that a run must be allowed before it is shown each kind of list.
_TOOLS = {"resources": READ_RESOURCE, "prompts": GET_PROMPT}


class Catalogue:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate

    async def read_resource(self, params: types.ReadResourceRequestParams, caller: Caller) -> Document:
        if not (upstreams := await self.holders_of(params.uri)):
            raise MCPError(types.INVALID_PARAMS, "No MCP server behind the gateway offers resources.")
        for upstream in upstreams:
            try:
                answer = await self._gate.call(ResourceRead(upstream, READ_RESOURCE, {"uri": params.uri}), caller)
            except UnknownState:
                # The caller may be returning to its read from a later upstream.
                if upstream is upstreams[-1]:
                    raise
                continue
            caller.collects = None
            # A refusal is final. Only a server that does not have the resource passes the read on to the next.
            if answer["_meta"][answers.META_KEY]["code"] not in ("tool_execution_failed", UpstreamDown.code):
                break
        return answers.or_raise(answer) | UNCACHED

    async def get_prompt(self, params: types.GetPromptRequestParams, caller: Caller) -> Document:
        upstream, _ = self._prompt(params.name)
        arguments = {"name": params.name, "arguments": params.arguments or {}}
        return answers.or_raise(await self._gate.call(PromptGet(upstream, GET_PROMPT, arguments), caller))

    async def complete(self, _context: object, params: types.CompleteRequestParams) -> Document:
        upstreams, reference, tool = self._offering("completions"), params.ref, READ_RESOURCE
        if isinstance(reference, types.PromptReference):
            upstream, name = self._prompt(reference.name)
            upstreams, reference, tool = [upstream], types.PromptReference(name=name), GET_PROMPT
        # Suggestions are the upstream's data too, so they end with the right to read.
        if not self._gate.runner.allows(tool) or not (await self._gate.runner.run()).state.is_open:
            return {"completion": {"values": []}}
        known = params.context.arguments if params.context else None
        failure: Exception = MCPError(types.INVALID_PARAMS, "No MCP server behind the gateway offers this.")
        for upstream in upstreams:
            try:
                return dump(await upstream.read(lambda each: each.complete(reference, dump(params.argument), known)))
            except (UpstreamDown, MCPError) as error:
                failure = error
        raise failure

    async def holders_of(self, uri: str) -> list[Upstream]:
        """The upstreams to ask. Each is a request of its own, so those that list the resource go alone if any do."""
        upstreams = self._offering("resources")
        if len(upstreams) < 2 or not self._gate.runner.allows(READ_RESOURCE):
            return upstreams
        return [each for each in upstreams if await _lists(each, uri)] or upstreams

    def _prompt(self, name: str) -> tuple[Upstream, str]:
        if (upstream := self._gate.upstream_for(name)) is None:
            raise MCPError(types.INVALID_PARAMS, f"Unknown prompt: {name[:128]}")
        return upstream, name.removeprefix(upstream.prefix)

    def _offering(self, capability: str) -> list[Upstream]:
        return [each for each in self._gate.upstreams if getattr(each.capabilities, capability)]

    async def page(
        self,
        capability: str,
        field: str,
        ask: Callable[..., Any],
        _context: object,
        params: types.PaginatedRequestParams,
    ) -> Document:
        """The upstreams' lists end to end. A cursor is an upstream's name and that upstream's own cursor."""
        if not self._gate.runner.allows(_TOOLS[capability]):
            return {field: [], **UNCACHED}
        upstreams = self._offering(capability)
        names = [each.name for each in upstreams]
        if cursor := params.cursor:
            name, _, cursor = cursor.partition("/")
            if name not in names:
                raise MCPError(types.INVALID_PARAMS, "This cursor is not one of the gateway's.")
            upstreams = upstreams[names.index(name) :]
        items: list[Document] = []
        for upstream in upstreams:
            try:
                page = dump(await upstream.read(partial(ask, cursor=cursor)))
            except (UpstreamDown, MCPError) as error:
                if len(names) == 1 and error.code != types.METHOD_NOT_FOUND:
                    raise
                page = {field: []}
            prefix = upstream.prefix if field == "prompts" else ""
            items += [item | {"name": prefix + item["name"]} for item in page[field]]
            if cursor := page.get("nextCursor"):
                return {field: items, "nextCursor": f"{upstream.name}/{cursor}", **UNCACHED}
        return {field: items, **UNCACHED}


async def _lists(upstream: Upstream, uri: str) -> bool:
    """Judged by the first page of its resources, and by how its templates begin."""
    with suppress(SecondkeyError, MCPError, ValidationError):
        if any(each.uri == uri for each in (await upstream.read(Client.list_resources)).resources):
            return True
        templates = (await upstream.read(Client.list_resource_templates)).resource_templates
        return any(uri.startswith(each.uri_template.partition("{")[0]) for each in templates)
    return False
