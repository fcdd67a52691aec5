"""Slack wants each interaction acknowledged within 3 s, so the work runs in another thread and may finish later."""

import logging
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from django.db import connections

from secondkey.channels.chat import incoming
from secondkey.channels.lease import release_connection
from secondkey.channels.slack import interactions
from workspaces.models import Channel

# Long enough for a vote to be stored, as a rule, before Slack shows that the click arrived.
_CLICK_SECONDS = 0.5
# A form or a command is best answered in the acknowledgement itself.
_ANSWER_SECONDS = 1.5
_NOT_DONE = "This is not done yet. You will get a message when it is, and the portal will show it."
_FAILED = "Something went wrong, so this may not have been recorded. Check it in the portal."

_workers = ThreadPoolExecutor(32, "slack")
log = logging.getLogger(__name__)


def acknowledge(channels: Sequence[Channel], payload: dict[str, Any], *, signature: str = "") -> dict[str, Any] | None:
    """Start the work, and return in time what the acknowledgement should carry. A `signature` counts only once."""
    release_connection()
    is_answered = interactions.is_answered_in_acknowledgement(payload)
    outcome: Future[str] = Future()
    work = _workers.submit(_work, channels, payload, signature, outcome if is_answered else None)
    wait([work], _ANSWER_SECONDS if is_answered else _CLICK_SECONDS)
    if not is_answered:
        return None
    said = _NOT_DONE if outcome.cancel() else outcome.result()
    return interactions.acknowledgement(payload, said) if said else None


def _work(channels: Sequence[Channel], payload: dict[str, Any], signature: str, outcome: Future[str] | None) -> None:
    """The answer goes to `outcome` if the acknowledgement still waits for it, and otherwise in a private message."""
    try:
        try:
            said = "" if signature and _is_repeat(signature) else interactions.handle(channels, payload)
        except Exception:
            log.exception("A Slack interaction failed.")
            said = _FAILED
        if outcome and outcome.set_running_or_notify_cancel():
            outcome.set_result(said)
        elif said:
            interactions.whisper(channels, payload, said)
    finally:
        connections.close_all()


def _is_repeat(signature: str) -> bool:
    if incoming.was_handled(name := f"slack {signature}"):
        return True
    incoming.mark_handled(name)  # at once: Slack itself never sends an interaction again
    return False
