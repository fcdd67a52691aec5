import pytest

from approvals.actions import standing
from approvals.models import ApprovalRequest
from tests.support.gate import rule, run_status, statuses
from tests.support.portal import Html, Visitor

WORDS = "Refund only the duplicate, 40."


def test_the_model_is_invited_to_ask_again_and_the_run_goes_on(acme, tool):
    run = acme.agent.open_run(on_deny="fail")
    first = acme.agent.submit(run, call_id="one")
    for reason in (None, "", " \n"):
        assert acme.bo.send_back(first, reason).field == "reason"
    assert acme.bo.approve(first, retry=True, reason=WORDS).field == "retry"
    assert acme.bo.send_back(first, WORDS) == acme.bo.send_back(first, WORDS)
    assert acme.bo.deny(first).problem == (409, "not_pending")
    told = acme.agent.submit(run, call_id="one")
    assert (told.status, told.code, told.decision["retry"]) == ("denied", "approval_denied", True)
    assert ("ask again" in told.message, WORDS in told.message, "Do not" in told.message) == (True, True, False)
    assert (acme.agent.claim(first).problem, run_status(acme.agent, run)) == ((409, "not_claimable"), "running")
    assert acme.events(first)[-1]["data"]["retry"] is True
    second = acme.bo.approve(acme.agent.submit(run, arguments={"amount": 40}))
    assert (acme.agent.execute(second, tool).status, tool.calls) == ("succeeded", [{"amount": 40}])


def test_an_identical_call_needs_the_same_review_whatever_would_now_allow_it(acme, clock):
    acme.apply(rules=[rule(team="finance", quorum=2)], repeat_seconds=100)
    run = acme.agent.open_run()
    first = acme.bo.send_back(acme.agent.submit(run))
    acme.apply(rules=[rule(level="allow")])
    again = acme.agent.submit(run)
    assert (again.status, again.level, again.repeats) == ("pending", "review", first.id)
    assert acme.ana.approve(again).problem == (403, "forbidden")
    assert [acme.bo.approve(again).status, acme.cy.approve(again).status] == ["pending", "approved"]
    assert acme.agent.receipt(acme.agent.claim(again)).status == "succeeded"
    assert [acme.agent.submit(run).status, acme.agent.ask().status] == ["pending", "approved"]
    acme.apply(rules=[rule(level="deny")])
    assert acme.agent.submit(run).code == "policy_denied"
    acme.apply(rules=[rule(level="allow")])
    clock.advance(101)
    assert acme.agent.submit(run).status == "approved"


def test_no_standing_approval_covers_it_and_a_plain_denial_outweighs_the_invitation(acme):
    acme.apply(rules=[rule(standing=True)], tools=[{"name": "refund", "idempotent": True}])
    run = acme.agent.open_run()
    first, twin, source = acme.agent.submit(run), acme.agent.submit(run), acme.agent.ask()
    acme.bo.send_back(twin)
    standing.make(ApprovalRequest.objects.get(pk=source.id), by=acme.member("cy"), digest=source.digest, seconds=600)
    assert statuses(acme.agent, acme.agent.ask(), acme.agent.submit(run)) == ["approved", "pending"]
    acme.cy.deny(first)
    refused = acme.agent.submit(run)
    assert (refused.status, "Do not repeat" in refused.message) == ("denied", True)


@pytest.mark.once
def test_each_new_call_is_shown_beside_the_one_that_it_revises(acme):
    run, bo = acme.agent.open_run(), Visitor(acme, "bo")

    def ask(order, amount, password="hunter2hunter2"):
        return acme.agent.submit(run, arguments={"order": order, "amount": amount, "password": password})

    def beside(request):
        page = bo.get(request.url).text
        assert "hunter" not in page
        return page.partition('id="revision"')[2].partition("</section>")[0]

    a, b, before = ask("A", 120), ask("B", 130), ask("C", 1)
    acme.cy.send_back(a, "<b>Less</b> for A.")
    acme.cy.send_back(b, "Less for B.")
    other_tool, new_a, new_b = acme.agent.submit(run, "wire"), ask("A", 40), ask("B", 130, "hunter3hunter3")
    assert [beside(each) for each in (before, other_tool, ask("D", 2))] == ["", "", ""]
    assert all(each in beside(new_a) for each in (a.id, "&lt;b&gt;Less", "Was </span>120", "Now </span>40"))
    assert (b.id in beside(new_b), "A masked value was changed" in beside(new_b)) == (True, True)
    assert "The arguments have not changed" in beside(ask("A", 120))
    assert "Sent back by cy@example.com" in Html(bo.get(a.url)).text
