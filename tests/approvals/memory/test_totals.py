"""`over`."""

import json

import pytest

from approvals import sweeps
from approvals.actions import standing, void
from approvals.models import ApprovalRequest, Share, Subtotal, Total
from approvals.queries import totals
from core.errors import Forbidden
from tests.support.gate import later, on_run, rule
from tests.support.memory import DAY, call, cap, finished, refund, used
from workspaces.policy import snapshot


@pytest.fixture
def acme_keys():
    return {"default": "allow", "rules": [cap(editable=True)]}


def test_a_cap_holds_across_runs_and_runners_to_the_cent_for_each_customer(acme):
    assert [refund(acme, 49.99, claim=n % 2).level for n in range(10)] == ["allow"] * 10
    assert call(acme.other, "refund", amount=0.1, customer="dana").status == "approved"
    over = refund(acme, 0.01)
    assert (over.status, refund(acme, 500, "eli").status) == ("pending", "approved")
    [reason] = acme.bo.read(over).remembered
    assert (reason["rule"], reason["text"]) == ("daily", "500 of 500 used today, and this adds 0.01.")
    assert "remembered" not in acme.agent.read(over)


@pytest.mark.once
@pytest.mark.parametrize(
    ("amounts", "most", "levels"),
    [
        ([0.1, 0.2, 0, 5e-324], 0.3, "allow allow allow deny"),
        ([1e29, 1e-9], 1e29, "allow deny"),
        ([1e308, 1], 1, "deny allow"),
        ([-1, "1", True, None, [1], 1], 1, "deny deny deny deny deny allow"),
    ],
)
def test_sums_are_exact_and_only_numbers_from_zero_up_can_be_added(acme, amounts, most, levels):
    acme.apply(rules=[cap(level="deny", max=most)])
    assert [refund(acme, amount).level for amount in amounts] == levels.split()


@pytest.mark.once
def test_a_missing_per_value_counts_against_the_call_and_equal_numbers_share_a_total(acme):
    assert call(acme.agent, "refund", amount=1).status == refund(acme, 1, None).status == "pending"
    assert [refund(acme, 300, customer).status for customer in (7, 7.0)] == ["approved", "pending"]


@pytest.mark.once
def test_without_sum_per_or_seconds_it_counts_every_call_for_ever(acme, globex, clock):
    for tenant in (acme, globex):
        tenant.apply(default="allow", rules=[rule("few", "deny", over={"max": 2}, message="Stop.")])
    assert [refund(acme, 900, name, claim=True).status for name in "ab"] == ["running"] * 2
    clock.advance(4000 * DAY)
    assert refund(acme, 1).decision["reason"] == "Denied by rule few. Stop."
    assert refund(globex, 1).status == "approved"


ENDINGS = {
    "denied": lambda acme, run, request, clock: acme.bo.deny(request),
    "cancelled": lambda acme, run, request, clock: acme.agent.act(request, "cancel"),
    "its run ended": lambda acme, run, request, clock: on_run(acme.agent, run, "end", status="completed"),
    "its run restarted": lambda acme, run, request, clock: on_run(acme.agent, run, "restart", attempt=2),
    "stale at the claim": lambda acme, run, request, clock: acme.agent.claim(request, preconditions={"a": "b"}),
    "expired, with the sweeper stopped": lambda acme, run, request, clock: clock.advance(661),
}


@pytest.mark.once
@pytest.mark.parametrize("ending", ENDINGS)
def test_a_waiting_call_holds_its_share_until_it_is(acme, clock, ending):
    request = refund(acme, 400, run=(run := acme.agent.open_run()))
    assert used(acme) == "400"
    ENDINGS[ending](acme, run, request, clock)
    assert used(acme) == "0"


