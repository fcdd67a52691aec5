"""Policy, as a runner meets it."""

from itertools import permutations

import pytest

from tests.support.gate import approved, rule, running, seconds_between, statuses
from tests.support.workspace import MEMBERS, RUNNERS

BROKEN = "args.missing > 1"


@pytest.mark.once
def test_the_strictest_matching_rule_wins_in_any_order_and_the_default_only_without_one(acme):
    levels = ["allow", "notify", "review", "deny"]
    pairs = {f"{a}-{b}": (a, b) for a, b in permutations(levels, 2)}
    rules = [rule(f"{name}-{n}", level, [name]) for name, pair in pairs.items() for n, level in enumerate(pair)]
    acme.apply(default="deny", rules=rules)
    run = acme.agent.open_run()
    assert [acme.agent.submit(run, name).level for name in pairs] == [max(p, key=levels.index) for p in pairs.values()]
    assert acme.agent.submit(run, "unruled").code == "policy_denied"


@pytest.mark.once
def test_a_condition_sees_the_tool_arguments_scope_runner_and_run(acme):
    when = "tool == 'refund' && args.amount <= 120.5 && scope.kind == 'group' && runner == 'agent' && run.key == 'k'"
    acme.apply(rules=[rule(level="allow", when=when), rule("theirs", "allow", ["lookup"], runners=["other"])])
    mine, theirs, group = acme.agent.open_run("k"), acme.other.open_run("k"), {"kind": "group"}
    assert acme.agent.submit(mine, scope=group).level == acme.other.submit(theirs, "lookup").level == "allow"
    misses = [acme.agent.submit(mine), acme.other.submit(theirs, scope=group), acme.agent.ask(scope=group)]
    assert {each.level for each in [*misses, acme.agent.submit(mine, "lookup")]} == {"review"}


@pytest.mark.parametrize("default", ["allow", "notify", "review", "deny"])
@pytest.mark.once
def test_a_condition_that_cannot_be_evaluated_only_raises_the_level(acme, default):
    levels = ["allow", "notify", "review", "deny"]
    acme.apply(default=default, rules=[rule(level, level, [level], when=BROKEN) for level in levels])
    assert [acme.agent.ask(level).level for level in levels] == [
        max(each, default, key=levels.index) for each in levels
    ]


def test_a_condition_that_cannot_be_evaluated_adds_reviewers_to_a_rule_that_allows(acme):
    acme.apply(rules=[rule("fine", "allow"), rule("broken", when=BROKEN, team="finance", quorum=2)])
    request = acme.agent.ask()
    assert acme.ana.approve(request).http == 403
    assert [who.approve(request).status for who in (acme.bo, acme.cy)] == ["pending", "approved"]


@pytest.mark.once
def test_a_nul_that_is_read_or_an_answer_that_is_no_boolean_allows_nothing(acme):
    acme.apply(rules=[rule(level="allow", when="args.ok"), rule("path", "allow", when="args.path == '/tmp'")])
    assert {acme.agent.ask("refund", good).level for good in ({"ok": True}, {"path": "/tmp"})} == {"allow"}
    nuls = [{"path": "/tmp\0/../etc"}, {"ok\0": True}]
    for arguments in [*nuls, *({"ok": value} for value in (False, 1, "true", [True], None))]:
        assert acme.agent.ask("refund", arguments).level == "review", arguments
    assert acme.agent.ask("refund", {"ok": True, "x": [{"y": "\0"}]}, scope={"a": "\0"}).level == "allow"


@pytest.mark.once
def test_integers_are_compared_exactly(acme):
    acme.apply(rules=[rule(level="allow", when=f"args.n == {2**53} || args.n == -1 || args.n == 0")])
    levels = [acme.agent.ask("refund", {"n": n}).level for n in (2**53, 2**53 + 1, 2**64 - 1, 2**64, False)]
    assert levels == ["allow", *["review"] * 4]


def test_the_shortest_time_that_a_matching_rule_sets_applies(acme):
    a = rule("a", review_seconds=5000, start_seconds=7, execution_seconds=900)
    acme.apply(rules=[a, rule("b", review_seconds=4000, start_seconds=9), rule("c")])
    resumable = acme.agent.open_run(resumable=True)
    request, unruled = running(acme, resumable), acme.agent.submit(resumable, "unruled")
    assert seconds_between(request.created_at, request.expires_at) == 4000
    assert [seconds_between(each.expires_at, each.start_by) for each in (request, unruled)] == [7, 3600]
    assert request.grant["seconds"] == 900


