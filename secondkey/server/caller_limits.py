"""Limits on what callers may use of a web process: memory for a large body, and slots for long polls."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module

from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.db import Error, close_old_connections
from django.http import parse_cookie

from core.errors import Unauthenticated, Unavailable
from secondkey.server import connections, open_files
from secondkey.server.bridge import Environ
from secondkey.web.waiting import Pace, Waiter
from workspaces import tokens

# Waiters leave this many connections free. Long polls that are still queued may use half of them.
RESERVED_CONNECTIONS = 128


def require_known(environ: Environ) -> None:
    """Call before a large body is read. The view still decides what the caller may do."""
    connections.drop_if_broken()
    try:
        if environ["PATH_INFO"].startswith("/api/") and (token := token_of(environ)):
            tokens.authenticate(token)
            return
        cookie = parse_cookie(environ.get("HTTP_COOKIE", "")).get(settings.SESSION_COOKIE_NAME)
        if not cookie or SESSION_KEY not in import_module(settings.SESSION_ENGINE).SessionStore(cookie):
            raise Unauthenticated("A body this large needs a token or a sign-in.")
    except Error:
        raise Unavailable("The store did not answer. Repeat the request.") from None
    finally:
        close_old_connections()


def token_of(environ: Environ) -> str:
    header: str = environ.get("HTTP_AUTHORIZATION", "")
    scheme, _, token = header.partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


class WaiterSlots:
    """Which callers are parked, on each token. Only the event loop uses it.

    When every slot is taken, the token that holds the most gives one up to any token that holds fewer.
    """

    def __init__(self, connections: int) -> None:
        """`connections` is how many the process can hold. A few stay free for callers who do not wait."""
        self._taken: dict[str, dict[Waiter, None]] = {}  # ordered sets
        self._quarter_reserve = min(RESERVED_CONNECTIONS, connections // 4) // 4
        self._parked, self._most_parked = 0, connections - 4 * self._quarter_reserve
        self._polling = 0

    @contextmanager
    def long_poll(self, known_token: Callable[[], str | None]) -> Iterator[None]:
        """Around a request that may wait. A burst must be refused here, as each holds a file while it is queued.

        `known_token` gives the request's token, if that has authenticated before.
        """
        excess = self._polling - self._most_parked
        if excess >= self._quarter_reserve:
            token = known_token() if excess < 2 * self._quarter_reserve else None
            if token is None or self._holder_of_more_than(token) is None:
                raise Unavailable(_full())
        self._polling += 1
        try:
            yield
        finally:
            self._polling -= 1

    def take(self, token: str, waiter: Waiter) -> None:
        # Clients pause before they repeat after a 503. After an early 200 they would ask again at once.
        if (count := len(self._taken.get(token, ()))) >= settings.WAITERS_PER_TOKEN:
            raise Unavailable(
                f"This token has {count} callers waiting, which is SECONDKEY_WAITERS_PER_TOKEN. Repeat the request."
            )
        if self._parked >= self._most_parked:
            if (holder := self._holder_of_more_than(token)) is None:
                raise Unavailable(_full())
            newest = next(reversed(self._taken[holder]))
            newest.turn_away(_full())
            self.give_back(holder, newest)
        taken = self._taken.setdefault(token, {})
        waiter.pace = next(reversed(taken)).pace if taken else Pace()
        taken[waiter] = None
        self._parked += 1

    def give_back(self, token: str, waiter: Waiter) -> None:
        if waiter in (taken := self._taken.get(token, {})):
            self._parked -= 1
            del taken[waiter]
            if not taken:
                del self._taken[token]

    def _holder_of_more_than(self, token: str) -> str | None:
        """The token with the most slots, if it would still have no fewer after it gave one to this token."""
        most = max(self._taken, key=lambda each: len(self._taken[each]), default=token)
        return most if len(self._taken.get(most, ())) > len(self._taken.get(token, ())) + 1 else None


def _full() -> str:
    open_files.report_shortage()
    return "This server has as many callers waiting as its limit on open files allows. Repeat the request."
