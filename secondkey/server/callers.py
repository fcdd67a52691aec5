"""Who sent a request, and what their requests have cost. A caller is a token, or a browser's session."""

import re
import threading
import time

from django.conf import settings
from django.http import parse_cookie

from secondkey.server.bridge import Answer, Environ
from secondkey.server.caller_limits import token_of

# A request that takes more processor time than the first is CPU-bound, and than the second, expensive.
CPU_BOUND_SECONDS, EXPENSIVE_SECONDS = 0.004, 0.01
# One with a small body and answer is usually slow by chance: it was the first to need new policy, or the machine is
# busy. So it is CPU-bound only if it is expensive, only its time beyond 25 ms counts, and no more than 40 ms of that.
_SMALL_BYTES, _SMALL_FREE_SECONDS, _SMALL_MOST_SECONDS = 4096, 0.025, 0.04
# One caller's expensive requests to one route may take this share of a web process's time, after this much at once.
EXPENSIVE_SHARE = 0.05
BURST_SECONDS = 0.25
_MOST_OWED_SECONDS = 1.5
_MOST_KNOWN = 50_000
_IDS = re.compile(r"[0-9a-f-]{36}|\d+")


class Caller:
    """It has a leaky bucket for each route, so that its heavy calls do not take its own receipts with them."""

    def __init__(self) -> None:
        self._empty_at: dict[str, float] = {}
        self._cpu_bound: set[str] = set()

    def charge(self, environ: Environ, answer: Answer, seconds: float) -> None:
        is_small = int(environ["CONTENT_LENGTH"]) + len(answer.body) <= _SMALL_BYTES
        if seconds > (EXPENSIVE_SECONDS if is_small else CPU_BOUND_SECONDS):
            self._cpu_bound.add(_route(environ))
        elif self._cpu_bound:
            self._cpu_bound.discard(_route(environ))
        if seconds <= EXPENSIVE_SECONDS:
            return
        if is_small:
            seconds = min(max(seconds - _SMALL_FREE_SECONDS, 0), _SMALL_MOST_SECONDS)
        now, route = time.monotonic(), _route(environ)
        level = max(self._empty_at.get(route, now) - now, 0) * EXPENSIVE_SHARE + seconds
        self._empty_at[route] = now + min(level, _MOST_OWED_SECONDS) / EXPENSIVE_SHARE

    def was_cpu_bound(self, environ: Environ) -> bool:
        """Whether its latest request to this route was."""
        return bool(self._cpu_bound) and _route(environ) in self._cpu_bound

    def has_overspent(self, environ: Environ) -> bool:
        if not self._empty_at:
            return False
        return (self._empty_at.get(_route(environ), 0) - time.monotonic()) * EXPENSIVE_SHARE > BURST_SECONDS


class Callers:
    """The credentials that have authenticated here. All others are strangers, so that inventing one gains nothing."""

    def __init__(self) -> None:
        self._known: dict[int, Caller] = {}
        self._lock = threading.Lock()

    def find(self, credential: int) -> Caller | None:
        return self._known.get(credential)

    def add(self, credential: int) -> Caller:
        with self._lock:
            if len(self._known) >= _MOST_KNOWN:
                del self._known[next(iter(self._known))]
            return self._known.setdefault(credential, Caller())

    def forget(self, credential: int) -> None:
        with self._lock:
            self._known.pop(credential, None)


def credential_of(environ: Environ) -> int:
    """A hash of what the request's door will authenticate, so that no token is kept."""
    if environ["PATH_INFO"].startswith("/api/v1/"):
        return hash(("token", token_of(environ)))
    return hash(("session", parse_cookie(environ.get("HTTP_COOKIE", "")).get(settings.SESSION_COOKIE_NAME)))


def _route(environ: Environ) -> str:
    return f"{environ['REQUEST_METHOD']} {_IDS.sub('', environ['PATH_INFO'])}"
