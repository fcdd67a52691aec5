import pytest

from approvals import sweeps
from approvals.actions import standing
from approvals.models import ApprovalRequest, ContentBlob
from secondkey_client import Client
from tests.support.portal import Visitor

DAY = 86_400
RULE = {"name": "all", "level": "review", "editable": True, "standing": True, "review_seconds": 30 * DAY}


def finished(acme, tool, run=None, **options):
    request = acme.agent.submit(run or acme.agent.open_run(), **options)
    acme.bo.approve(request)
    return acme.agent.execute(request, tool)


def test_nothing_is_erased_by_default_or_before_its_time(acme, tool, clock):
    request = finished(acme, tool)
    clock.advance(3650 * DAY)
    sweeps.run_pass()
    acme.apply(retention_days=3651)
    sweeps.run_pass()
    assert acme.agent.read(request).result == {"execution": 1}
    assert not ContentBlob.objects.filter(ciphertext=None).exists()


def test_every_version_of_a_finished_call_is_erased_on_the_record_in_its_own_workspace(acme, globex, tool, clock):
    acme.apply(retention_days=7, rules=[RULE])
    run = acme.agent.open_run(title="Refund Dana")
    request = acme.agent.submit(run, prompt="Please refund it.")
    acme.bo.approve(acme.bo.edit(acme.bo.edit(request, {"amount": 2}), {"amount": 3}))
    acme.agent.execute(request, tool)
    globex.gil.deny(globex.agent.ask())
    clock.advance(7 * DAY)
    sweeps.run_pass()
    sweeps.run_pass()

    kept = ContentBlob.objects.exclude(ciphertext=None)
    assert set(kept.values_list("workspace_id", flat=True)) == {globex.workspace.id}
    assert acme.event_names(request).count("content.erased") == 1
    assert acme.agent.get(f"/runs/{run.id}").title is None
    seen = acme.bo.read(request)
    assert (seen.http, seen.erased, seen.preview) == (200, True, None)
    assert acme.bo.get("/approvals").results == [seen]
    assert acme.bo.edit(seen, {"amount": 4}).problem == (409, "not_pending")
    bo = Visitor(acme, "bo")
    assert "retention period" in bo.get(request.url).raise_for_status().text
    assert [bo.get(path).status_code for path in ("/history/", "/history/?q=x", f"/runs/{run.id}/")] == [200] * 3


def test_a_replay_says_that_the_result_was_erased_and_does_not_run_the_call_again(acme, tool, clock):
    acme.apply(retention_days=1, default="allow")

    def script():
        with Client(acme.url, acme.agent.token).run("invoice") as run:
            return run.call(tool, {"amount": 1}, call_id="one")

    assert script().result == {"execution": 1}
    clock.advance(DAY)
    sweeps.run_pass()
    replay = script()
    assert (replay.status, replay.result, replay.result_omitted, replay.replayed) == ("succeeded", None, True, True)
    assert "erased" in replay.message
    assert len(tool.calls) == 1


def test_open_and_unknown_calls_and_the_source_of_a_live_standing_approval_are_never_erased(acme, tool, clock):
    acme.apply(retention_days=1, rules=[RULE], standing_seconds=30 * DAY)
    pending, approved, unknown, source = (acme.agent.ask(name) for name in "abcd")
    acme.bo.approve(approved)
    acme.bo.approve(unknown)
    acme.agent.claim(unknown)
    acme.agent.receipt(unknown, "unknown")
    standing.make(
        ApprovalRequest.objects.get(pk=source.id), by=acme.member("bo"), digest=source.digest, seconds=9 * DAY
    )
    acme.agent.execute(source, tool)
    clock.advance(5 * DAY)
    sweeps.run_pass()
    assert not ContentBlob.objects.filter(ciphertext=None).exists()

    acme.bo.act(unknown, "reconcile", outcome="failed", note="Checked.")
    clock.advance(5 * DAY)
    sweeps.run_pass()
    assert [acme.agent.read(each).erased for each in (pending, approved, unknown, source)] == [False, False, True, True]


@pytest.mark.parametrize(("outcome", "status"), [("succeeded", 200), ("failed", 409)])
def test_a_receipt_that_comes_after_the_erasure_leaves_no_content_behind(acme, clock, outcome, status):
    acme.apply(retention_days=1, default="allow")
    request = acme.agent.ask(claim_id="claim")
    clock.advance(300)
    acme.bo.act(request, "reconcile", outcome="succeeded", note="Checked.")
    clock.advance(DAY)
    sweeps.run_pass()
    assert acme.agent.receipt(request, outcome, result="private").http == status
    assert not ContentBlob.objects.exclude(ciphertext=None).exists()


def test_the_keys_that_a_schemas_refusal_quotes_are_masked_and_then_erased(acme, clock):
    schema = {"properties": {"password": {"type": "string"}}, "additionalProperties": False}
    acme.apply(retention_days=1, tools=[{"name": "refund", "schema": schema}])
    secret = "ghp_" + "Planted4Secret" * 3
    request = acme.agent.ask(arguments={"dana": 1})
    assert "dana" in request.message
    assert "⟦masked" in acme.agent.ask(arguments={secret: 1}).message
    assert secret not in str(list(ApprovalRequest.objects.values()))
    assert "password: the value is not of type" in acme.agent.ask(arguments={"password": 1}).message
    clock.advance(DAY)
    sweeps.run_pass()
    assert "dana" not in str([*ApprovalRequest.objects.values(), acme.events()])
    assert "did not fit the tool's schema" in acme.agent.read(request).message