CHANGES = {
    "relaxed": {"rules": [rule(level="allow")]},
    "denied": {"rules": [rule(level="deny")]},
    "team": {"rules": [rule(team="finance")]},
    "quorum": {"rules": [rule(quorum=2)]},
    "duties": {"rules": [rule(separate_duties=True)]},
    "schema": {"tools": [{"name": "ref*", "schema": {"type": "object"}}]},
    "tool": {"runners": [{"name": "agent", "tools": ["lookup"]}]},
    "runtime": {"runners": [{"name": "agent", "tools": ["*"], "runtimes": ["v2"]}]},
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.once
def test_a_changed_verdict_or_lost_authority_is_stale_for_good(acme, change):
    pending, ready, claimed = acme.agent.ask(), approved(acme), running(acme)
    acme.apply(**CHANGES[change])
    assert acme.bo.approve(pending).problem == (409, "not_pending")
    assert acme.agent.claim(ready).problem == (409, "not_claimable")
    # A running call goes on while its approval is enough for the new verdict.
    goes_on = change in ("relaxed", "team", "duties", "schema")
    assert acme.agent.claim(claimed).problem == ((200, None) if goes_on else (409, "not_claimable"))
    acme.apply(rules=[], tools=[], runners=RUNNERS)
    assert statuses(acme.agent, pending, ready, claimed) == ["stale", "stale", "running" if goes_on else "unknown"]


def test_an_unrelated_rule_a_name_or_a_time_leaves_a_request_alone(acme):
    acme.apply(rules=[rule("old", team="finance")])
    request = acme.agent.ask()
    rules = [rule("new", team="finance", review_seconds=5, editable=True), rule("other", "deny", ["wipe"])]
    acme.apply(rules=rules, default="deny", review_seconds=9, tools=[{"name": "refund", "idempotent": True}])
    assert acme.bo.approve(request).expires_at == request.expires_at
    assert acme.agent.claim(request).status == "running"


@pytest.mark.parametrize("loss", ["membership", "role", "team", "duties"])
@pytest.mark.once
def test_a_claim_needs_every_counted_approver_to_qualify_still(acme, loss):
    acme.apply(rules=[rule(team="finance", separate_duties=True)])
    request, (ana, bo, *others) = approved(acme), MEMBERS
    changes = {
        "membership": {"members": [ana, *others]},
        "role": {"members": [ana, {**bo, "roles": ["viewer"]}, *others]},
        "team": {"members": [ana, {**bo, "teams": []}, *others]},
        "duties": {"runners": [{**RUNNERS[0], "owner": bo["email"]}]},
    }
    acme.apply(**changes[loss])
    assert acme.agent.claim(request).approval["status"] == "stale"


def test_a_denial_covers_identical_calls_of_its_run_for_repeat_seconds_from_the_denial(acme, clock):
    run = acme.agent.open_run()
    request = acme.agent.submit(run)
    clock.advance(200)
    acme.bo.deny(request)
    others = [acme.agent.ask(), acme.agent.submit(run, scope={"a": "b"}), acme.agent.submit(run, "refund", {})]
    assert {each.status for each in others} == {"pending"}
    clock.advance(280)
    assert acme.agent.submit(run, "refund", {"amount": 120.0}, call_id=None).code == "approval_denied"
    clock.advance(21)
    again = acme.agent.submit(run)
    assert again.status == "pending"
    acme.apply(repeat_seconds=0)
    acme.bo.deny(again)
    assert acme.agent.submit(run).status == "pending"


def test_a_call_identical_to_one_running_in_its_run_needs_review(acme):
    acme.apply(default="notify")
    run = acme.agent.open_run()
    first = running(acme, run)
    held = acme.agent.submit(run)
    assert (held.status, acme.agent.ask().status) == ("pending", "approved")
    acme.agent.receipt(first)
    assert acme.agent.submit(run).status == "approved"
    assert acme.agent.claim(acme.bo.approve(held)).status == "running"


def test_an_unknown_call_holds_its_runners_identical_calls_for_a_day_unless_idempotent(acme, clock):
    acme.apply(default="allow", tools=[{"name": "put", "idempotent": True}])
    for name in ("refund", "put"):
        acme.agent.receipt(running(acme, None, name), "unknown")
    clock.advance(24 * 3600 - 60)
    assert [each.level for each in (acme.agent.ask(), acme.agent.ask("put"), acme.other.ask())] == [
        "review",
        "allow",
        "allow",
    ]
    clock.advance(61)
    assert acme.agent.ask().level == "allow"


def test_an_unknown_call_is_recognised_by_its_edited_arguments_until_it_is_reconciled(acme):
    acme.apply(default="allow", rules=[rule(when="args.amount > 50", editable=True)])
    request = acme.bo.approve(acme.bo.edit(acme.agent.ask(), {"amount": 5}))
    acme.agent.receipt(acme.agent.claim(request), "unknown")
    assert acme.agent.ask("refund", {"amount": 5}).level == "review"
    acme.bo.act(request, "reconcile", outcome="failed", note="Checked.")
    assert acme.agent.ask("refund", {"amount": 5}).level == "allow"


def test_a_condition_that_cannot_be_evaluated_can_shorten_a_time_but_not_lengthen_it(acme):
    acme.apply(
        rules=[
            rule("long", "review", ["a"], when=BROKEN, review_seconds=86_400),
            rule("short", "review", ["b"], when=BROKEN, review_seconds=30),
        ]
    )
    requests = [acme.agent.ask(tool) for tool in "ab"]
    assert [seconds_between(each.created_at, each.expires_at) for each in requests] == [600, 30]
