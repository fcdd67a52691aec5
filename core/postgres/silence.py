"""Giving up on a server or pooler that has stopped answering.

A frozen server still acknowledges TCP packets, and cannot apply its own time-outs. And silence alone proves nothing,
as a statement may be slow or waiting for a lock. So after a second of silence, a probe tries a new connection. If that
gets no answer either, waits end, and new work fails at once until a probe is answered.
"""

import logging
import threading
import time
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any

from psycopg import Connection, Error, OperationalError, errors
from psycopg.conninfo import conninfo_attempts
from psycopg_pool import ConnectionPool

TICK_SECONDS = 1.0
# For the statements that check and set up a connection, which are never slow. A probe's verdict comes sooner.
SET_UP_SECONDS = 8.0
# For the rest, unless the connection's user chooses otherwise. It ends a wait on one stuck session of a live server.
WORK_SECONDS = 300.0
_PROBE_QUERY_SECONDS = 5.0

log = logging.getLogger(__name__)


class NoAnswer(OperationalError):
    pass


# Any other error is an answer. "Too many clients", for one, says nothing against the sessions that we have.
_SILENCE = (errors.ConnectionTimeout, NoAnswer)


class Probe:
    """Whether the server behind a pool answers new connections. A process's threads share one."""

    def __init__(self, pool: ConnectionPool[Any], parameters: dict[str, Any]) -> None:
        self._pool, self._parameters = pool, parameters
        self._running = threading.Lock()
        self.is_silent = self._was_refused = False
        # Set once the pool has had no connection to give for as long as a caller waits.
        self.pool_is_starved = False

    def start(self) -> None:
        """Find out in the background, unless that is under way."""
        if self._running.acquire(blocking=False):
            threading.Thread(target=self._repeat_until_answered, name="postgres-probe", daemon=True).start()

    def require_service(self) -> None:
        """Spares a caller, and all who are queued behind it, a wait for a server that is known to be frozen or down."""
        if self.is_silent:
            raise NoAnswer("PostgreSQL does not answer.")
        seems_down = self.pool_is_starved and self._was_refused and not self._pool.get_stats()["pool_available"]
        if seems_down and (failure := self.ask()):  # a refusal takes no time, and says why
            raise failure
        self.pool_is_starved = False

    def _repeat_until_answered(self) -> None:
        try:
            while not self._pool.closed and isinstance(self.ask(), _SILENCE):
                if not self.is_silent:
                    log.error("PostgreSQL does not answer, not even a new connection.")
                self.is_silent = True
            if self.is_silent and not self._pool.closed:
                log.warning("PostgreSQL answers again.")
            self.is_silent = False
            time.sleep(TICK_SECONDS)  # or one slow statement would cause a stream of connections
        finally:
            self._running.release()

    def ask(self) -> Error | None:
        """Why a new connection cannot be had, if it cannot."""
        try:
            failure = _ask_each(conninfo_attempts(self._parameters))
        except Error as unknown_host:
            failure = unknown_host
        self._was_refused = failure is not None and not isinstance(failure, _SILENCE)
        return failure


def _ask_each(addresses: Sequence[dict[str, Any]]) -> Error | None:
    """All at once: psycopg would wait out each address in turn, and raise only the last one's error."""
    results: SimpleQueue[Error | None] = SimpleQueue()
    for address in addresses:
        threading.Thread(target=_ask_one, args=(address, results), name="postgres-probe", daemon=True).start()
    failures = []
    for _ in addresses:
        if (failure := results.get()) is None:
            return None
        failures.append(failure)
    return next((each for each in failures if isinstance(each, _SILENCE)), failures[0])


def _ask_one(address: dict[str, Any], results: SimpleQueue[Error | None]) -> None:
    failure = None
    try:
        with WatchedConnection.connect(**address, autocommit=True) as connection:
            connection.watch = Watch(_PROBE_QUERY_SECONDS)
            connection.execute("SELECT 1")  # a pooler lets clients in without asking its server
    except Error as error:
        failure = error
    finally:
        results.put(failure)


@dataclass(frozen=True)
class Watch:
    """How long one connection may be silent."""

    # None waits for as long as it takes, whatever the probe finds.
    seconds: float | None
    probe: Probe | None = None

    def check(self, silent_for: float) -> None:
        """Raises `NoAnswer` when it is time to give up. The connection is then of no more use."""
        if self.probe and silent_for >= TICK_SECONDS:
            self.probe.start()
        is_frozen = self.probe and self.probe.is_silent and silent_for >= TICK_SECONDS
        if self.seconds is not None and (is_frozen or silent_for >= self.seconds):
            raise NoAnswer(
                f"PostgreSQL did not answer for {silent_for:.0f} s. What it was last sent may still take effect."
            )


class WatchedConnection(Connection[Any]):
    watch = Watch(SET_UP_SECONDS)
    #: Its `Pipeline`, which stays with it in the pool.
    statements: Any

    def wait(self, gen: Any, *args: Any, **kwargs: Any) -> Any:
        """psycopg does all of a connection's I/O through this method."""
        try:
            return super().wait(self._watched(gen), *args, **kwargs)
        except NoAnswer:
            self.close()  # the answer may still come, and would be taken for that of another statement
            raise

    def _watched(self, exchange: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """`exchange` yields the socket events that it needs, and is sent those that came: none, ten times a second."""
        silent_since = None
        try:
            needed = next(exchange)
            while True:
                if ready := (yield needed):
                    silent_since = None
                else:
                    silent_since = silent_since or time.monotonic()
                    self.watch.check(time.monotonic() - silent_since)
                needed = exchange.send(ready)
        except StopIteration as end:
            return end.value
