"""What an agent can ask of an upstream through the gate: a tool call, a resource read or a prompt."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

from mcp import MCPError, types
from mcp.shared.dispatcher import ProgressFnT

from .._base.json import digest
from .._http.wire import Document
from . import filesystem
from .upstream import Upstream, dump

Files = dict[str, filesystem.File]


@dataclass(frozen=True)
class Operation(ABC):
    """`tool` is the name that policy knows it by."""

    upstream: Upstream
    tool: str
    arguments: Document = field(repr=False)

    #: Whether an outcome that no caller received is saved for the next identical call.
    keeps_outcome: ClassVar[bool] = False

    @property
    def changes_files(self) -> bool:
        return False

    async def inspect(self) -> tuple[dict[str, str], Files]:
        """The preconditions as they are now, and the files that they describe. Raises if the upstream is down."""
        await self.upstream.connected()
        return {}, {}

    async def preview(self, files: Files) -> filesystem.Preview:
        return filesystem.Preview()

    @abstractmethod
    async def send(self, arguments: Document, meta: Any, on_progress: ProgressFnT) -> Document:
        """`arguments` are the granted ones, which a reviewer may have edited."""


class ToolCall(Operation):
    keeps_outcome = True

    @property
    def changes_files(self) -> bool:
        return filesystem.changes_files(self.upstream, self._own_name)

    async def inspect(self) -> tuple[dict[str, str], Files]:
        definition = (await self.upstream.tools()).get(self.tool)
        files = await filesystem.read_files(self.upstream, self._own_name, self.arguments)
        return {
            "tool_definition": digest(dump(definition)) if definition else "removed",
            **{f"file.{argument}": file.state for argument, file in files.items()},
        }, files

    async def preview(self, files: Files) -> filesystem.Preview:
        if self.tool not in self.upstream.known_tools:
            raise MCPError(types.INVALID_PARAMS, f"Unknown tool: {self.tool}")
        return await filesystem.preview(self.upstream, self._own_name, self.arguments, files)

    async def send(self, arguments: Document, meta: Any, on_progress: ProgressFnT) -> Document:
        return await self.upstream.call(self._own_name, arguments, meta, on_progress)

    @property
    def _own_name(self) -> str:
        """What the upstream calls the tool."""
        definition = self.upstream.known_tools.get(self.tool)
        return definition.name if definition else self.tool.removeprefix(self.upstream.prefix)


class ResourceRead(Operation):
    async def send(self, arguments: Document, meta: Any, on_progress: ProgressFnT) -> Document:
        uri = arguments["uri"]
        return dump(await self.upstream.read(lambda client: client.read_resource(uri, meta=meta), math.inf))


class PromptGet(Operation):
    async def send(self, arguments: Document, meta: Any, on_progress: ProgressFnT) -> Document:
        name, values = arguments["name"].removeprefix(self.upstream.prefix), arguments.get("arguments")
        return dump(await self.upstream.read(lambda client: client.get_prompt(name, values, meta=meta), math.inf))
