"""Makes the suite cheaper on Linux, where it often has more workers than cores."""

import os
import sys
import threading
from contextlib import suppress

_CORES = sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else []
_WORKER = os.environ.get("PYTEST_XDIST_WORKER") if _CORES else None


def run_as_batch():
    """A thread that wakes no longer preempts a running one, whose caches it would empty. Children inherit this."""
    if _WORKER:
        with suppress(OSError):  # some sandboxes refuse
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def use_cores(*, only_one):
    """A test and its in-process server take turns at the interpreter, and on one core that costs a tenth less."""
    if _WORKER:
        own = _CORES[int(_WORKER.removeprefix("gw")) % len(_CORES)]
        for thread in threading.enumerate():
            with suppress(OSError):  # as when the thread has just ended
                os.sched_setaffinity(thread.native_id or 0, [own] if only_one else _CORES)
