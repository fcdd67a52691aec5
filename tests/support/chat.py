"""A workspace with a Slack or a Telegram channel, as the people in that chat see it. Import its fixtures."""

import json
from contextlib import contextmanager
from unittest.mock import patch

import pytest

from secondkey.channels.lease import Lease
from secondkey.channels.listening import Listeners
from secondkey.channels.models import Delivery, State
from tests.channels.delivering import deliver_due
from tests.support import slack as slack_api
from tests.support import telegram as telegram_api
from tests.support.api import Api
from tests.support.ports import eventually
from tests.support.workspace import MEMBERS
from workspaces.models import Channel

IDS = {"bo": 11, "cy": 12, "vi": 13, "stranger": 99}
SECRETS = {"TG": telegram_api.TOKEN, "BOT": slack_api.TOKEN, "APP": slack_api.APP_TOKEN, "SIGNING": slack_api.SECRET}
TELEGRAM = {"name": "ops", "kind": "telegram", "chat_id": telegram_api.GROUP, "token_env": "TG"}
SLACK = {"name": "team", "kind": "slack", "channel": slack_api.ROOM, "token_env": "BOT"}
LINKED = [
    member | ({"telegram_id": number, "slack_id": f"U{number}"} if (number := IDS.get(member["email"][:2])) else {})
    for member in MEMBERS
]


@contextmanager
def listening():
    """Run the channels' listeners, as the courier would."""
    lease = Lease()
    with patch("secondkey.channels.lease.SECONDS", 600):  # nothing renews it here
        assert lease.renew()
    listeners = Listeners(lease)
    listeners.match(list(Channel.objects.all()))
    try:
        yield
    finally:
        eventually(lambda: listeners.match([]) or not listeners.running)
        lease.release()


class Chat:
    def __init__(self, service, tenant, clock):
        self.service, self.tenant, self.clock = service, tenant, clock

    def apply(self, **keys):
        self.tenant.apply(SECRETS, **keys)

    def deliver(self):
        """Send all that is owed, at the channel's pace."""
        for _ in range(20):
            deliver_due()
            if not Delivery.objects.filter(state=State.OWED, error="").exists():
                return
            self.clock.advance(1.3)
        raise AssertionError("Deliveries are still owed.")

    def ask(self, *arguments, **options):
        request = self.tenant.agent.ask(*arguments, **options)
        self.deliver()
        return request

    def status(self, request):
        return self.tenant.agent.read(request).status

    def buttons(self, request):
        return self.api.buttons(self.service.card(request))

    def live_text(self, request):
        return self.api.live_text(self.service.card(request))


class TelegramChat(Chat):
    kind, api = "telegram", telegram_api

    def text(self, request):
        return self.service.card(request)["text"]

    def post(self, update, secret=None):
        url, registered = self.service.webhook
        return Api._http.post(url, json=update, headers={"X-Telegram-Bot-Api-Secret-Token": secret or registered})

    def send(self, update):
        assert self.post(update).status_code == 200
        return self.service.told(update)

    def press(self, name, button, *, elsewhere=False):
        return self.send(self.service.pressed(IDS[name], button, chat=-5 if elsewhere else telegram_api.GROUP))

    def say(self, name, text, **options):
        return self.send(self.service.typed(IDS[name], text, **options))

    def command(self, name, text):
        return self.say(name, text, chat=IDS[name])


class SlackChat(Chat):
    kind, api = "slack", slack_api

    def text(self, request):
        return slack_api.shown(self.service.card(request))

    def post(self, form, **signing):
        return Api._http.post(f"{self.tenant.url}/channels/slack/", **slack_api.signed(form, **signing))

    def press(self, name, button, *, elsewhere=False):
        self.service.whispers.clear()
        forms = len(self.service.views)
        payload = self.service.pressed(f"U{IDS[name]}", button, room="C999" if elsewhere else slack_api.ROOM)
        assert self.post({"payload": json.dumps(payload)}).status_code == 200
        if not elsewhere:  # where the stand-in refuses the answer
            eventually(lambda: self.service.whispers or self.service.views[forms:])
        return dict(self.service.whispers).get(f"U{IDS[name]}")

    def command(self, name, text):
        command, _, words = text.partition(" ")
        form = {"command": command, "text": words, "user_id": f"U{IDS[name]}", "trigger_id": self.clock.now()}
        return slack_api.shown(self.post(form).json())


@pytest.fixture
def telegram(acme, clock, settings):
    chat = TelegramChat(telegram_api.Telegram(), acme, clock)
    settings.TELEGRAM_API = chat.service.url
    chat.apply(members=LINKED, channels=[TELEGRAM | {"webhook": True}])
    with listening():
        eventually(lambda: chat.service.webhook)
    yield chat
    chat.service.close()


@pytest.fixture
def slack(acme, clock, settings):
    chat = SlackChat(slack_api.Slack(), acme, clock)
    settings.SLACK_API = f"{chat.service.url}/api"
    chat.apply(members=LINKED, channels=[SLACK | {"secret_env": "SIGNING"}])
    yield chat
    chat.service.close()


@pytest.fixture(params=["slack", "telegram"])
def chat(request, db):
    made = request.getfixturevalue(request.param)
    yield made
    assert not {*made.service.refusals} - {"channel_not_found"}, "the service refused a message"
