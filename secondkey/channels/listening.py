"""Runs the courier's listener threads, for services that are polled or that speak over a socket."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Sequence

from django.db import connections

from core import crypto
from core.errors import Unavailable
from secondkey.channels import failures
from secondkey.channels.lease import Lease, release_connection
from secondkey.channels.listener_context import Listening
from secondkey.channels.transport import Permanent, Retry, Transport, transport_of
from workspaces.models import Channel

LONGEST_PAUSE = 60.0

log = logging.getLogger(__name__)


class Listeners:
    """Keeps one thread running for each listener that the channels ask for."""

    def __init__(self, lease: Lease) -> None:
        self._lease = lease
        self.running: dict[str, tuple[Listening, threading.Thread]] = {}

    def match(self, channels: Sequence[Channel]) -> None:
        wanted = _by_listener(channels)
        for key, (listening, thread) in list(self.running.items()):
            if _settings(listening.channels) != _settings(wanted.get(key, [])):
                listening.stop()
            if not thread.is_alive():  # only then may its successor start
                del self.running[key]
        for key in wanted.keys() - self.running.keys():
            listening = Listening(key, wanted[key], self._lease)
            arguments = (transport_of(wanted[key][0].kind), listening)
            thread = threading.Thread(target=_listen, args=arguments, name="listener", daemon=True)
            self.running[key] = listening, thread
            thread.start()


def _by_listener(channels: Sequence[Channel]) -> dict[str, list[Channel]]:
    found = defaultdict(list)
    for channel in channels:
        transport = transport_of(channel.kind)
        try:
            key = transport.listener_key(channel) if transport else None
        except Unavailable:  # its secrets cannot be read, which its deliveries report
            continue
        if key is not None:
            found[crypto.digest("listener", f"{channel.kind} {key}".encode())].append(channel)
    return dict(found)


def _settings(channels: Sequence[Channel]) -> list[object]:
    return [(each.pk, each.options, bytes(each.ciphertext)) for each in channels]


def _listen(transport: Transport, listening: Listening) -> None:
    pause = 0.5
    try:
        while listening.active:
            started, least = time.monotonic(), 0.0
            try:
                transport.listen(listening)
            except Exception as error:
                why = failures.explain(error, listening.channels[0])
                log.warning("Channel %s cannot listen: %s", listening.channels[0], why)
                least = LONGEST_PAUSE if isinstance(error, Permanent) else 0
                least = (error.after or 0) if isinstance(error, Retry) else least
                release_connection()
                listening.report(why)
            pause = 1 if time.monotonic() - started > LONGEST_PAUSE else min(pause * 2, LONGEST_PAUSE)
            listening.wait(max(pause, least))
    except Exception:
        log.exception("A listener stopped, and will be started again.")
    finally:
        connections.close_all()
