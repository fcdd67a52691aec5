from concurrent.futures import ThreadPoolExecutor

import pytest

from approvals.actions import standing
from approvals.models import ApprovalRequest, StandingApproval
from audit import events
from runs.models import Run
from tests.support import store
from tests.support.admin import Admin, address, text_of
from tests.support.personal import CODING, DEE, KEYS, OWN, agent_of, members_with
from tests.support.workspace import RUNNERS
from workspaces.file import applying, reading
from workspaces.models import Member, Token

WITHOUT_DEE = [each for each in KEYS["members"] if each["email"] != DEE]
DOORS = {
    "apply removes her": lambda acme: acme.apply(members=WITHOUT_DEE),
    "apply takes her team": lambda acme: acme.apply(members=members_with("dee", teams=[])),
    "admin removes her": lambda acme: Admin(acme, "ana").remove(acme.member("dee")),
    "admin takes her team": lambda acme: Admin(acme, "ana").change(acme.member("dee"), teams="sales"),
    "the runner drops her team": lambda acme: acme.apply(
        members=members_with("eli", teams=["ops"]), runners=[*RUNNERS, CODING | {"teams": ["ops"]}]
    ),
}


@pytest.fixture
def acme_keys():
    return KEYS | {"rules": [OWN | {"standing": True}]}


def statuses(*requests):
    """As they are stored, with no read or sweep to settle them."""
    return [ApprovalRequest.objects.get(pk=each.id).status for each in requests]


@pytest.mark.parametrize("door", DOORS)
def test_leaving_ends_a_persons_tokens_and_all_that_they_had_open_for_good(acme, door):
    dees, elis = agent_of(acme, "dee"), agent_of(acme, "eli")
    waiting, approved, running = dees.ask("a"), acme.dee.approve(dees.ask("b")), acme.dee.approve(dees.ask("c"))
    assert dees.claim(running).status == "running"
    run = dees.open_run()
    source = ApprovalRequest.objects.get(pk=dees.submit(run, "d").id)
    standing.make(source, by=acme.member("dee"), digest=source.digest, seconds=3600)
    Run.objects.filter(pk=run.id).update(status="completed", ended_at=source.created_at)
    others, seen = [elis.ask(), acme.agent.ask()], len(acme.events())

    DOORS[door](acme)

    assert statuses(waiting, approved, running, *others) == ["cancelled", "cancelled", "unknown", "pending", "pending"]
    assert not Run.objects.filter(person=DEE, ended_at=None).exists()
    assert StandingApproval.objects.get().cause == "its person may no longer use the runner"
    about_her = [each for each in acme.events()[seen:] if DEE in str(each)]
    assert {"token.revoked", "run.cancelled", "approval.cancelled", "standing.lapsed"} <= {
        each["event"] for each in about_her
    }
    assert len({each["actor"]["name"] for each in about_her}) == 1
    acme.apply(**KEYS)
    assert (dees.claim(approved).http, elis.open_run().http) == (401, 201)


def test_only_the_runner_that_the_person_left_is_closed_to_them(acme):
    acme.apply(runners=[*RUNNERS, CODING, {"name": "open", "tools": ["*"], "personal": True}])
    elsewhere = agent_of(acme, "dee", "open")
    requests, own = [agent_of(acme, "dee").ask(), elsewhere.ask()], acme.dee
    acme.apply(members=members_with("dee", teams=[]))
    assert (statuses(*requests), own.approve(requests[1]).status) == (["cancelled", "pending"], "approved")
    assert elsewhere.claim(requests[1]).status == "running"


def test_a_renamed_team_a_disabled_runner_a_dry_run_and_a_failure_end_nothing(acme, monkeypatch):
    dees = agent_of(acme, "dee")
    request, renamed = dees.ask(), CODING | {"teams": ["platform"]}
    acme.apply(members=members_with("dee", teams=["platform"]), runners=[renamed])
    nobody = reading.read(b"workspace: acme")
    applying.apply(nobody, by=events.COMMAND_LINE, environ={}, dry_run=True)
    with monkeypatch.context() as patch:
        patch.setattr("approvals.transaction.outbox.store", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            applying.apply(nobody, by=events.COMMAND_LINE, environ={})
    assert (dees.read(request).status, acme.member("dee").active) == ("pending", True)
    acme.apply(runners=[renamed | {"enabled": False}])
    assert Token.objects.get(member__user__email=DEE).state == "suspended"


def test_leaving_just_after_a_rewind_does_not_record_that_an_approved_call_never_ran(acme, tool):
    dees = agent_of(acme, "dee")
    ran, waiting, others = acme.dee.approve(dees.ask("a")), dees.ask("b"), acme.bo.approve(acme.agent.ask())
    go_back = store.dump()
    dees.execute(ran, tool)
    go_back()
    acme.apply(members=WITHOUT_DEE)
    assert statuses(ran, waiting) == ["unknown", "cancelled"]
    assert (acme.agent.claim(others).code, acme.event_names().count("store.rewound")) == ("not_claimable", 1)


@pytest.mark.once
def test_admin_and_apply_say_that_a_leaver_owns_a_shared_runner(acme):
    acme.apply(runners=[RUNNERS[0] | {"owner": DEE}])
    ana, said = Admin(acme, "ana"), f"Runner agent is owned by {DEE}, who is no longer a member"
    assert "They own the runner agent" in text_of(ana.get(address(Member, acme.member("dee").pk, "delete")))
    assert said in text_of(ana.remove(acme.member("dee")))
    assert said not in str(acme.apply().warnings)
    assert said in str(acme.apply(members=WITHOUT_DEE).warnings)
    assert acme.agent.ask().status == "pending"


@pytest.mark.postgresql
def test_an_agent_that_races_its_persons_removal_is_left_with_nothing_open(acme):
    dees = agent_of(acme, "dee")

    def keep_asking():
        for _ in range(200):
            run = dees.open_run()
            if run.http != 201 or dees.submit(run).http != 201:
                return

    first = dees.ask()
    with ThreadPoolExecutor(4) as pool:
        agents = [pool.submit(keep_asking) for _ in range(4)]
        acme.apply(members=WITHOUT_DEE)
    assert [each.exception() for each in agents] == [None] * 4
    assert statuses(first) == ["cancelled"]
    assert not ApprovalRequest.objects.exclude(status="cancelled").exists()
