"""Telegram: cards with buttons, and decisions by button or by text."""

import re

from django.urls import URLPattern, path

from secondkey.channels.chat.cards import card_of
from secondkey.channels.chat.contents import utf16_length
from secondkey.channels.chat.incoming import pick
from secondkey.channels.listener_context import Listening
from secondkey.channels.messages import Message
from secondkey.channels.telegram import bot, layout, receiving, replies
from secondkey.channels.transport import Permanent, Reference, Retry, Transport
from workspaces.models import Channel


class Telegram(Transport):
    interval = 1.0

    def send(self, message: Message) -> Reference:
        card, chat = card_of(message, utf16_length), _chat_of(message.channel)
        topic = _topic_of(message.channel)
        body, place = layout.message_of(card) | layout.in_topic(topic), replies.place_of(message.channel)
        # In a chat that the channel has moved to, the first card's number is some other message's.
        if message.thread and message.thread.get("place") == place and message.thread.get("topic") == topic:
            body["reply_parameters"] = {"message_id": message.thread["message_id"], "allow_sending_without_reply": True}
        sent = bot.call(message.channel.secrets["token"], "sendMessage", chat_id=chat, **body)
        if not (message_id := pick(sent, "message_id", 0)):
            raise Retry("Telegram's answer names no message.")
        return {
            "chat_id": chat,
            "message_id": message_id,
            "date": pick(sent, "date", 0),
            "place": place,
            "topic": topic,
            "approvable": bool(card.approve),
        }

    def update(self, message: Message, reference: Reference) -> None:
        body = layout.message_of(card_of(message, utf16_length))
        place = {"chat_id": reference["chat_id"], "message_id": reference["message_id"]}
        try:
            bot.call(message.channel.secrets["token"], "editMessageText", **place, **body)
        except Permanent as error:
            # Telegram has no code for this: it answers 400, as for a real failure.
            if "message is not modified" not in str(error):
                raise

    def urls(self) -> list[URLPattern]:
        return [path("<slug:address>/", receiving.webhook)]

    def listener_key(self, channel: Channel) -> str:
        return channel.secrets["token"]

    def listen(self, listening: Listening) -> None:
        receiving.listen(listening)


def _chat_of(channel: Channel) -> int | str:
    """The Bot API takes an id as a number, and a public chat's @name as text."""
    chat = str(channel.options["chat_id"])
    return int(chat) if re.fullmatch(r"-?[0-9]{1,19}", chat) else chat


def _topic_of(channel: Channel) -> int | None:
    """Links call a forum's General topic 1, but the Bot API takes no id for it."""
    topic: int | None = channel.options.get("topic_id")
    return None if topic == 1 else topic


transport = Telegram()
