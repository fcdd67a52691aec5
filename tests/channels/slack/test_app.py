import json
import logging
import threading
from pathlib import Path

import pytest
import yaml

from secondkey.channels.chat import deciding
from secondkey.channels.models import Delivery
from secondkey.channels.slack import interactions
from tests.channels.delivering import deliver_due
from tests.support.api import Api
from tests.support.chat import SECRETS, SLACK, listening
from tests.support.ports import eventually, free_port
from tests.support.slack import APP_TOKEN, TOKEN, shown, signed

pytestmark = pytest.mark.once


def test_only_a_fresh_request_signed_with_the_channels_own_secret_counts(slack, globex):
    request = slack.ask()
    theirs = [{"email": "gil@example.com", "roles": ["admin", "reviewer"], "slack_id": "U11"}]
    globex.apply(SECRETS | {"OWN": "another"}, members=theirs, channels=[SLACK | {"secret_env": "OWN"}])
    form = {"payload": json.dumps(slack.service.pressed("U11", slack.buttons(request)["Approve"]))}
    url, good = f"{slack.tenant.url}/channels/slack/", signed(form)

    for signing in ({"secret": "wrong"}, {"secret": ""}, {"age": 310}, {"age": -310}):
        assert slack.post(form, **signing).status_code == 403
    assert Api._http.post(url, data=form).status_code == 403
    assert Api._http.post(url, **good | {"content": good["content"] + "&a=1"}).status_code == 403
    assert (
        Api._http.post(url, data=form, headers=good["headers"] | {"X-Slack-Request-Timestamp": "x"}).status_code == 403
    )
    slack.post(form, secret="another")
    assert eventually(lambda: slack.service.whispers) == [
        ("U11", "Nothing was decided. This chat has no such request.")
    ]
    nobody = json.dumps(slack.service.pressed("", slack.buttons(request)["Approve"]))
    for payload in ("[", '{"type": "block_actions", "actions": [1]}', '{"type": "view_submission"}', nobody):
        assert slack.post({"payload": payload}).status_code == 200
    eventually(lambda: "" in dict(slack.service.whispers))
    assert slack.status(request) == "pending"

    slack.service.whispers.clear()
    for _ in range(2):
        assert Api._http.post(url, **good).status_code == 200
        eventually(lambda: slack.service.whispers)
    assert (slack.status(request), len(slack.service.whispers)) == ("approved", 1)


def submitted(view, reason):
    state = {"values": {"reason": {"reason": {"type": "plain_text_input", "value": reason}}}}
    return {"type": "view_submission", "user": {"id": "U11"}, "view": {**view, "state": state}}


def test_a_reason_given_in_the_form_reaches_the_agent(slack, acme):
    request = slack.ask()
    slack.press("bo", slack.buttons(request)["Deny with a reason"])
    assert slack.status(request) == "pending"

    answer = slack.post({"payload": json.dumps(submitted(slack.service.views[0], "Wrong order."))}).json()
    assert answer["response_action"] == "update"
    assert shown(answer["view"]).startswith("Denied by bo@example.com")
    assert acme.agent.read(request).message.endswith("Their reason: Wrong order.")


def test_decisions_arrive_over_socket_mode_also_after_slack_asks_for_a_new_connection(slack, caplog):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.WARNING, "websockets.server")
    caplog.handler.setLevel(logging.DEBUG)
    slack.apply(channels=[SLACK | {"name": "socket", "app_token_env": "APP"}])
    first, second, service = slack.ask(), slack.ask(), slack.service

    def send(socket, payload):
        socket.send(json.dumps({"type": "interactive", "envelope_id": "e1", "payload": payload}))
        return service.acks.get(timeout=30)

    with listening():
        socket = service.sockets.get(timeout=30)
        assert send(socket, service.pressed("U11", slack.buttons(first)["Approve"])) == {"envelope_id": "e1"}
        socket.send(json.dumps({"type": "disconnect", "reason": "refresh_requested"}))
        socket = service.sockets.get(timeout=30)
        send(socket, service.pressed("U11", slack.buttons(second)["Deny with a reason"]))
        eventually(lambda: service.views)
        assert "Denied by bo" in shown(send(socket, submitted(service.views[0], "No."))["payload"]["view"])

    assert (slack.status(first), slack.status(second)) == ("approved", "denied")
    assert not [secret for secret in (TOKEN, APP_TOKEN, "socket-ticket") if secret in caplog.text]


