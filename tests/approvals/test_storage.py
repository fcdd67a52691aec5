"""What the database refuses, what happens when it fails, and what it never holds."""

import logging
from unittest import mock

import pytest
from django.db import DatabaseError, IntegrityError, InterfaceError, InternalError, OperationalError, connection
from django.db.models import F

from approvals import sweeps
from approvals.models import ApprovalRequest, ContentBlob, EffectReceipt, OutboxEntry, ResumeCommand
from audit.models import Event, SharedText
from core import keys, statements
from tests.support.gate import approved, damage, on_run, rule, running, stored

# Without a mask, one blob holds both a call and its preview.
OWN_PREVIEW = {"prompt": "password=hunter2"}
UNAVAILABLE = (503, "unavailable")


def dump():
    """Every row of every table. Using a token notes the time, which is no change of state."""
    rows = {}
    with connection.cursor() as cursor:
        for table in set(connection.introspection.table_names()) - {"workspaces_token"}:
            cursor.execute(f'SELECT * FROM "{table}"')
            rows[table] = sorted(
                repr([bytes(cell) if isinstance(cell, memoryview) else cell for cell in row])
                for row in cursor.fetchall()
            )
    return rows


def refused(write, *arguments, **fields):
    try:
        write(*arguments, **fields)
    except IntegrityError:
        return True
    return False


def test_the_record_cannot_be_changed_or_deleted(acme):
    acme.agent.receipt(running(acme), result=1)
    before = dump()
    assert refused(Event.objects.update, body=b"{}")
    assert refused(SharedText.objects.update, text="")
    assert refused(Event.objects.update, actor_name="somebody")
    assert refused(EffectReceipt.objects.update, outcome="failed")
    with connection.cursor() as cursor:
        for model in (Event, SharedText, ContentBlob, EffectReceipt, ApprovalRequest):
            with pytest.raises(IntegrityError, match="refused by"):
                cursor.execute(f"DELETE FROM {model._meta.db_table}")
            if connection.vendor == "postgresql":
                assert refused(cursor.execute, f"TRUNCATE {model._meta.db_table} CASCADE")
    assert dump() == before


def test_a_frozen_call_and_its_state_cannot_be_rewritten(acme):
    def row(request):
        return ApprovalRequest.objects.filter(pk=request.id)

    pending, ready, claimed = row(acme.agent.ask(**OWN_PREVIEW)), row(approved(acme, **OWN_PREVIEW)), row(running(acme))
    for fields in ({"tool": "wipe"}, {"call_id": "x"}, {"digest": "x"}, {"content": F("preview")}):
        assert refused(pending.update, **fields), fields
    assert refused(pending.update, status="approved")
    assert refused(ready.update, content=F("preview"), version=2)
    assert refused(ready.update, status="pending", decision="", decided_at=None, content=F("preview"), version=2)
    assert refused(ready.update, status="running")
    assert refused(claimed.update, claim_hash="another")
    assert refused(claimed.update, status="approved", claim_hash=None, claimed_at=None, finish_by=None)


def test_a_blob_can_only_be_encrypted_anew_or_erased(acme, clock, monkeypatch):
    request, erased = approved(acme), approved(acme)
    blob = ApprovalRequest.objects.get(pk=request.id).content
    row = ContentBlob.objects.filter(pk=blob.pk)
    for fields in ({"ciphertext": b"x"}, {"key_id": "x"}, {"digest": "x"}, {"size": 1}, {"ciphertext": None}):
        assert refused(row.update, **fields), fields

    ring = keys.ring
    rotated = (keys.Key(b"n" * 32), *ring(keys.Kind.ENCRYPTION))
    monkeypatch.setattr(keys, "ring", lambda kind, **_: rotated if kind is keys.Kind.ENCRYPTION else ring(kind))
    blob.reencrypt()
    assert row.get().key_id == rotated[0].id
    assert acme.agent.claim(request).grant["arguments"] == {"amount": 120}

    row = ContentBlob.objects.filter(pk=ApprovalRequest.objects.get(pk=erased.id).content_id)
    row.update(ciphertext=None, erased_at=clock.now())
    assert refused(row.update, ciphertext=b"x", key_id="x", erased_at=None)
    assert acme.agent.claim(erased).problem == UNAVAILABLE


def test_a_damaged_call_gives_503_and_changes_nothing(acme):
    acme.apply(rules=[rule(editable=True)])
    pending, ready, done = acme.agent.ask(), approved(acme), acme.agent.receipt(running(acme), result=1)
    damage(pending)
    damage(ready)
    damage(done, "result")
    before = dump()
    replies = [acme.bo.approve(pending), acme.bo.edit(pending, {}), acme.agent.claim(ready), acme.agent.read(done)]
    assert [reply.problem for reply in replies] == [UNAVAILABLE] * 4
    assert [row.get("unreadable") for row in acme.agent.get("/approvals").results] == [True, None, None]
    assert dump() == before


