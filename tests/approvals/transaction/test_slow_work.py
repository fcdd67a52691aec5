"""No condition runs under a lock, and nothing there reads, parses, masks, hashes or encrypts a large call."""

import pytest
from django.db import connection

from approvals import previews, sweeps
from approvals.actions import standing
from approvals.actions.decide import decide
from approvals.memory import judging
from approvals.models import ApprovalRequest, ContentBlob
from approvals.states import Decision
from approvals.transaction import prepared_queries
from core import crypto, strict_json
from core.errors import Forbidden
from tests.support.gate import rule
from workspaces import changes
from workspaces.policy import conditions, patterns, snapshot

TEXT = "word " * 10_000
CALL = {"text": TEXT, "amount": 5}
CHANGES = [{"path": "a.txt", "after": TEXT}]


def rules(limit=1):
    return [
        rule("ask", "review", ["pay"], when=f"args.amount > {limit}", editable=True, standing=True),
        rule("night", "deny", ["*"], when="args.amount > 1000 && now.getHours() < 6"),
        rule("cap", "deny", ["count"], over={"per": ["args.text"], "max": 1}),
        rule("rest", "allow", ["count", "look"], when="args.text != ''"),
    ]


@pytest.fixture
def acme_keys():
    return {"rules": rules()}


class Work:
    """What slow work was done, and which of it in a transaction."""

    def __init__(self):
        self.all, self.locked = [], []

    def note(self, name):
        self.all.append(name)
        if connection.in_atomic_block:
            self.locked.append(name)


@pytest.fixture
def work(acme, monkeypatch):
    seen = Work()

    def watch(owner, name, is_slow=lambda result, *arguments: True):
        real = getattr(owner, name)

        def watched(*arguments, **named):
            result = real(*arguments, **named)
            if is_slow(result, *arguments):
                seen.note(name)
            return result

        monkeypatch.setattr(owner, name, watched)

    watch(conditions, "value")
    watch(previews, "preview")
    watch(snapshot, "_load")
    watch(crypto, "digest", lambda _, purpose, data: len(data) >= len(TEXT))
    watch(strict_json, "canonical", lambda text, _: len(text) >= len(TEXT))
    watch(ContentBlob, "read_bytes", lambda plain, _: len(plain) >= len(TEXT))
    assert len(TEXT) > prepared_queries.SMALL_BLOB_BYTES
    yield seen
    assert seen.locked == []


def test_a_large_calls_whole_life_leaves_only_writes_under_the_lock(acme, work):
    agent, run, limits = acme.agent, acme.agent.open_run(), iter([2, 1] * 5)

    def change_policy():
        acme.apply(rules=rules(next(limits)))

    request = agent.submit(run, "pay", CALL, call_id="one", prompt="Pay.")
    assert agent.submit(run, "pay", CALL, call_id="one").id == request.id
    assert agent.post(f"/runs/{run.id}/check", tool="pay", arguments=CALL, call_id="one").http == 200
    change_policy()
    assert acme.bo.act(request, "extend", expires_at="2100-01-01T00:00:00Z").http == 400
    edited = acme.bo.edit(request, CALL | {"amount": 6})
    change_policy()
    stored = ApprovalRequest.objects.get(pk=request.id)
    assert decide(stored, Decision.APPROVE, by=acme.member("bo"), digest=edited.digest, in_chat=True).decision
    change_policy()
    grant = agent.claim(request).grant
    assert grant["arguments"] == CALL | {"amount": 6}
    again = agent.submit(run, "pay", CALL, call_id="one", claim_id="claim").grant
    assert again["idempotency_key"] == grant["idempotency_key"]
    assert agent.act(request, "continue", claim_id="claim", question=1, answer_digest="a").status == "running"
    assert agent.receipt(request, result=TEXT).result == TEXT
    assert acme.bo.deny(agent.submit(run, "pay", CALL, changes=CHANGES)).status == "denied"
    through_a_gateway = {"scope": {"upstream": "a"}, "preconditions": {"upstream_settings": "b"}, "call_id": None}
    assert agent.submit(run, "look", CALL, claim_id="own", **through_a_gateway).status == "running"
    assert [agent.submit(run, "count", CALL | {"amount": n}).status for n in (1, 2)] == ["approved", "denied"]
    assert {"value", "preview", "digest", "canonical", "read_bytes"} <= set(work.all)


