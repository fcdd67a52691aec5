"""One runner for a team: each person's calls are their own."""

from pathlib import Path

import pytest
import yaml

from approvals.actions import standing
from approvals.models import ApprovalRequest
from core.errors import Forbidden
from tests.support.accounts import join, shown
from tests.support.admin import address
from tests.support.personal import CODING, DEE, FINANCE, KEYS, OWN, READS, agent_of, members_with
from tests.support.portal import Visitor
from tests.support.workspace import RUNNERS
from workspaces.file.nodes import FileError
from workspaces.models import Invitation

NOT_FOUND, FORBIDDEN = (404, "not_found"), (403, "forbidden")


@pytest.fixture
def acme_keys():
    return KEYS


@pytest.fixture
def dees(acme):
    return agent_of(acme, "dee")


@pytest.fixture
def elis(acme):
    return agent_of(acme, "eli")


def who_sees(acme, request):
    """Those who find it in a list, who must be those who can read it."""
    people = {name: getattr(acme, name) for name in ("dee", "eli", "bo", "vi", "au", "ad")}
    listing = {
        name for name, api in people.items() if request.id in [each["id"] for each in api.get("/approvals").results]
    }
    assert listing == {name for name, api in people.items() if api.read(request).http == 200}
    return listing


def test_a_run_carries_its_verified_person_into_requests_and_events(acme, dees):
    run = dees.open_run(on_behalf_of="someone@example.com")
    request = dees.submit(run)
    acme.dee.approve(request)
    assert (run.person, request.person, acme.agent.open_run().person) == (DEE, DEE, None)
    assert {each.get("person") for each in acme.events() if each["run"] == run.id} == {DEE}
    assert dees.open_run(person="eli@example.com").http == 400


def test_the_token_can_ask_and_never_decide(acme, dees):
    acme.apply(members=members_with("dee", roles=["reviewer", "admin", "auditor"]))
    request = dees.ask()
    assert dees.approve(request).problem == dees.deny(request).problem == dees.get("/audit/key").problem == FORBIDDEN


def test_the_token_works_only_while_its_person_may_log_in(acme, dees):
    with pytest.raises(Forbidden, match="for the team eng"):
        agent_of(acme, "bo")
    with pytest.raises(Forbidden, match="not personal"):
        agent_of(acme, "dee", "agent")
    acme.apply(runners=[*RUNNERS, CODING | {"personal": False, "teams": []}])
    assert dees.open_run().problem == (401, "unauthenticated")


def test_keys_and_lookups_are_apart_for_each_person(acme, dees, elis):
    agents = [dees, elis, acme.coding]
    runs = [agent.open_run("same", resumable=True) for agent in agents]
    granted = [agent.submit(run, "read", call_id="one", claim_id="c") for agent, run in zip(agents, runs, strict=True)]
    assert [run.http for run in runs] == [201] * 3
    assert len({run.call_id_seed for run in runs}) == len({each.grant["idempotency_key"] for each in granted}) == 3
    assert dees.open_run("same").id == runs[0].id
    acme.dee.deny(dees.submit(runs[0]))
    [command] = dees.get("/resumes").results
    for other in agents[1:]:
        assert other.get(f"/runs/{runs[0].id}").problem == other.read(granted[0]).problem == NOT_FOUND
        assert other.post(f"/resumes/{command['id']}/ack").problem == NOT_FOUND
        assert (other.get("/resumes").results, len(other.get("/approvals").results)) == ([], 1)


def test_a_call_in_doubt_holds_only_its_own_persons_repeat_and_reviewers_then_see_that(acme, dees, elis):
    first = dees.receipt(dees.ask("read", claim_id="claim"), "unknown")
    assert elis.ask("read").status == "approved"
    held = dees.ask("read")
    assert (held.status, held.repeats) == ("pending", first.id)
    assert (who_sees(acme, first), who_sees(acme, held)) == ({"dee", "au", "ad"}, {"dee", "bo", "au", "ad"})


def test_each_person_has_their_own_cap_on_pending_requests(acme, dees, elis):
    acme.apply(max_pending_per_runner=1)
    assert [dees.ask().http, elis.ask().http, dees.ask().problem] == [201, 201, (429, "too_many_pending")]


def test_a_standing_approval_covers_only_the_calls_of_the_same_person(acme, dees, elis):
    acme.apply(rules=[FINANCE | {"standing": True}])
    first = dees.ask("wire")
    standing.make(ApprovalRequest.objects.get(pk=first.id), by=acme.member("bo"), digest=first.digest, seconds=60)
    assert [each.ask("wire").status for each in (dees, elis, acme.coding)] == ["approved", "pending", "pending"]


def test_across_runner_means_the_same_person(acme, dees, elis):
    after = {"tools": ["read"], "across": "runner", "seconds": 600}
    acme.apply(rules=[OWN, READS, {"name": "leak", "tools": ["send"], "after": after, "level": "deny"}])
    dees.ask("read")
    assert (dees.ask("send").status, elis.ask("send").status) == ("denied", "pending")


def test_a_call_is_seen_by_its_person_those_asked_auditors_and_admins(acme, dees):
    own, overseers = {"dee", "au", "ad"}, {"vi", "bo", "au", "ad"}
    assert who_sees(acme, dees.ask()) == who_sees(acme, dees.ask("read")) == own
    assert who_sees(acme, dees.ask("wire")) == own | {"bo"}
    assert who_sees(acme, acme.agent.ask()) == who_sees(acme, acme.coding.ask()) == overseers
    acme.apply(rules=[FINANCE | {"team": "legal"}])
    assert (who_sees(acme, dees.ask("wire")), who_sees(acme, dees.ask())) == (own, own | {"bo"})


