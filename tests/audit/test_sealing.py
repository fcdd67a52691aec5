import threading
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from unittest.mock import Mock
from uuid import uuid4

import pytest
from django.db import IntegrityError, connection, transaction
from django.test.utils import CaptureQueriesContext

from approvals import sweeps
from audit import leaves, merkle, proofs, sealing, seals, signing
from audit.models import Checkpoint, Event, Seal, Unsealed
from tests.support.audit import head_of, naive_path, naive_root, without_triggers, write
from tests.support.gate import at_once


@pytest.fixture
def log(db):
    """A workspace's id, which is all that the audit log knows of one."""
    return uuid4()


def head(log):
    return head_of(sealing.latest(log).note)


def test_a_pass_seals_each_workspace_into_its_own_tree_and_signs_only_what_is_new(log, monkeypatch):
    monkeypatch.setattr(sealing, "BATCH", 4)
    monkeypatch.setattr(sealing, "BUDGET_SECONDS", 60)
    monkeypatch.setattr(leaves, "PAGE", 3)
    written = {log: [], uuid4(): []}
    for count, padding in ((1, 0), (9, 0), (2, 10_000), (4, 0)):
        for workspace, so_far in written.items():
            so_far += write(workspace, count, padding="x" * padding)
        sweeps.run_pass()
        for workspace, so_far in written.items():
            assert head(workspace) == (len(so_far), naive_root(so_far))
    assert list(leaves.sealed(log, 16)) == list(leaves.of(Event.objects.filter(workspace_id=log))) == written[log]
    before = Checkpoint.objects.count()
    sweeps.run_pass()
    sealing.checkpoint(log)
    assert (Checkpoint.objects.count(), Event.objects.count(), Unsealed.objects.count()) == (before, 32, 0)


def test_every_event_has_its_proof_however_the_log_falls_into_seals(log):
    written, tree = write(log, 5), merkle.Frontier()
    for event in Event.objects.order_by("pk"):  # as the last release sealed them
        index, hashes = tree.size, b"".join(tree.append(event.leaf))
        Seal.objects.create(event=event, workspace_id=log, index=index, count=1, hashes=hashes)
    Checkpoint.objects.create(workspace_id=log, size=5, note=signing.sign(log, 5, tree.root), at=event.at)
    Unsealed.objects.all().delete()
    for count in (1, 70, 3, 2, 21):
        written += write(log, count)
        write(uuid4())
    _, proven = proofs.prove(log, list(Event.objects.filter(workspace_id=log).order_by("pk")))
    assert [(each.index, each.proof) for each in proven] == [(n, naive_path(n, written)) for n in range(102)]
    assert Seal.objects.count() == 5 + 8
    for after, size in [(0, 102), (4, 7), (31, 33), (40, 41), (75, 99)]:
        assert list(leaves.sealed(log, size, after)) == written[after:size]
    assert seals.indexes(log, Event.objects.exclude(workspace_id=log).values_list("pk", flat=True)) == {}


def test_the_last_release_cannot_store_a_seal_as_it_would_misread_packed_events(log):
    as_released = """
        INSERT INTO audit_seal (event_id, workspace_id, "index", hashes) SELECT position, workspace_id, 0, leaf
        FROM audit_event
    """
    write(log)
    with pytest.raises(IntegrityError, match="count"), transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(as_released)


def test_an_empty_log_has_a_checkpoint(log):
    assert head_of(sealing.checkpoint(log).note) == (0, naive_root([]))


def test_sealing_reads_no_more_of_a_long_log_than_of_a_short_one(log):
    def queries_to_seal_one():
        write(log)
        with CaptureQueriesContext(connection) as queries:
            sealing.sweep()
        return len(queries)

    write(log, 3)
    sealing.checkpoint(log)
    short = queries_to_seal_one()
    write(log, 1100)
    sealing.checkpoint(log)
    with without_triggers():  # all but the right edge of the tree
        Event.objects.all().delete()
        Seal.objects.filter(index__lt=1000).delete()
    assert (queries_to_seal_one(), head(log)[0]) == (short, 1105)


def test_storing_events_is_one_insert_and_a_rollback_queues_nothing(log):
    with transaction.atomic(), CaptureQueriesContext(connection) as queries:
        write(log, 3)
        transaction.set_rollback(True)
    insert, *rest = (each["sql"] for each in queries if "SAVEPOINT" not in each["sql"])
    assert insert.startswith('INSERT INTO "audit_event"')
    assert rest == []
    assert not Unsealed.objects.exists()


