"""`Caller`: an MCP client that waits on one request, with its progress reports and its size limit."""

import json
import time
from typing import Any

from mcp.server import ServerRequestContext

from .answers import Answer
from .replies import SCOPE_KEY, Reply

# The Python client drops a larger server-sent event. The rest of the MiB is for the envelope.
_MAX_STREAMED = 2**20 - 4096
# No client gives up on a call and retries it this soon.
_TOGETHER_SECONDS = 1


class Caller:
    def __init__(self, context: ServerRequestContext[Any, Any], collects: str | None) -> None:
        #: The request whose result the client has come back for by itself, without its agent asking again.
        self.collects = collects
        self._arrived_at = time.monotonic()
        # None on stdio, which has one client, and in MCP 2026-07-28, where all callers of a key count as one.
        self._session_id = context.request.headers.get("mcp-session-id") if context.request else None
        self._session = context.session
        self._wants_progress = (context.meta or {}).get("progress_token") is not None
        self._ticks = 0
        #: None on stdio.
        self.reply: Reply | None = context.request.scope[SCOPE_KEY] if context.request else None

    def came_with(self, other: "Caller") -> bool:
        """Whether one client sent both at once, so that neither is a retry of the other."""
        return self._session_id == other._session_id and abs(self._arrived_at - other._arrived_at) <= _TOGETHER_SECONDS

    async def tick(self, message: str) -> None:
        self._ticks += 1
        await self.relay(0, None, message)

    async def relay(self, progress: float, total: float | None, message: str | None) -> None:
        """Progress must rise, so the upstream's goes on from where the wait left off."""
        if not self._wants_progress:
            return
        if self.reply:
            self.reply.is_stream = True
        await self._session.report_progress(self._ticks + progress, total and self._ticks + total, message)

    def can_take(self, answer: Answer) -> bool:
        return not (self.reply and self.reply.is_stream) or len(json.dumps(answer)) <= _MAX_STREAMED
