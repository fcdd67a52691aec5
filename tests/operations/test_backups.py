"""The source is the suite's own server, on the database of this pass. Each target is a separate installation."""

import gzip
import io
import json
import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from unittest import mock

import psycopg
import pytest
from django.apps import apps
from django.conf import settings
from django.db import connection

from approvals.actions import standing
from approvals.models import ApprovalRequest
from audit import sealing
from core.errors import SetupError
from secondkey.operations import archive, doctor, restoring, tables
from secondkey.operations.models import require_in_service
from tests.support import audit, store, stored
from tests.support.api import Api
from tests.support.furnished import furnish
from tests.support.gate import rule
from tests.support.passkeys import Signer
from tests.support.portal import Visitor
from tests.support.ports import free_port


def scene(acme, tool):
    """A run with a call in each state, by call id."""
    run, agent = acme.agent.open_run("job"), acme.agent
    calls = {
        name: agent.submit(run, "refund", {"n": name}, call_id=name)
        for name in ("done", "running", "approved", "pending")
    }
    for name in ("done", "running", "approved"):
        acme.bo.approve(calls[name])
    agent.execute(calls["done"], tool)
    agent.claim(calls["running"])
    return run, calls


def statuses(api, calls):
    return [api.read(each).status for each in calls.values()]


def give_keys(installation):
    (data := installation.folder / "data").mkdir(exist_ok=True)
    for key in settings.DATA_DIR.glob("*.key"):
        (data / key.name).write_bytes(key.read_bytes())
    return data


def test_a_backup_restores_with_its_keys_and_releases_nothing_again(acme, tool, elsewhere, request, tmp_path):
    acme.apply(rules=[rule("few", "deny", over={"max": 4})])
    run, calls = scene(acme, tool)
    kept = audit.export(acme.au)
    acme.agent.open_run("unsealed")
    own = {name: value for name, value in os.environ.items() if name.startswith("SECONDKEY_")}
    elsewhere(**own).run("backup", file := tmp_path / "backup")
    assert file.stat().st_mode & 0o777 == 0o600
    assert acme.agent.execute(calls["approved"], tool).status == "succeeded"

    target = elsewhere()
    if connection.vendor == "postgresql":
        direct = request.getfixturevalue("migrated_postgres")
        target.environ["SECONDKEY_DATABASE_URL"] = request.getfixturevalue("pgbouncer").url_for(direct)
        target.run("migrate")  # as Compose does, which makes keys that are not the backup's
    (cut := tmp_path / "cut").write_bytes(file.read_bytes()[:-4])
    assert "Nothing was restored" in target.run("restore", cut, check=False).stderr
    assert "calls now unknown: 2" in target.run("restore", file).stdout
    assert "already holds data" in target.run("restore", file, check=False).stderr

    target.serve()
    agent, auditor = Api(target.url, acme.agent.token), Api(target.url, acme.au.token)
    assert statuses(agent, calls) == ["succeeded", "unknown", "unknown", "cancelled"]
    assert agent.read(calls["done"]).result == {"execution": 1}
    assert agent.execute(calls["approved"], tool).code == "not_claimable"
    assert agent.post(f"/runs/{run.id}/restart", attempt=2).code == "run_ended"
    assert (agent.ask().status, len(tool.calls)) == ("pending", 2)
    assert agent.ask().code == "policy_denied"  # the fifth that counts: the cancelled call gave its share back
    log = audit.export(auditor)
    assert audit.verify(tmp_path, **log, earlier=kept["checkpoint"]).returncode == 0
    events = [json.loads(line) for line in log["file"].splitlines()]
    assert len({each["id"] for each in events}) == len(events)
    assert [each["data"]["key"] for each in events if each["event"] == "run.opened"][:2] == ["job", "unsealed"]
    assert [each["data"]["unknown"] for each in events if each["event"] == "store.restored"] == [2]
    with pytest.raises((sqlite3.IntegrityError, psycopg.IntegrityError), match="refused by"):
        stored.rows(target, "DELETE FROM audit_event")


def test_a_backup_is_one_moment_of_every_model_and_holds_up_no_writer(acme):
    class Busy(io.BytesIO):
        def write(self, data):
            if self.tell() > 20 and not late:  # past gzip's header, so the reading has begun
                late.append(threads.submit(acme.agent.ask).result())
            return super().write(data)

    early, late = acme.agent.ask(arguments={"filler": os.urandom(200_000).hex()}), []
    with ThreadPoolExecutor() as threads:
        archive.write(file := Busy(), with_keys=False)
    text = gzip.decompress(file.getvalue()).decode()
    assert (early.run in text, late[0].http, late[0].run in text) == (True, 201, False)
    manifest, records = archive.read(io.BytesIO(file.getvalue()))
    everything = {model._meta.db_table for model in apps.get_models(include_auto_created=True)}
    assert everything - {each["table"] for each in records if isinstance(each, dict)} == {"operations_closure"}
    assert (manifest.rings, manifest.migrations) == ({}, tables.applied())


