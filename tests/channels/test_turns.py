"""Channels follow a review's stages and its deadline."""

from datetime import timedelta

import pytest

from secondkey.channels import routing
from secondkey.channels.models import Delivery
from tests.channels.delivering import deliver_due
from tests.support.gate import later
from tests.support.stages import FIRST, SECOND, staff


def room(name, **keys):
    return {"name": name, "kind": "slack", "channel": name, "token_env": "TOKEN", "secret_env": "TOKEN", **keys}


@pytest.fixture
def acme_keys():
    return {"members": staff(), "rules": [FIRST, SECOND]}


def test_each_stage_is_told_when_its_turn_comes(acme, still_clock):
    rooms = [room("all"), room("managers", teams=["managers"]), room("finance", teams=["finance"])]
    acme.apply({"TOKEN": "made-up"}, channels=[{"name": "mail", "kind": "email"}, *rooms])
    seen = set()

    def told():
        """Nothing is sent: this looks at what is owed."""
        routing.route(acme.workspace.id)
        new = list(Delivery.objects.exclude(pk__in=seen))
        seen.update(each.pk for each in new)
        return sorted(
            each.recipient.email.partition("@")[0] if each.recipient else f"#{each.channel.name}" for each in new
        )

    request = acme.agent.ask()
    assert told() == ["#all", "#managers", "max", "mo"]
    acme.mo.approve(request)
    assert told() == ["#all", "#finance", "bo", "cy"]
    acme.apply({"TOKEN": "made-up"}, members=staff(mo=[]))
    acme.bo.approve(request)
    assert told() == ["#all", "#managers", "max"]
    acme.cy.deny(request)
    # A courier that is behind tells each of them once.
    acme.max.approve(acme.agent.ask())
    assert told() == ["#all", "#finance", "bo", "cy"]


def test_the_reminder_and_its_deadline_follow_more_time(acme, smtp, still_clock):
    acme.apply(channels=[{"name": "mail", "kind": "email"}])
    request = acme.agent.ask()
    deliver_due()
    acme.bo.act(request, "extend", expires_at=later(still_clock, 4000))
    deadline = f"{still_clock.now() + timedelta(seconds=4000):%H:%M:%S} UTC"
    smtp.messages.clear()
    for seconds, letters in ((0, 0), (2900, 0), (101, 2)):
        still_clock.advance(seconds)
        deliver_due()
        assert len(smtp.messages) == letters
    assert all(deadline in each.get_body(["plain"]).get_content() for each in smtp.messages)
