import json
import logging

import pytest

from secondkey.channels.models import Delivery, Progress
from tests.channels.delivering import deliver_due
from tests.support.chat import IDS, LINKED, SECRETS, TELEGRAM, listening
from tests.support.installation import Installation
from tests.support.ports import eventually, free_port
from tests.support.telegram import TOKEN, Refused, Telegram, buttons

once = pytest.mark.once


@once
def test_the_webhook_takes_only_its_secret_and_survives_any_body(telegram, acme):
    request = telegram.ask()
    click = telegram.service.pressed(IDS["bo"], telegram.buttons(request)["Approve"])
    derived = telegram.service.webhook[1]
    acme.apply(SECRETS | {"HOOK": "chosen"}, channels=[TELEGRAM | {"webhook": True, "secret_env": "HOOK"}])
    with listening():
        eventually(lambda: telegram.service.webhook[1] == "chosen")

    assert telegram.post(click, secret=derived).status_code == 403
    assert telegram.post([]).status_code == 400
    for number, odd in enumerate(
        [{"message": 1}, {"message": {"text": [], "date": 10**30}}, {"callback_query": {"a": 1}}]
    ):
        assert telegram.post({"update_id": 1000 + number, **odd}).status_code == 200
    assert telegram.status(request) == "pending"
    assert "Approved" in telegram.send(click)


@once
def test_polling_removes_the_webhook_and_reports_a_conflict_or_a_wrong_token(telegram, acme):
    request = telegram.ask()
    telegram.apply(channels=[TELEGRAM])
    update = telegram.service.typed(IDS["bo"], "deny")
    assert telegram.post(update).status_code == 403
    with listening():
        telegram.service.queue(update)
        assert "Denied by bo" in eventually(lambda: telegram.service.told(update))
        assert telegram.service.webhook is None
        telegram.service.webhook = ("https://example.com/another-program", "secret")
        eventually(Progress.objects.filter(listener_error__startswith="Telegram answered 409").exists)
        eventually(Progress.objects.filter(listener_error="").exists)
    assert telegram.service.webhook is None
    assert telegram.status(request) == "denied"

    acme.apply({"TG": "1:wrong"})
    with listening():
        eventually(Progress.objects.filter(listener_error="Telegram answered 401: Unauthorized").exists)


@once
def test_failures_are_retried_or_final_as_telegram_says_and_never_show_the_token(telegram, acme, settings, caplog):
    caplog.set_level(logging.DEBUG)
    service, clock = telegram.service, telegram.clock
    service.failures = [Refused(429, "Too Many Requests", retry_after=30), Refused(502, f"Bad Gateway: /bot{TOKEN}/")]
    request = telegram.ask()
    for seconds, attempts in ((25, 1), (6, 2), (6, 3)):
        clock.advance(seconds)
        deliver_due()
        assert service.calls.count("sendMessage") == attempts
    assert service.card(request)

    service.failures = [Refused(400, "Bad Request: group chat was upgraded", migrate_to_chat_id=-1009)]
    moved = Delivery.objects.get(request=telegram.ask().id)
    assert (moved.state, moved.error.endswith("Set chat_id to -1009.")) == ("failed", True)
    settings.TELEGRAM_API = f"http://127.0.0.1:{free_port()}"
    down = Delivery.objects.get(request=telegram.ask().id)
    assert (down.state, down.error) == ("owed", "Telegram could not be reached: Connection refused")
    assert TOKEN not in caplog.text + json.dumps(acme.events())


@once
def test_an_update_that_changes_nothing_is_no_failure(telegram, acme):
    request = telegram.ask()
    acme.bo.deny(request)
    telegram.deliver()
    Delivery.objects.filter(purpose="update").update(state="owed", due_at=telegram.clock.now(), finished_at=None)
    telegram.deliver()

    assert "not modified" in telegram.service.refusals[0]
    assert Delivery.objects.get(purpose="update").state == "sent"


@once
@pytest.mark.usefixtures("migrated")
def test_one_of_two_workers_polls_and_the_other_takes_over_when_it_dies(tmp_path, redis):
    service = Telegram()
    site = Installation(tmp_path, SECONDKEY_TELEGRAM_API=service.url, SECONDKEY_REDIS_URL=redis.url, **SECRETS)
    site.environ |= {"SECONDKEY_PUBLIC_URL": site.url, "SECONDKEY_LOG_LEVEL": "info"}
    worker = ("celery", "-A", "secondkey", "worker", "--pool", "solo", "--without-mingle", "--loglevel", "info")
    try:
        site.serve()
        site.apply(members=LINKED, channels=[TELEGRAM])
        first = site.start(*worker, "-n", "first")
        eventually(lambda: "getUpdates" in service.calls)
        site.start(*worker, "-n", "second")
        agent = site.api(runner="agent")
        eventually(lambda: "celery@second ready" in site.log.read_text())
        request = agent.ask()
        card = eventually(lambda: service.card(request))
        polls = service.calls.count("getUpdates")
        eventually(lambda: service.calls.count("getUpdates") > polls + 4)
        assert (service.calls.count("deleteWebhook"), service.conflicts) == (1, 0)

        site.kill(first)
        click = service.queue(service.pressed(IDS["bo"], buttons(card)["Approve"]))
        assert "Approved by bo" in eventually(lambda: service.told(click))
        eventually(lambda: card["text"].startswith("Approved"))
        assert service.calls.count("deleteWebhook") == 2
        assert TOKEN not in site.log.read_text()
    finally:
        site.close()
        service.close()


@once
def test_polling_goes_on_where_the_webhook_cannot_be_removed(telegram):
    request, service = telegram.ask(), telegram.service
    service.webhook = service._deleteWebhook = None
    telegram.apply(channels=[TELEGRAM])
    with listening():
        update = service.queue(service.typed(IDS["bo"], "deny"))
        assert "Denied by bo" in eventually(lambda: service.told(update))
    assert (service.refusals, telegram.status(request)) == (["Not Found"], "denied")


@once
def test_a_burst_past_a_groups_twenty_a_minute_waits_once_and_arrives_whole(telegram, acme, clock, still_clock):
    requests = [acme.agent.ask() for _ in range(22)]
    for _ in range(70):
        deliver_due()
        clock.advance(1.1)

    assert all(map(telegram.service.card, requests))
    assert len(telegram.service.messages) == 22
    assert len(telegram.service.refusals) == 1


@once
def test_a_reminder_in_the_channels_new_chat_replies_to_nothing_there(telegram, clock):
    telegram.ask()
    telegram.apply(channels=[TELEGRAM | {"webhook": True, "chat_id": -5}])
    clock.advance(460)
    telegram.deliver()
    _, reminder = telegram.service.messages.values()
    assert (reminder["chat"]["id"], reminder["parent"]) == (-5, None)
