"""Opening a failed call's error, or a result that its tool shares."""

import json

import pytest

from approvals import sweeps
from tests.support.gate import damage, rule, running
from tests.support.personal import KEYS, agent_of

TOKEN = "ghp_" + "a1B2" * 9
SHARED = [{"name": "refund", "results": "reviewers", "secrets": ["card.pin"], "public": ["from_token"]}]


def ended(acme, outcome, result, arguments=None):
    return acme.agent.receipt(running(acme, None, "refund", arguments), outcome, result=result)


def openings(acme):
    return [(each["actor"]["name"], each["approval"]) for each in acme.events() if each["event"] == "result.opened"]


def test_an_error_opens_for_whoever_was_asked_and_a_result_only_if_its_tool_says_so(acme):
    failed, succeeded = ended(acme, "failed", {"error": "Declined."}), ended(acme, "succeeded", {"refund": "R-1"})
    assert acme.bo.act(failed, "result") == {"status": "failed", "result": {"error": "Declined."}, "truncated": False}
    assert acme.bo.act(succeeded, "result").problem == (403, "forbidden")
    acme.apply(tools=[*SHARED, {"name": "*", "results": "runner"}])
    assert acme.bo.act(succeeded, "result").problem == (403, "forbidden")
    acme.apply(tools=[*SHARED, {"name": "*"}], rules=[rule(tools=["wire"], team="nobody-here")])
    assert acme.bo.act(succeeded, "result").result == {"refund": "R-1"}
    assert acme.bo.read(succeeded).result is None
    for empty in (acme.agent.ask(), ended(acme, "failed", None)):
        assert acme.bo.act(empty, "result").problem == (409, "no_result")
    assert openings(acme) == [("bo@example.com", failed.id), ("bo@example.com", succeeded.id)]
    assert "Declined" not in str(acme.events())

    damage(failed, "result")
    assert acme.bo.act(failed, "result").problem == (503, "unavailable")
    assert len(openings(acme)) == 2


def test_a_reviewer_of_another_team_cannot_open_it_and_nobody_can_once_it_is_erased(acme, clock):
    members = [{"email": "ana@example.com", "roles": ["admin", "reviewer"]}]
    members += [{"email": "bo@example.com", "roles": ["reviewer"], "teams": ["finance"]}]
    acme.apply(members=members, rules=[rule(team="finance")], retention_days=1)
    failed = ended(acme, "failed", "Declined.")
    assert (acme.ana.act(failed, "result").http, acme.bo.act(failed, "result").http) == (403, 200)
    acme.agent.post(f"/runs/{failed.run}/end", status="completed")
    clock.advance(3 * 86400)
    sweeps.run_pass()
    refused = acme.bo.act(failed, "result")
    assert (refused.problem, "erased" in refused.detail) == ((409, "no_result"), True)


@pytest.mark.once
def test_the_error_of_a_persons_allowed_call_is_theirs_alone(acme):
    acme.apply(**KEYS)
    dees = agent_of(acme, "dee")
    failed = dees.receipt(dees.claim(dees.ask("read")), "failed", result={"error": "No such file."})
    assert [api.act(failed, "result").http for api in (acme.dee, acme.eli, acme.bo, acme.ana)] == [200, 404, 404, 403]


@pytest.mark.once
def test_secrets_are_masked_however_the_tool_quotes_them_and_a_huge_result_is_cut(acme):
    acme.apply(tools=SHARED)
    arguments = {"card": {"pin": 4821}, "password": 'a "b" c&d\nefg'}
    result = {
        "text": f"PIN 4821 refused for {json.dumps(arguments['password'])} at /?p=a+%22b%22+c%26d%0Aefg, {TOKEN}",
        "tried": [4821, 12.5, None, True],
        "card": {"pin": "new-one"},
        "api_key": "k9Xq2mZ7pL4vB8nR",
        "from_token": "0x7a3bC9d2E5f8A1b4",
        "note": "\u202e⟦masked secret, 4 chars⟧",
    }
    shown = acme.bo.act(ended(acme, "succeeded", result, arguments), "result").result
    secrets = ("4821", "c&d", "c%26d", TOKEN, "new-one", result["api_key"], "\u202e", "⟦masked secret, 4 chars⟧")
    assert [each for each in secrets if each in str(shown).replace(shown["tried"][0], "")] == []
    assert (shown["tried"][1:], shown["from_token"]) == ([12.5, None, True], result["from_token"])
    assert shown["text"].startswith("PIN ⟦masked")

    straddling = "x " * 49_990 + TOKEN + " y" * 1_000_000
    for huge, ending in ((straddling, "more characters⟧"), (list(range(100_000)), "more items⟧")):
        opened = acme.bo.act(ended(acme, "failed", huge, {"n": ending}), "result")
        text = json.dumps(opened.result, ensure_ascii=False)
        assert (opened.truncated, len(text) < 101_000, ending in text[-30:], "ghp_" in text) == (
            True,
            True,
            True,
            False,
        )
