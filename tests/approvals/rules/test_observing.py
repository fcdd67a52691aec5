"""`otherwise`, `message` and observe mode, as a runner meets them."""

import pytest

from workspaces.file.nodes import FileError

PILOT = {"name": "agent", "tools": ["refund", "wire", "lookup", "ping"], "observe": True}
ENFORCED = {**PILOT, "observe": False}
RULES = [
    {"name": "wires", "tools": ["wire"], "level": "deny"},
    {"name": "lookups", "tools": ["lookup"], "level": "notify"},
]


def rule(name, level, **keys):
    return {"name": name, "level": level, **keys}


def test_otherwise_stands_in_for_the_default_until_an_ordinary_rule_truly_matches(acme):
    acme.apply(
        default="deny",
        rules=[
            rule("usually", "allow", otherwise=True, runners=["agent"]),
            rule("money", "review", otherwise=True, tools=["pay.*"], team="finance"),
            rule("doubtful", "allow", otherwise=True, tools=["odd"], when="args.missing"),
            rule("small", "allow", tools=["pay.small"]),
            rule("broken", "allow", tools=["pay.broken"], when="args.missing"),
            rule("watched", "allow", tools=["pay.watched"], observe=True),
        ],
    )
    levels = {"ping": "allow", "pay.big": "review", "pay.small": "allow", "pay.broken": "review"}
    levels |= {"pay.watched": "review", "odd": "deny"}
    assert {tool: acme.agent.ask(tool).level for tool in levels} == levels
    assert acme.other.ask("ping").level == "deny"
    assert acme.ana.approve(acme.agent.ask("pay.big")).problem == (403, "forbidden")


def test_the_model_is_told_the_message_of_each_rule_that_denies(acme):
    acme.apply(
        rules=[
            rule("a", "deny", message="Use {the} ticket queue"),
            rule("b", "deny", when="args.missing", message="Say why!"),
            rule("c", "deny", observe=True, message="Not yet."),
        ]
    )
    message = acme.agent.ask().message
    assert "Use {the} ticket queue. Say why!" in message
    assert "Not yet" not in message


def test_an_observed_rule_changes_nothing_and_says_what_it_would_have_done(acme, tool):
    waiting = acme.agent.ask("refund")
    acme.apply(
        rules=[
            rule("open", "allow", tools=["lookup"]),
            rule("stricter", "deny", tools=["lookup"], observe=True),
            rule("looser", "allow", tools=["ping"], observe=True),
            rule("same", "review", tools=["refund"], team="finance", quorum=2, observe=True),
        ]
    )
    asked = [acme.agent.ask(name) for name in ("lookup", "ping", "refund")]
    assert [(each.level, each.would_be, each.would_be_rules) for each in asked] == [
        ("allow", "deny", ["stricter"]),
        ("review", "allow", ["looser"]),
        ("review", None, None),
    ]
    assert acme.events(asked[0])[0]["data"]["would_be"] == "deny"
    assert acme.agent.execute(asked[0], tool).status == "succeeded"
    assert acme.ana.approve(waiting).status == "approved"


def test_an_edit_is_marked_by_what_it_now_asks_for(acme):
    large = rule("large", "deny", when="args.amount > 100", observe=True)
    acme.apply(rules=[rule("refunds", "review", editable=True), large])
    edited = acme.bo.edit(acme.agent.ask("refund", {"amount": 5}), {"amount": 500})
    assert (edited.status, edited.would_be) == ("pending", "deny")
    assert acme.bo.edit(edited, {"amount": 6}).would_be is None


def test_an_observed_runner_is_spared_the_rules_and_nothing_else(acme, clock):
    schema = {"name": "ping", "schema": {"required": ["host"]}}
    looser = rule("looser", "allow", tools=["refund"], observe=True)
    applied = acme.apply(runners=[PILOT], rules=[*RULES, looser], tools=[schema])
    assert any("Runner agent is observed" in each for each in applied.warnings)

    asked = [acme.agent.ask(name) for name in ("refund", "wire", "lookup", "ping", "unlisted")]
    assert [(each.status, each.level, each.would_be) for each in asked] == [
        ("approved", "allow", "review"),
        ("approved", "allow", "deny"),
        ("approved", "notify", None),
        ("denied", "deny", None),
        ("denied", "deny", None),
    ]
    acme.agent.claim(asked[1])
    clock.advance(3600)
    repeat = acme.agent.ask("wire")
    assert (repeat.status, repeat.would_be) == ("pending", "deny")
    assert acme.bo.approve(repeat).status == "approved"
    assert acme.agent.claim(repeat).status == "running"


def test_observing_releases_no_waiting_request_and_spares_no_call_once_it_is_over(acme, tool):
    waiting = acme.agent.ask("refund", {"n": 0})
    acme.apply(runners=[PILOT])
    assert acme.agent.claim(waiting).problem == (409, "not_claimable")
    first, second = (acme.agent.ask("wire", {"n": n}) for n in (1, 2))

    acme.apply(rules=RULES)
    assert acme.agent.execute(first, tool).status == "succeeded"

    acme.apply(runners=[ENFORCED], rules=[])
    assert acme.agent.execute(second, tool).approval["status"] == "stale"
    assert acme.bo.approve(waiting).status == "approved"
    assert tool.calls == [{"n": 1}]


def test_examples_assert_teams_and_test_the_rules_of_an_observed_runner_too(acme):
    example = {"tool": "wire", "runner": "agent", "level": "review", "at": "2030-01-07T22:00:00Z"}
    rules = [rule("a", "review", team="finance"), rule("b", "review", team="legal")]
    acme.apply(runners=[PILOT], rules=rules, examples=[example | {"teams": ["legal", "finance"]}])
    for wrong, problem in [
        ({"teams": ["finance"]}, "expects review by finance, but gets review by finance, legal"),
        ({"teams": []}, "expects review by no team"),
        ({"teams": ["finance"], "level": "allow"}, "Nobody is asked"),
        ({"at": "2030-01-07 22:00"}, "with its zone"),
    ]:
        with pytest.raises(FileError, match=problem):
            acme.apply(examples=[example | wrong])
