"""Try a call, and Replay history."""

import json

import pytest

from approvals import sweeps
from approvals.models import ApprovalRequest, ContentBlob
from approvals.queries import simulation
from core import clock as real_clock
from tests.support.admin import address, errors_of, text_of
from workspaces.models import Rule, Runner, Tool, Workspace

RULES = [
    {"name": "small", "tools": ["refund"], "when": "args.amount <= 50", "level": "allow"},
    {"name": "large", "tools": ["refund"], "when": "args.amount > 1000", "level": "review", "team": "finance"},
]


def replayed(admin, row, **fields):
    return text_of(admin.submit(address(type(row), row.pk, "change"), to="replay/", **fields))


def refund(acme, amount):
    return acme.agent.ask(arguments={"amount": amount})


@pytest.mark.once
def test_trying_a_call_shows_the_level_the_reviewers_and_each_rule(acme, ana):
    acme.apply(
        runners=[{"name": "agent", "tools": ["refund"], "owner": "cy@example.com"}],
        rules=[
            RULES[0],
            RULES[1] | {"quorum": 2, "separate_duties": True},
            {"name": "abroad", "when": "args.country != 'NL'", "level": "notify"},
        ],
    )
    before = acme.events()
    page = text_of(ana.submit("/admin/try/", tool="refund", arguments='{"amount": 5000}', runner="agent"))
    assert "review from rule large" in page
    assert "2 from team finance, with separate duties: bo@example.com. This quorum cannot be met." in page
    assert "large args.amount > 1000 review matched" in page
    assert "small args.amount <= 50 allow skipped Its condition is false." in page
    assert "notify failed It could not be evaluated, which counts against the call: `country` is missing." in page
    assert "duplicate key" in errors_of(ana.submit("/admin/try/", tool="x", arguments='{"a":1,"a":2}'))["arguments"]
    assert (acme.events(), ApprovalRequest.objects.count()) == (before, 0)


def test_trying_a_call_agrees_with_really_making_it(acme, ana):
    acme.apply(
        runners=[{"name": "agent", "tools": ["refund"]}],
        tools=[{"name": "refund", "schema": {"properties": {"note": {"type": "string"}}}}],
        rules=RULES,
    )
    calls = [
        ("refund", '{"amount": 5}', "allow"),
        ("refund", '{"amount": "5"}', "review"),
        ("refund", '{"amount": 500}', "review"),
        ("refund", '{"amount": 5, "note": 1}', "deny"),
        ("delete", "{}", "deny"),
    ]
    for tool, arguments, level in calls:
        assert f"{level} from " in text_of(ana.submit("/admin/try/", tool=tool, arguments=arguments, runner="agent"))
        assert acme.agent.ask(tool, json.loads(arguments)).level == level


def test_a_replay_counts_what_would_differ_and_names_exactly_what_then_goes_stale(acme, ana):
    acme.apply(rules=RULES)
    acme.agent.execute(refund(acme, 10), dict)
    acme.bo.deny(refund(acme, 100))
    approved, waiting, untouched = acme.bo.approve(refund(acme, 200)), refund(acme, 300), refund(acme, 900)
    small, before = Rule.objects.get(name="small"), acme.event_names()

    response = ana.submit(address(Rule, small.pk, "change"), to="replay/", when="args.amount <= 500")
    assert "Of the last 5 calls, 3 would have gone differently." in text_of(response)
    assert "3 reviews would have been allowed; 1 of those was denied by a person." in text_of(response)
    summary, _, listed = response.text.partition("2 waiting requests would go stale.")
    assert [each.url in listed for each in (approved, waiting, untouched)] == [True, True, False], summary
    assert acme.event_names() == [*before, "policy.replayed"]
    assert Rule.objects.get(name="small").when == "args.amount <= 50"

    ana.change(small, when="args.amount <= 500")
    sweeps.run_pass()
    assert [acme.agent.read(each).status for each in (approved, waiting, untouched)] == ["stale", "stale", "pending"]


