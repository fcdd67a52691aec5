"""Exports of the whole log, through the API and `secondkey-client verify`."""

import base64
import json

import pytest
from django.db import connection
from django.db.models import Value

from approvals import sweeps
from audit import leaves, merkle, sealing, seals
from audit.models import Checkpoint, Event, Seal, Unsealed
from core import keys
from secondkey.models import KeyRecord
from tests.support.audit import body, export, fetch, head_of, naive_root, without_triggers, write
from tests.support.portal import Visitor


@pytest.fixture
def kept(acme, tool):
    """An export that the auditor keeps elsewhere, of a log with one reviewed call."""
    acme.agent.execute(acme.bo.approve(acme.agent.ask()), tool)
    return export(acme.au)


def alter_the_vote():
    vote = Event.objects.filter(name="vote.cast")
    vote.update(body=Value(vote.get().leaf.replace(b"bo@", b"cy@")))


def test_an_export_is_the_leaves_of_its_checkpoint_and_a_later_one_only_grew(acme, globex, kept, verify):
    lines = kept["file"].splitlines()
    assert [json.loads(line) for line in lines] == acme.events()[:-1]
    assert head_of(kept["checkpoint"]) == (len(lines), naive_root(lines))
    assert body(acme.au, "events.jsonl") == kept["file"]
    assert body(acme.au, "events.jsonl", size=2).splitlines() == lines[:2]
    assert body(acme.au, "events.jsonl", size=0) == b""
    assert f"Verified {len(lines)} events" in verify(**kept).stdout
    done = verify(**export(acme.au), earlier=kept["checkpoint"])
    assert (done.returncode, f"from {len(lines)} events to {len(lines) + 4}" in done.stdout) == (0, True)
    assert "by no key that you gave" in verify(**kept | {"key": body(globex.gil, "key")}).stderr
    both = kept | {"key": kept["key"] + body(globex.gil, "key")}
    assert "another log" in verify(**both, earlier=body(globex.gil, "checkpoint")).stderr


def test_an_altered_row_fails_against_a_checkpoint_kept_elsewhere(acme, kept, refusal):
    with without_triggers():
        alter_the_vote()
    assert "was changed, added, removed or moved" in refusal(**export(acme.au), earlier=kept["checkpoint"])


@pytest.mark.parametrize("leaf", ["replace(leaf, 'bo@', 'cy@')", "'no event'"])
def test_a_row_altered_by_hand_in_sql_is_reported_and_breaks_no_page(acme, kept, refusal, leaf):
    vote = Event.objects.get(name="vote.cast")
    if connection.vendor == "postgresql":
        leaf = f"convert_to({leaf.replace('leaf', 'convert_from(leaf, $$UTF8$$)')}, 'UTF8')"
    with without_triggers(), connection.cursor() as cursor:
        cursor.execute(f"UPDATE audit_event SET leaf = {leaf} WHERE name = 'vote.cast'")
    assert "changed" in refusal(**export(acme.au), earlier=kept["checkpoint"])
    assert b"approval.succeeded" in body(acme.au, "events.csv")
    assert fetch(acme.au, f"evidence/{vote.approval_id}").status_code == 503
    assert Visitor(acme, "au").get("/audit/").status_code == 200
    assert Visitor(acme, "ad").get("/admin/audit/event/").status_code == 200


@pytest.mark.once
def test_a_dropped_tail_fails_against_a_checkpoint_kept_elsewhere(acme, kept, verify, refusal):
    acme.bo.deny(acme.agent.ask())
    later, size = export(acme.au), head_of(kept["checkpoint"])[0]
    with without_triggers():
        Event.objects.exclude(pk__in=seals.positions(acme.workspace.id, 0, size)).delete()
        Seal.objects.filter(index__gte=size).delete()
        Checkpoint.objects.filter(size__gt=size).delete()
        Unsealed.objects.all().delete()
    now = export(acme.au)
    assert verify(**now).returncode == 0
    assert "History shrank" in refusal(**now, earlier=later["checkpoint"])
    assert "Events are missing" in refusal(**now | {"checkpoint": later["checkpoint"]})
    write(acme.workspace.id, 20)
    assert "History was rewritten" in refusal(**export(acme.au), earlier=later["checkpoint"])


@pytest.mark.once
def test_a_log_rebuilt_and_signed_anew_fails_against_a_checkpoint_kept_elsewhere(acme, kept, verify, refusal):
    with without_triggers():
        alter_the_vote()
        for model in (Seal, Checkpoint, Unsealed):
            model.objects.all().delete()
        Unsealed.objects.bulk_create(Unsealed(event=e, workspace_id=e.workspace_id) for e in Event.objects.all())
    rebuilt = export(acme.au)
    assert verify(**rebuilt).returncode == 0
    assert "History was rewritten" in refusal(**rebuilt, earlier=kept["checkpoint"])


