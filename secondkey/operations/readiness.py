"""Whether the database can store a call. A full disk still answers reads, and often a write in place too."""

import shutil
import threading
import time
from pathlib import Path

from django.db import OperationalError, connection
from psycopg.errors import ConfigurationLimitExceeded

from approvals.models import WebClock
from approvals.transaction import dump_loading
from core import clock, limits
from core.errors import Unavailable

# Probes are frequent and need no token, so a process writes for them at most this often.
TRUSTED_SECONDS = 1.0
_PATIENCE_SECONDS = 3.0
_LEAST_FREE_BYTES = limits.BODY_BYTES
# These rows exceed work_mem, so they go to a temporary file of 280 KB. That takes no privilege, and writes no WAL.
_SPILL = "SET LOCAL work_mem = '64kB'; SELECT count(*) FROM generate_series(1, 20000)"

_probing = threading.Lock()
_trusted_until = 0.0


def require_ready() -> None:
    """Raises `Unavailable`, or the database's own error."""
    global _trusted_until
    WebClock.objects.exists()
    if connection.vendor == "sqlite":
        _require_room_for_sqlite()
    if not _probing.acquire(timeout=_PATIENCE_SECONDS):
        raise Unavailable("The store is too slow to take a write.")
    try:
        if time.monotonic() >= _trusted_until:
            if connection.vendor == "postgresql":
                _require_room_for_postgresql()
            if not WebClock.objects.update(probed_at=clock.now()):
                dump_loading.only_row(WebClock)
            _trusted_until = time.monotonic() + TRUSTED_SECONDS
    finally:
        _probing.release()


def doubt() -> None:
    """A request has failed, so the next probe must not rely on the last."""
    global _trusted_until
    _trusted_until = 0.0


def _require_room_for_sqlite() -> None:
    if shutil.disk_usage(Path(connection.settings_dict["NAME"]).parent).free < _LEAST_FREE_BYTES:
        raise Unavailable("The store's disk is full.")


def _require_room_for_postgresql() -> None:
    # Its disk is out of our sight, so it is asked to use some. A low temp_file_limit says nothing about the disk.
    try:
        with connection.cursor() as cursor:
            cursor.execute(_SPILL)
    except OperationalError as error:
        if not isinstance(error.__cause__, ConfigurationLimitExceeded):
            raise
