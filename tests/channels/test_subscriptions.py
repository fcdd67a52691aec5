"""A webhook's `events`."""

import pytest

from audit import sealing
from tests.channels.delivering import deliver_due
from tests.support.gate import rule
from tests.support.portal import Visitor
from tests.support.receiver import SECRET
from workspaces.file.nodes import FileError

pytestmark = pytest.mark.usefixtures("still_clock")
ENVIRON = {"HOOK_SECRET": SECRET}


def types(receiver):
    return [post.verified()["type"] for post in receiver.posts]


def test_each_webhook_hears_what_it_selects_once_and_in_order(acme, globex, new_receiver):
    every, some, plain = new_receiver(), new_receiver(), new_receiver()
    channels = [every.channel("a", events=["*"]), some.channel("b", events=["rule.*", "vote.cast"]), plain.channel("c")]
    before = len(acme.events())
    acme.apply(ENVIRON, channels=channels)
    acme.apply(ENVIRON, channels=channels, rules=[rule()])
    globex.agent.ask()
    Visitor(acme, "bo")
    acme.bo.approve(asked := acme.agent.ask())
    acme.au.get(f"/audit/evidence/{asked.id}")
    sealing.checkpoint(acme.workspace.id)
    deliver_due()

    happened = acme.events()[before:]
    assert {"rule.created", "token.created", "account.signed_in", "evidence.exported"} <= set(types(every))
    assert [post.json["data"]["event"] for post in every.posts if "actor" in post.json["data"]] == happened
    assert every.of("vote.cast")[0].json["data"]["id"] == asked.id
    assert len(every.of("audit.checkpoint")) == 1
    assert types(some) == ["rule.created", "vote.cast"]
    news = ["run.opened", "approval.requested", "vote.cast", "approval.approved"]
    assert sorted(types(plain)) == sorted([*news, "audit.checkpoint"])
    assert not any("event" in post.json["data"] for post in plain.posts)


def test_webhooks_that_are_down_hear_of_their_failures_later_without_feeding_each_other(acme, new_receiver, clock):
    first, second = new_receiver(), new_receiver()
    first.answer = second.answer = (500, {})
    events = ["run.*", "delivery.*"]
    acme.apply(ENVIRON, channels=[first.channel("a", events=events), second.channel("b", events=events)])
    acme.agent.open_run()
    for _ in range(3):
        deliver_due()
        clock.advance(60)
    assert acme.event_names().count("delivery.failed") == 2
    first.answer = (200, {})
    first.posts.clear()
    deliver_due()
    assert sorted(types(first)) == ["delivery.failed", "delivery.failed", "run.opened"]


@pytest.mark.once
def test_a_selection_of_nothing_is_refused(acme, new_receiver):
    receiver = new_receiver()
    for events, problem in (([], "at least one"), (["*", "rule.create"], "Did you mean rule.created")):
        with pytest.raises(FileError, match=problem):
            acme.apply(ENVIRON, channels=[receiver.channel(events=events)])
