import re

import pytest

from approvals.queries import insights
from tests.support.portal import Visitor

RULES = [
    {"name": "lookups", "tools": ["lookup"], "level": "allow"},
    {"name": "refunds", "tools": ["refund"], "level": "review", "editable": True},
    {"name": "mail", "tools": ["mail"], "level": "review"},
]


def table(visitor, path="/insights/"):
    rows = re.findall(r'<th scope="row"[^>]*>(.*?)</th>(.*?)</tr>', visitor.get(path).text, re.DOTALL)
    return {name: [re.sub("<[^>]*>", "", cell).strip() for cell in cells.split("</td>")[:-1]] for name, cells in rows}


def test_volume_waits_and_rates_are_given_by_tool_and_by_rule(acme, globex, clock):
    acme.apply(rules=RULES)
    refunds = [acme.agent.ask("refund", {"n": n}) for n in range(5)]
    clock.advance(180)
    for request in refunds[:3]:
        acme.bo.approve(request)
    acme.bo.deny(refunds[3])
    for n, outcome in enumerate(["succeeded", "succeeded", "failed", "unknown"]):
        acme.agent.receipt(acme.agent.ask("lookup", {"n": n}, claim_id="claim"), outcome)
    acme.agent.ask("unruled")
    globex.agent.ask("foreign")
    clock.advance(500)  # with the sweeps stopped: the fifth refund has expired, and no row says so yet

    found = table(Visitor(acme, "vi"))
    assert found["refund"] == found["refunds"] == ["5", "5", "3 min", "75%", "20%", "\N{EN DASH}"]
    assert found["lookup"] == found["lookups"] == ["4", "0", *["\N{EN DASH}"] * 3, "25%"]
    assert found["unruled"] == found[insights.DEFAULT]
    assert "foreign" not in found


@pytest.mark.once
def test_a_rule_that_people_always_approve_is_pointed_out_until_one_does_not(acme):
    acme.apply(rules=RULES)
    vi = Visitor(acme, "vi")

    def candidates():
        return re.findall(r"People always approve (\w+)", vi.get("/insights/").text)

    for n in range(insights.ENOUGH_TO_JUDGE):
        assert n not in (1, insights.ENOUGH_TO_JUDGE - 1) or candidates() == []
        acme.bo.approve(acme.agent.ask("mail", {"n": n}))
        acme.bo.approve(acme.agent.ask("refund", {"n": n}))
    assert candidates() == ["mail", "refunds"]
    acme.bo.deny(acme.agent.ask("mail"))
    acme.bo.approve(acme.bo.edit(acme.agent.ask("refund"), {"amount": 1}))
    assert candidates() == []


def test_the_period_and_the_bound_are_kept_and_stated(acme, clock, monkeypatch):
    acme.agent.ask("old")
    clock.advance(8 * 86_400)
    acme.agent.ask("new")
    vi = Visitor(acme, "vi")
    assert ("old" in table(vi, "/insights/?days=7"), "old" in table(vi)) == (False, True)
    assert vi.get("/insights/?days=all").status_code == 400
    monkeypatch.setattr(insights, "MOST_CALLS", 1)
    assert "only the latest 1 calls" in vi.get("/insights/").text


@pytest.mark.once
@pytest.mark.parametrize(("minutes", "words"), [(179, "2 h 59 min"), (2.9, "3 min"), (71 * 60, "2 d 23 h")])
def test_the_median_is_not_rounded_down(acme, clock, minutes, words):
    acme.apply(rules=[{"name": "slow", "tools": ["refund"], "level": "review", "review_seconds": 7 * 86_400}])
    call = acme.agent.ask()
    clock.advance(minutes * 60)
    acme.bo.approve(call)
    viewer = Visitor(acme, "vi")
    assert table(viewer)["refund"][2] == words
    assert f"On the slowest day, {words}<" in viewer.get("/insights/").text


@pytest.mark.once
def test_stopping_an_allowed_call_is_a_decision_but_no_review(acme):
    acme.apply(rules=RULES)
    assert acme.bo.deny(acme.agent.ask("lookup")).status == "denied"
    assert table(Visitor(acme, "vi"))["lookup"][:4] == ["1", "0", "\N{EN DASH}", "0%"]
