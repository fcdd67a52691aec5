"""A released client against today's server."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.gate import rule
from tests.support.installation import clean_environ
from tests.support.pauses import REASON, paused

pytestmark = pytest.mark.once
SCRIPT = Path(__file__).with_name("agent_script.py")


def test_it_runs_nothing_under_a_pause_and_goes_on_afterwards(acme, release, tmp_path):
    acme.apply(rules=[rule("reads", "allow", ["lookup"])])
    environ = {"SECONDKEY_URL": acme.url, "SECONDKEY_TOKEN": acme.agent.token, "XDG_STATE_HOME": str(tmp_path)}

    def script():
        options = {"env": clean_environ() | environ | release, "cwd": tmp_path, "capture_output": True, "text": True}
        done = subprocess.run([sys.executable, SCRIPT, "job"], **options)
        assert "/release" in done.stdout + done.stderr
        effects = tmp_path / "effects"
        return done.returncode, REASON in done.stderr, len(effects.read_text().split()) if effects.exists() else 0

    with paused(acme):
        assert script() == (1, True, 0)
    assert script() == (0, False, 3)
    with paused(acme):
        acme.bo.approve(acme.bo.pending()[0])
        assert script() == (1, True, 3)  # three replays, and then the approved call's claim
    assert script() == (0, False, 4)
