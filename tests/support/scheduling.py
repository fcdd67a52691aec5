"""Makes the suite cheaper on Linux, where it often has more workers than cores."""

import ctypes
import os
import platform
import struct
import sys
import threading
from contextlib import suppress

_CORES = sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else []
_WORKER = os.environ.get("PYTEST_XDIST_WORKER") if _CORES else None
_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}.get(platform.machine())  # Python has no wrapper for this system call
_TURN_NANOSECONDS = 12_000_000  # about 1.4 ms by default; Linux before 6.12 ignores it


def run_as_batch():
    """Threads take longer turns, and one that wakes preempts none, as each switch empties the processor's caches.

    Children inherit this. Some sandboxes refuse it, which does no harm.
    """
    if _WORKER and _SCHED_SETATTR:
        # size, policy, flags, nice, priority, runtime, deadline, period
        attributes = struct.pack("IIQiIQQQ", 48, os.SCHED_BATCH, 0, os.nice(0), 0, _TURN_NANOSECONDS, 0, 0)
        ctypes.CDLL(None).syscall(_SCHED_SETATTR, 0, attributes, 0)


def use_cores(*, only_one):
    """A test and its in-process server take turns at the interpreter, and on one core that costs a tenth less."""
    if _WORKER:
        own = _CORES[int(_WORKER.removeprefix("gw")) % len(_CORES)]
        for thread in threading.enumerate():
            with suppress(OSError):  # as when the thread has just ended
                os.sched_setaffinity(thread.native_id or 0, [own] if only_one else _CORES)
