import hashlib

import pytest

from approvals import sweeps
from approvals.actions import standing
from approvals.models import ApprovalRequest
from approvals.queries.inbox import inbox_of
from core.errors import Forbidden
from tests.support.admin import Admin, text_of
from tests.support.workspace import MEMBERS
from workspaces.file.nodes import FileError
from workspaces.policy import snapshot

LEAD = {"email": "lee@example.com", "roles": ["reviewer"], "teams": ["leads"]}
PLAIN = {"name": "refunds", "level": "review", "team": "finance"}
RULE = PLAIN | {"escalate_to": "leads", "escalate_seconds": 100}


@pytest.fixture(autouse=True)
def _escalating(acme, clock):
    acme.apply(members=[*MEMBERS, LEAD], rules=[RULE])


def test_the_clock_alone_lets_the_further_team_vote(acme, clock, tool):
    request = acme.agent.ask()
    assert [acme.lee.approve(request).problem, acme.lee.deny(request).problem] == [(403, "forbidden")] * 2
    clock.advance(101)
    assert acme.ana.approve(request).problem == (403, "forbidden")
    assert acme.lee.approve(request).status == "approved"
    assert acme.agent.execute(request, tool).status == "succeeded"
    assert acme.event_names(request)[:4] == ["approval.requested", "review.escalated", "vote.cast", "approval.approved"]


def test_an_escalation_is_recorded_once_and_never_approves(acme, clock):
    request = acme.agent.ask()
    for seconds in (50, 51, 1):
        clock.advance(seconds)
        sweeps.run_pass()
    assert acme.agent.read(request).status == "pending"
    clock.advance(600)
    sweeps.run_pass()
    assert acme.event_names(request) == ["approval.requested", "review.escalated", "approval.expired"]


def test_a_request_decided_in_time_never_escalates(acme, clock):
    request = acme.agent.ask()
    acme.bo.approve(request)
    clock.advance(101)
    sweeps.run_pass()
    assert acme.lee.deny(request).problem == (403, "forbidden")
    assert "review.escalated" not in acme.event_names(request)


def test_quorum_and_separate_duties_hold_across_both_teams(acme, clock):
    acme.apply(rules=[RULE | {"quorum": 2, "separate_duties": True}])
    request = acme.agent.ask("refund", {"order": 1})
    own = acme.agent.submit(acme.agent.open_run(on_behalf_of=LEAD["email"]))
    clock.advance(101)
    assert acme.lee.approve(own).problem == (403, "forbidden")
    assert acme.lee.approve(request).status == "pending"
    assert acme.bo.approve(request).status == "approved"


def test_an_approver_who_left_the_further_team_does_not_count_at_the_claim(acme, clock):
    request = acme.agent.ask()
    clock.advance(101)
    acme.lee.approve(request)
    acme.apply(members=[*MEMBERS, LEAD | {"teams": []}])
    assert acme.agent.claim(request).problem == (409, "not_claimable")
    assert acme.agent.read(request).status == "stale"


def test_the_team_is_part_of_the_verdict_and_the_time_is_not(acme):
    request = acme.agent.ask()
    acme.apply(rules=[RULE | {"escalate_seconds": 1}])
    sweeps.run_pass()
    assert acme.agent.read(request).status == "pending"
    acme.apply(rules=[PLAIN])
    sweeps.run_pass()
    assert acme.agent.read(request).status == "stale"
    plain = ApprovalRequest.objects.get(pk=acme.agent.ask()["id"])
    assert plain.verdict == hashlib.sha256(b'["review",[["finance",1,false]],[]]').hexdigest()


def test_the_portal_offers_the_request_to_the_further_team_once_it_is_theirs(acme, clock):
    acme.apply(rules=[RULE | {"standing": True}])
    request, lee = acme.agent.ask(), Admin(acme, "lee")
    page, member = f"/requests/{request['id']}/", acme.member("lee")

    def mine():
        return inbox_of(member, snapshot.current(acme.workspace.id), clock.now()).mine.count()

    assert (mine(), "Escalates to team leads" in text_of(lee.get(page))) == (0, True)
    clock.advance(101)
    shown = text_of(lee.get(page))
    assert (mine(), "finance, escalated to leads" in shown, "Only team" in shown) == (1, True, False)
    with pytest.raises(Forbidden, match="standing approval"):
        standing.make(ApprovalRequest.objects.get(), by=member, digest=request["digest"], seconds=60)


@pytest.mark.once
@pytest.mark.parametrize(
    "rule",
    [
        PLAIN | {"escalate_to": "leads"},
        PLAIN | {"escalate_seconds": 5},
        RULE | {"escalate_to": "finance"},
        {"name": "any", "level": "review", "escalate_to": "leads", "escalate_seconds": 5},
    ],
)
def test_an_escalation_that_means_nothing_is_refused(acme, rule):
    with pytest.raises(FileError, match=r"rules\[0\].escalate_"):
        acme.apply(rules=[rule])


def test_an_escalation_that_cannot_help_is_warned_of(acme):
    warnings = " ".join(acme.apply(rules=[RULE | {"escalate_to": "laeds", "escalate_seconds": 600}]).warnings)
    assert ("which has no reviewer" in warnings, "never escalates" in warnings) == (True, True)
