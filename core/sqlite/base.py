"""SQLite keeps no queue for its write lock. A writer that finds it taken sleeps for up to 100 ms and tries again, so
under load newcomers overtake it again and again. The threads of one process therefore queue on a lock of our own first,
and the one whose turn it is tries often enough to get in between two transactions of another process.
"""

import sqlite3
import threading
import time
from collections.abc import Callable
from functools import partial

from django.db import OperationalError
from django.db.backends.sqlite3 import base

# After this a writer goes on to SQLite's lock, which alone keeps transactions apart, and has its own time-out.
_QUEUE_SECONDS = 1.0
_RETRY_SECONDS = 0.0005

_turn = threading.Lock()


class DatabaseWrapper(base.DatabaseWrapper):
    _has_turn = False

    def set_autocommit(self, autocommit: bool, force_begin_transaction_with_broken_autocommit: bool = False) -> None:
        """`atomic` turns it off to begin a transaction, and on again after the commit or the rollback."""
        switch = partial(super().set_autocommit, autocommit, force_begin_transaction_with_broken_autocommit)
        if autocommit:
            self._pass_turn()
        elif not self._has_turn:
            self.ensure_connection()  # connecting turns autocommit on
            self._has_turn = _turn.acquire(timeout=_QUEUE_SECONDS)
        try:
            if not (self._has_turn and self._begin_by_polling(switch)):
                switch()
        except BaseException:
            self._pass_turn()
            raise

    def close(self) -> None:
        try:
            super().close()
        finally:
            self._pass_turn()

    def _begin_by_polling(self, begin: Callable[[], None]) -> bool:
        """Returns False if another process kept the lock for all of `_QUEUE_SECONDS`."""
        stop_at = time.monotonic() + _QUEUE_SECONDS
        self._wait_when_busy(0)
        try:
            while time.monotonic() < stop_at:
                try:
                    begin()
                except OperationalError as error:
                    if getattr(error.__cause__, "sqlite_errorcode", 0) & 0xFF != sqlite3.SQLITE_BUSY:
                        raise
                    time.sleep(_RETRY_SECONDS)
                else:
                    return True
            return False
        finally:
            self._wait_when_busy(self.settings_dict["OPTIONS"]["timeout"])

    def _wait_when_busy(self, seconds: float) -> None:
        with self.wrap_database_errors:
            self.connection.execute(f"PRAGMA busy_timeout = {seconds * 1000:.0f}")

    def _pass_turn(self) -> None:
        if self._has_turn:
            self._has_turn = False
            _turn.release()