def test_the_server_signs_nothing_on_top_of_a_tree_that_was_rewritten(acme, globex, kept, caplog):
    tree = merkle.Frontier()
    with without_triggers():
        alter_the_vote()
        sealed = seals.positions(acme.workspace.id, 0, sealing.latest(acme.workspace.id).size)
        Seal.objects.filter(workspace_id=acme.workspace.id).delete()
        Seal.objects.bulk_create(seals.grow(acme.workspace.id, tree, leaves.at(sealed)))
        old, new = (base64.b64encode(root).decode() for root in (head_of(kept["checkpoint"])[1], tree.root))
        Checkpoint.objects.update(note=kept["checkpoint"].decode().replace(old, new))
    sweeps.run_pass()
    sweeps.run_pass()
    assert caplog.text.count("does not match its last signed checkpoint") == 1
    assert fetch(acme.au, "checkpoint").json()["code"] == "unavailable"
    assert sealing.latest(acme.workspace.id).size == tree.size
    assert sealing.latest(globex.workspace.id).size > 0


def test_old_checkpoints_and_old_keys_still_verify_after_the_signing_key_changes(acme, kept, verify, monkeypatch):
    before = body(acme.au, "checkpoint")
    ring = keys.ring
    newer = (keys.Key(bytes(range(32))), *ring(keys.Kind.SIGNING))
    monkeypatch.setattr(keys, "ring", lambda kind: newer if kind is keys.Kind.SIGNING else ring(kind))
    now = export(acme.au)
    assert head_of(now["checkpoint"]) == head_of(before)
    assert body(acme.au, "keys") == now["key"] + kept["key"]
    assert verify(**now).returncode == 0
    assert "give the key of that time too" in verify(**now, earlier=kept["checkpoint"]).stderr
    for key in (kept["key"], body(acme.au, "keys")):
        assert verify(**now | {"key": key}, earlier=kept["checkpoint"]).returncode == 0


@pytest.fixture
def signing_key_put_back():
    """The suite's tests share one installation."""
    kind = keys.Kind.SIGNING
    ring = keys.ring(kind)
    yield
    keys.write(kind.file, ring)
    keys.forget()
    KeyRecord.objects.filter(kind=kind.label).exclude(key_id__in=[key.id for key in ring]).delete()


@pytest.mark.once
def test_the_log_still_verifies_after_an_erasure_and_a_rotation_of_the_signing_key(
    acme, kept, verify, clock, secondkey, signing_key_put_back
):
    acme.apply(retention_days=1)
    clock.advance(86_400)
    sweeps.run_pass()
    erased = export(acme.au)
    assert b"content.erased" in erased["file"]
    assert verify(**erased, earlier=kept["checkpoint"]).returncode == 0

    assert secondkey("keys", "rotate", "signing").returncode == 0
    now = export(acme.au)
    assert (now["key"] != kept["key"], b"key.added" in now["file"]) == (True, True)
    assert verify(**now).returncode == 0
    for key in (kept["key"], body(acme.au, "keys")):
        assert verify(**now | {"key": key}, earlier=kept["checkpoint"]).returncode == 0


@pytest.mark.once
def test_any_change_to_the_events_fails_and_says_what_it_was(kept, refusal):
    log, lines = kept["file"], kept["file"].splitlines(keepends=True)
    for changed, words in [
        (log.replace(b'"approve"', b'"deny"'), f"lines 1 to {len(lines)} was changed"),
        (b"".join([lines[1], lines[0], *lines[2:]]), "moved"),
        (b"".join(lines[:-1]), "Events are missing"),
        (b"", "Events are missing"),
        (log + lines[-1], "nothing vouches for the rest"),
        (log[:-9], f"line {len(lines)}: this is not a whole event"),
        (log + b"\n", "it is empty"),
        (log.replace(b"\n", b"\r\n"), "CRLF"),
        (b"\xef\xbb\xbf" + log, "byte order mark"),
        (log.decode().encode("utf-16"), "UTF-16"),
    ]:
        assert words in refusal(**kept | {"file": changed})


@pytest.mark.once
def test_a_key_and_a_checkpoint_work_as_editors_save_them_and_fail_when_changed(kept, verify, refusal):
    for name in ("key", "checkpoint"):
        text = kept[name].decode()
        for saved in (text.replace("\n", "\r\n"), text.rstrip(), f"\n{text}\n", text.replace("\n", " \n")):
            for encoding in ("utf-8", "utf-8-sig", "utf-16"):
                assert verify(**kept | {name: saved.encode(encoding)}).returncode == 0
    note, size = kept["checkpoint"], head_of(kept["checkpoint"])[0]
    for name, changed, words in [
        ("checkpoint", note.replace(b"\n%d\n" % size, b"\n1\n"), "signature is wrong"),
        ("checkpoint", note.decode().encode("cp1252"), "not UTF-8"),
        ("checkpoint", note.split(b"\n\n")[0], "is not a checkpoint"),
        ("checkpoint", note.replace("—".encode(), b"-"), "signature line is damaged"),
        ("key", note, "not a verifier key"),
        ("key", kept["key"][:-5], "not a whole Ed25519 key"),
        ("key", b"x" + kept["key"], "does not match its id"),
        ("key", b"", "holds no key"),
    ]:
        assert words in refusal(**kept | {name: changed})
    assert "give --checkpoint too" in refusal(file=kept["file"], key=kept["key"])
