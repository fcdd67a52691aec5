"""A running call that goes on with the answer to its tool's question."""

import json
from functools import partial

from tests.support.gate import approved, at_once, running
from tests.support.personal import KEYS, agent_of, members_with


def go_on(acme, request, question=1, answer_digest="yes", claim_id="claim", **more):
    return acme.agent.act(
        request, "continue", claim_id=claim_id, question=question, answer_digest=answer_digest, **more
    )


def test_each_question_takes_one_answer_from_the_holder_and_is_audited_once(acme):
    request = running(acme)
    for _ in range(2):
        continued = go_on(acme, request, answer_digest="pin-1234", kinds=["elicitation"])
        assert (continued.status, continued.grant) == ("running", None)
    assert go_on(acme, request, answer_digest="no", kinds=["elicitation"]).problem == (409, "call_conflict")
    assert go_on(acme, request, 2, claim_id="rival").problem == (409, "not_claimable")
    assert go_on(acme, request, 2, attempt=2).problem == (409, "stale_attempt")
    for field, value in [("question", 0), ("question", 101), ("question", "2"), ("kinds", ["roots"]), ("kinds", "a")]:
        assert go_on(acme, request, **{field: value}).field.startswith(field)
    assert go_on(acme, request, 2).status == "running"

    events = [each["data"] for each in acme.events(request) if each["event"] == "call.continued"]
    assert [(each["question"], each["kinds"]) for each in events] == [(1, ["elicitation"]), (2, [])]
    assert "pin-1234" not in json.dumps(events)


def test_a_call_that_is_not_running_with_authority_does_not_go_on(acme, clock):
    waiting, finished, cancelled = approved(acme), running(acme), running(acme)
    acme.agent.receipt(finished, "succeeded")
    acme.agent.act(cancelled, "cancel")
    for request in (waiting, finished, cancelled):
        assert go_on(acme, request).problem == (409, "not_claimable")
    overdue = running(acme)
    clock.advance(241)
    assert go_on(acme, overdue).problem == (409, "not_claimable")
    denied = running(acme)
    acme.apply(rules=[{"name": "no", "tools": ["refund"], "level": "deny"}])
    assert go_on(acme, denied).problem == (409, "not_claimable")
    assert "call.continued" not in [each["event"] for each in acme.events()]


def test_a_claimed_call_goes_on_under_a_pause_but_not_after_its_person_or_approver_has_left(acme):
    acme.apply(**KEYS)
    dees = agent_of(acme, "dee")
    own, wire = dees.claim(acme.dee.approve(dees.ask())), running(acme, None, "wire")
    for_dee = partial(dees.act, own, "continue", claim_id="claim", answer_digest="yes")
    assert acme.bo.post("/pauses", reason="Checking.").http == 201
    assert (for_dee(question=1).status, go_on(acme, wire).status) == ("running", "running")

    acme.apply(**KEYS | {"members": members_with("dee", teams=[])})
    assert (for_dee(question=2).http, go_on(acme, wire, 2).status) == (401, "running")
    acme.apply(**KEYS | {"members": members_with("bo", teams=[])})
    assert go_on(acme, wire, 3).problem == (409, "not_claimable")
    assert acme.event_names().count("call.continued") == 3


def test_of_answers_that_race_for_one_question_only_one_is_taken(acme):
    request = running(acme)
    replies = at_once(*(partial(go_on, acme, request, answer_digest=f"answer-{each}") for each in range(4)))
    assert sorted(each.http for each in replies) == [200, 409, 409, 409]
    assert acme.event_names(request).count("call.continued") == 1
