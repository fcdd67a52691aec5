"""The thread that routes, delivers and listens: in the embedded server, or else in Celery's workers.

Every such process has one, and the one that holds the lease works. It only ever waits on the database. Each channel
with something due gets a thread of its own, so a channel that hangs holds up nothing else.
"""

import logging
import threading
import time
from collections import defaultdict
from uuid import UUID

from django.db import connections
from django.db.models import F, Value
from django.db.models.fields import BigIntegerField, CharField

from approvals.models import OutboxEntry
from core import clock
from secondkey.channels import clock_steps, maintenance, routing, sending
from secondkey.channels.lease import Lease, release_connection
from secondkey.channels.listening import Listeners
from secondkey.channels.models import Reminder
from secondkey.channels.transport import transport_of
from workspaces.models import Channel

TICK_SECONDS = 0.75
RENEW_SECONDS = 3.0
PRUNE_SECONDS = 60.0
# An attempt that has taken this long no longer keeps its channel's next one waiting, where the kind allows that.
HANGING_SECONDS = 1.0

log = logging.getLogger(__name__)


def due_work(holder: UUID) -> list[tuple[UUID, int | None, str]]:
    """In one query: (workspace, None, "") where there is news to route, (workspace, channel, kind) where to send."""
    now, columns = clock.now(), ("workspace_id", "target", "of_kind")
    news = {"target": Value(None, BigIntegerField()), "of_kind": Value("", CharField())}
    due = sending.due(holder, now).annotate(target=F("channel_id"), of_kind=F("channel__kind")).values_list(*columns)
    outbox = OutboxEntry.objects.annotate(**news).values_list(*columns)
    reminders = Reminder.objects.filter(due_at__lte=now).annotate(**news).values_list(*columns)
    return list(due.union(outbox, reminders))


class Courier(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="courier", daemon=True)
        self._lease = Lease()
        self._listeners = Listeners(self._lease)
        self._senders: dict[int, list[_Sender]] = defaultdict(list)
        self._stopping = threading.Event()
        self._renew_at = self._prune_at = 0.0

    def stop(self) -> None:
        self._stopping.set()
        if self.is_alive():
            self.join(5)

    def run(self) -> None:
        pause = 0.0
        while not self._stopping.wait(pause):
            try:
                pause = self._tick()
            except Exception:
                log.exception("The courier failed, and will try again.")
                pause = RENEW_SECONDS
            release_connection()
        try:
            self._hand_over()
        finally:
            connections.close_all()

    def _tick(self) -> float:
        """Returns the seconds until the next one."""
        if time.monotonic() >= self._renew_at:
            self._renew_at = time.monotonic() + RENEW_SECONDS
            clock_steps.recover()
            channels = list(Channel.objects.order_by("pk")) if self._lease.renew() else []
            self._listeners.match(channels)
            maintenance.owe_checkpoints(channels)
        if not self._lease.is_ours:
            return RENEW_SECONDS
        work = due_work(self._lease.holder)
        news = [workspace_id for workspace_id, channel_id, _ in work if channel_id is None]
        more = [_route(workspace_id) for workspace_id in news]
        for _, channel_id, kind in due_work(self._lease.holder) if news else work:
            if channel_id is not None:
                self._start_sender(channel_id, kind)
        if time.monotonic() >= self._prune_at:
            self._prune_at = time.monotonic() + PRUNE_SECONDS
            if maintenance.prune():
                self._prune_at = 0.0
        return 0 if any(more) else TICK_SECONDS

    def _start_sender(self, channel_id: int, kind: str) -> None:
        senders = self._senders[channel_id] = [sender for sender in self._senders[channel_id] if sender.is_alive()]
        transport = transport_of(kind)
        if len(senders) < (transport.concurrency if transport else 1) and all(sender.hanging for sender in senders):
            senders.append(_Sender(channel_id, self._lease, self._stopping))
            senders[-1].start()

    def _hand_over(self) -> None:
        """Give attempts under way a moment to end, as the next courier would repeat them."""
        self._listeners.match([])
        give_up = time.monotonic() + 2
        for senders in self._senders.values():
            for sender in senders:
                sender.join(max(give_up - time.monotonic(), 0))
        self._lease.release()


def _route(workspace_id: UUID) -> bool:
    try:
        return routing.route(workspace_id)
    except Exception:
        log.exception("The news of workspace %s could not be routed.", workspace_id)
        return False


class _Sender(threading.Thread):
    """Sends what one channel has due, and then ends."""

    def __init__(self, channel_id: int, lease: Lease, stopping: threading.Event) -> None:
        super().__init__(name=f"channel-{channel_id}", daemon=True)
        self._channel_id, self._lease, self._stopping = channel_id, lease, stopping
        self._busy_since = time.monotonic()

    @property
    def hanging(self) -> bool:
        return time.monotonic() - self._busy_since > HANGING_SECONDS

    def run(self) -> None:
        try:
            while self._lease.is_ours and not self._stopping.is_set():
                self._busy_since = time.monotonic()
                if not sending.attempt_next(self._channel_id, self._lease.holder):
                    return
        except Exception:
            log.exception("Channel %s could not be served.", self._channel_id)
        finally:
            connections.close_all()