def test_failures_are_retried_or_final_as_slack_says(slack, acme, clock, settings):
    settings.SLACK_API += "/"
    slack.service.failures = [
        (429, {"Retry-After": 30}, {"ok": False, "error": "ratelimited"}),
        (503, {}, "Service Unavailable"),
        (200, {}, {"ok": False, "error": "internal_error"}),
    ]
    request = slack.ask()
    for seconds, left in ((25, 2), (6, 1), (6, 0)):
        clock.advance(seconds)
        deliver_due()
        assert (len(slack.service.failures), slack.service.card(request)) == (left, None)
    clock.advance(16)
    deliver_due()
    assert slack.service.card(request)

    slack.apply(channels=[SLACK | {"channel": "C404"}])
    lost = Delivery.objects.get(request=slack.ask().id)
    assert (lost.state, lost.error.startswith("Slack answered channel_not_found.")) == ("failed", True)
    settings.SLACK_API = f"http://127.0.0.1:{free_port()}"
    down = Delivery.objects.get(request=slack.ask().id)
    assert (down.state, down.error) == ("owed", "Slack could not be reached: Connection refused")
    assert TOKEN not in json.dumps(acme.events())


def test_a_channel_that_cannot_hear_a_click_offers_only_the_link(slack):
    slack.apply(channels=[SLACK | {"name": "deaf"}])
    request = slack.ask()
    assert not slack.buttons(request)
    assert request.url in slack.live_text(request)


def test_the_manifest_asks_for_what_the_app_uses_and_no_more(slack):
    manifest = yaml.safe_load((Path(__file__).parents[3] / "docs/slack-manifest.yaml").read_text())
    (command,) = manifest["features"]["slash_commands"]
    assert manifest["oauth_config"]["scopes"] == {"bot": ["chat:write", "commands"]}
    assert f"{command['command']} {command['usage_hint']}" in slack.command("bo", command["command"])


def test_a_card_outlasts_the_errors_that_slack_documents_as_passing(slack, clock):
    codes = ("team_added_to_org", "org_login_required", "external_channel_migrating", "update_failed")
    slack.service.failures = [(200, {}, {"ok": False, "error": code}) for code in codes]
    request = slack.ask()
    for _ in codes:
        clock.advance(31)
        deliver_due()
    assert slack.service.card(request)


@pytest.mark.parametrize("socket_mode", [True, False])
def test_clicks_are_acknowledged_while_slacks_api_still_hangs(slack, monkeypatch, socket_mode):
    monkeypatch.setattr(interactions, "API_SECONDS", 60)
    slack.apply(channels=[SLACK | {"secret_env": "SIGNING", "app_token_env": "APP"}])
    requests, service = [slack.ask("refund", {"amount": amount}) for amount in range(4)], slack.service
    clicks = [service.pressed("U11", slack.buttons(each)["Approve"]) for each in requests]
    with listening():
        socket = service.sockets.get(timeout=30)
        service.open.clear()
        for number, click in enumerate(clicks):
            if socket_mode:
                socket.send(json.dumps({"type": "interactive", "envelope_id": f"e{number}", "payload": click}))
            else:
                assert slack.post({"payload": json.dumps(click)}).status_code == 200
        if socket_mode:
            assert {service.acks.get(timeout=20)["envelope_id"] for _ in clicks} == {"e0", "e1", "e2", "e3"}
        assert not service.whispers
        service.open.set()
        eventually(lambda: len(service.whispers) == 4)
    assert {slack.status(each) for each in requests} == {"approved"}


def test_a_form_that_waits_for_the_database_is_acknowledged_and_answered_later(slack, monkeypatch):
    request, unlocked, decide = slack.ask(), threading.Event(), deciding.decide
    slack.press("bo", slack.buttons(request)["Deny with a reason"])
    monkeypatch.setattr(deciding, "decide", lambda *given, **named: unlocked.wait(10) and decide(*given, **named))

    answer = slack.post({"payload": json.dumps(submitted(slack.service.views[0], "No."))}).json()
    assert ("not done yet" in shown(answer["view"]), slack.status(request)) == (True, "pending")
    unlocked.set()
    assert "Denied by bo" in eventually(lambda: slack.service.whispers)[0][1]


def test_a_click_that_fails_after_its_acknowledgement_says_so(slack, monkeypatch):
    def fail(*given, **named):
        raise RuntimeError

    request = slack.ask()
    monkeypatch.setattr(deciding, "decide", fail)
    assert "may not have been recorded" in slack.press("bo", slack.buttons(request)["Approve"])
