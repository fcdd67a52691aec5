"""Change notifications for one key's clients: of lists, and of the resources that they subscribe to."""

from collections import Counter
from contextlib import suppress
from functools import partial

import anyio
from mcp import MCPError, types
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler
from mcp.shared.subscriptions import ResourceUpdated, ServerEvent, event_to_notification

from .._base.errors import SecondkeyError
from .._http.wire import Document
from .catalogue import Catalogue
from .gate import Gate
from .names import READ_RESOURCE
from .sessions import Context, Session, session_id
from .upstream import Upstream, UpstreamDown

_MAX_URIS = 1024


class Notifications:
    def __init__(self, gate: Gate, catalogue: Catalogue) -> None:
        self._runner, self._catalogue = gate.runner, catalogue
        self._bus = InMemorySubscriptionBus()
        self.streams = ListenHandler(self._bus)
        self.sessions: dict[str | None, Session] = {}
        #: For each URI that this key's clients subscribe to: how many do, and at which upstream.
        self._counts: Counter[str] = Counter()
        self._sources: dict[str, Upstream] = {}
        #: The URIs whose notification waits for a check of the run. It stands for any that arrive meanwhile.
        self._checking: set[str] = set()
        self._lock = anyio.Lock()
        for upstream in gate.upstreams:
            upstream.listeners.append(partial(self._publish, upstream))

    def session_of(self, context: Context) -> Session:
        return self.sessions.setdefault(session_id(context), Session())

    async def subscribe(self, context: Context, params: types.SubscribeRequestParams) -> Document:
        session = self.session_of(context)
        async with self._lock:
            if params.uri not in session.uris:
                await self._add_subscriber(params.uri)
                session.uris.add(params.uri)
        return {}

    async def unsubscribe(self, context: Context, params: types.UnsubscribeRequestParams) -> Document:
        if params.uri in (session := self.session_of(context)).uris:
            session.uris.remove(params.uri)
            await self._remove_subscriber(params.uri)
        return {}

    async def listen(self, context: Context, params: types.SubscriptionsListenRequestParams) -> types.Result:
        """From 2026-07-28. The acknowledgement leaves out the resources that cannot be subscribed to."""
        uris: list[str] = []
        try:
            for uri in dict.fromkeys(params.notifications.resource_subscriptions or ()):
                with suppress(MCPError, SecondkeyError):
                    if not uris:
                        await self._runner.refresh()
                    async with self._lock:
                        await self._add_subscriber(uri)
                    uris.append(uri)
            params.notifications.resource_subscriptions = uris
            return await self.streams(context, params)
        finally:
            for uri in uris:
                await self._remove_subscriber(uri)

    async def announce(self, context: Context, params: types.NotificationParams) -> None:
        """Before 2026-07-28 a client hears of changed lists unasked. This lasts as long as its session."""
        pending: set[ServerEvent] = set()
        session, signal = self.session_of(context), anyio.Event()

        def note(event: ServerEvent) -> None:
            if not isinstance(event, ResourceUpdated) or event.uri in session.uris:
                pending.add(event)
                signal.set()

        unsubscribe = self._bus.subscribe(note)
        try:
            while True:
                await signal.wait()
                signal = anyio.Event()
                while pending:
                    await context.session.send_notification(event_to_notification(pending.pop(), {}))
        finally:
            unsubscribe()
            self.sessions.pop(session_id(context), None)
            while session.uris:
                await self._remove_subscriber(session.uris.pop())

    async def _publish(self, upstream: Upstream, event: ServerEvent) -> None:
        if isinstance(event, ResourceUpdated):
            if self._sources.get(event.uri) is not upstream or event.uri in self._checking:
                return
            self._checking.add(event.uri)
            try:
                await self._runner.refresh()
            except SecondkeyError:
                return
            finally:
                self._checking.remove(event.uri)
            if not await self._may_read():
                return
        await self._bus.publish(event)

    async def _may_read(self) -> bool:
        return self._runner.allows(READ_RESOURCE) and (await self._runner.run()).state.is_open

    async def _add_subscriber(self, uri: str) -> None:
        if not await self._may_read():
            raise MCPError(types.INVALID_PARAMS, f"A subscription needs an open run that may call {READ_RESOURCE}.")
        if uri not in self._sources:
            if len(self._sources) >= _MAX_URIS:
                raise MCPError(types.INVALID_PARAMS, f"A key can subscribe to {_MAX_URIS} resources at most.")
            self._sources[uri] = await self._subscribe_upstream(uri)
        self._counts[uri] += 1

    async def _subscribe_upstream(self, uri: str) -> Upstream:
        failure: Exception = MCPError(types.INVALID_PARAMS, "No MCP server behind the gateway offers subscriptions.")
        for upstream in await self._catalogue.holders_of(uri):
            if upstream.offers_subscriptions:
                try:
                    await upstream.subscribe(uri)
                    return upstream
                except (UpstreamDown, MCPError) as error:
                    failure = error
        raise failure

    async def _remove_subscriber(self, uri: str) -> None:
        self._counts -= Counter([uri])
        if not self._counts[uri]:
            await self._sources.pop(uri).unsubscribe(uri)
