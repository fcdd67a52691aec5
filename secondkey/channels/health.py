"""What admins should know about a channel that is not delivering."""

import math
from datetime import timedelta

from core import clock
from core.errors import Unavailable
from secondkey.channels.models import FAILING, Delivery, Progress, Purpose, State
from secondkey.channels.transport import transport_of
from workspaces.models import Channel, Workspace

# Shorter waits are a channel's ordinary pacing.
_NOTABLE_WAIT = timedelta(seconds=5)
_OVERDUE = timedelta(minutes=5)


def warnings(workspace: Workspace) -> list[str]:
    return [f"Channel {each}: {said}" for each in workspace.channels.order_by("name") if (said := trouble(each))]


def trouble(channel: Channel) -> str:
    """Empty if the channel works, as far as is known."""
    return obstacle(channel) or _listener_error(channel) or _failures(channel)


def obstacle(channel: Channel) -> str:
    """Why the channel sends nothing at the moment, if so."""
    try:
        _ = channel.secrets
    except Unavailable as error:
        return f"Its credentials cannot be read. {error}"
    if (transport := transport_of(channel.kind)) and (missing := transport.missing_setting()):
        return missing
    if Progress.is_disabled(channel):
        return "It is disabled, as its endpoint answered 410 Gone. Give it a new URL, or send a test to enable it."
    if wait := rate_limit_left(channel):
        return f"It waits another {wait}, as the service asked. Send a test to end the wait."
    return ""


def rate_limit_left(channel: Channel) -> str:
    """How long the service's rate limit still holds the channel back, in words. Empty if it does not."""
    progress = getattr(channel, "progress", None)
    if not progress or not progress.paused_until or (left := progress.paused_until - clock.now()) < _NOTABLE_WAIT:
        return ""
    seconds = math.ceil(left.total_seconds())
    return f"{seconds} seconds" if seconds < 120 else f"{math.ceil(seconds / 60)} minutes"


def latest_failure(channel: Channel) -> Delivery | None:
    """The last message that the channel tried to send, if it failed."""
    tried = channel.deliveries.filter(attempts__gt=0).exclude(state=State.SKIPPED).exclude(purpose=Purpose.UPDATE)
    latest = tried.order_by("-created_at").first()
    return latest if latest and latest.failing else None


def _listener_error(channel: Channel) -> str:
    progress = Progress.objects.filter(channel=channel).exclude(listener_error="").first()
    return f"It cannot listen. {progress.listener_error}" if progress else ""


def _failures(channel: Channel) -> str:
    now = clock.now()
    failing = channel.deliveries.filter(FAILING, created_at__gt=now - timedelta(days=1))
    if latest := failing.order_by("-created_at").first():
        return f"{failing.count()} not delivered in the last day. {latest.error}"
    if late := channel.deliveries.filter(due_at__lt=now - _OVERDUE).count():
        return f"{late} overdue by five minutes or more. The channel is slow, or no worker is running."
    latest = latest_failure(channel)
    return f"Its latest message failed. {latest.error}" if latest else ""
