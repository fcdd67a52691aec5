"""`secondkey apply`, `export` and `schema`, as real commands beside a running server."""

import json
import os
import subprocess

import pytest

from tests.support.admin import Admin
from tests.support.installation import BIN
from tests.support.workspace import workspace_file
from workspaces.file import json_schema
from workspaces.models import Rule

SMALL = {"name": "small", "tools": ["refund"], "when": "args.amount <= 50", "level": "allow"}


@pytest.fixture
def secondkey(db, tmp_path):
    """Runs the command on the suite's own database, with `file` saved as acme.yaml."""

    def run(*arguments, file=""):
        (tmp_path / "acme.yaml").write_text(file)
        command = [BIN / "secondkey", *arguments]
        return subprocess.run(command, cwd=tmp_path, env=os.environ, capture_output=True, text=True)

    return run


@pytest.mark.once
def test_a_dry_run_shows_the_changes_and_their_effect_and_the_real_one_takes_effect_at_once(acme, secondkey):
    acme.apply(rules=[SMALL])
    acme.bo.deny(acme.agent.ask(arguments={"amount": 100}))
    waiting = acme.agent.ask(arguments={"amount": 200})
    Admin(acme, "ana").change(Rule.objects.get(), when="args.amount <= 60")
    file = workspace_file(rules=[SMALL | {"when": "args.amount <= 500"}])
    changed = ["changed rule small", '    when: "args.amount <= 60" -> "args.amount <= 500"']
    before = acme.events()

    dry = secondkey("apply", "--dry-run", "acme.yaml", file=file)
    assert (dry.returncode, dry.stderr) == (0, "")
    assert dry.stdout.splitlines() == [
        "Dry run: nothing was changed.",
        *changed,
        "",
        "Of the last 2 calls, 2 would have gone differently.",
        "    2 reviews would have been allowed; 1 of those was denied by a person.",
        "1 waiting request would go stale.",
        f"    refund {waiting.url}",
    ]
    assert acme.events() == before

    assert secondkey("apply", "acme.yaml", file=file).stdout.splitlines() == changed
    assert acme.agent.ask(arguments={"amount": 300}).status == "approved"
    again = secondkey("apply", "acme.yaml", file=secondkey("export").stdout)
    assert again.stdout == "Workspace acme already matches the file: no changes.\n"


@pytest.mark.once
def test_refusals_name_their_cause_and_exit_non_zero(acme, globex, secondkey):
    no_admin = workspace_file(members=[])
    for arguments, said in (
        (["apply", "missing.yaml"], "missing.yaml: No such file"),
        (["export"], "say which workspace to export. There are: acme, globex."),
    ):
        refused = secondkey(*arguments, file=no_admin)
        assert (refused.returncode, refused.stdout) == (1, "")
        assert said in refused.stderr
    forced = secondkey("apply", "acme.yaml", file=no_admin)
    assert "removed member ana@example.com" in forced.stdout
    assert "Warning: Nobody can meet the default's quorum" in forced.stderr
    assert json.loads(secondkey("schema").stdout) == json_schema.build()