def test_standing_approvals_and_the_sweeps_judge_large_calls_outside_the_lock(acme, work):
    run = acme.agent.open_run()
    first = acme.agent.submit(run, "pay", CALL, changes=CHANGES)
    waiting = [acme.agent.submit(run, "pay", CALL | {"amount": n}) for n in range(6, 40)]
    made = standing.make(
        ApprovalRequest.objects.get(pk=first.id), by=acme.member("bo"), digest=first.digest, seconds=60
    )
    covered = [acme.agent.ask("pay", CALL, changes=[CHANGES[0] | {"before": before}]) for before in "ab"]
    acme.apply(rules=[*rules(), rule("most", "deny", ["*"], when="args.amount == 39")])
    sweeps.run_pass()
    assert [acme.agent.read(each).status for each in waiting[-2:]] == ["pending", "stale"]
    assert acme.agent.claim(covered[0]).status == "running"
    acme.apply(rules=rules())
    standing.settle(acme.workspace.id)
    standing.revoke(made, by=acme.member("bo"))
    assert acme.agent.read(covered[1]).status == "stale"


def test_a_revision_that_changes_no_rule_has_no_waiting_call_judged_again(acme, work):
    request = acme.agent.ask("pay", CALL)
    work.all.clear()
    changes.new_revision(acme.workspace.id)
    assert sweeps.run_pass()["authority"] == 1
    assert acme.bo.approve(request).status == "approved"
    assert ("_load" in work.all, "value" in work.all) == (True, False)


def test_a_call_is_judged_again_outside_the_lock_if_policy_changes_just_before_it(acme, work, monkeypatch):
    prepare = judging.prepare

    def prepare_then_change(*arguments):
        judged = prepare(*arguments)
        acme.apply(rules=[rule("no", "deny", ["*"], when="args.amount == 5")])
        return judged

    monkeypatch.setattr(judging, "prepare", prepare_then_change)
    assert acme.agent.ask("look", CALL).status == "denied"


def test_a_rule_that_is_saved_while_a_large_call_is_read_still_stops_its_approval(acme, monkeypatch):
    request, read = acme.agent.ask("pay", CALL), ContentBlob.read
    stored = ApprovalRequest.objects.get(pk=request.id)

    def read_then_change(blob):
        acme.apply(rules=[rule("ask", "review", ["pay"], portal_only=True)])
        return read(blob)

    monkeypatch.setattr(ContentBlob, "read", read_then_change)
    with pytest.raises(Forbidden, match="only in the portal"):
        decide(stored, Decision.APPROVE, by=acme.member("bo"), digest=request.digest, in_chat=True)


def test_a_runs_many_patterns_are_matched_outside_the_lock(acme, monkeypatch):
    costly, matches, locked = "*" * 100 + "x", patterns.matches, []

    def watched(pattern, name):
        locked.extend([connection.in_atomic_block] if pattern == costly else [])
        return matches(pattern, name)

    monkeypatch.setattr(patterns, "matches", watched)
    run = acme.agent.open_run(tools=[*[costly] * 20, "pay"])
    assert acme.agent.submit(run, "look", {"text": "a", "amount": 5}).status == "denied"
    request = acme.agent.submit(run, "pay", {"amount": 5})
    acme.bo.approve(request)
    assert acme.agent.claim(request).status == "running"
    assert set(locked) == {False}


def test_the_sweep_rechecks_many_tools_of_a_run_with_many_patterns(acme):
    run = acme.agent.open_run(tools=["*" * 100] * 20)
    waiting = [acme.agent.submit(run, f"tool{n}", {"amount": 5}) for n in range(40)]
    acme.apply(rules=[rule("none", "deny", ["*"])])
    sweeps.run_pass()
    assert {ApprovalRequest.objects.get(pk=each.id).status for each in waiting} == {"stale"}
