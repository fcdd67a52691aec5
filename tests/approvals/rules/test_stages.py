import itertools
import random

import pytest

from approvals import sweeps
from approvals.actions import standing
from approvals.models import ApprovalRequest, Vote
from approvals.queries.inbox import Progress, inbox_of
from core.errors import Forbidden
from tests.support.gate import rule, statuses
from tests.support.personal import CODING, DEE, agent_of
from tests.support.portal import Html, Visitor
from tests.support.stages import FIRST, PEOPLE, SECOND, staff
from tests.support.workspace import RUNNERS
from workspaces.file.nodes import FileError
from workspaces.policy import snapshot, staffing
from workspaces.policy.requirements import Requirement

FORBIDDEN = (403, "forbidden")
TO_LEADS = {"escalate_to": "leads", "escalate_seconds": 100}


@pytest.fixture
def acme_keys():
    return {"members": staff(), "rules": [FIRST, SECOND]}


@pytest.fixture(autouse=True)
def _still(clock):
    """With every vote at one instant, nothing can depend on their times."""
    clock.stop()


def inbox(acme, clock, name):
    return inbox_of(acme.member(name), snapshot.current(acme.workspace.id), clock.now())


def needed(acme, clock):
    return {name for name in PEOPLE if inbox(acme, clock, name).mine.exists()}


def test_each_stage_approves_in_its_turn(acme, clock, tool):
    request = acme.agent.ask()
    early = acme.bo.approve(request)
    assert (early.problem, "stage 1 must approve first" in early.detail) == (FORBIDDEN, True)
    assert needed(acme, clock) == {"mo", "max"}
    assert acme.mo.approve(request).status == "pending"
    assert needed(acme, clock) == {"bo", "cy"}
    assert list(inbox(acme, clock, "bo").progress.values()) == [Progress(1, 2)]
    # A late vote for the stage that is met does no harm.
    assert [acme.max.approve(request).status, acme.bo.approve(request).status] == ["pending", "approved"]
    assert acme.agent.execute(request, tool).status == "succeeded"
    assert acme.event_names(request)[1:4] == ["vote.cast", "review.stage_opened", "vote.cast"]


def test_anyone_who_will_be_asked_may_deny_at_any_time(acme):
    early, late = acme.agent.ask(), acme.agent.ask()
    acme.mo.approve(late)
    assert acme.lee.deny(early).problem == FORBIDDEN
    assert [acme.bo.deny(early).status, acme.mo.deny(late).status] == ["denied", "denied"]


def test_one_person_counts_in_one_stage(acme, clock):
    acme.apply(members=staff(mo=["managers", "finance"], max=["managers", "finance"]))
    request = acme.agent.ask()
    assert [acme.mo.approve(request).status for _ in range(2)] == ["pending", "pending"]
    assert needed(acme, clock) == {"max", "bo", "cy"}
    assert acme.max.approve(request).decision["by"] == ["mo@example.com", "max@example.com"]


def test_a_vote_that_a_later_stage_cannot_spare_is_refused(acme, clock):
    acme.apply(members=staff(mo=["managers", "finance"], cy=[]), rules=[FIRST, SECOND | {"separate_duties": True}])
    request = acme.agent.submit(acme.agent.open_run(on_behalf_of="bo@example.com"))
    refused = acme.mo.approve(request)
    assert (refused.problem, "too few people without you" in refused.detail) == (FORBIDDEN, True)
    assert needed(acme, clock) == {"max"}
    assert [acme.max.approve(request).status, acme.mo.approve(request).status] == ["pending", "approved"]
    assert acme.mo.approve(acme.agent.ask()).status == "pending"


def test_a_vote_is_refused_if_the_rest_of_its_stage_would_use_up_the_later_one(acme):
    acme.apply(members=staff(mo=["managers", "finance"], lee=["leads", "finance"], bo=[], cy=[]))
    acme.apply(rules=[FIRST, rule("leads", team="leads"), SECOND])
    request = acme.agent.ask()
    assert acme.mo.approve(request).problem == FORBIDDEN
    assert [each.approve(request).status for each in (acme.lee, acme.max, acme.mo)] == ["pending"] * 2 + ["approved"]


@pytest.mark.parametrize("swept", [False, True])
def test_a_stage_that_reopens_clears_later_votes_for_good(acme, clock, swept):
    acme.apply(rules=[FIRST, SECOND | {"quorum": 2}])
    request = acme.agent.ask()
    acme.mo.approve(request)
    acme.bo.approve(request)
    acme.apply(members=staff(mo=[]))
    if swept:
        sweeps.run_pass()
        assert [vote.member.email for vote in Vote.objects.all()] == ["mo@example.com"]
    assert needed(acme, clock) == {"max"}
    assert [acme.max.approve(request).status, acme.cy.approve(request).status] == ["pending", "pending"]
    assert acme.bo.approve(request).status == "approved"
    reopened = [each["data"] for each in acme.events(request) if each["event"] == "review.stage_reopened"]
    assert [(each["stage"], each["cleared"]) for each in reopened] == [(1, ["bo@example.com"])]


