from datetime import datetime

import pytest

from approvals.actions.decide import decide
from approvals.models import ApprovalRequest
from core.errors import Forbidden
from tests.support.chat import LINKED
from tests.support.gate import later

once = pytest.mark.once


def test_a_click_decides_as_the_linked_member_and_a_denied_call_never_runs(chat, acme, tool):
    wanted, unwanted = chat.ask("refund", {"amount": 1}), chat.ask("refund", {"amount": 2})
    late = chat.buttons(unwanted)["Approve"]

    assert chat.press("bo", chat.buttons(wanted)["Approve"]).startswith("Approved by bo@example.com")
    assert chat.press("cy", chat.buttons(unwanted)["Deny"]).startswith("Denied by cy@example.com")
    assert chat.press("bo", late).startswith("Too late: it is denied. Denied by cy@example.com")

    for request in (wanted, unwanted):
        acme.agent.execute(request, tool)
    assert tool.calls == [{"amount": 1}]


@once
def test_only_a_reviewer_in_the_channels_own_chat_can_decide(chat):
    request = chat.ask()
    for label in ("Approve", "Deny"):
        button = chat.buttons(request)[label]
        assert "takes the role reviewer" in chat.press("vi", button)
        assert "not linked" in chat.press("stranger", button)
        chat.press("bo", button, elsewhere=True)
    chat.apply(members=[each for each in LINKED if each["email"] != "cy@example.com"])
    assert "not linked" in chat.press("cy", chat.buttons(request)["Approve"])
    assert chat.status(request) == "pending"


@once
def test_a_vote_in_both_chat_and_portal_counts_once(chat, acme):
    chat.apply(rules=[{"name": "two", "level": "review", "quorum": 2}])
    request = chat.ask()

    assert "waits for others" in chat.press("bo", chat.buttons(request)["Approve"])
    assert acme.bo.approve(request).status == "pending"
    chat.deliver()
    assert "1 from any reviewer\nSo far: bo@example.com" in chat.text(request)
    assert acme.event_names(request).count("vote.cast") == 1
    assert "Approved by bo@example.com, cy@example.com" in chat.press("cy", chat.buttons(request)["Approve"])


@once
def test_a_button_approves_only_the_version_that_its_card_showed(chat, acme, tool):
    chat.apply(rules=[{"name": "all", "level": "review", "editable": True}])
    request = chat.ask()
    old = chat.buttons(request)["Approve"]
    acme.cy.edit(request, {"amount": 9000})

    assert "edited after you saw it" in chat.press("bo", old)
    assert chat.status(request) == "pending"
    chat.deliver()
    assert '"amount": 9000' in chat.text(request)
    chat.press("bo", chat.buttons(request)["Approve"])
    acme.agent.execute(request, tool)
    assert tool.calls == [{"amount": 9000}]


@once
def test_portal_only_holds_at_the_click_and_never_stops_a_denial(chat):
    rule = {"name": "all", "level": "review"}
    chat.apply(rules=[rule])
    earlier = chat.ask()
    chat.apply(rules=[rule | {"portal_only": True}])

    assert "only in the portal" in chat.press("bo", chat.buttons(earlier)["Approve"])
    assert chat.status(earlier) == "pending"
    later = chat.ask()
    assert "Approve" not in chat.buttons(later)
    assert "only in the portal" in chat.text(later)
    chat.press("bo", chat.buttons(later)["Deny"])
    assert chat.status(later) == "denied"


@once
def test_a_portal_only_call_that_was_sent_back_stays_so_each_time_it_comes_again(slack, acme):
    rule = {"name": "all", "level": "review"}
    slack.apply(rules=[rule])
    run = acme.agent.open_run()
    acme.bo.send_back(acme.agent.submit(run, "plain"))
    slack.apply(rules=[rule | {"portal_only": True}])
    acme.bo.send_back(acme.agent.submit(run))
    slack.apply(rules=[rule | {"level": "allow"}])
    acme.bo.send_back(acme.agent.submit(run))
    again, plain = acme.agent.submit(run), acme.agent.submit(run, "plain")
    slack.deliver()

    assert ["Approve" in slack.buttons(each) for each in (again, plain)] == [False, True]
    with pytest.raises(Forbidden, match="only in the portal"):
        decide(
            ApprovalRequest.objects.get(pk=again.id), "approve", by=acme.member("bo"), digest=again.digest, in_chat=True
        )
    assert acme.bo.approve(again).status == "approved"


@once
def test_a_card_shows_more_time_and_its_button_still_works(chat, acme):
    request = chat.ask()
    button, deadline = chat.buttons(request)["Approve"], later(chat.clock, 7200)
    acme.cy.act(request, "extend", expires_at=deadline)
    chat.deliver()

    assert f"expires {datetime.fromisoformat(deadline):%d %b %H:%M} UTC" in chat.text(request)
    assert chat.press("bo", button).startswith("Approved by bo@example.com")


@once
def test_under_a_passkey_rule_chat_counts_only_for_other_rules_and_can_deny(chat):
    signed = {"name": "signed", "level": "review", "team": "finance", "passkey": True}
    chat.apply(rules=[signed, {"name": "also", "tools": ["mixed"], "level": "review"}])
    mixed, only = chat.ask("mixed"), chat.ask("only")
    assert "waits for others" in chat.press("bo", chat.buttons(mixed)["Approve"])
    assert ("Approve" in chat.buttons(only), "signed with a passkey" in chat.text(only)) == (False, True)
    chat.press("bo", chat.buttons(only)["Deny"])
    assert (chat.status(mixed), chat.status(only)) == ("pending", "denied")


@once
def test_a_card_offers_no_approval_while_the_open_stage_takes_only_passkeys(slack):
    first, second = {"name": "first", "level": "review"}, {"name": "second", "level": "review", "stage": 2}
    slack.apply(rules=[first | {"passkey": True}, second])
    assert "Approve" not in slack.buttons(slack.ask())
    slack.apply(rules=[first, second | {"passkey": True}])
    request = slack.ask()
    assert "waits for others" in slack.press("bo", slack.buttons(request)["Approve"])
    slack.deliver()
    assert "Approve" not in slack.buttons(request)


@once
def test_a_workspace_that_requires_totp_insists_on_the_portal_unless_every_rule_says_otherwise(slack):
    rules = [
        {"name": "waives", "tools": ["waived", "mixed"], "level": "review", "portal_only": False},
        {"name": "silent", "tools": ["silent", "mixed"], "level": "review"},
        {"name": "broken", "tools": ["broken"], "when": "args.none > 1", "level": "review", "portal_only": False},
    ]
    slack.apply(require_totp=True, rules=rules)
    asked = {name: slack.ask(name) for name in ("waived", "mixed", "silent", "broken", "default")}

    assert [name for name, request in asked.items() if "Approve" in slack.buttons(request)] == ["waived"]
    slack.press("bo", slack.buttons(asked["waived"])["Approve"])
    assert slack.status(asked["waived"]) == "approved"


@once
def test_under_require_sso_a_chat_account_decides_nothing_without_a_recent_sign_in(slack):
    slack.apply(require_sso=True)
    request = slack.ask()
    assert "requires single sign-on" in slack.press("bo", slack.buttons(request)["Approve"])
    assert slack.status(request) == "pending"
