import pytest

from approvals.models import StandingApproval
from tests.support.firefox import ENTER, ESCAPE, firefox
from tests.support.gate import statuses

pytestmark = pytest.mark.once


def test_the_main_review_flow_works_in_firefox(acme, tool, tmp_path):
    acme.apply(rules=[{"name": "all", "level": "review", "standing": True}])
    refund, deploy, email, again = (acme.agent.ask(name) for name in ("refund", "deploy", "email", "again"))
    with firefox(tmp_path) as tab:
        tab.goto(acme.url)
        for field, text in zip(("login", "password"), acme.credentials("bo"), strict=True):
            tab.click(f"[name={field}]")
            tab.type(text)
        tab.type(ENTER)

        tab.click(".tool", "refund")
        tab.click("#actions #approve")
        tab.find("#outcome[data-status=approved]")
        tab.click("#reason")
        tab.type("On seco")
        acme.agent.execute(refund, tool)
        tab.find("#outcome[data-status=succeeded]")
        tab.type("nd thought, a no")
        assert tab.evaluate("document.activeElement.value")["value"] == "On second thought, a no"
        tab.type(ESCAPE)  # ends the sentence, or the next page would take its first keys for the rest of it

        tab.goto(acme.url)
        tab.find("#deny")
        tab.type(f"jdToo risky.{ESCAPE}ja{ENTER}")
        tab.find("h1", "1 of 1 approval recorded")
        tab.click("a", "Back to the inbox")
        tab.click("[name=pick]")
        tab.type(ENTER)
        tab.click("#deny")
        tab.find("h1", "1 of 1 denial recorded")

        tab.goto(again.url)
        tab.click("#allow-again")
        tab.click("[name=max_uses]")
        tab.type(f"3{ENTER}")
        tab.go(-1)
        tab.find("#allow-again")
        tab.go(1)
        tab.find("#reach", "up to 3 more times")
        tab.click("button", "Approve, and allow again")
        tab.find(".messages", "up to 3 more times")
    assert statuses(acme.agent, refund, deploy, email, again) == ["succeeded", "denied", "approved", "approved"]
    assert acme.agent.read(deploy).decision["reason"] == "Too risky."
    assert (StandingApproval.objects.get().max_uses, tab.errors) == (3, [])
