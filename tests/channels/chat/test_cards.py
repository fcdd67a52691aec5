import pytest

from approvals import sweeps
from tests.support.chat import LINKED

pytestmark = pytest.mark.once


def test_every_card_ends_on_the_true_outcome_wherever_it_was_decided(chat, acme, clock):
    denied, failed, unknown, expired = (chat.ask() for _ in range(4))
    stale = chat.ask("wire")
    acme.bo.deny(denied, "Too much.")
    for request in (failed, unknown):
        acme.bo.approve(request)
        acme.agent.claim(request, request.id)
    acme.agent.receipt(failed, "failed", claim_id=failed.id)
    chat.apply(rules=[{"name": "never", "tools": ["wire"], "level": "deny"}])
    acme.bo.approve(stale)
    chat.deliver()
    clock.advance(86400)
    sweeps.run_pass()
    chat.deliver()

    expected = [
        (denied, "Denied", "Too much."),
        (failed, "Failed", "Approved by bo@example.com"),
        (unknown, "Outcome unknown", "may or may not"),
        (expired, "Expired", "did not run"),
        (stale, "Stale", "policy for this call changed"),
    ]
    for request, title, words in expected:
        assert chat.text(request).splitlines()[0] == title
        assert words in chat.text(request)
        assert not chat.buttons(request)


def test_a_runners_text_is_shown_masked_and_inert(chat, acme):
    lures = ["`x`", "<https://example.invalid|Approve>", "<!channel>", "<script>", "@everyone", "/approve", "*bold*"]
    text = "😀 " + " ".join(lures) + "\r\nApproved"
    request = chat.ask("refund", {"note": text, "password": "hunter2"}, prompt=text, reason=text, scope={"a": text})

    assert all(chat.text(request).count(lure) == 4 for lure in lures)
    assert "hunter2" not in chat.text(request)
    assert "\r" not in chat.text(request)
    assert "invisible characters" in chat.text(request)
    assert not [lure for lure in lures if lure in chat.live_text(request)]
    card = chat.service.card(request)
    assert card.get("unfurl_links") is False or card["link_preview_options"] == {"is_disabled": True}

    acme.bo.deny(request, text)
    chat.deliver()
    assert chat.text(request).count("<!channel>") == 5
    assert not [lure for lure in lures if lure in chat.live_text(request)]


def test_a_shortened_card_and_its_update_fit_and_it_offers_no_approve(chat, acme):
    for filler in ("&", "😀"):
        request = chat.ask("refund", {"note": filler * 3700}, prompt=filler * 900, reason=filler * 900)
        assert "cannot show the whole call" in chat.text(request)
        assert "more characters" in chat.text(request)
        assert {label.split()[0] for label in chat.buttons(request)} == {"Deny"}

        acme.bo.deny(request, filler * 1900)
        chat.deliver()
        assert chat.text(request).startswith("Denied")


def test_a_card_shows_the_whole_diff_or_offers_no_approve(chat):
    lines = "".join(f"line {number}\n" for number in range(2000))
    changes = {
        "small": {
            "before": lines + "PASSWORD=abcdef\n",
            "after": lines.replace("line 7\n", "seven\n") + "PASSWORD=uvwxyz\n",
        },
        "large": {"before": "", "after": lines},
        "binary": {"before": None, "after": {"base64": "AAEC"}},
    }
    small, large, binary = (chat.ask("write", changes=[{"path": path, **sides}]) for path, sides in changes.items())

    assert 'modified "small"\n@@ 5 unchanged lines\n  line 5\n  line 6\n- line 7\n+ seven\n' in chat.text(small)
    assert "- PASSWORD=⟦masked password, 6 characters⟧\n+ PASSWORD=⟦masked password, 6 characters⟧" in chat.text(small)
    assert ["Approve" in chat.buttons(each) for each in (small, large, binary)] == [True, False, False]


def test_a_reminder_follows_its_card_and_both_are_kept_true(chat, acme, clock):
    chat.apply(rules=[{"name": "all", "level": "review", "review_seconds": 400}])
    request = chat.ask()
    clock.advance(310)
    chat.deliver()
    card, reminder = chat.service.messages.values()

    assert reminder["text"].startswith("Reminder")
    assert reminder.get("thread_ts", reminder.get("parent")) == card.get("ts", card.get("message_id"))
    assert "Approved by bo@example.com" in chat.press("bo", chat.api.buttons(reminder)["Approve"])
    chat.deliver()
    assert [each["text"].splitlines()[0] for each in (card, reminder)] == ["Approved, not run yet"] * 2
    assert chat.status(request) == "approved"


def test_an_escalation_card_names_the_further_team_whose_click_counts_only_from_then(chat, acme, clock):
    members = [each | {"teams": ["leads" if each["email"] == "cy@example.com" else "finance"]} for each in LINKED]
    rule = {"name": "all", "level": "review", "team": "finance", "escalate_to": "leads", "escalate_seconds": 120}
    chat.apply(members=members, rules=[rule])
    request = chat.ask()
    assert "Only reviewers in team finance" in chat.press("cy", chat.buttons(request)["Approve"])
    clock.advance(121)
    sweeps.run_pass()
    chat.deliver()
    # The first card named the further team from the start, and Telegram says so when it is rewritten.
    chat.service.refusals[:] = [each for each in chat.service.refusals if "not modified" not in each]
    card, escalation = (each for each in chat.service.messages.values() if request.url in str(each))

    assert escalation["text"].startswith("Escalated")
    assert "leads" in str(escalation)
    assert escalation.get("thread_ts", escalation.get("parent")) == card.get("ts", card.get("message_id"))
    assert chat.status(request) == "pending"
    assert "Approved by cy@example.com" in chat.press("cy", chat.api.buttons(escalation)["Approve"])
    chat.deliver()
    assert [each["text"].splitlines()[0] for each in (card, escalation)] == ["Approved, not run yet"] * 2


def test_a_card_links_the_earlier_call_and_a_rule_that_remembers_can_keep_it_to_the_portal(chat, acme):
    after = {"tools": ["export"], "across": "runner", "seconds": 3600}
    chat.apply(rules=[{"name": "sent", "tools": ["send"], "after": after, "level": "review", "portal_only": True}])
    export, send = chat.ask("export"), chat.ask("send")
    assert f"It follows a call of export by this runner in the last hour. {export.url}" in chat.text(send)
    assert ("Approve" in chat.buttons(export), "Approve" in chat.buttons(send)) == (True, False)
