"""Limits on what callers may use of a web process: memory for a large body, and slots for long polls."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.db import Error, close_old_connections
from django.http import parse_cookie

from core.errors import Unauthenticated, Unavailable
from secondkey.server import connections, open_files
from secondkey.server.bridge import Environ
from workspaces import tokens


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
    return header.partition(" ")[2].strip()


class WaiterSlots:
    """How many callers are parked, on each token and in all. Only the event loop uses it."""

    def __init__(self, connections: int) -> None:
        """`connections` is how many the process can hold. A quarter of them stay free for callers who do not wait."""
        self._taken: Counter[str] = Counter()
        self._parked, self._most_parked = 0, connections * 3 // 4
        self._polling, self._most_polling = 0, connections * 7 // 8

    @contextmanager
    def long_poll(self) -> Iterator[None]:
        """Around a request that may wait. A burst must be refused here, as each holds a file while it is queued."""
        if self._polling >= self._most_polling:
            raise _full()
        self._polling += 1
        try:
            yield
        finally:
            self._polling -= 1

    def take(self, token: str) -> str:
        # Clients pause before they repeat after a 503. After an early 200 they would ask again at once.
        if self._parked >= self._most_parked:
            raise _full()
        if self._taken[token] >= settings.WAITERS_PER_TOKEN:
            raise Unavailable(
                f"This token has {self._taken[token]} callers waiting, which is SECONDKEY_WAITERS_PER_TOKEN. "
                "Repeat the request."
            )
        self._taken[token] += 1
        self._parked += 1
        return token

    def give_back(self, token: str) -> None:
        self._parked -= 1
        self._taken[token] -= 1
        if not self._taken[token]:
            del self._taken[token]


def _full() -> Unavailable:
    open_files.report_shortage()
    return Unavailable("This server has as many callers waiting as its limit on open files allows. Repeat the request.")
