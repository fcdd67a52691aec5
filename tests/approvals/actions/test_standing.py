from concurrent.futures import ThreadPoolExecutor

import pytest

from approvals import sweeps
from approvals.actions import standing
from approvals.models import ApprovalRequest, StandingApproval
from core.errors import Conflict, Forbidden, InvalidRequest
from tests.support.workspace import MEMBERS

RULE = {"name": "commands", "tools": ["exec", "shell"], "level": "review", "standing": True}
A_PY = {"command": "python3 a.py", "timeout": 5}


@pytest.fixture
def acme_keys():
    return {"rules": [RULE]}


def stand(acme, request=None, who="bo", **reach):
    request = request or acme.agent.ask("exec", A_PY)
    row = ApprovalRequest.objects.get(pk=request.id)
    return standing.make(row, by=acme.member(who), **{"digest": request.digest, "seconds": 3600, **reach})


def test_it_approves_the_request_and_then_the_same_call_in_any_run_on_the_record(acme, tool):
    first = acme.agent.ask("exec", A_PY)
    made = stand(acme, first)
    assert acme.agent.read(first).status == "approved"

    again = acme.agent.ask("exec", dict(reversed(A_PY.items())))
    assert (again.status, again.level, again.decision["by"]) == ("approved", "review", ["bo@example.com"])
    assert acme.agent.execute(again, tool).status == "succeeded"
    used = acme.events(again)[1]
    assert (used["event"], used["actor"]["type"], used["data"]["standing"]) == ("standing.used", "system", str(made.id))


def test_another_command_tool_scope_runner_or_extra_argument_goes_to_review(acme):
    stand(acme)
    others = [
        acme.agent.ask("exec", A_PY | {"command": "python3 b.py"}),
        acme.agent.ask("shell", A_PY),
        acme.agent.ask("exec", A_PY, scope={"root": "/"}),
        acme.other.ask("exec", A_PY),
        acme.agent.ask("exec", A_PY | {"force": True}),
        acme.agent.ask("exec", {"command": "python3 a.py"}),
    ]
    assert [each.status for each in others] == ["pending"] * 6


def test_only_the_arguments_left_free_may_differ(acme):
    stand(acme, free=[1])
    assert acme.agent.ask("exec", A_PY | {"timeout": 900}).status == "approved"
    assert acme.agent.ask("exec", A_PY | {"command": "rm -rf ~"}).status == "pending"
    assert acme.agent.ask("exec", {"command": "python3 a.py", "user": "root"}).status == "pending"


def test_a_free_argument_cannot_carry_a_call_past_a_stricter_rule(acme):
    long = {"name": "long", "when": "args.timeout > 60", "level": "review", "quorum": 2, "standing": True}
    acme.apply(rules=[RULE, long])
    stand(acme, free=[1])
    statuses = [acme.agent.ask("exec", A_PY | {"timeout": value}).status for value in (60, 61, "5", None)]
    assert statuses == ["approved", "pending", "pending", "pending"]


def test_revoking_it_sends_calls_to_review_and_stops_those_not_yet_claimed(acme, tool):
    made = stand(acme)
    unclaimed = acme.agent.ask("exec", A_PY)
    standing.revoke(made, by=acme.member("ad"))
    standing.revoke(made, by=acme.member("cy"))

    assert acme.agent.ask("exec", A_PY).status == "pending"
    assert acme.agent.execute(unclaimed, tool).approval["status"] == "stale"
    assert (tool.calls, acme.event_names().count("standing.revoked")) == ([], 1)


def test_a_viewer_cannot_revoke_it(acme):
    with pytest.raises(Forbidden):
        standing.revoke(stand(acme), by=acme.member("vi"))
    assert acme.agent.ask("exec", A_PY).status == "approved"


def test_it_ends_with_its_time_or_its_count(acme, clock):
    stand(acme, seconds=60)
    clock.advance(61)
    expired = acme.agent.ask("exec", A_PY)
    assert expired.status == "pending"
    stand(acme, expired, max_uses=2)
    assert [acme.agent.ask("exec", A_PY).status for _ in range(3)] == ["approved", "approved", "pending"]


def test_a_repeated_submission_spends_one_use(acme):
    made, run = stand(acme, max_uses=2), acme.agent.open_run()
    assert [acme.agent.submit(run, "exec", A_PY, call_id="one").http for _ in range(3)] == [201, 200, 200]
    made.refresh_from_db()
    assert made.uses == 1


