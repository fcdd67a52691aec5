"""What a release stored opens whole, and what was waiting in it can still be decided and run."""

import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support import audit, stored
from tests.support.api import Api
from tests.support.gate import rule
from tests.support.installation import Installation
from tests.support.portal import Visitor
from tests.support.workspace import PASSWORD

SCRIPT = Path(__file__).with_name("agent_script.py")
WORKSPACE = {
    "tools": [{"name": "refund", "secrets": ["card.number"]}],
    "rules": [
        rule("reads", "allow", tools=["lookup"]),
        rule("refunds", editable=True),
        rule("wires", tools=["wire"], when="args.amount > 100", team="finance", quorum=2),
    ],
}
CARD = {"amount": 120, "card": {"number": "4242424242424242"}}
SCRIPT_WAITING = [["succeeded", 1], ["succeeded", 1], ["succeeded", 2], ["pending", None]]


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.postgresql)])
def installations(request, tmp_path):
    """Three installations on this kind of database: one to upgrade, one to restore its backup into, and a new one."""
    made = []
    for name in ("upgraded", "restored", "new"):
        (tmp_path / name).mkdir()
        made.append(Installation(tmp_path / name))
        if request.param == "postgresql":
            made[-1].environ["SECONDKEY_DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    yield made
    for each in made:
        each.close()


def run_script(installation, agent, key, release=None):
    environ = installation.environ | {"SECONDKEY_URL": installation.url, "SECONDKEY_TOKEN": agent.token}
    command = [sys.executable, SCRIPT, key]
    done = subprocess.run(command, env=environ | (release or {}), cwd=installation.folder, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    client, outcomes = json.loads(done.stdout)
    assert ("/release" in client) == bool(release)
    return outcomes


def effects(installation, key):
    return (installation.folder / "effects").read_text().split().count(key)


def write_with_the_release(installation, release, tool):
    current = installation.environ
    installation.environ = current | release
    installation.run("migrate")
    agent, bo, cy, au = installation.set_up("bo", "cy", "au", **WORKSPACE)
    installation.run("password", "bo@example.com", input=PASSWORD)
    server = installation.serve()
    run = agent.open_run("job")
    assert "call_id_seed" not in run, "this is not the release"
    names = ("finished", "denied", "unknown", "running", "approved", "edited")
    calls = {name: agent.submit(run, "refund", CARD | {"name": name}, call_id=name) for name in names}
    calls["half"] = agent.submit(run, "wire", call_id="half")
    for name in ("finished", "unknown", "running", "approved", "half"):
        bo.approve(calls[name])
    bo.deny(calls["denied"], "Not today.")
    calls["edited"] = bo.edit(calls["edited"], {"amount": 5})
    agent.execute(calls["finished"], tool)
    grant = agent.claim(calls["running"]).grant
    agent.claim(calls["unknown"])
    agent.receipt(calls["unknown"], "unknown")
    assert run_script(installation, agent, "script", release) == SCRIPT_WAITING
    log = audit.export(au)
    evidence = installation.run("audit", "evidence", calls["finished"].id).stdout.encode()
    seen = {name: (agent.read(call), cy.read(call)) for name, call in calls.items()}
    exported = installation.run("export", "--workspace", "acme").stdout
    installation.run("backup", "backup")
    installation.kill(server)
    installation.environ = current
    return SimpleNamespace(**locals())


def assert_reads_as_before(old, names, url):
    for name in names:
        for api, before in zip((old.agent, old.cy), old.seen[name], strict=True):
            now = Api(url, api.token).read(before)
            assert {key: now[key] for key in before if key != "url"} == {k: v for k, v in before.items() if k != "url"}


def test_a_released_database_and_its_backup_open_whole(release, installations, tool, tmp_path):
    upgraded, restored, new = installations
    old = write_with_the_release(upgraded, release, tool)
    agent, bo, cy, calls = old.agent, old.bo, old.cy, old.calls

    upgraded.run("migrate")
    new.run("migrate")  # which replays no migration
    assert stored.schema(upgraded) == stored.schema(new)
    (upgraded.folder / "exported.yaml").write_text(old.exported)
    upgraded.run("apply", "exported.yaml")
    assert upgraded.run("export", "--workspace", "acme").stdout == old.exported
    upgraded.serve()
    assert_reads_as_before(old, calls, upgraded.url)
    tenant = SimpleNamespace(url=upgraded.url, credentials=lambda name: (f"{name}@example.com", PASSWORD))
    visitor = Visitor(tenant, "bo")
    for page in ("/", "/history/", f"/runs/{old.run.id}/", *(f"/requests/{each.id}/" for each in calls.values())):
        answer = visitor.get(page)
        assert (answer.status_code, CARD["card"]["number"] in answer.text) == (200, False), page

    # Waiting calls go on, with their votes and their idempotency keys.
    assert cy.approve(calls["half"]).decision["by"] == ["bo@example.com", "cy@example.com"]
    assert agent.claim(bo.approve(calls["edited"])).grant["arguments"] == {"amount": 5}
    assert agent.claim(calls["approved"]).grant["idempotency_key"] == calls["approved"].id
    assert agent.claim(calls["running"]).grant["idempotency_key"] == old.grant["idempotency_key"]
    assert agent.receipt(calls["unknown"], result=1).status == "succeeded"
    assert audit.verify(tmp_path, **audit.export(old.au), earlier=old.log["checkpoint"]).returncode == 0
    assert audit.export(old.au)["file"].startswith(old.log["file"])
    for name in ("finished", "edited"):
        anew = audit.body(old.au, f"evidence/{calls[name].id}")
        assert audit.verify(tmp_path, file=anew, key=old.log["key"]).returncode == 0
    assert audit.verify(tmp_path, file=old.evidence, key=old.log["key"]).returncode == 0
    assert stored.rows(upgraded, "SELECT 1 FROM audit_event WHERE name = 'store.rewound'") == []

    # No upgrade, of the server or of the client, makes a rerun repeat a call.
    assert run_script(upgraded, agent, "between", release) == SCRIPT_WAITING
    for waiting in agent.pending():
        bo.approve(waiting)
    for key, client in (("script", None), ("between", release), ("between", None)):
        assert run_script(upgraded, agent, key, client) == [*SCRIPT_WAITING[:3], ["succeeded", 3]]
        assert effects(upgraded, key) == 4

    restored.run("restore", upgraded.folder / "backup")
    assert stored.schema(restored) == stored.schema(new)
    restored.serve()
    assert_reads_as_before(old, ["finished", "denied", "unknown"], restored.url)
    after = {name: Api(restored.url, cy.token).read(calls[name]) for name in ("half", "edited", "approved", "running")}
    assert [each.status for each in after.values()] == ["cancelled", "cancelled", "unknown", "unknown"]
    assert [each.preview for each in after.values()] == [old.seen[name][1].preview for name in after]
    log = audit.export(Api(restored.url, old.au.token))
    assert audit.verify(tmp_path, **log, earlier=old.log["checkpoint"]).returncode == 0
