"""What the gateway keeps for a client older than 2026-07-28, which sets things once for its whole session."""

from dataclasses import dataclass, field
from typing import Any

from mcp import types
from mcp.server import ServerRequestContext

Context = ServerRequestContext[Any, Any]


@dataclass(eq=False)
class Session:
    log_level: types.LoggingLevel | None = None
    #: The URIs of the resources that it has subscribed to.
    uris: set[str] = field(default_factory=set)


def session_id(context: Context) -> str | None:
    """None on stdio, which has one client, and in MCP 2026-07-28, where all callers of a key count as one."""
    return context.request.headers.get("mcp-session-id") if context.request else None
