"""Clicks, the reason form and the slash command, however they arrived. `channels` are those of the app that sent it."""

import logging
from collections.abc import Sequence
from typing import Any

from django.db import Error

from secondkey.channels.chat import deciding
from secondkey.channels.chat.incoming import pick
from secondkey.channels.slack import blocks, web
from secondkey.channels.transport import Undelivered
from workspaces import chat_links
from workspaces.models import Channel

API_SECONDS = 5

log = logging.getLogger(__name__)


def handle(channels: Sequence[Channel], payload: dict[str, Any]) -> str:
    """Returns what to tell the person, if anything."""
    if "command" in payload:
        return _command(channels, payload)
    if payload.get("type") == "view_submission":
        ticket = pick(payload, "view.private_metadata", "").partition(" ")[2]
        reason = pick(payload, "view.state.values.reason.reason.value", "")
        return deciding.click(_of_room(channels, _room(payload)), _user(payload), ticket, reason=reason)
    if payload.get("type") == "block_actions" and (actions := pick(payload, "actions", [])):
        return _click(channels, actions[0], payload)
    return ""


def is_answered_in_acknowledgement(payload: dict[str, Any]) -> bool:
    return "command" in payload or payload.get("type") == "view_submission"


def acknowledgement(payload: dict[str, Any], said: str) -> dict[str, Any]:
    if "command" in payload:
        return {"response_type": "ephemeral", **blocks.answer_of(said)}
    return {"response_action": "update", "view": blocks.outcome_view(said)}


def whisper(channels: Sequence[Channel], payload: dict[str, Any], said: str) -> None:
    """Answer in a message that only the person sees."""
    room = _room(payload)
    try:
        channel = (_of_room(channels, room) or channels)[0]
    except Error:  # the answer may be about this very outage
        channel = channels[0]
    _tell(channel.secrets["token"], "chat.postEphemeral", channel=room, user=_user(payload), **blocks.answer_of(said))


def _user(payload: dict[str, Any]) -> str:
    return pick(payload, "user.id", "") or pick(payload, "user_id", "")


def _room(payload: dict[str, Any]) -> str:
    if payload.get("type") == "view_submission":
        return pick(payload, "view.private_metadata", "").partition(" ")[0]
    return (
        pick(payload, "channel.id", "") or pick(payload, "container.channel_id", "") or pick(payload, "channel_id", "")
    )


def _command(channels: Sequence[Channel], payload: dict[str, Any]) -> str:
    match pick(payload, "text", "").split():
        case [word, code] if word.lower() == "link":
            return chat_links.link(channels, _user(payload), code)
    return "To decide from Slack, get a code in the portal, under your account, and send: /secondkey link CODE"


def _click(channels: Sequence[Channel], action: Any, payload: dict[str, Any]) -> str:
    room, ticket = _room(payload), pick(action, "value", "")
    here = _of_room(channels, room)
    if pick(action, "action_id", "") != blocks.ASK_REASON:
        return deciding.click(here, _user(payload), ticket)
    token, form = (here or channels)[0].secrets["token"], blocks.reason_form(f"{room} {ticket}")
    if _tell(token, "views.open", trigger_id=pick(payload, "trigger_id", ""), view=form):
        return ""
    return deciding.refusal("The form did not open. Try again, or press Deny.")


def _of_room(channels: Sequence[Channel], room: str) -> list[Channel]:
    """A channel that is set by name learns its id from the cards that it posted."""
    if not (room.isascii() and room.isalnum()):
        return []
    return [
        each
        for each in channels
        if each.options["channel"] == room
        or each.deliveries.filter(reference__channel=room, reference__set_as=each.options["channel"]).exists()
    ]


def _tell(token: str, method: str, **arguments: Any) -> bool:
    """A vote stands whether or not this arrives, and the card will show it."""
    try:
        web.call(token, method, seconds=API_SECONDS, **arguments)
    except Undelivered as error:
        log.warning("An answer in Slack was lost: %s", error)
        return False
    return True
