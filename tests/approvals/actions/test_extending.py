from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from approvals import sweeps
from tests.support.gate import approved, later, rule, seconds_between, statuses

DAY = 86_400
REVIEW = rule(editable=True)


@pytest.fixture(autouse=True)
def _still(clock):
    clock.stop()


@pytest.fixture
def extend(acme, clock):
    return lambda request, seconds, who="bo": getattr(acme, who).act(
        request, "extend", expires_at=later(clock, seconds)
    )


def test_more_time_moves_both_deadlines_and_keeps_the_votes(acme, clock, extend, tool):
    acme.apply(rules=[rule(quorum=2)])
    request = acme.agent.submit(acme.agent.open_run(on_deny="fail"))
    acme.cy.approve(request)
    moved = extend(request, 3600)
    assert (moved.http, moved.status, moved.digest) == (200, "pending", request.digest)
    assert [seconds_between(request[name], moved[name]) for name in ("expires_at", "start_by")] == [3000, 3000]
    assert extend(request, 3600) == moved
    with ThreadPoolExecutor() as threads:
        waiter = threads.submit(acme.agent.read, request, wait=60)
        clock.advance(3599)
        sweeps.run_pass()
        acme.bo.approve(request)
        assert waiter.result().status == "approved"
    assert acme.agent.execute(request, tool).status == "succeeded"
    [event] = [each for each in acme.events(request) if each["event"] == "review.extended"]
    assert (event["actor"]["name"], event["data"]["expires_at"]) == ("bo@example.com", moved.expires_at)


def test_only_a_pending_request_gets_more_time_and_its_new_deadline_is_real(acme, clock, extend):
    acme.apply(rules=[rule(team="finance")])
    ready, moved, left = approved(acme), acme.agent.ask(), acme.agent.ask()
    assert extend(moved, 900, "ana").problem == (403, "forbidden")
    assert (extend(ready, 900).problem, extend(moved, 900).http) == ((409, "not_pending"), 200)
    clock.advance(600)
    assert (extend(left, 900).problem, statuses(acme.agent, moved)) == ((409, "not_pending"), ["pending"])
    clock.advance(300)
    assert statuses(acme.agent, moved, left) == ["expired", "expired"]
    outdated = acme.agent.ask()
    acme.apply(rules=[rule()])
    assert extend(outdated, 900).approval["status"] == "stale"


def test_each_limit_refuses_a_second_more(acme, clock, extend):
    in_a_run = acme.agent.submit(acme.agent.open_run(deadline=later(clock, 2000)))
    limits = {
        "30 days": (acme.agent.ask(), 30 * DAY),
        "its run ends": (in_a_run, 2000),
        "host stops waiting": (acme.agent.ask(host_seconds=1000), 1000),
    }
    for why, (request, seconds) in limits.items():
        refused = extend(request, seconds + 1)
        assert (refused.problem, refused.field, why in refused.detail) == ((400, "invalid_request"), "expires_at", True)
        assert [extend(request, sooner).http for sooner in (-1, 600, seconds, seconds - 1)] == [400, 400, 200, 400]
    assert datetime.fromisoformat(acme.agent.read(in_a_run).start_by).isoformat() == later(clock, 2000)
    assert extend(acme.agent.ask(host_seconds=50), 601).http == 400
    for wrong in (None, 5, "soon", "2030-01-01T00:00:00"):
        assert acme.bo.act(in_a_run, "extend", expires_at=wrong).field == "expires_at"


def test_an_edit_takes_more_time_back_only_for_a_rule_that_it_brings_in(acme, clock, extend):
    large = rule("large", when="args.amount > 500", editable=True, review_seconds=900)
    acme.apply(rules=[REVIEW | {"review_seconds": 300}, large])
    extended = extend(acme.agent.ask(), DAY)
    smaller = acme.bo.edit(extended, {"amount": 90})
    assert (smaller.expires_at, smaller.start_by) == (extended.expires_at, extended.start_by)
    assert seconds_between(later(clock, 0), acme.bo.edit(smaller, {"amount": 900}).expires_at) == 900


@pytest.mark.once
def test_more_time_holds_a_calls_share_of_a_total_and_works_under_a_pause(acme, clock, extend):
    acme.apply(rules=[REVIEW, rule("one", "deny", over={"seconds": 60, "max": 1})])
    request, pause = acme.agent.ask(), acme.bo.post("/pauses", reason="Looking into it.")
    assert extend(request, 3600).http == 200
    assert acme.bo.post(f"/pauses/{pause.id}/lift").http == 200
    clock.advance(3599)
    assert acme.agent.ask().code == "policy_denied"
    clock.advance(1)
    assert acme.agent.ask().status == "pending"


NEVER = "now.getFullYear() < 2000"
TESTED = {"tools": ["test"], "seconds": 3600}


@pytest.mark.once
def test_a_call_that_the_clock_had_a_say_in_gets_no_more_time(acme, extend):
    had_a_say = [
        rule("night", "deny", when=NEVER),
        rule("day", when=f"!({NEVER})"),
        rule("past", "allow", when='now < timestamp("2000-01-01T00:00:00Z")'),
        rule("large", "deny", when=f"args.amount > 100 && {NEVER}"),
        rule("tested", "deny", unless_after=TESTED),
        rule("daily", "deny", over={"per": ["now.getDate()"], "max": 100}),
    ]
    had_none = [
        rule("larger", "deny", when=f"args.amount > 500 && {NEVER}"),
        rule("elsewhere", "deny", ["wire"], when=NEVER),
        rule("trial", "deny", when=NEVER, observe=True),
        rule("displaced", "deny", when=NEVER, otherwise=True),
        rule("untimed", "deny", unless_after={"tools": ["test"]}),
        rule("small", "deny", when="args.amount < 5", unless_after=TESTED),
        rule("window", "deny", over={"seconds": 60, "max": 100}),
    ]

    def try_with(*rules):
        acme.apply(rules=[REVIEW, rule("tests", "allow", ["test"]), *rules])
        run = acme.agent.open_run()
        acme.agent.execute(acme.agent.submit(run, "test"), dict)
        return extend(acme.agent.submit(run), 900)

    for each in had_a_say:
        refused = try_with(each)
        assert (refused.http, f"rule {each['name']} judged" in refused.detail) == (400, True)
    extended = try_with(*had_none)
    assert extended.http == 200
    # Nor can an edit bring such a rule in afterwards.
    assert "rule larger" in acme.bo.edit(extended, {"amount": 900}).detail
    assert acme.bo.edit(extended, {"amount": 90}).expires_at == extended.expires_at