def test_a_damaged_preview_stops_an_approval_and_never_hides_a_change_behind_a_503(acme):
    denied, cancelled = acme.agent.ask(**OWN_PREVIEW), acme.agent.ask(**OWN_PREVIEW)
    unknown = acme.agent.receipt(running(acme, **OWN_PREVIEW), "unknown")
    for request in (denied, cancelled, unknown):
        damage(request, "preview")
    assert (acme.bo.approve(denied).problem, stored(denied)) == (UNAVAILABLE, ["pending"])
    replies = [
        acme.bo.deny(denied),
        acme.bo.act(cancelled, "cancel"),
        acme.bo.act(unknown, "reconcile", outcome="failed", note="Checked."),
    ]
    assert [(reply.http, reply.status) for reply in replies] == [(200, "denied"), (200, "cancelled"), (200, "failed")]


def test_a_store_that_cannot_be_read_gives_503_and_does_not_make_a_request_stale(acme):
    pending, ready = acme.agent.ask(), approved(acme)
    # SQLite reports a corrupt file as a bare DatabaseError; PostgreSQL, that or a read-only standby as InternalError.
    for error in (OperationalError, InterfaceError, InternalError, DatabaseError):
        with mock.patch.object(ContentBlob, "read", side_effect=error):
            assert acme.bo.approve(pending).problem == acme.agent.claim(ready).problem == UNAVAILABLE, error
    assert stored(pending, ready) == ["pending", "approved"]


def test_another_calls_content_cannot_be_swapped_in(acme):
    request, other = acme.agent.ask(), ApprovalRequest.objects.get(pk=acme.agent.ask("refund", {"amount": 9}).id)
    ApprovalRequest.objects.filter(pk=request.id).update(content=other.content, version=2)
    assert acme.bo.approve(request).problem == UNAVAILABLE


@pytest.mark.parametrize("failing", [Event, OutboxEntry, ResumeCommand])
def test_a_change_commits_with_its_event_outbox_row_and_resume_or_not_at_all(acme, monkeypatch, failing):
    acme.apply(rules=[rule(editable=True)], channels=[{"name": "mail", "kind": "email"}])
    run = acme.agent.open_run(resumable=True)
    pending, ready, claimed = acme.agent.submit(run), approved(acme, run), running(acme, run)
    changes = [
        lambda: acme.bo.approve(pending),
        lambda: acme.bo.deny(pending),
        lambda: acme.bo.act(pending, "cancel"),
        lambda: on_run(acme.agent, run, "end", status="failed"),
        lambda: on_run(acme.agent, run, "restart", attempt=2),
    ]
    if failing is not ResumeCommand:
        changes += [
            lambda: acme.agent.submit(run),
            lambda: acme.bo.edit(pending, {}),
            lambda: acme.agent.claim(ready),
            lambda: acme.agent.receipt(claimed, result=1),
        ]
    if failing is Event:
        changes.append(acme.agent.open_run)
    before, insert = dump(), statements.insert

    def insert_or_fail(rows, **options):
        rows = list(rows)
        if any(isinstance(row, failing) for row in rows):
            raise OperationalError("disk full")
        insert(rows, **options)

    with monkeypatch.context() as patch:
        patch.setattr(statements, "insert", insert_or_fail)
        assert [change().problem for change in changes] == [UNAVAILABLE] * len(changes)
    assert dump() == before
    assert acme.bo.approve(pending).status == "approved"
    assert OutboxEntry.objects.filter(event__approval_id=pending.id, event__name="approval.approved").count() == 1


def test_a_planted_secret_is_in_no_table_and_no_log_line(acme, caplog):
    caplog.set_level(logging.DEBUG)
    secret = "planted-7f3a9c"
    conditions = ["int(args.a) > 1", "args[args.a] == 1", "args.a.matches(args.a + '(')", "timestamp(args.a) > args.b"]
    rules = [rule(f"r{n}", when=when, editable=True) for n, when in enumerate([*conditions, "true"])]
    schemas = [{"enum": [1]}, {"type": "integer"}, {"pattern": "^x"}, {"const": 1}, {"anyOf": [{"maxLength": 1}]}]
    tools = [{"name": f"t{n}", "schema": {"properties": {"a": schema}}} for n, schema in enumerate(schemas)]
    acme.apply(rules=rules, tools=tools, channels=[{"name": "mail", "kind": "email"}])
    run, holding = acme.agent.open_run(), {"a": secret}
    for each in tools:
        assert acme.agent.submit(run, each["name"], holding).code == "invalid_arguments"
    context = {"scope": holding, "preconditions": holding, "prompt": secret, "reason": secret}
    acme.agent.submit(run, changes=[{"path": secret, "before": secret, "after": secret}])
    request = acme.agent.submit(run, "refund", holding, call_id="x", **context)
    acme.agent.submit(run, "refund", {"b": secret}, call_id="x")
    acme.bo.approve(acme.bo.edit(request, {**holding, secret: 1}))
    assert secret in acme.agent.claim(request, secret, preconditions=holding).grant["arguments"]
    assert acme.agent.receipt(request, claim_id=secret, result=secret).result == secret
    acme.agent.receipt(request, claim_id=secret, result=[secret])
    sweeps.run_pass()
    everything = str(dump()) + str(list(acme.workspace.tokens.values())) + caplog.text
    assert request.digest in everything
    assert [each for each in (secret, acme.agent.token, acme.bo.token) if each in everything] == []