def test_an_edit_by_any_stage_starts_over_and_can_add_a_lower_stage(acme, clock):
    editable = {"editable": True}
    acme.apply(rules=[FIRST | editable | {"when": "args.amount > 500"}, SECOND | editable | {"quorum": 2}])
    request = acme.agent.ask()
    assert acme.bo.approve(request).status == "pending"
    request = acme.cy.edit(request, {"amount": 900})
    assert (acme.bo.approve(request).problem, acme.mo.approve(request).http) == (FORBIDDEN, 200)
    request = acme.cy.edit(request, {"amount": 901})
    assert (acme.bo.approve(request).problem, needed(acme, clock)) == (FORBIDDEN, {"mo", "max"})
    assert acme.event_names(request)[-2:] == ["call.edited", "review.stage_reopened"]


def test_a_stage_escalates_only_while_it_is_open(acme, clock):
    acme.apply(rules=[FIRST | {"escalate_to": "board", "escalate_seconds": 200}, SECOND | TO_LEADS])
    request = acme.agent.ask()
    clock.advance(150)
    sweeps.run_pass()
    acme.mo.approve(request)
    clock.advance(99)
    assert [acme.lee.approve(request).problem, acme.lee.deny(request).problem] == [FORBIDDEN] * 2
    clock.advance(1)
    assert needed(acme, clock) == {"bo", "cy", "lee"}
    assert acme.lee.approve(request).status == "approved"
    assert acme.agent.claim(request).status == "running"
    assert [each["data"]["to"] for each in acme.events(request) if each["event"] == "review.escalated"] == ["leads"]


def test_a_persons_call_is_shown_to_a_later_stages_further_team_only_once_it_escalates(acme, clock):
    own = rule("own", approvers="requester")
    members = [*staff(), {"email": DEE, "teams": ["eng"]}]
    acme.apply(members=members, runners=[*RUNNERS, CODING], rules=[own, SECOND | TO_LEADS])
    request = agent_of(acme, "dee").ask()
    clock.advance(150)
    assert [acme.bo.read(request).http, acme.lee.read(request).http] == [200, 404]
    assert acme.dee.approve(request).status == "pending"
    assert acme.lee.read(request).http == 404
    clock.advance(100)
    assert acme.lee.approve(request).status == "approved"


def test_the_stage_is_part_of_the_verdict_also_for_a_running_call(acme):
    acme.apply(members=staff(mo=["managers", "finance"]), rules=[FIRST, SECOND | {"stage": 1}])
    waiting, started = acme.agent.ask(), acme.agent.ask(arguments={"amount": 5})
    acme.agent.claim(acme.mo.approve(started))
    acme.apply(rules=[FIRST, SECOND])
    sweeps.run_pass()
    assert statuses(acme.agent, waiting, started) == ["stale", "unknown"]


@pytest.mark.once
def test_bulk_and_standing_approvals_keep_the_order(acme):
    acme.apply(members=staff(mo=["managers", "finance"]), rules=[each | {"standing": True} for each in (FIRST, SECOND)])
    request, bo = acme.agent.ask(), Visitor(acme, "bo")
    pick = {"decision": "approve", "pick": f"{request.id}:{request.digest}"}
    assert "It is not your turn" in Html(bo.post("/decide/", **pick)).text
    for name in ("mo", "bo"):
        with pytest.raises(Forbidden, match="one vote is enough"):
            standing.make(ApprovalRequest.objects.get(), by=acme.member(name), digest=request.digest, seconds=60)
        acme.mo.approve(request)
    bo.post("/decide/", **pick)
    assert statuses(acme.agent, request) == ["approved"]


@pytest.mark.once
def test_apply_checks_stages(acme):
    example = {"tool": "refund", "level": "review", "teams": ["managers", "finance"]}
    assert acme.apply(examples=[example]).warnings == []
    [warning] = acme.apply(members=staff(mo=["managers", "finance"], max=[], bo=[], cy=[])).warnings
    assert "their stages need different people" in warning
    for wrong in (rule(stage=0), rule(stage="two"), rule(level="allow", stage=2)):
        with pytest.raises(FileError, match=r"rules\[0\].stage"):
            acme.apply(rules=[wrong], examples=[])


def test_counting_people_agrees_with_trying_every_assignment():
    dice, answers = random.Random(1), set()
    for _ in range(300):
        missing = {
            Requirement(f"t{n}", stage=dice.randint(1, 3)): dice.randint(1, 2) for n in range(dice.randint(0, 4))
        }
        people = [{need for need in missing if dice.random() < 0.6} for _ in range(dice.randint(0, 5))]
        possible = any(
            all(
                sum(need in person and stage == need.stage for person, stage in zip(people, stages, strict=True))
                >= count
                for need, count in missing.items()
            )
            for stages in itertools.product((1, 2, 3), repeat=len(people))
        )
        assert staffing.are_enough(missing, people) == possible
        answers.add(possible)
    assert answers == {True, False}
