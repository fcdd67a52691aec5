"""Lets a request thread keep its PostgreSQL connection for a while.

Taking one from the pool for every request, with the pool's health check, costs a tenth of a typical request. The
threads are few and fixed, so they hold no more connections than the pool would have kept open anyway.
"""

import select
import threading
import time
from typing import Any

from django.conf import settings
from django.core.cache import close_caches
from django.core.signals import request_finished, request_started
from django.db import DEFAULT_DB_ALIAS, connections, reset_queries
from django.db.backends.signals import connection_created
from django.dispatch import receiver

from core import django_internals

_KEEP_SECONDS = 60
# A frozen process must not keep a run locked, and a request must get its 503 before every thread waits behind it.
TIMEOUTS_MS = {"lock_timeout": 10_000, "statement_timeout": 30_000, "idle_in_transaction_session_timeout": 60_000}
# If the session itself is stuck, it cannot apply those.
SILENCE_SECONDS = 35
_thread = threading.local()


def streamline() -> None:
    """Drop bookkeeping that Django does on every request, and that this server has no use for."""
    django_internals.keep_connections_in_thread_locals()
    request_finished.disconnect(close_caches)  # the one cache is a table, with nothing to close
    if not settings.DEBUG:
        request_started.disconnect(reset_queries)


def adopt_thread() -> None:
    """Call at the start of a request thread."""
    connection = connections[DEFAULT_DB_ALIAS]
    _thread.connection = connection if connection.vendor == "postgresql" else None


def drop_if_broken() -> None:
    """An idle connection has nothing to read, unless the server has closed it."""
    connection = _thread.connection
    if connection and (link := connection.connection):
        if not link.closed:
            watch = select.poll()
            watch.register(link.fileno(), select.POLLIN)
            if not watch.poll(0):
                return
        link.close()
        connection.close()


@receiver(connection_created)
def _keep(connection: Any, **_: Any) -> None:
    kept: Any = getattr(_thread, "connection", False)
    if connection is kept:
        # Django gives a connection back at the edge of a request once this has passed, or after an error.
        connection.close_at = time.monotonic() + _KEEP_SECONDS
        connection.wait_for_answers(SILENCE_SECONDS)
        connection.session.limit(**TIMEOUTS_MS)
