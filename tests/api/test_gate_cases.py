"""Faults that people have met in other approval systems."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from approvals import sweeps
from approvals.actions.decide import decide
from approvals.models import ApprovalRequest
from approvals.rules import access
from approvals.states import Decision
from core.errors import DomainError
from tests.support.gate import approved, at_once, on_run, rule, running, statuses
from tests.support.ports import eventually


def test_replaying_two_submissions_gives_the_stored_receipt_and_runs_each_once(acme, tool):
    run = acme.agent.open_run()
    submit_a = partial(acme.agent.submit, run, arguments={"order": "a"}, call_id="a")
    submit_b = partial(acme.agent.submit, run, arguments={"order": "b"}, call_id="b")
    acme.agent.execute(acme.bo.approve(submit_a()), tool)
    acme.bo.approve(submit_b())
    a, b = submit_a(), submit_b()
    assert (a.status, a.result, b.status) == ("succeeded", {"execution": 1}, "approved")
    for request in (a, b, a, b):
        acme.agent.execute(request, tool)
    assert tool.calls == [{"order": "a"}, {"order": "b"}]


def deny_directly(request, member):
    try:
        return decide(ApprovalRequest.objects.get(pk=request.id), Decision.DENY, by=member).status
    except DomainError as error:
        return error.code, error.request.status


def test_approval_and_denial_at_once_through_different_doors_deny(acme, tool):
    bo, cy = acme.bo, acme.member("cy")
    for _ in range(5):
        request = acme.agent.ask()
        approval, denial = at_once(partial(bo.approve, request), partial(deny_directly, request, cy))
        assert denial == "denied"
        if "approval.approved" in acme.event_names(request):
            assert (approval.http, approval.status) == (200, "approved")
        else:
            assert (approval.problem, approval.approval["status"]) == ((409, "not_pending"), "denied")
        assert acme.agent.execute(request, tool).approval["status"] == "denied"
    assert tool.calls == []


def test_a_denial_after_the_claim_is_told_that_the_call_is_running(acme):
    assert deny_directly(running(acme), acme.member("cy")) == ("not_pending", "running")


def test_edited_arguments_never_run_on_an_approval_of_the_earlier_ones(acme, tool):
    acme.apply(rules=[rule(editable=True)])
    edited_first, approved_first = acme.agent.ask(), acme.agent.ask()
    acme.cy.edit(edited_first, {"amount": 9000})
    assert acme.bo.approve(edited_first).problem == (409, "digest_mismatch")
    acme.bo.approve(approved_first)
    assert acme.cy.edit(approved_first, {"amount": 9000}).problem == (409, "not_pending")
    acme.agent.execute(edited_first, tool)
    acme.agent.execute(approved_first, tool)
    assert tool.calls == [{"amount": 120}]


def test_of_two_waiting_deletes_only_the_approved_one_runs(acme, tool):
    run = acme.agent.open_run()
    a, b = (acme.agent.submit(run, "delete", {"path": path}) for path in "ab")
    acme.bo.deny(b)
    acme.bo.approve(a)
    assert acme.agent.execute(b, tool).problem == (409, "not_claimable")
    acme.agent.execute(a, tool)
    assert tool.calls == [{"path": "a"}]


def test_an_approved_call_id_cannot_carry_other_arguments(acme, tool):
    run = acme.agent.open_run()
    request = approved(acme, run, "refund", {"amount": 10}, call_id="x")
    swapped = acme.agent.submit(run, "refund", {"amount": 1000}, call_id="x", claim_id="claim")
    assert (swapped.problem, swapped.approval["grant"]) == ((409, "call_conflict"), None)
    assert acme.event_names(request)[-1] == "call.conflict"
    acme.agent.execute(request, tool)
    assert tool.calls == [{"amount": 10}]


def test_a_runner_that_died_between_effect_and_receipt_gets_no_second_release(acme, tool, clock):
    tool(**running(acme, acme.agent.open_run("job"), call_id="x").grant["arguments"])
    for wait, status in ((0, "running"), (241, "unknown")):
        clock.advance(wait)
        again = acme.agent.submit(acme.agent.open_run("job"), call_id="x", claim_id="new")
        assert (again.status, again.grant) == (status, None)
        assert acme.agent.execute(again, tool).problem == (409, "not_claimable")
    assert len(tool.calls) == 1


def test_a_retry_of_an_unknown_call_under_a_new_id_is_reviewed_though_policy_allows(acme, tool, clock):
    acme.apply(default="allow")
    first = running(acme)
    tool(**first.grant["arguments"])
    clock.advance(241)
    retry = acme.agent.ask(claim_id="new")
    assert (retry.status, retry.level, retry.grant) == ("pending", "review", None)
    assert acme.bo.read(retry).repeats == first.id
    acme.agent.execute(retry, tool)
    assert len(tool.calls) == 1


def test_nothing_leads_from_a_denial_to_an_effect(acme, tool):
    acme.apply(rules=[rule(editable=True)])
    run = acme.agent.open_run()
    request = acme.agent.submit(run, call_id="x")
    acme.bo.deny(request)
    assert acme.agent.execute(request, tool).problem == (409, "not_claimable")
    assert acme.cy.edit(request, {"amount": 1}).problem == (409, "not_pending")
    assert acme.cy.approve(request).problem == acme.bo.approve(request).problem == (409, "not_pending")
    assert acme.agent.submit(run, call_id="x", claim_id="c").status == "denied"
    on_run(acme.agent, run, "restart", attempt=2)
    again = acme.agent.submit(run, call_id="x", claim_id="c", attempt=2)
    assert (again.id, again.status, again.grant) == (request.id, "denied", None)
    assert acme.agent.execute(request, tool, attempt=2).problem == (409, "not_claimable")
    assert tool.calls == []


def test_ten_repeats_of_a_denied_call_ask_nobody_and_give_the_same_reason(acme, tool):
    run = acme.agent.open_run()
    denied = acme.bo.deny(acme.agent.submit(run), "Wrong customer.")
    for _ in range(10):
        repeat = acme.agent.submit(run)
        assert (repeat.http, repeat.code, repeat.message) == (201, "approval_denied", denied.message)
        assert (repeat.decision["by"], repeat.decision["reason"]) == ([], "Wrong customer.")
        acme.agent.execute(repeat, tool)
    assert (acme.bo.pending(), tool.calls) == ([], [])


def test_a_late_approval_finds_the_request_expired_and_blames_nobody(acme, tool, clock):
    request = acme.agent.ask()
    clock.advance(601)
    late = acme.bo.approve(request)
    assert late.problem == (409, "not_pending")
    assert (late.approval["code"], late.approval["decision"]) == ("approval_expired", None)
    assert [(event["event"], event["actor"]["type"]) for event in acme.events(request)] == [
        ("approval.requested", "runner"),
        ("approval.expired", "system"),
    ]
    acme.agent.execute(request, tool)
    assert tool.calls == []


@pytest.mark.parametrize("beside_another", [False, True])
def test_a_read_that_the_sweep_overtakes_still_finds_the_request_expired(acme, clock, monkeypatch, beside_another):
    run, find = acme.agent.open_run(), access.request_for
    request = acme.agent.submit(run)
    clock.advance(300)
    if beside_another:
        acme.agent.submit(run, arguments={"order": "b"})
    clock.advance(301)
    monkeypatch.setattr(access, "request_for", lambda *arguments: (find(*arguments), sweeps.run_pass())[0])
    assert acme.agent.read(request).status == "expired"


def test_no_setting_approves_on_a_time_out(acme):
    run = acme.agent.open_run()
    for asked in (acme.agent.open_run(on_timeout="approve"), acme.agent.submit(run, on_timeout="approve")):
        assert (asked.problem, asked.field) == ((400, "invalid_request"), "on_timeout")
    assert acme.agent.open_run(on_deny="approve").http == 400
    with pytest.raises(Exception, match="on_timeout"):
        acme.apply(rules=[rule(on_timeout="approve")])
    assert not acme.workspace.rules.exists()


def test_cancelling_a_run_clears_the_inbox_and_wakes_its_waiters(acme, tool, application):
    run = acme.agent.open_run()
    requests = [acme.agent.submit(run), acme.agent.submit(run)]
    with ThreadPoolExecutor() as threads:
        waits = [threads.submit(acme.agent.read, request, wait=60) for request in requests]
        eventually(lambda: sum(bool(waiter.seen) for waiter in application.hub.waiters()) == 2)
        on_run(acme.bo, run, "end", status="cancelled")
        assert [wait.result(30).code for wait in waits] == ["approval_cancelled"] * 2
    assert acme.bo.approve(requests[0]).problem == (409, "not_pending")
    acme.agent.execute(requests[0], tool)
    assert (statuses(acme.bo, *requests), acme.bo.pending(), tool.calls) == (["cancelled"] * 2, [], [])


@pytest.mark.once
def test_an_allowlist_that_is_empty_or_matches_nothing_allows_nothing(acme, tool):
    for listed in ({}, {"tools": []}, {"tools": ["Refund", "refun", "refund.*", "ref.nd"]}):
        acme.apply(default="allow", runners=[{"name": "agent", **listed}, {"name": "other", "tools": ["*"]}])
        narrowed = acme.other.open_run(tools=listed.get("tools", []))
        for runner, run in ((acme.agent, acme.agent.open_run(tools=["*"])), (acme.other, narrowed)):
            request = runner.submit(run, claim_id="c")
            assert (request.http, request.code, request.grant) == (201, "tool_not_allowed", None)
            runner.execute(request, tool)
    assert tool.calls == []


@pytest.mark.parametrize("level", ["review", "deny"])
@pytest.mark.once
def test_an_amount_that_a_rule_cannot_compare_is_never_allowed(acme, tool, level):
    acme.apply(default="allow", rules=[rule(level=level, when="args.amount > 100")])
    for arguments in ({}, {"amount": None}, {"amount": "500"}, {"amount": [500]}, {"amount": 10**30}):
        request = acme.agent.ask("refund", arguments)
        assert request.level == level, arguments
        acme.agent.execute(request, tool)
    twice = b'{"call_id": "x", "tool": "refund", "arguments": {"amount": 500, "amount": 5}}'
    refused = acme.agent.request("POST", f"/runs/{acme.agent.open_run().id}/approvals", content=twice)
    assert (refused.http, refused.field) == (400, "arguments.amount")
    acme.agent.execute(acme.agent.ask("refund", {"amount": 100}), tool)
    assert tool.calls == [{"amount": 100}]


def test_arguments_that_break_the_schema_reach_no_reviewer(acme, tool):
    schema = {"type": "object", "required": ["to"], "properties": {"to": {"type": "string", "minLength": 1}}}
    acme.apply(tools=[{"name": "send_email", "schema": schema}])
    request = acme.agent.ask("send_email", {"to": ""})
    assert (request.http, request.status, request.code) == (201, "denied", "invalid_arguments")
    acme.agent.execute(request, tool)
    assert (acme.bo.pending(), tool.calls) == ([], [])


def test_a_failed_tool_is_never_shown_as_a_success(acme, tool):
    request = running(acme)
    acme.agent.receipt(request, "failed", result={"error": "card declined"})
    for shown in (acme.agent.read(request), acme.bo.read(request), acme.bo.get("/approvals").results[0]):
        assert (shown["status"], shown["code"]) == ("failed", "tool_execution_failed")
        assert "succe" not in shown["message"]
    assert acme.bo.get("/approvals", status="succeeded").results == []
    assert acme.event_names(request)[-2:] == ["approval.running", "approval.failed"]
    acme.agent.execute(request, tool)
    assert tool.calls == []


def test_odd_call_ids_and_numbers_come_back_exactly(acme, tool):
    run = acme.agent.open_run()
    values = {"z": 2**53 + 1, "one": 1.0, "tiny": 1e-7, "wide": -(10**40), "zero": -0.0, "nul": "a\0b", "a": True}
    for call_id in ("a/b", "100%", "%2F", " a b ", "a b"):
        request = approved(acme, run, "refund", values, call_id=call_id)
        tool(**acme.agent.claim(request).grant["arguments"])
        acme.agent.receipt(request, result=values)
        replay = acme.agent.submit(run, "refund", values, call_id=call_id)
        assert (replay.call_id, json.dumps(replay.result)) == (call_id, json.dumps(values))
    assert json.dumps(tool.calls) == json.dumps([values] * 5)
