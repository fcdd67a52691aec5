"""SQLite keeps no queue for its write lock. A writer that finds it taken sleeps for up to 100 ms and tries again, so
under load newcomers overtake it again and again. The threads of one process therefore queue on a lock of our own first.
"""

import threading

from django.db.backends.sqlite3 import base

# After this a writer goes on to SQLite's lock, which alone keeps transactions apart, and has its own time-out.
_QUEUE_SECONDS = 1.0

_turn = threading.Lock()


class DatabaseWrapper(base.DatabaseWrapper):
    _has_turn = False

    def set_autocommit(self, autocommit: bool, force_begin_transaction_with_broken_autocommit: bool = False) -> None:
        """`atomic` turns it off to begin a transaction, and on again after the commit or the rollback."""
        if autocommit:
            self._pass_turn()
        elif not self._has_turn:
            self.ensure_connection()  # connecting turns autocommit on
            self._has_turn = _turn.acquire(timeout=_QUEUE_SECONDS)
        try:
            super().set_autocommit(autocommit, force_begin_transaction_with_broken_autocommit)
        except BaseException:
            self._pass_turn()
            raise

    def close(self) -> None:
        try:
            super().close()
        finally:
            self._pass_turn()

    def _pass_turn(self) -> None:
        if self._has_turn:
            self._has_turn = False
            _turn.release()