def test_rival_sealers_and_writers_make_one_history(log, monkeypatch, caplog):
    monkeypatch.setattr(sealing, "BATCH", 7)
    write(log, 60)
    writers = [lambda: [write(log, 2) for _ in range(10)]] * 2
    at_once(*writers, sealing.sweep, sealing.sweep, *[lambda: sealing.checkpoint(log)] * 3)
    assert sealing.checkpoint(log).size == 100
    sealed = list(leaves.sealed(log, 100))
    assert sorted(sealed) == sorted(each.leaf for each in Event.objects.all())
    for checkpoint in Checkpoint.objects.all():
        assert head_of(checkpoint.note) == (checkpoint.size, naive_root(sealed[: checkpoint.size]))
    assert caplog.records == []


@pytest.mark.postgresql
def test_an_event_that_commits_late_is_sealed_after_those_that_overtook_it(log):
    written, release = threading.Event(), threading.Event()

    def slow():
        with transaction.atomic():
            leaf = write(log)
            written.set()
            assert release.wait(30)
        return leaf

    with ThreadPoolExecutor() as threads:
        holding = threads.submit(at_once, slow)
        assert written.wait(30)
        early = write(log, 2)
        sweeps.run_pass()
        assert head(log) == (2, naive_root(early))
        release.set()
        [late] = holding.result()
    sweeps.run_pass()
    assert head(log) == (3, naive_root(early + late))


@pytest.mark.postgresql
def test_a_sealer_that_hangs_holds_up_no_request_no_pass_and_no_other_workspace(acme, log, monkeypatch):
    store, stuck, release = sealing.store_seals, threading.Event(), threading.Event()

    def hang(workspace_id, *batch):
        store(workspace_id, *batch)
        if workspace_id != log:
            stuck.set()
            assert release.wait(30)

    monkeypatch.setattr(sealing, "store_seals", hang)
    monkeypatch.setattr(sealing, "BUDGET_SECONDS", 60)
    with ThreadPoolExecutor() as threads:
        hanging = threads.submit(at_once, lambda: sealing.checkpoint(acme.workspace.id))
        assert stuck.wait(30)
        assert acme.bo.approve(acme.agent.ask()).status == "approved"
        write(log)
        sweeps.run_pass()
        assert (head(log)[0], sealing.latest(acme.workspace.id)) == (1, None)
        release.set()
        hanging.result()


def test_sealing_and_the_other_sweeps_survive_each_others_failure(log, monkeypatch, caplog):
    def fail(*_):
        raise RuntimeError("broken")

    write(log)
    with monkeypatch.context() as patch:
        patch.setattr(sealing, "store_seals", fail)
        assert set(sweeps.run_pass()) == {sweep.name for sweep in sweeps.SWEEPS}
    assert ("Sealing failed" in caplog.text, sealing.latest(log)) == (True, None)
    monkeypatch.setattr(sweeps, "run_sweep", fail)
    with pytest.raises(RuntimeError):
        sweeps.run_pass()
    assert head(log)[0] == 1


def test_a_backlog_is_left_for_the_next_pass_when_the_time_is_up(log, monkeypatch):
    monkeypatch.setattr(sealing, "BATCH", 2)
    # Only this module's clock: the server's threads use `time` too.
    spent_by_seals = Mock(monotonic=lambda: Seal.objects.count() * sealing.BUDGET_SECONDS / 2)
    monkeypatch.setattr(sealing, "time", spent_by_seals)
    quiet = uuid4()
    write(log, 20)
    write(quiet, 2)
    sealing.sweep()
    assert (head(log)[0], head(quiet)[0]) == (2, 2)


def test_seals_and_checkpoints_cannot_be_changed_or_deleted(log):
    write(log)
    sealing.checkpoint(log)
    for model in (Seal, Checkpoint):
        for change in (model.objects.all().delete, lambda model=model: model.objects.update(workspace_id=uuid4())):
            with pytest.raises(IntegrityError, match="refused by"):
                change()


def test_an_event_deleted_before_it_was_sealed_is_reported_and_blocks_no_other(log, monkeypatch, caplog):
    monkeypatch.setattr(sealing, "BATCH", 2)
    write(log, 2)
    with without_triggers():
        Event.objects.all().delete()
    kept = write(log)
    assert head_of(sealing.checkpoint(log).note) == (1, naive_root(kept))
    assert "2 audit events were deleted" in caplog.text


def test_the_migration_queues_the_events_from_before_it(log):
    older = write(log, 3)
    Unsealed.objects.all().delete()
    with connection.cursor() as cursor:
        cursor.execute(import_module("audit.migrations.0002_sealing").Migration.operations[-1].sql)
    assert head_of(sealing.checkpoint(log).note) == (3, naive_root(older))