def test_a_team_sees_a_call_once_it_escalates_to_them_or_an_edit_asks_them(acme, dees, clock):
    large = FINANCE | {"tools": ["refund"], "when": "args.amount > 500", "editable": True}
    acme.apply(rules=[OWN | {"escalate_to": "finance", "escalate_seconds": 60, "editable": True}, large])
    waiting, decided, edited = (dees.ask(arguments={"amount": n}) for n in range(3))
    acme.dee.approve(decided)
    assert acme.bo.read(waiting).problem == acme.bo.read(edited).problem == NOT_FOUND
    acme.dee.edit(edited, {"amount": 900})
    assert acme.bo.read(edited).http == 200
    clock.advance(61)
    assert acme.bo.read(decided).problem == NOT_FOUND
    assert acme.bo.approve(waiting).status == dees.read(waiting).status == "approved"
    assert dees.claim(waiting).status == "running"


def test_the_requester_alone_approves_and_needs_no_role(acme, dees, tool):
    request = dees.ask()
    assert acme.ana.approve(request).problem == FORBIDDEN
    assert acme.bo.approve(request).problem == acme.eli.approve(request).problem == NOT_FOUND
    assert acme.dee.approve(request).decision["by"] == [DEE]
    assert (dees.execute(request, tool).status, len(tool.calls)) == ("succeeded", 1)


def test_without_a_person_the_rule_asks_its_team_or_any_reviewer(acme):
    assert acme.ana.approve(acme.agent.ask()).status == "approved"
    acme.apply(rules=[OWN | {"team": "finance"}])
    request = acme.agent.ask()
    assert (acme.ana.approve(request).problem, acme.bo.approve(request).status) == (FORBIDDEN, "approved")


def test_approvers_is_part_of_the_verdict(acme, dees):
    waiting = {dees: dees.ask(), acme.agent: acme.agent.ask()}
    acme.apply(rules=[{key: value for key, value in OWN.items() if key != "approvers"}])
    for agent, request in waiting.items():
        acme.ana.approve(request), acme.dee.approve(request)
        assert agent.read(request).status == "stale"


def test_a_requesters_approval_does_not_outlive_their_removal(acme, dees):
    request = acme.dee.approve(dees.ask())
    acme.apply(members=[each for each in KEYS["members"] if each["email"] != DEE])
    acme.apply(members=KEYS["members"])
    assert agent_of(acme, "dee").claim(request).problem == (409, "not_claimable")


def test_a_person_denies_cancels_and_reconciles_their_own_but_approves_only_when_asked(acme, dees):
    assert acme.dee.approve(dees.ask("wire")).problem == FORBIDDEN
    assert acme.dee.deny(dees.ask("wire")).status == "denied"
    assert acme.dee.act(dees.ask("wire"), "cancel").status == "cancelled"
    unknown = dees.receipt(dees.ask("read", claim_id="claim"), "unknown")
    assert acme.dee.act(unknown, "reconcile", outcome="failed", note="Checked.").status == "failed"
    assert acme.dee.post(f"/runs/{unknown.run}/end", status="cancelled").status == "cancelled"


def test_separate_duties_bars_the_person_whatever_the_run_says(acme):
    acme.apply(members=members_with("bo", teams=["finance", "eng"]), rules=[FINANCE | {"separate_duties": True}])
    bos = agent_of(acme, "bo")
    request = bos.submit(bos.open_run(on_behalf_of="vi@example.com"), "wire")
    assert (acme.bo.approve(request).problem, acme.cy.approve(request).status) == (FORBIDDEN, "approved")


@pytest.mark.once
def test_the_guides_short_file_serves_developers_who_were_invited_without_a_role(acme):
    guide = (Path(__file__).parents[2] / "docs/guides/personal-runners.md").read_text()
    text = guide.split("```yaml\n")[1].split("```")[0]
    keys = {key: value for key, value in yaml.safe_load(text).items() if key != "workspace"}
    acme.apply(**keys)
    ana = Visitor(acme, "ana")
    for name in ("new", "newer"):
        made = ana.post(
            address(Invitation, "add"), workspace=acme.workspace.pk, email=f"{name}@example.com", teams="eng"
        )
        join(acme, shown(made, "secret"))
    assert acme.apply(**keys).changes == []
    request = agent_of(acme, "new").ask("Bash")
    assert (acme.newer.approve(request).problem, acme.new.approve(request).status) == (NOT_FOUND, "approved")
    assert len(text.splitlines()) < 15


@pytest.mark.once
@pytest.mark.parametrize("when", ["has(run.person)", "run.person != null", f"run.person == '{DEE}'"])
def test_conditions_see_the_person(acme, dees, when):
    acme.apply(rules=[{"name": "people", "when": when, "level": "allow"}])
    assert (dees.ask().status, acme.agent.ask().status) == ("approved", "pending")


@pytest.mark.once
@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"rules": [OWN | {"separate_duties": True}]}, "bars the requester"),
        ({"rules": [OWN | {"quorum": 2}]}, "one person"),
        ({"rules": [OWN | {"level": "allow"}]}, "Nobody is asked"),
        ({"runners": [CODING | {"personal": False}]}, "Only a personal runner"),
    ],
)
def test_keys_that_contradict_each_other_are_refused(acme, keys, problem):
    with pytest.raises(FileError, match=problem):
        acme.apply(**keys)
