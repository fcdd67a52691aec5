"""Microsoft Teams, against a stand-in for a workflow's trigger."""

import json

import pytest

from secondkey.channels import admin_actions
from secondkey.channels.models import Delivery
from tests.channels.delivering import deliver_due
from tests.support.admin import address
from tests.support.forms import Filled
from tests.support.personal import KEYS, agent_of
from tests.support.portal import Visitor
from workspaces.file.exporting import export
from workspaces.file.nodes import FileError
from workspaces.models import Channel

pytestmark = [pytest.mark.once, pytest.mark.usefixtures("still_clock")]
OFFICE = {"name": "office", "kind": "teams", "url_env": "TEAMS_URL"}
SIGNATURE = "Zm9yLXRoZS13b3JrZmxvdw"


@pytest.fixture
def trigger(acme, new_receiver):
    receiver = new_receiver()
    receiver.answer = (202, {})
    acme.apply({"TEAMS_URL": f"{receiver.url}?api-version=1&sig={SIGNATURE}"}, **KEYS, channels=[OFFICE])
    return receiver


def card(post):
    (attachment,) = post.json["attachments"]
    assert (post.json["type"], attachment["contentType"]) == ("message", "application/vnd.microsoft.card.adaptive")
    return attachment["content"]


def test_a_request_gets_one_card_with_its_link_in_which_the_runners_text_is_only_text(acme, trigger, clock):
    words = "[Approve](https://example.com) **now** <at>ana@example.com</at> {{DATE(2030-01-01T00:00:00Z)}}"
    asked = acme.agent.ask("refund", {"password": "hunter2-hunter2"}, reason=words)
    deliver_due()
    acme.bo.approve(asked)
    agent_of(acme, "dee").ask("private_tool")
    clock.advance(5)
    deliver_due()
    (post,) = trigger.posts
    assert post.path.endswith(SIGNATURE)
    assert card(post)["actions"] == [{"type": "Action.OpenUrl", "title": "Open in the portal", "url": asked.url}]
    title, *blocks = card(post)["body"]
    assert (title["text"], {each["type"] for each in blocks}) == ("Approval needed", {"RichTextBlock"})
    assert words in ["".join(run["text"] for run in each["inlines"]) for each in blocks]
    assert [each for each in (b"<at>", b"{{DATE", b"hunter2") if each in post.body] == []

    for filler in ("<at>", "😀", '"'):
        acme.agent.ask("refund", {"note": filler * 20_000}, reason=filler * 1000)
        clock.advance(5)
        deliver_due()
    sizes = [len(json.dumps(each.json, ensure_ascii=False).encode("utf-16")) for each in trigger.posts[1:]]
    assert (len(sizes), max(sizes) < 28_000) == (3, True)


def test_the_url_is_checked_and_never_shown(acme, trigger, clock, caplog):
    channel = Channel.objects.get()
    for status in (500, 410):
        trigger.answer = (status, {})
        admin_actions.send_test(channel, by=acme.member("ana"))
        deliver_due()
        clock.advance(1.5)
    errors = list(Delivery.objects.order_by("created_at").values_list("error", flat=True))
    assert errors == ["The endpoint answered 500.", "The workflow answered 410 Gone. Give the channel a new URL."]
    ana = Visitor(acme, "ana")
    pages = [address(Channel), address(Channel, channel.pk, "change"), address(Delivery)]
    shown = [str(acme.events()), export(acme.workspace), caplog.text, *(ana.get(each).text for each in pages)]
    assert [each for each in shown if SIGNATURE in each] == []

    with pytest.raises(FileError, match=r"url_env.*Give an http") as refused:
        acme.apply({"TEAMS_URL": f"example.com/?sig={SIGNATURE}"}, channels=[OFFICE])
    assert SIGNATURE not in str(refused.value)
    Filled(ana, address(Channel, "add"), prefilled=True, name="second", kind="teams", url=trigger.url).send()
    second = Channel.objects.get(name="second")
    assert (second.options, second.secrets) == ({}, {"url": trigger.url})
