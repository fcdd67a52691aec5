"""Limits the memory that one caller's large bodies and answers hold, however slowly it sends or reads them."""

import asyncio
from collections.abc import Hashable
from weakref import WeakValueDictionary

from core import limits
from core.errors import Unavailable
from secondkey.server import bridge, callers, scheduler

MOST_BYTES = 4 * limits.BODY_BYTES


class _Account:
    def __init__(self) -> None:
        self.held, self.queue, self.freed = 0, asyncio.Lock(), asyncio.Event()


class Buffers(WeakValueDictionary[Hashable, _Account]):
    """The accounts in use. A caller has three: for bodies, for urgent bodies and for answers."""


class Room:
    """What one request holds of its caller's accounts. Use it from the event loop."""

    __slots__ = ("_buffers", "_held", "_scope")

    def __init__(self, buffers: Buffers, scope: bridge.Scope) -> None:
        self._buffers, self._scope = buffers, scope
        self._held: tuple[_Account, int] | None = None

    async def for_body(self, size: int) -> None:
        """Wait until the body may be read. Meanwhile TCP makes its sender wait."""
        account = self._account(is_answer=False)
        async with account.queue:
            while account.held >= MOST_BYTES:
                account.freed.clear()
                await account.freed.wait()
        self._hold(account, size)

    def for_answer(self, size: int) -> None:
        """An answer is in memory already, so waiting would free nothing."""
        account = self._account(is_answer=True)
        if account.held >= MOST_BYTES:
            raise Unavailable("This caller has not read its earlier large answers. Repeat the request.")
        self._hold(account, size)

    def give_back(self) -> None:
        if self._held:
            (account, size), self._held = self._held, None
            account.held -= size
            account.freed.set()

    def _hold(self, account: _Account, size: int) -> None:
        account.held += size
        self._held = account, size

    def _account(self, *, is_answer: bool) -> _Account:
        environ = bridge.environ(self._scope, b"")
        kind = "answers" if is_answer else "urgent bodies" if scheduler.is_urgent(environ) else "bodies"
        return self._buffers.setdefault((callers.credential_of(environ), kind), _Account())