@pytest.mark.postgresql
def test_concurrent_calls_cannot_exceed_its_count(acme):
    stand(acme, max_uses=5)
    runs = [acme.agent.open_run() for _ in range(16)]
    with ThreadPoolExecutor(16) as threads:
        statuses = sorted(threads.map(lambda run: acme.agent.submit(run, "exec", A_PY).status, runs))
    assert statuses == ["approved"] * 5 + ["pending"] * 11


CHANGES = {
    "its maker loses the role": {"members": [MEMBERS[0], MEMBERS[1] | {"roles": ["viewer"]}]},
    "its maker is removed": {"members": [MEMBERS[0]]},
    "the verdict changes": {"rules": [RULE | {"team": "finance"}]},
    "the rule stops allowing it": {"rules": [RULE | {"standing": False}]},
    "the workspace shortens the maximum": {"standing_seconds": 60},
}


@pytest.mark.parametrize("noticed_by", ["a call", "the sweep"])
@pytest.mark.parametrize("change", CHANGES)
def test_it_lapses_for_good_when(acme, change, noticed_by):
    stand(acme)
    acme.apply(**CHANGES[change])
    if noticed_by == "the sweep":
        sweeps.run_pass()
    else:
        assert acme.agent.ask("exec", A_PY).status == "pending"
    acme.apply(members=MEMBERS, rules=[RULE], standing_seconds=86_400)

    assert acme.agent.ask("exec", A_PY).status == "pending"
    assert acme.event_names().count("standing.lapsed") == 1


def test_an_unrelated_change_leaves_it_standing(acme):
    stand(acme)
    acme.apply(rules=[RULE, {"name": "mail", "tools": ["send_email"], "level": "deny"}])
    sweeps.run_pass()
    assert acme.agent.ask("exec", A_PY).status == "approved"


def test_it_never_overrides_the_built_in_rules(acme):
    stand(acme)
    run = acme.agent.open_run()
    acme.cy.deny(acme.agent.submit(run, "exec", A_PY), "Not in this run.")
    assert acme.agent.submit(run, "exec", A_PY).code == "approval_denied"

    acme.agent.receipt(acme.agent.ask("exec", A_PY, claim_id="claim"), "unknown")
    assert acme.agent.ask("exec", A_PY).status == "pending"


def test_it_does_not_cover_a_run_on_behalf_of_its_maker_where_duties_are_separated(acme):
    acme.apply(rules=[RULE | {"separate_duties": True}])
    stand(acme)
    assert acme.agent.submit(acme.agent.open_run(on_behalf_of="bo@example.com"), "exec", A_PY).status == "pending"
    assert acme.agent.submit(acme.agent.open_run(on_behalf_of="cy@example.com"), "exec", A_PY).status == "approved"


@pytest.mark.once
@pytest.mark.parametrize(
    ("keys", "who"),
    [
        ({"rules": []}, "bo"),
        ({"rules": [RULE, {"name": "too", "level": "review"}]}, "bo"),
        ({"rules": [RULE | {"quorum": 2}]}, "bo"),
        ({"rules": [RULE | {"team": "finance"}]}, "ana"),
        ({"rules": [RULE | {"when": "args.missing > 1"}]}, "bo"),
        ({"standing_seconds": 0}, "bo"),
        ({}, "vi"),
    ],
)
def test_it_cannot_be_made_unless_every_rule_allows_it_and_this_one_vote_is_enough(acme, keys, who):
    acme.apply(**keys)
    request = acme.agent.ask("exec", A_PY)
    with pytest.raises(Forbidden):
        stand(acme, request, who)
    assert acme.event_names(request) == ["approval.requested"]


@pytest.mark.parametrize(
    ("reach", "error"),
    [
        ({"seconds": 86_401}, InvalidRequest),
        ({"max_uses": 0}, InvalidRequest),
        ({"free": [2]}, InvalidRequest),
        ({"digest": "another"}, Conflict),
    ],
)
def test_a_reach_past_the_limits_or_another_digest_approves_nothing(acme, reach, error):
    request = acme.agent.ask("exec", A_PY)
    with pytest.raises(error):
        stand(acme, request, **reach)
    assert acme.agent.read(request).status == "pending"


@pytest.mark.parametrize("reach", [{}, {"max_uses": 1}])
@pytest.mark.parametrize("change", CHANGES)
def test_a_claim_finds_that_it_has_lapsed_even_if_it_is_used_up(acme, tool, change, reach):
    stand(acme, **reach)
    covered = acme.agent.ask("exec", A_PY)
    acme.apply(**CHANGES[change])
    assert (acme.agent.execute(covered, tool).approval["status"], tool.calls) == ("stale", [])


