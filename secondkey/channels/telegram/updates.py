"""What a bot hears, by polling or by webhook."""

import logging
import re
import time
from collections.abc import Sequence
from typing import Any

from approvals import previews
from core import clock
from secondkey.channels.chat import deciding, incoming
from secondkey.channels.chat.cards import Part
from secondkey.channels.chat.incoming import pick
from secondkey.channels.telegram import bot, layout, replies
from secondkey.channels.transport import Retry, Undelivered
from workspaces import chat_links
from workspaces.models import Channel

KINDS = ["message", "callback_query"]
_LINK = re.compile(r"/(?:link|start)(?:@\w+)?(?:\s+(\S+))?\s*", re.IGNORECASE)
_ADDRESSED = re.compile(r"\s*/(?:approve|deny|reject|link|start)@(\w+)", re.IGNORECASE)
# Each marks words that the sender did not type here and now.
_SECOND_HAND = ("forward_origin", "forward_date", "edit_date", "via_bot", "sender_chat", "external_reply")
_LONGEST_WAIT = 3

log = logging.getLogger(__name__)


def handle(channels: Sequence[Channel], update: dict[str, Any]) -> None:
    """`channels` are all those of one bot."""
    token = channels[0].secrets["token"]
    name = f"telegram {token} {pick(update, 'update_id', 0)}"
    if incoming.was_handled(name):
        return
    if query := pick(update, "callback_query", {}):
        here = _of_chat(channels, pick(query, "message.chat", {}))
        said = deciding.click(here, pick(query, "from.id", 0), pick(query, "data", ""))
        incoming.mark_handled(name)
        alert = {"text": previews.shorten(said, 200), "show_alert": True}
        _tell(token, "answerCallbackQuery", callback_query_id=pick(query, "id", ""), **alert)
    elif said := _hear(channels, message := pick(update, "message", {})):
        incoming.mark_handled(name)
        reply = {"message_id": pick(message, "message_id", 0), "allow_sending_without_reply": True}
        text = layout.text_of([Part("quote", previews.shorten(said, 2000))])
        place = {"chat_id": pick(message, "chat.id", 0), **layout.in_topic(_topic_of(message))}
        _tell(token, "sendMessage", reply_parameters=reply, **place, **text)


def _hear(channels: Sequence[Channel], message: dict[str, Any]) -> str:
    text, user, date = pick(message, "text", ""), pick(message, "from.id", 0), pick(message, "date", 0)
    if any(key in message for key in _SECOND_HAND) or pick(message, "from.is_bot", False):
        return ""
    # An older one could be a repeat that is no longer remembered.
    if abs(int(clock.now().timestamp()) - date) > incoming.REMEMBERED_SECONDS // 2:
        return ""
    if addressed := _ADDRESSED.match(text):
        try:
            if addressed[1].lower() != bot.username(channels[0].secrets["token"]).lower():
                return ""
        except Undelivered as error:
            log.warning("A Telegram bot could not learn its own name: %s", error)
            return deciding.refusal("This bot could not check its own name. Send the command without the @name.")
    if found := _LINK.fullmatch(text):
        return _link(channels, user, found[1], private=pick(message, "chat.type", "") == "private")
    if not (here := _of_chat(channels, pick(message, "chat", {}))):
        return ""
    typed = replies.Typed(text, user, date, pick(message, "message_id", 0), _parent_of(message), _topic_of(message))
    return replies.answer(here, typed)


def _topic_of(message: dict[str, Any]) -> int | None:
    """Outside a forum's topics, `message_thread_id` only names the start of a chain of replies."""
    return pick(message, "message_thread_id", 0) if pick(message, "is_topic_message", False) else None


def _parent_of(message: dict[str, Any]) -> int | None:
    """The message that this one replies to, or 0 if that was deleted and only traces of a reply are left."""
    parent = pick(message, "reply_to_message", {})
    # In a forum, every message counts as a reply to the one that opened its topic.
    if parent and "forum_topic_created" not in parent:
        return pick(parent, "message_id", 0)
    in_reply_chain = "message_thread_id" in message and not _topic_of(message)
    return 0 if in_reply_chain or "quote" in message or "reply_to_story" in message else None


def _link(channels: Sequence[Channel], user: int, code: str | None, *, private: bool) -> str:
    if not code:
        return "To decide from Telegram, get a code in the portal, under your account, and send: /link CODE"
    if private:
        return chat_links.link(channels, user, code)
    chat_links.discard("telegram", code)
    return "Others could read that code, so it is void. Send a new one to this bot in a private chat."


def _of_chat(channels: Sequence[Channel], chat: dict[str, Any]) -> list[Channel]:
    names = {str(pick(chat, "id", 0)), f"@{pick(chat, 'username', '')}".lower()}
    return [each for each in channels if str(each.options["chat_id"]).lower() in names]


def _tell(token: str, method: str, **parameters: Any) -> None:
    """The vote stands whether or not this arrives, and the card will show it."""
    for last in (False, True):
        try:
            bot.call(token, method, seconds=5, **parameters)
            return
        except Undelivered as error:
            wait = error.after if isinstance(error, Retry) else None
            if last or not wait or wait > _LONGEST_WAIT:
                log.warning("An answer in Telegram was lost: %s", error)
                return
            time.sleep(wait)
