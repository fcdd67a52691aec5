"""Which process is the courier. One is at a time, and another takes over when its lease runs out."""

import time
from datetime import timedelta
from uuid import uuid4

from django.db import close_old_connections, connection
from django.db.models import Q

from approvals.transaction import dump_loading
from core import clock
from secondkey.channels.models import CourierLease

SECONDS = 10.0


class Lease:
    def __init__(self) -> None:
        self.holder = uuid4()
        self._good_until = 0.0

    @property
    def is_ours(self) -> bool:
        return time.monotonic() < self._good_until

    def renew(self) -> bool:
        """Take the lease or keep it, unless another process has it."""
        started, now = time.monotonic(), clock.now()
        mine = {"holder": self.holder, "until": now + timedelta(seconds=SECONDS)}
        if not self.is_ours:  # a process that stands by only reads
            row = dump_loading.only_row(CourierLease, **mine)
            if row.holder != self.holder and row.until > now:
                return False
        won = CourierLease.objects.filter(Q(holder=self.holder) | Q(until__lte=now)).update(**mine)
        self._good_until = started + SECONDS if won else 0.0
        return self.is_ours

    def release(self) -> None:
        if self.is_ours:
            self._good_until = 0.0
            # The row stays, as its time shows the next courier whether the clock has gone back.
            CourierLease.objects.filter(holder=self.holder).update(until=clock.now())


def release_connection() -> None:
    """Give this thread's connection back to the pool, which threads that wait on the network would empty."""
    if not connection.in_atomic_block:
        close_old_connections()
