"""Slack: cards with buttons, answered through signed requests or Socket Mode."""

from typing import Any

from django.urls import URLPattern, path

from secondkey.channels.chat.cards import card_of
from secondkey.channels.chat.incoming import pick
from secondkey.channels.listener_context import Listening
from secondkey.channels.messages import Message
from secondkey.channels.slack import blocks, receiving, web
from secondkey.channels.transport import Reference, Retry, Transport
from workspaces.models import Channel


class Slack(Transport):
    interval = 1.2  # chat.update allows 50 a minute

    def send(self, message: Message) -> Reference:
        room = message.channel.options["channel"]
        body = {**_body(message), "unfurl_links": False, "unfurl_media": False}
        if message.thread and message.thread["set_as"] == room:
            body |= {"thread_ts": message.thread["ts"], "reply_broadcast": True}
        sent = web.call(message.channel.secrets["token"], "chat.postMessage", channel=room, **body)
        if not (ts := pick(sent, "ts", "")):
            raise Retry("Slack's answer names no message.")
        return {"channel": pick(sent, "channel", "") or room, "ts": ts, "set_as": room}

    def update(self, message: Message, reference: Reference) -> None:
        place = {"channel": reference["channel"], "ts": reference["ts"]}
        web.call(message.channel.secrets["token"], "chat.update", **place, **_body(message))

    def urls(self) -> list[URLPattern]:
        return [path("", receiving.signed_request)]

    def listener_key(self, channel: Channel) -> str | None:
        return channel.secrets.get("app_token")

    def listen(self, listening: Listening) -> None:
        receiving.listen(listening)


def _body(message: Message) -> dict[str, Any]:
    can_hear = not message.channel.secrets.keys().isdisjoint({"secret", "app_token"})
    return blocks.message_of(card_of(message, blocks.measure), with_buttons=can_hear)


transport = Slack()