def test_a_share_is_freed_by_its_runs_deadline_or_by_another_calls_expiry_with_the_sweeper_stopped(acme, clock):
    acme.apply(rules=[cap(), rule("quick", tools=["wire"], review_seconds=30)])
    refund(acme, 100, run=acme.agent.open_run(deadline=later(clock, 30)))
    refund(acme, 20, run=(fragile := acme.agent.open_run(on_deny="fail")))
    call(acme.agent, "wire", fragile)
    refund(acme, 3)
    clock.advance(31)
    assert used(acme) == "3"


@pytest.mark.once
def test_a_claimed_call_keeps_its_share_however_it_ends_and_through_a_restore(acme, clock):
    for amount, outcome in ((1, "succeeded"), (2, "failed"), (4, "unknown")):
        finished(acme.agent, "refund", outcome=outcome, amount=amount, customer="dana")
    acme.agent.act(acme.agent.claim(refund(acme, 8)), "cancel")
    refund(acme, 16), refund(acme, 1000)
    void.void_runs()
    clock.advance(700)
    assert used(acme) == "31"


def test_the_window_runs_from_the_claim_and_a_waiting_call_never_leaves_it(acme, clock):
    acme.apply(start_seconds=DAY, rules=[cap(seconds=100)])
    refund(acme, 1, claim=True)
    late = refund(acme, 20)
    clock.advance(70)
    assert used(acme) == "21"
    clock.advance(500)
    assert used(acme) == "20"
    acme.agent.claim(late)
    clock.advance(70)
    assert used(acme) == "20"
    acme.agent.claim(refund(acme, 300))
    clock.advance(101)
    assert used(acme) == "0"


def test_an_edit_replaces_the_share_and_a_refused_one_changes_nothing(acme):
    acme.apply(rules=[cap(editable=True), cap("hard", "deny", max=2000, per=["args.customer", "tool"])])
    refund(acme, 400)
    request = refund(acme, 1500)

    def totals_now():
        [daily, _] = totals.current(snapshot.current(acme.workspace.id))
        return sorted(row.used for row in daily.rows)

    assert "denied by rule hard" in acme.bo.edit(request, {"amount": 1601, "customer": "dana"}).detail
    assert totals_now() == ["1900"]
    request = acme.bo.edit(request, {"amount": 1600, "customer": "dana"})
    assert (request.remembered[0]["text"], totals_now()) == ("400 of 500 used today, and this adds 1600.", ["2000"])
    request = acme.bo.edit(request, {"amount": 50, "customer": "eli"})
    assert (request.remembered, totals_now()) == ([], ["400", "50"])
    assert (acme.bo.deny(request).status, totals_now()) == ("denied", ["400"])


def test_a_resubmission_or_a_call_refused_for_its_quota_adds_nothing(acme):
    acme.apply(max_pending_per_run=1)
    run = acme.agent.open_run()
    answers = [acme.agent.submit(run, "refund", {"amount": 600, "customer": "dana"}, call_id=id) for id in "aab"]
    assert ([each.http for each in answers], used(acme)) == ([201, 200, 429], "600")


@pytest.mark.once
def test_a_total_survives_retention_and_any_change_to_its_rule_but_to_what_it_counts(acme, clock):
    acme.apply(retention_days=1, rules=[cap(seconds=60, when="args.amount>0", per=["args.customer", "tool"])])
    finished(acme.agent, "refund", amount=460, customer="dana")
    acme.bo.deny(over := refund(acme, 49.99))
    clock.advance(2 * DAY)
    sweeps.run_pass()
    assert acme.bo.read(over).remembered[0]["text"] == "This takes the total past 500 in the last minute."
    same = {"when": "args.amount > 0 // not a charge", "per": ["tool", "args.customer"], "seconds": None}
    acme.apply(rules=[cap("renamed", team="finance", max=400, **same)])
    assert used(acme) == "460"
    others = {"sum": "args.amount * 1", "per": ["args.customer"], "when": "true", "tools": ["*"], "runners": ["agent"]}
    for key, value in others.items():
        acme.apply(rules=[cap(**same | {key: value})])
        assert used(acme) == "0", key
    rows = [list(model.objects.values()) for model in (Total, Share, Subtotal)]
    assert "dana" not in json.dumps([rows, list(ApprovalRequest.objects.values()), acme.events()], default=str)


