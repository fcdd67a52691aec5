"""Pauses, through the API."""

import pytest

from approvals import sweeps
from approvals.models import ApprovalRequest, ContentBlob
from audit import sentences
from tests.support.gate import approved, rule, running, statuses
from tests.support.workspace import MEMBERS, RUNNERS

PAUSED = (423, "paused")


def pause(api, reason="The ledger is wrong.", **scope):
    made = api.post("/pauses", reason=reason, **scope)
    assert made.http == 201, made
    return made


def lift(api, made):
    return api.post(f"/pauses/{made['id']}/lift")


def test_a_paused_submission_and_claim_store_nothing_and_work_once_it_is_lifted(acme, tool):
    acme.apply(rules=[rule("reads", "allow", ["lookup"])])
    run = acme.agent.open_run()
    waiting = approved(acme, run)
    made = pause(acme.bo)
    stored = lambda: (acme.events(), ApprovalRequest.objects.count(), ContentBlob.objects.count())  # noqa: E731
    before = stored()
    refused = [
        acme.agent.submit(run, "lookup", call_id="one", claim_id="claim"),
        acme.agent.post(f"/runs/{run.id}/check", tool="lookup", arguments={}),
        acme.agent.execute(waiting, tool),
        acme.agent.claim(waiting, preconditions={"changed": "yes"}),
    ]
    for reply in refused:
        assert reply.problem == PAUSED
        assert ("bo@example.com" in reply.detail, reply.detail.endswith("The ledger is wrong.")) == (True, True)
    assert (stored(), tool.calls) == (before, [])

    assert lift(acme.bo, made).lifted_at
    assert acme.agent.submit(run, "lookup", call_id="one", claim_id="claim").grant
    assert (acme.agent.execute(waiting, tool).status, len(tool.calls)) == ("succeeded", 1)


def test_reads_decisions_receipts_replays_a_repeated_claim_and_deadlines_go_on(acme, clock):
    run = acme.agent.open_run()
    started = running(acme, run, "wire", call_id="started")
    to_approve, to_deny, to_expire = (acme.agent.ask(arguments={"n": n}) for n in range(3))
    pause(acme.ad)
    sweeps.run_pass()
    assert acme.agent.claim(started).grant["arguments"] == started.grant["arguments"]
    assert acme.agent.submit(run, "wire", call_id="started", claim_id="claim").grant
    assert acme.agent.claim(started, "rival").problem == (409, "not_claimable")
    assert acme.agent.receipt(started, result=7).status == "succeeded"
    assert acme.agent.submit(run, "wire", call_id="started").result == 7
    assert [acme.bo.approve(to_approve).status, acme.bo.deny(to_deny).status] == ["approved", "denied"]
    assert (acme.agent.open_run().http, statuses(acme.agent, to_expire)) == (201, ["pending"])
    clock.advance(661)
    assert acme.agent.claim(to_approve).problem == (409, "not_claimable")
    assert statuses(acme.agent, to_approve, to_expire) == ["expired", "expired"]


def test_a_pause_covers_its_runner_and_tools_alone_even_if_the_runner_is_observed(acme, globex):
    acme.apply(runners=[RUNNERS[0], RUNNERS[1] | {"observe": True}])
    callers = {"agent": acme.agent, "other": acme.other, "foreign": globex.agent}
    runs = {name: api.open_run() for name, api in callers.items()}
    calls = [(name, tool) for name in callers for tool in ("crm.export", "refund")]
    for scope, expected in [
        ({}, calls[:4]),
        ({"runner": "other"}, calls[2:4]),
        ({"tool": "crm.*"}, [calls[0], calls[2]]),
        ({"tool": "refund", "runner": "agent"}, [calls[1]]),
    ]:
        made = pause(acme.bo, **scope)
        assert [(name, tool) for name, tool in calls if callers[name].submit(runs[name], tool).http != 201] == expected
        lift(acme.bo, made)


def test_pauses_survive_apply_overlap_and_are_lifted_by_their_maker_or_an_admin_on_the_record(acme):
    first, second = pause(acme.bo, tool="refund"), pause(acme.cy, "Mine too.", runner="agent")
    assert pause(acme.bo, tool="refund") == first
    acme.apply(default="allow", members=[each for each in MEMBERS if each["email"] != "cy@example.com"])
    assert acme.vi.get("/pauses").results == [first, second]
    assert (second.by, second.runner, second.tool, second.lifted_at) == ("cy@example.com", "agent", None, None)
    assert lift(acme.bo, second).problem == (403, "forbidden")
    assert lift(acme.bo, first) == lift(acme.ad, first)
    assert acme.agent.ask().detail.endswith("Mine too.")
    assert lift(acme.ad, second).http == 200
    assert (acme.agent.ask().status, acme.vi.get("/pauses").results) == ("approved", [])
    assert [sentences.sentence(each) for each in acme.events() if each["event"].startswith("pause.")] == [
        "bo@example.com paused calls to refund: “The ledger is wrong.”",
        "cy@example.com paused all calls by the runner agent: “Mine too.”",
        "bo@example.com lifted the pause of calls to refund.",
        "ad@example.com lifted the pause of all calls by the runner agent.",
    ]


@pytest.mark.once
def test_a_mistake_names_its_field_and_pauses_nothing(acme):
    mistakes = {"reason": [None, "", " \n", 5], "runner": ["", "agnet", "a\0"], "tool": ["", "crm export", "é", ["a"]]}
    for field, values in mistakes.items():
        for value in values:
            reply = acme.bo.post("/pauses", **{"reason": "Why.", field: value})
            assert (reply.problem, reply.field) == ((400, "invalid_request"), field), value
    assert acme.bo.get("/pauses").results == []


def test_a_reason_of_any_length_or_content_still_pauses(acme):
    assert pause(acme.bo, "a\0b" + "x" * 9000).reason.startswith("a\ufffdb")
    assert acme.agent.ask().problem == PAUSED