@pytest.mark.once
def test_new_rules_removals_schemas_runners_and_the_default_are_replayed_too(acme, ana):
    acme.apply(rules=RULES, tools=[{"name": "refund"}], examples=[{"tool": "lookup", "level": "review"}])
    acme.agent.claim(refund(acme, 10))
    refund(acme, 100)
    refund(acme, 5000)

    new = text_of(ana.submit(address(Rule, "add"), to="replay/", name="stop", tools="*", level="deny"))
    assert "2 reviews would have been denied." in new
    assert "2 waiting requests would go stale. 1 running call would become unknown." in new
    assert "Example `lookup 1` expects review, but gets deny from rule stop." in new
    removal = text_of(ana.get(address(Rule, Rule.objects.get(name="small").pk, "delete")))
    assert "1 allowed call would have been sent to review." in removal
    assert "1 review would have needed other approvals." in replayed(ana, Rule.objects.get(name="large"), quorum=2)
    assert "2 reviews would have been denied." in replayed(ana, Runner.objects.get(name="agent"), tools="lookup")
    assert "1 review would have been allowed with a notice." in replayed(ana, Workspace.objects.get(), default="notify")
    schema = replayed(ana, Tool.objects.get(), schema='{"properties": {"amount": {"maximum": 1000}}}')
    assert "1 review would have been denied." in schema
    assert "2 waiting requests would go stale." in schema
    timing = replayed(ana, Rule.objects.get(name="large"), review_seconds=5)
    assert "none would have gone differently. No waiting request would go stale." in timing
    assert "Correct this first When:" in replayed(ana, Rule.objects.get(name="large"), when="args.")


def test_a_replay_leaves_out_earlier_changes_built_in_rules_and_overdue_requests(acme, ana, clock):
    refund(acme, 10)
    acme.apply(rules=RULES)
    run = acme.agent.open_run()
    acme.bo.deny(acme.agent.submit(run, arguments={"amount": 100}))
    acme.agent.submit(run, arguments={"amount": 100})
    refund(acme, 200)
    clock.advance(601)
    page = replayed(ana, Rule.objects.get(name="small"), when="args.amount <= 500")
    assert "2 reviews would have been allowed; 1 of those was denied by a person." in page
    assert "No waiting request would go stale." in page


@pytest.mark.parametrize(("bound", "value", "calls"), [("MOST_CALLS", 2, "2 calls"), ("MOST_SECONDS", -1, "1 call")])
def test_a_replay_is_bounded_and_says_what_it_left_out(acme, ana, monkeypatch, bound, value, calls):
    for amount in range(3):
        refund(acme, amount)
    monkeypatch.setattr(simulation, bound, value)
    page = replayed(ana, Workspace.objects.get(), default="allow")
    assert f"Of the last {calls}," in page
    assert "There may be more" in page


def test_a_replay_passes_over_erased_calls(acme, ana):
    erased = acme.bo.deny(refund(acme, 1))
    refund(acme, 2)
    blob = ApprovalRequest.objects.get(pk=erased.id).original_id
    ContentBlob.objects.filter(pk=blob).update(ciphertext=None, erased_at=real_clock.now())
    page = replayed(ana, Workspace.objects.get(), default="allow")
    assert "Of the last 1 call, 1 would have gone differently. 1 more could not be read." in page


@pytest.mark.once
def test_a_replay_that_could_probe_a_masked_value_is_audited_without_its_guess(acme, ana):
    acme.apply(rules=RULES, tools=[{"name": "refund"}])
    before = len(acme.events())
    replayed(ana, Workspace.objects.get(), default="allow")
    replayed(ana, Rule.objects.get(name="small"), when="args.password == 'a-guess'")
    replayed(ana, Tool.objects.get(), schema='{"properties": {"password": {"const": "a-guess"}}}')
    ana.submit(
        address(Rule, "add"), to="replay/", name="new", tools="*", level="deny", when="args.password < 'a-guess'"
    )
    assert [(each["event"], each["actor"]["name"], each["data"]) for each in acme.events()[before:]] == [
        ("policy.replayed", "ana@example.com", {"kind": kind, "name": name})
        for kind, name in (("rule", "small"), ("tool", "refund"), ("rule", "new"))
    ]


@pytest.mark.once
def test_a_replay_says_when_the_condition_could_not_be_evaluated(acme, ana):
    acme.apply(rules=[{"name": "typo", "tools": ["refund"], "when": "args.amout > 1000", "level": "review"}])
    refund(acme, 10)
    refund(acme, "20")
    acme.agent.ask("lookup")
    typo = Rule.objects.get()
    never = "Rule typo could not be evaluated on any call of the 2 that it covers: `amout` is missing."
    for page in (replayed(ana, typo), replayed(ana, typo, when="args.amout > 500")):
        assert never in page
        assert "would have gone differently" not in page
    assert f"{never} Of the last 3 calls, 2 would have gone differently." in replayed(ana, typo, level="deny")
    partly = replayed(ana, typo, when="args.amount > 1000")
    assert "on 1 call of the 2 that it covers: the types do not fit: `>` on text and number. Of the last 3" in partly
    assert "could not be evaluated" not in replayed(ana, Workspace.objects.get(), review_seconds=5)