def test_the_sweep_stops_a_call_whose_used_up_standing_approval_has_lapsed(acme):
    stand(acme, max_uses=1)
    covered = acme.agent.ask("exec", A_PY)
    acme.apply(**CHANGES["the rule stops allowing it"])
    sweeps.run_pass()
    assert (acme.agent.read(covered).status, acme.event_names().count("standing.lapsed")) == ("stale", 1)


def test_a_covered_call_goes_stale_when_a_rule_that_only_it_matches_stops_allowing_it(acme, tool):
    long = {"name": "long", "when": "args.timeout > 60", "level": "review", "standing": True}
    acme.apply(rules=[RULE, long])
    stand(acme, free=[1])
    slow, quick = (acme.agent.ask("exec", A_PY | {"timeout": value}) for value in (61, 6))
    acme.apply(rules=[RULE, long | {"standing": False}])
    assert acme.agent.execute(slow, tool).approval["status"] == "stale"
    assert acme.agent.execute(quick, tool).status == "succeeded"


def test_a_covered_call_can_be_claimed_after_the_reviewed_call_was_erased(acme, clock, tool):
    acme.apply(retention_days=1, start_seconds=3 * 86_400)
    source = acme.agent.ask("exec", A_PY)
    stand(acme, source, max_uses=1)
    acme.agent.execute(source, tool)
    covered = acme.agent.ask("exec", A_PY)
    clock.advance(86_401)
    sweeps.run_pass()
    assert ApprovalRequest.objects.get(pk=source.id).erased_at
    acme.apply(repeat_seconds=7)
    assert acme.agent.execute(covered, tool).status == "succeeded"


@pytest.mark.parametrize("change", ["its maker loses the role", "its maker is removed"])
def test_it_does_not_come_back_with_its_maker_though_nobody_noticed_their_absence(acme, tool, change):
    stand(acme)
    covered = acme.agent.ask("exec", A_PY)
    acme.apply(**CHANGES[change])
    acme.apply(members=MEMBERS)
    assert acme.agent.ask("exec", A_PY).status == "pending"
    assert acme.agent.execute(covered, tool).approval["status"] == "stale"


def test_an_early_voter_whose_vote_has_become_enough_approves_the_call_with_it(acme):
    acme.apply(rules=[RULE, RULE | {"name": "money", "team": "finance"}])
    request = acme.agent.ask("exec", A_PY)
    acme.ana.approve(request)
    acme.apply(members=[MEMBERS[0] | {"teams": ["finance"]}])
    stand(acme, request, "ana")
    assert acme.agent.read(request).status == "approved"
    with pytest.raises(Conflict):
        stand(acme, request, "ana", seconds=60)


def test_a_stored_one_whose_call_still_waits_refuses_a_second_clearly(acme):
    made, waiting = stand(acme), acme.agent.ask("exec", A_PY | {"timeout": 1})
    StandingApproval.objects.filter(pk=made.pk).update(source=waiting.id)
    for seconds in (3600, 60):
        with pytest.raises(Conflict, match="already has a standing approval"):
            stand(acme, waiting, seconds=seconds)


def test_it_does_not_cover_a_changed_tool_definition_whatever_is_free(acme):
    def ask(**preconditions):
        return acme.agent.ask("exec", A_PY, preconditions=preconditions)

    stand(acme, ask(tool_definition="one", file="old"), free=[0, 1])
    asked = [ask(tool_definition="one", file="new"), ask(tool_definition="two", file="old"), ask(file="old")]
    assert [each.status for each in asked] == ["approved", "pending", "pending"]


def write(acme, path="a.txt", before="old", after="new"):
    return acme.agent.ask("exec", A_PY, changes=[{"path": path, "before": before, "after": after}])


def test_with_every_argument_pinned_it_covers_only_calls_that_leave_the_files_as_the_reviewed_one_does(acme):
    stand(acme, write(acme))
    assert write(acme, before="new").status == "approved"
    others = [write(acme, after="unseen"), write(acme, after=None), write(acme, "b.txt"), acme.agent.ask("exec", A_PY)]
    assert [each.status for each in others] == ["pending"] * 4


def test_with_a_free_argument_the_files_may_differ(acme):
    stand(acme, write(acme), free=[0])
    assert write(acme, after="other").status == "approved"
