"""Keeps a web process within its limit on open files. Every connection is one, and so every waiting caller.

At the limit the event loop resets each new connection without a word, and the database cannot be opened.
"""

import asyncio
import logging
import resource
import time
from contextlib import suppress
from functools import cache
from typing import Any

from django.conf import settings
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

# Linux's ceiling, and then macOS's, whose hard limit claims to be unlimited.
_CEILINGS = (2**20, 10_240)
_REPORT_SECONDS = 60
_RECLAIM_SECONDS = 0.05
_REFUSAL = b"HTTP/1.1 503 Service Unavailable\r\nRetry-After: 1\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"

log = logging.getLogger(__name__)
_report_at = 0.0


@cache
def connection_limit() -> int:
    """Raise the limit as far as this process may, and return how many connections then fit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for ceiling in _CEILINGS:
        if soft < (wanted := ceiling if hard == resource.RLIM_INFINITY else min(ceiling, hard)):
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
                soft = wanted
    for_ourselves = 64 + 4 * settings.THREADS  # the database, Redis, channels and static files
    return max(soft - for_ourselves, soft // 2)


def report_shortage() -> None:
    global _report_at
    if time.monotonic() >= _report_at:
        _report_at = time.monotonic() + _REPORT_SECONDS
        limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        log.warning(
            "Callers are being refused, as this process may hold only %s open files. "
            "Raise the hard limit (ulimit -Hn, or LimitNOFILE under systemd), or add web processes.",
            limit,
        )


class Protocol(HttpToolsProtocol):
    """When connections run short, closes those that are idle, and then refuses new ones."""

    _reclaim_at = 0.0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if len(self.connections) <= connection_limit():
            return
        if not self._close_idle():
            report_shortage()
            transport.write(_REFUSAL)
            transport.close()

    def _close_idle(self) -> bool:
        """Returns whether any was. It walks every connection, so a flood must not make it run for each."""
        if time.monotonic() < Protocol._reclaim_at:
            return False
        others: set[Any] = self.connections
        idle = [each for each in others if each.cycle and each.cycle.response_complete]
        for each in idle:
            each.shutdown()
        if not idle:
            Protocol._reclaim_at = time.monotonic() + _RECLAIM_SECONDS
        return bool(idle)
