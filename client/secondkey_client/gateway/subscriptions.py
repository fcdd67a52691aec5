"""The gateway's own subscriptions to one upstream's resources: one for each URI, however many clients want it."""

from collections import Counter
from contextlib import suppress

import anyio
from anyio.abc import TaskGroup, TaskStatus
from mcp import Client, types
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

_UNSUBSCRIBE_SECONDS = 3
_RELISTEN_SECONDS = 5
_RENEW_SECONDS = 30


class Subscriptions:
    def __init__(self) -> None:
        self._wanted: Counter[str] = Counter()
        self._lock = anyio.Lock()
        #: The latest connection's tasks, and for each URI that it follows, the scope that ends that.
        self._tasks: TaskGroup | None = None
        self._following: dict[str, anyio.CancelScope] = {}

    def resume(self, client: Client, tasks: TaskGroup) -> None:
        """A new connection knows nothing of the old one's subscriptions."""

        async def renew(uri: str) -> None:
            async with self._lock:
                with anyio.move_on_after(_RENEW_SECONDS), suppress(Exception):
                    if self._wanted[uri]:
                        await self._start(client, uri)

        self._tasks, self._following = tasks, {}
        for uri in self._wanted:
            tasks.start_soon(renew, uri)

    async def add(self, client: Client, uri: str) -> None:
        async with self._lock:
            await self._start(client, uri)
            self._wanted[uri] += 1

    async def remove(self, client: Client | None, uri: str) -> None:
        """It finishes in a cancelled task too, which is how most subscriptions end."""
        self._wanted -= Counter([uri])
        with anyio.move_on_after(_UNSUBSCRIBE_SECONDS, shield=True), suppress(Exception):
            async with self._lock:
                if self._wanted[uri] or (scope := self._following.pop(uri, None)) is None:
                    return
                scope.cancel()
                if client and client.protocol_version not in MODERN_PROTOCOL_VERSIONS:
                    request = types.UnsubscribeRequest(params=types.UnsubscribeRequestParams(uri=uri))
                    await client.session.send_request(request, types.EmptyResult)

    async def _start(self, client: Client, uri: str) -> None:
        assert self._tasks is not None
        following, scope = self._following, anyio.CancelScope()
        if uri in following:
            return
        if client.protocol_version in MODERN_PROTOCOL_VERSIONS:
            await self._tasks.start(_listen, client, uri, scope)
        else:
            request = types.SubscribeRequest(params=types.SubscribeRequestParams(uri=uri))
            await client.session.send_request(request, types.EmptyResult)
        following[uri] = scope


async def _listen(client: Client, uri: str, scope: anyio.CancelScope, *, task_status: TaskStatus[None]) -> None:
    """Only keeps the stream open: its notifications also reach the client's message handler, which publishes them."""
    has_started = False
    with scope:
        while True:
            try:
                async with client.listen(resource_subscriptions=[uri]) as changes:
                    if not has_started:
                        has_started = True
                        task_status.started()
                    async for _ in changes:
                        pass
            except Exception:
                if not has_started:
                    raise
            await anyio.sleep(_RELISTEN_SECONDS)
