import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.gate import damage
from tests.support.portal import Html, Visitor

EDITABLE = [{"name": "refunds", "tools": ["refund"], "level": "review", "editable": True}]


def decide(visitor, asked, decision, **fields):
    return Html(visitor.post(f"{asked.url}decide/", decision=decision, **{"digest": asked.digest, **fields})).text


def decide_several(visitor, requests, decision, **fields):
    picks = [f"{each.id}:{each.digest}" for each in requests]
    return Html(visitor.post("/decide/", decision=decision, pick=picks, **fields)).text


def test_an_approval_in_the_portal_releases_the_call(acme, tool):
    asked = acme.agent.ask()
    assert "Approved, not run yet" in decide(Visitor(acme, "bo"), asked, "approve")
    assert acme.agent.execute(asked, tool).status == "succeeded"
    assert tool.calls == [{"amount": 120}]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"decision": "approve", "digest": ""}, "digest: is required"),
        ({"decision": "approve", "digest": "0" * 64}, "not the call that you reviewed"),
        ({"decision": "yes"}, "must be approve or deny"),
    ],
)
def test_a_faulty_decision_records_nothing_and_says_why(acme, fields, words):
    asked = acme.agent.ask()
    assert words in decide(Visitor(acme, "bo"), asked, **fields)
    assert acme.event_names(asked) == ["approval.requested"]


def test_a_late_decision_is_told_what_happened_instead(acme, clock, tool):
    denied, ran, expired, bo = acme.agent.ask(), acme.agent.ask(), acme.agent.ask(), Visitor(acme, "bo")
    acme.cy.deny(denied)
    acme.agent.execute(acme.cy.approve(ran), tool)
    clock.advance(601)
    assert "had already moved on. Denied by cy@example.com." in decide(bo, denied, "approve")
    assert "moved on. Approved by cy@example.com. The runner ran the call" in decide(bo, ran, "deny")
    assert "moved on. It did not run: nobody decided in time." in decide(bo, expired, "approve")
    assert "That was not recorded" in Html(bo.post(f"{ran.url}cancel/")).text


def test_an_overlong_reason_with_a_nul_still_denies(acme):
    asked = acme.agent.ask()
    decide(Visitor(acme, "bo"), asked, "deny", reason="No\0" * 5000)
    assert acme.agent.read(asked).code == "approval_denied"


def test_several_decisions_each_get_their_own_result(acme, globex):
    acme.apply(rules=EDITABLE)
    plain, edited, denied = (acme.agent.ask(arguments={"amount": n}) for n in range(3))
    foreign = globex.agent.ask()
    acme.cy.edit(edited, {"amount": 9000})
    acme.cy.deny(denied)
    text = decide_several(Visitor(acme, "bo"), [plain, edited, denied, foreign], "approve")
    assert "1 of 4 approvals recorded" in text
    for words in ("not the call that you reviewed", "Denied by cy@example.com", "1 of the selected requests could not"):
        assert words in text
    assert [acme.agent.read(each).status for each in (plain, edited, denied)] == ["approved", "pending", "denied"]
    assert globex.agent.read(foreign).status == "pending"


@pytest.mark.once
def test_a_call_that_its_row_cannot_show_whole_can_be_denied_from_the_inbox_but_not_approved(acme, tool):
    acme.agent.execute(acme.cy.approve(acme.agent.ask()), tool)
    acme.apply(rules=[{"name": "broken", "tools": ["pay"], "when": "args.total > 9", "level": "review"}])
    partial = [
        acme.agent.ask("pay"),
        acme.agent.ask(),
        acme.agent.ask(arguments={"command": "x" * 200 + "; rm -rf ~"}),
        acme.agent.ask(arguments={f"key{n}": "value" * 5 for n in range(20)}),
        acme.agent.ask(arguments={"token": "rm -rf ~"}),
        acme.agent.ask(arguments={}, changes=[{"path": "a", "before": "x", "after": None}]),
    ]
    bo = Visitor(acme, "bo")
    assert decide_several(bo, partial, "approve").count("Open it to approve") == 6
    assert len(acme.bo.pending()) == 6
    assert "6 of 6 denials recorded" in decide_several(bo, partial, "deny", reason="Too much.")
    assert {acme.agent.read(each).decision["reason"] for each in partial} == {"Too much."}