@pytest.mark.postgresql
def test_a_backup_without_its_keys_needs_them_and_brings_every_value_over_to_sqlite(acme, elsewhere, tmp_path):
    Signer(acme, "bo")
    furnish(acme, "planted")
    sealing.sweep()
    restoring.void()  # so that the restore finds nothing more to change
    with (file := tmp_path / "backup").open("wb") as stream:
        archive.write(stream, with_keys=False)

    target = elsewhere()
    store.copy_schema(target.folder / "data/secondkey.sqlite3")
    assert "The data needs the encryption key" in target.run("restore", file, check=False).stderr
    give_keys(target)
    target.run("restore", file)
    target.run("backup", again := tmp_path / "again")
    before, after = (list(archive.read(io.BytesIO(each.read_bytes()))[1]) for each in (file, again))
    identity = before[before.index({"table": "approvals_databaseidentity", "columns": mock.ANY}) + 1]
    assert [record for record in before if record not in after] == [identity]  # which says where the data is
    assert len(after) == len(before) + 2  # the restore's own event, and its place in the queue for sealing


def test_voiding_leaves_no_way_for_an_open_call_to_run_unseen(acme, tool, clock, monkeypatch):
    acme.apply(rules=[rule("ask", tools=["refund"], standing=True), rule("go", tools=["ping"], level="allow")])
    _, calls = scene(acme, tool)
    acme.agent.ask("ping")
    source = acme.agent.ask()
    standing.make(ApprovalRequest.objects.get(pk=source.id), by=acme.member("bo"), digest=source.digest, seconds=3600)
    ended = acme.agent.open_run()
    acme.agent.post(f"/runs/{ended.id}/end", status="failed")
    visitor = Visitor(acme, "bo")
    clock.advance(3000)  # what is overdue may have run too, and must not be recorded as expired

    with monkeypatch.context() as patch:
        patch.setattr(restoring, "void_workspaces", lambda counts, taken_at: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            restoring.void()
    with pytest.raises(SetupError, match="cut short"):
        require_in_service()
    assert any("--void-only" in finding.text for _, finding in doctor.examine())
    assert restoring.void()["standing"] == 1
    require_in_service()

    assert statuses(acme.agent, calls) == ["succeeded", "unknown", "unknown", "cancelled"]
    assert "may have been approved and run since" in acme.agent.read(calls["pending"]).message
    assert [acme.agent.ask("ping").status, acme.agent.ask().status] == ["pending", "pending"]
    assert acme.agent.post(f"/runs/{ended.id}/restart", attempt=2).code == "run_ended"
    assert acme.agent.receipt(calls["running"]).status == "succeeded"
    assert visitor.get("/").url.path == "/accounts/login/"


@pytest.mark.once
def test_a_move_to_postgresql_keeps_what_is_open_and_closes_the_source(acme, tool, elsewhere, postgres, tmp_path):
    _, calls = scene(acme, tool)
    sealing.sweep()
    kept, moving = audit.export(acme.au), elsewhere()
    data = give_keys(moving)
    url = {"SECONDKEY_DATABASE_URL": postgres.new_database()}
    with closing(sqlite3.connect(data / "secondkey.sqlite3")) as in_use:
        connection.connection.backup(in_use)
        in_use.execute("SELECT 1 FROM audit_event").fetchall()
        assert "Stop the server first" in moving.run("move", check=False, **url).stderr
    moving.run("move", **url)
    assert "was moved to PostgreSQL" in moving.run("serve", "--port", moving.port, check=False).stderr
    worker = moving.start("celery", "-A", "secondkey", "worker", SECONDKEY_REDIS_URL=f"redis://127.0.0.1:{free_port()}")
    assert (worker.wait(30), "was moved to PostgreSQL" in moving.log.read_text()) == (1, True)

    moving.environ |= url
    moving.serve()
    agent, bo, auditor = (Api(moving.url, each.token) for each in (acme.agent, acme.bo, acme.au))
    assert statuses(agent, calls) == ["succeeded", "running", "approved", "pending"]
    assert agent.receipt(calls["running"]).status == "succeeded"
    assert agent.execute(calls["approved"], tool).status == "succeeded"
    assert agent.execute(bo.approve(calls["pending"]), tool).status == "succeeded"
    assert audit.verify(tmp_path, **audit.export(auditor), earlier=kept["checkpoint"]).returncode == 0
