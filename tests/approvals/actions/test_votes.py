"""Votes while people's roles and teams change. The sweeps are stopped, and nobody reads between two changes."""

import pytest

from approvals.models import Vote
from tests.support.admin import Admin, Form, text_of
from tests.support.chat import LINKED, chat, slack, telegram  # noqa: F401
from tests.support.gate import rule
from tests.support.portal import Html, Visitor
from tests.support.workspace import MEMBERS, RUNNERS

TWO = rule(team="finance", quorum=2, separate_duties=True)
ESCALATING = rule("escalating", team="finance", escalate_to="leads", escalate_seconds=100)


def members(base=MEMBERS, **changes):
    """The usual members with some keys changed, by name. None leaves the member out."""
    found = [(each, changes.get(each["email"].partition("@")[0], {})) for each in base]
    return [each | change for each, change in found if change is not None]


LOSSES = {
    "the team": {"members": members(bo={"teams": []})},
    "the role": {"members": members(bo={"roles": ["viewer"]})},
    "the membership": {"members": members(bo=None)},
    "their independence of the runner": {"runners": [RUNNERS[0] | {"owner": "bo@example.com"}]},
}


@pytest.fixture
def acme_keys():
    return {"rules": [TWO]}


def lose_and_regain(acme, loss="the team"):
    acme.apply(**LOSSES[loss])
    acme.apply(members=MEMBERS, runners=RUNNERS)
    vars(acme).pop("bo", None)  # a removal revokes their token


def waits_for(visitor, request):
    return visitor.get("/next/").url.path == f"/requests/{request.id}/"


def offers_approve(visitor, request):
    return "approve" in Html(visitor.get(request.url)).values("id")


@pytest.mark.parametrize("loss", LOSSES)
def test_a_vote_from_before_a_loss_does_not_come_back_and_can_be_cast_again(acme, tool, loss):
    request = acme.agent.ask()
    acme.bo.approve(request)
    lose_and_regain(acme, loss)

    assert acme.cy.approve(request).status == "pending"
    assert acme.bo.approve(request).decision["by"] == ["cy@example.com", "bo@example.com"]
    assert acme.agent.execute(request, tool).status == "succeeded"


@pytest.mark.parametrize("loss", LOSSES)
def test_an_approval_from_before_a_loss_does_not_release_the_call(acme, tool, loss):
    request = acme.agent.ask()
    acme.bo.approve(request)
    assert acme.cy.approve(request).status == "approved"
    lose_and_regain(acme, loss)
    assert (acme.agent.execute(request, tool).approval["status"], tool.calls) == ("stale", [])


def test_a_loss_through_admin_ends_the_vote_too(acme):
    request, admin = acme.agent.ask(), Admin(acme, "ad")
    acme.bo.approve(request)
    for roles in (["viewer"], ["reviewer"]):
        admin.change(acme.member("bo"), roles=roles)
        assert acme.member("bo").roles == roles
    assert acme.cy.approve(request).status == "pending"


def test_a_vote_survives_changes_to_what_it_did_not_rest_on(acme):
    request = acme.agent.ask()
    acme.bo.approve(request)
    acme.apply(members=members(bo={"teams": ["finance", "legal"], "roles": ["reviewer", "auditor"]}))
    acme.apply(members=MEMBERS, runners=[RUNNERS[0], RUNNERS[1] | {"owner": "bo@example.com"}])
    acme.apply(runners=RUNNERS)
    assert acme.cy.approve(request).status == "approved"


def test_a_voter_who_no_longer_qualifies_is_refused_and_not_told_that_their_vote_stands(acme):
    request = acme.agent.ask()
    acme.bo.approve(request)
    acme.apply(**LOSSES["the team"])
    assert acme.bo.approve(request).problem == (403, "forbidden")


def test_an_escalation_does_not_bring_back_the_vote_of_someone_who_left_the_first_team(acme, clock):
    acme.apply(members=members(bo={"teams": ["finance", "leads"]}), rules=[ESCALATING | {"quorum": 2}])
    request = acme.agent.ask()
    acme.bo.approve(request)
    acme.apply(members=members(bo={"teams": ["leads"]}))
    clock.advance(101)
    assert [acme.cy.approve(request).status, acme.bo.approve(request).status] == ["pending", "approved"]


def test_the_inbox_and_the_page_ask_again_for_a_vote_that_was_lost(acme):
    request, bo = acme.agent.ask(), Visitor(acme, "bo")
    acme.bo.approve(request)
    assert (waits_for(bo, request), offers_approve(bo, request)) == (False, False)
    acme.apply(**LOSSES["the team"])
    acme.cy.approve(request)
    acme.apply(members=MEMBERS)

    page = bo.get(request.url)
    assert (waits_for(bo, request), offers_approve(bo, request)) == (True, True)
    assert "1 of 2 Needs 1 more from bo@example.com" in text_of(page)
    assert text_of(page).count("no longer counts") == 1
    assert "1 of 2 votes" in text_of(bo.get("/"))
    bo.post(f"{request.url}decide/", decision="approve", digest=Form(page).values["digest"])
    assert acme.agent.read(request).status == "approved"


@pytest.mark.once
def test_a_vote_that_was_lost_can_be_cast_again_in_chat(chat):  # noqa: F811
    request = chat.ask()
    chat.press("bo", chat.buttons(request)["Approve"])
    chat.apply(members=members(LINKED, bo={"teams": []}))
    chat.apply(members=LINKED)
    assert "waits for others" in chat.press("cy", chat.buttons(request)["Approve"])
    chat.deliver()
    assert "1 from team finance\nSo far: cy@example.com" in chat.text(request)
    assert chat.press("bo", chat.buttons(request)["Approve"]).startswith("Approved by")


@pytest.mark.parametrize("gain", ["an escalation", "a team"])
def test_an_early_voter_who_gains_a_further_say_can_use_it(acme, clock, tool, gain):
    acme.apply(members=members(ana={"teams": ["leads"]}), rules=[rule(), ESCALATING])
    request, ana = acme.agent.ask(), Visitor(acme, "ana")
    assert [acme.ana.approve(request).status for _ in range(2)] == ["pending"] * 2
    assert (waits_for(ana, request), offers_approve(ana, request)) == (False, False)
    if gain == "a team":
        acme.apply(members=members(ana={"teams": ["finance"]}))
    else:
        clock.advance(101)

    assert acme.agent.read(request).status == "pending"
    assert (waits_for(ana, request), offers_approve(ana, request)) == (True, True)
    assert acme.ana.approve(request).decision["by"] == ["ana@example.com"]
    assert acme.agent.execute(request, tool).status == "succeeded"
    assert acme.event_names(request).count("vote.cast") == 2


def test_a_stored_request_that_waits_with_enough_votes_is_approved_by_the_next_one(acme):
    request, bo = acme.agent.ask(), Visitor(acme, "bo")
    acme.bo.approve(request)
    second = Vote.objects.get()
    second.pk, second.member = None, acme.member("cy")
    second.save()

    assert acme.agent.read(request).status == "pending"
    assert (waits_for(bo, request), offers_approve(bo, request)) == (True, True)
    assert acme.bo.approve(request).status == "approved"