@pytest.mark.parametrize("pick", [[], ["nonsense"]])
def test_a_faulty_selection_is_refused(acme, pick):
    answer = Visitor(acme, "bo").post("/decide/", decision="deny", pick=pick)
    assert (answer.status_code, "selection:" in answer.text) == (400, True)


def test_only_the_team_lifts_a_hold_and_the_denied_call_stays_denied(acme):
    acme.apply(rules=[{"name": "money", "level": "review", "team": "finance"}])
    run, bo = acme.agent.open_run(), Visitor(acme, "bo")
    denied = acme.bo.deny(acme.agent.submit(run))
    assert Visitor(acme, "ana").post(f"{denied.url}lift/").status_code == 403
    repeat = acme.agent.submit(run)
    page = Html(bo.get(repeat.url))
    assert "An identical call was denied." in page.text
    assert f"/requests/{denied.id}/" in page.values("href")
    for _ in range(2):
        bo.post(f"{denied.url}lift/")
    assert acme.event_names(denied).count("hold.lifted") == 1
    assert (acme.agent.read(denied).status, acme.agent.submit(run).status) == ("denied", "pending")


def test_a_receipt_that_contradicts_a_reconciliation_is_shown(acme, clock):
    asked, bo = acme.bo.approve(acme.agent.ask()), Visitor(acme, "bo")
    acme.agent.claim(asked)
    clock.advance(241)
    assert asked.id in bo.get("/unknown/").text
    assert "note: is required" in bo.post(f"{asked.url}reconcile/", outcome="failed", note=" ").text
    bo.post(f"{asked.url}reconcile/", outcome="failed", note="Not in the ledger.")
    assert asked.id not in bo.get("/unknown/").text
    acme.agent.receipt(asked, "succeeded")
    assert "says that the call succeeded, but bo@example.com had recorded that it failed" in bo.get(asked.url).text
    assert asked.id in bo.get("/unknown/").text


def test_the_page_says_why_review_is_needed_and_who_must_still_vote(acme):
    rule = {"name": "large", "when": "args.total > 9", "level": "review", "team": "finance", "quorum": 2}
    acme.apply(rules=[rule])
    text = Html(Visitor(acme, "vi").get(acme.cy.approve(acme.agent.ask()).url)).text
    for words in (
        "args.total > 9",
        "could not be evaluated",
        "cy@example.com approved",
        "Needs 1 more from bo@example.com",
    ):
        assert words in text


def test_a_call_that_cannot_be_read_offers_no_approval(acme):
    asked = acme.agent.ask()
    damage(asked)  # which is its preview too, as nothing in it is masked
    bo = Visitor(acme, "bo")
    answer = bo.get(asked.url)
    assert "This call cannot be shown" in answer.text
    assert "approve" not in Html(answer).values("id")
    assert "cannot be read" in bo.get("/").text
    assert bo.get("/history/?q=refund").status_code == 200


@pytest.mark.postgresql
@pytest.mark.parametrize("portal_says", ["approve", "deny"])
def test_approve_and_deny_racing_through_the_portal_and_the_api_end_denied(acme, tool, portal_says):
    bo, cy, start = Visitor(acme, "bo"), acme.cy, threading.Barrier(2)

    def in_portal(asked):
        start.wait()
        return decide(bo, asked, portal_says)

    def in_api(asked):
        start.wait()
        return cy.deny(asked) if portal_says == "approve" else cy.approve(asked)

    with ThreadPoolExecutor(2) as pool:
        for amount in range(12):
            asked = acme.agent.ask(arguments={"amount": amount})
            page, reply = (each.result() for each in [pool.submit(in_portal, asked), pool.submit(in_api, asked)])
            assert acme.agent.execute(asked, tool).problem == (409, "not_claimable")
            assert acme.agent.read(asked).status == "denied"
            approval_counted = "approval.approved" in acme.event_names(asked)
            if portal_says == "approve":
                assert ("Your approval is recorded" if approval_counted else "moved on. Denied by cy@") in page
            else:
                assert "Your denial is recorded" in page
                assert reply.http == (200 if approval_counted else 409)
    assert tool.calls == []