@pytest.mark.once
def test_it_adds_to_the_default_and_to_otherwise_and_never_lowers_them(acme):
    acme.apply(default="deny", rules=[cap(team="finance")])
    assert refund(acme, 600).status == "denied"
    acme.apply(rules=[cap(team="finance"), rule("rest", otherwise=True, team="legal")])
    asked = acme.events(refund(acme, 600))[0]["data"]["requirements"]
    assert [each["team"] for each in asked] == ["finance", "legal"]


@pytest.mark.once
def test_what_matched_is_fixed_and_is_then_in_the_verdict_like_any_rule(acme):
    allowed, first, second = refund(acme, 400), refund(acme, 200), refund(acme, 200)
    acme.apply(rules=[cap("renamed", editable=True), cap("new", "deny", max=0)])
    assert acme.agent.claim(allowed).status == "running"
    acme.apply(rules=[cap(max=9000)])
    assert acme.agent.claim(acme.bo.approve(first)).status == "running"
    acme.apply(rules=[cap(team="finance")])
    sweeps.run_pass()
    assert acme.agent.read(second).status == "stale"


@pytest.mark.once
def test_no_standing_approval_covers_a_call_that_it_matched_or_is_made_from_one(acme):
    acme.apply(rules=[cap(standing=True), rule("all", standing=True)])

    def stand(request):
        row = ApprovalRequest.objects.get(pk=request.id)
        standing.make(row, by=acme.member("bo"), digest=request.digest, seconds=600, free=[2])

    stand(refund(acme, 200))
    covered, over = refund(acme, 200), refund(acme, 200)
    assert (covered.status, over.status) == ("approved", "pending")
    with pytest.raises(Forbidden):
        stand(over)
    assert acme.agent.claim(covered).status == "running"


@pytest.mark.once
def test_an_observed_runner_counts_and_an_observed_rule_only_says_what_would_be(acme):
    acme.apply(runners=[{"name": "agent", "tools": ["*"]}, {"name": "other", "tools": ["*"], "observe": True}])
    watched = call(acme.other, "refund", amount=600, customer="dana")
    assert (watched.status, watched.would_be, used(acme)) == ("approved", "review", "600")
    acme.apply(rules=[cap(level="deny", observe=True)])
    request = refund(acme, 1)
    assert (request.status, request.would_be, refund(acme, 1, "eli").would_be) == ("approved", "deny", None)
    acme.apply(review_seconds=601)
    assert acme.agent.claim(request).status == "running"


@pytest.mark.once
@pytest.mark.parametrize(
    ("source", "tool", "is_shown"),
    [
        ("args.amount", {"name": "refund", "secrets": ["customer"]}, True),
        ("args.amount", {"name": "lookup", "secrets": ["amount"]}, True),
        ("args.amount", {"name": "refund", "secrets": ["amount"]}, False),
        ("args.amount", {"name": "pay*", "secrets": ["*"]}, False),
        ('args["amo" + "unt"]', {"name": "refund", "secrets": ["amount"]}, False),
        ("args.password", {"name": "refund"}, False),
    ],
)
def test_figures_that_come_from_a_masked_value_are_not_shown(acme, source, tool, is_shown):
    acme.apply(tools=[tool], rules=[cap(sum=source, tools=["refund", "payout"])])
    request = call(acme.agent, "refund", customer="dana", amount=777.25, password=777.25)
    acme.apply(tools=[])
    assert ("777.25" in json.dumps(acme.bo.read(request).remembered)) == is_shown
    [daily] = totals.current(snapshot.current(acme.workspace.id))
    assert [row.used for row in daily.rows] == ["777.25" if is_shown else None]
    assert "777.25" not in json.dumps(acme.events())
