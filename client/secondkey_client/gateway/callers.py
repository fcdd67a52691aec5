"""`Caller`: an MCP client that waits on one request, and what can be sent to it meanwhile."""

import json
import time
from contextlib import suppress
from typing import get_args

import anyio
from mcp import types
from mcp.shared.message import ServerMessageMetadata
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import RootModel, TypeAdapter

from .._http.wire import Document
from .answers import Answer
from .replies import SCOPE_KEY, Reply
from .sessions import Context, Session, session_id

# The Python client drops a larger server-sent event. The rest of the MiB is for the envelope.
_MAX_STREAMED = 2**20 - 4096
# No client gives up on a call and retries it this soon.
_TOGETHER_SECONDS = 1
_LOG_LEVELS = get_args(types.LoggingLevel)
_QUESTION: TypeAdapter[types.ElicitRequest | types.CreateMessageRequest] = TypeAdapter(
    types.ElicitRequest | types.CreateMessageRequest
)


class Caller:
    def __init__(self, context: Context, params: types.InputResponseRequestParams, session: Session | None) -> None:
        self.is_modern = context.protocol_version in MODERN_PROTOCOL_VERSIONS
        #: What a client sends back when it returns by itself, without its agent asking again: to collect a result,
        #: or with the answers to a question.
        self.state = params.request_state
        self.responses: dict[str, Document] = (context.params or {}).get("inputResponses") or {}
        #: The request that it has returned to.
        self.collects = self.state and self.state.partition(".")[0]
        self.session = Session() if self.is_modern or session is None else session
        if self.is_modern:
            self.session.log_level = dict(context.meta or {}).get(types.LOG_LEVEL_META_KEY)  # type: ignore[assignment]
        self._arrived_at = time.monotonic()
        self._session_id = session_id(context)
        self._request_id = context.request_id
        self._session = context.session
        self._wants_progress = (context.meta or {}).get("progress_token") is not None
        self._ticks = 0
        #: None on stdio.
        self.reply: Reply | None = context.request.scope[SCOPE_KEY] if context.request else None

    def came_with(self, other: "Caller") -> bool:
        """Whether one client sent both at once, so that neither is a retry of the other."""
        return self._session_id == other._session_id and abs(self._arrived_at - other._arrived_at) <= _TOGETHER_SECONDS

    def continues(self, earlier: "Caller") -> None:
        self._arrived_at = earlier._arrived_at

    @property
    def capabilities(self) -> Document:
        """Its client's capabilities, as far as they pass through the gateway."""
        declared = self._session.client_capabilities or types.ClientCapabilities()
        return declared.model_dump(by_alias=True, mode="json", exclude_none=True, include={"elicitation", "sampling"})

    @property
    def lowest_log_level(self) -> str | None:
        """From 2026-07-28 a client gets no log unless it asks. Before that, it gets all unless it sets a level."""
        level = self.session.log_level
        return level if level in _LOG_LEVELS else None if self.is_modern else "debug"

    def declares(self, capabilities: Document) -> bool:
        return self._session.check_client_capability(types.ClientCapabilities.model_validate(capabilities))

    async def ask(self, request: Document) -> Document:
        """Only before 2026-07-28 can a server send a request."""
        self._start_stream()
        related = ServerMessageMetadata(related_request_id=self._request_id)
        question = _QUESTION.validate_python(request, by_name=False)
        return (await self._session.send_request(question, RootModel[Document], metadata=related)).root

    async def log(self, params: types.LoggingMessageNotificationParams) -> None:
        lowest = self.lowest_log_level
        if lowest is None or _LOG_LEVELS.index(params.level) < _LOG_LEVELS.index(lowest):
            return
        self._start_stream()
        with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            await self._session.send_notification(types.LoggingMessageNotification(params=params), self._request_id)

    async def tick(self, message: str) -> None:
        self._ticks += 1
        await self.relay(0, None, message)

    async def relay(self, progress: float, total: float | None, message: str | None) -> None:
        """Progress must rise, so the upstream's goes on from where the wait left off."""
        if not self._wants_progress:
            return
        self._start_stream()
        await self._session.report_progress(self._ticks + progress, total and self._ticks + total, message)

    def can_take(self, answer: Answer) -> bool:
        return not (self.reply and self.reply.is_stream) or len(json.dumps(answer)) <= _MAX_STREAMED

    def _start_stream(self) -> None:
        if self.reply:
            self.reply.is_stream = True
