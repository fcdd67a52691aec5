"""What one kind of channel implements.

A kind is an entry in `workspaces.models.channel.SETTINGS`, which the workspace file and admin read, and a folder of
the same name in this package, whose `__init__.py` holds `transport`: an instance of a `Transport` subclass.
"""

from collections.abc import Sequence
from enum import Enum, auto
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from django.urls import URLPattern

from secondkey.channels.listener_context import Listening
from secondkey.channels.messages import Message
from workspaces.models import Channel

# How a service names a message that it accepted. It is stored as JSON, in `Delivery.reference`.
Reference = dict[str, Any]


class Undelivered(Exception):
    """The service did not accept a message. Members and auditors read the text, so it must hold no secret."""


class Retry(Undelivered):
    """It may work later. `after` is the service's own wait in seconds, and holds back the whole channel."""

    def __init__(self, why: str, *, after: float | None = None) -> None:
        super().__init__(why)
        self.after = after


class Permanent(Undelivered):
    """It cannot work until someone changes something."""


class Gone(Permanent):
    """The endpoint wants no more messages. Its channel is disabled until an admin changes it or asks for one."""


class Audience(Enum):
    ROOM = auto()  # one message for each request, to a place that people share
    PEOPLE = auto()  # a message for each person concerned, gathered into one during a burst
    SYSTEM = auto()  # every event


class Transport:
    """Its methods run in threads, outside any transaction, and must give every network call a time-out.

    A `Message` arrives with all that it shows already read. After a query of your own, call
    `secondkey.channels.lease.release_connection()` before you wait on the network.
    """

    audience = Audience.ROOM
    # The least seconds from one attempt on a channel to the next, updates included.
    interval = 0.0
    # How many attempts on one channel may hang at once. Only 1 keeps messages in order.
    concurrency = 1

    def send(self, message: Message) -> Reference | None:
        """Send a new message, or raise `Retry` or `Permanent`. One that returns a reference is kept up to date."""
        raise NotImplementedError

    def send_together(self, messages: Sequence[Message]) -> Reference | None:
        """For `Audience.PEOPLE`: send one person several messages as one."""
        raise NotImplementedError

    def update(self, message: Message, reference: Reference) -> None:
        """Make an earlier message show its request as it stands. `message.purpose` is that of the earlier one."""
        raise NotImplementedError

    def missing_setting(self) -> str:
        """What the operator must set before any channel of this kind can send, if anything."""
        return ""

    def urls(self) -> list[URLPattern]:
        """Routes for the service to call, served beneath `/channels/KIND/`."""
        return []

    def listener_key(self, channel: Channel) -> str | None:
        """Anything but None asks for `listen`. Channels with an equal key, such as one bot's, share a listener."""
        return None

    def listen(self, listening: Listening) -> None:
        """Take in what the service sends while `listening.active`. After a return or a failure it is called again."""
        raise NotImplementedError


@cache
def transport_of(kind: str) -> Transport | None:
    folder = f"{__package__}.{kind}"
    return getattr(import_module(folder), "transport", None) if find_spec(folder) else None
