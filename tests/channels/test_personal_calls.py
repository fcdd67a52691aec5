"""Which channels hear of a person's call, and what they are shown."""

import pytest

from secondkey.channels.models import Delivery
from tests.channels.delivering import deliver_due
from tests.support.chat import LINKED, SLACK, slack, telegram  # noqa: F401
from tests.support.personal import DEE, ELI, FINANCE, KEYS, READS, agent_of, members_with

pytestmark = pytest.mark.once


@pytest.fixture
def acme_keys():
    return KEYS


def test_a_room_is_shown_the_call_only_if_its_team_is_asked(acme, slack):  # noqa: F811
    developer = {"email": DEE, "teams": ["eng"], "slack_id": "U99"}
    slack.apply(members=[*(each | {"teams": []} if "cy@" in each["email"] else each for each in LINKED), developer])
    dees = agent_of(acme, "dee")
    dees.ask(), dees.receipt(dees.ask("read", claim_id="claim"), "unknown")
    slack.deliver()
    assert not Delivery.objects.exists()

    withheld = dees.ask("wire", {"to": "payee"})
    slack.deliver()
    assert ("finance" in slack.text(withheld), {"Approve", "Deny"} & {*slack.buttons(withheld)}) == (True, set())
    acme.bo.deny(withheld, "Unknown payee.")
    before = slack.text(withheld)
    slack.deliver()
    assert slack.text(withheld).startswith("No longer waiting")
    assert not [word for word in ("wire", "payee", DEE) if word in before + slack.text(withheld)]

    slack.apply(channels=[SLACK | {"secret_env": "SIGNING", "teams": ["finance"]}])
    shown = dees.ask("wire", {"to": "payee"})
    slack.deliver()
    assert all(word in slack.text(shown) for word in ("wire", "payee", DEE))
    buttons = slack.buttons(shown)
    assert "policy does not ask you" in slack.press("cy", buttons["Approve"])
    slack.press("stranger", buttons["Deny"])  # the chat account that Dee has linked
    assert dees.read(shown).decision["by"] == [DEE]


def test_a_room_that_holds_a_colleague_gets_no_card_and_no_room_a_link_to_a_private_call(acme, slack):  # noqa: F811
    follows = {"name": "follows", "tools": ["send"], "level": "review", "after": {"tools": ["read"]}}
    developers = [{"email": each, "teams": ["eng"]} for each in (DEE, ELI)]
    slack.apply(members=[*LINKED, *developers], rules=[FINANCE, READS, follows])
    dees = agent_of(acme, "dee")
    run = dees.open_run()
    private = dees.submit(run, "read")
    for teams, tool, is_shown in [
        (["finance", "eng"], "wire", False),
        (["eng"], "send", False),
        (["finance"], "send", True),
    ]:
        slack.apply(channels=[SLACK | {"secret_env": "SIGNING", "teams": teams}])
        asked = dees.submit(run, tool, {"to": "payee"})
        slack.deliver()
        text = slack.text(asked)
        assert ("payee" in text, DEE in text, private.id in text) == (is_shown, is_shown, False), teams
        assert is_shown or ("finance" if tool == "wire" else "Any reviewer") in text
    assert "It follows a call of read" in text


def test_the_answer_to_a_vote_tells_the_room_nothing_that_its_card_withholds(acme, telegram):  # noqa: F811
    telegram.apply(members=[*LINKED, {"email": DEE, "teams": ["eng"]}])
    withheld = agent_of(acme, "dee").ask("wire")
    telegram.deliver()
    deny = f"deny {withheld.id[:8]}"
    assert telegram.say("bo", deny) == "Your decision is recorded."
    assert telegram.say("cy", deny) == "Too late: it is no longer waiting."
    assert acme.dee.read(withheld).decision["by"] == ["bo@example.com"]


def test_email_goes_to_the_person_and_to_those_asked(acme, clock, mailoutbox, settings):
    settings.EMAIL_HOST = "localhost"
    mail = {"name": "mail", "kind": "email", "teams": ["eng", "finance"]}
    acme.apply(members=members_with("eli", roles=["reviewer"]), channels=[mail])
    dees = agent_of(acme, "dee")

    def told():
        mailoutbox.clear()
        for _ in range(2):
            deliver_due()
            clock.advance(61)
        assert all(f"coding for {DEE}" in letter.subject for letter in mailoutbox)
        return sorted(letter.to[0].partition("@")[0] for letter in mailoutbox)

    own = dees.ask()
    assert told() == ["dee"]
    acme.dee.deny(own)
    wire = dees.ask("wire")
    assert told() == ["bo", "cy"]
    acme.dee.deny(wire)
    dees.receipt(dees.ask("read", claim_id="claim"), "unknown")
    assert told() == ["dee"]
