"""Real scripts and servers, killed at the worst moments."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.client.harness import Desk
from tests.support.installation import clean_environ
from tests.support.ports import eventually

pytestmark = pytest.mark.once

KINDS = ["Client", "AsyncClient"]
both_clients = pytest.mark.parametrize("kind", KINDS)


class Script(subprocess.Popen):
    def __init__(self, desk, kind, folder, *flags):
        self._effects = folder / f"{kind}.effects"
        self._effects.touch()
        super().__init__(
            [sys.executable, Path(__file__).with_name("agent_script.py"), kind, self._effects, *flags],
            env=clean_environ() | {"SECONDKEY_URL": desk.url, "SECONDKEY_TOKEN": desk.runner_token},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def notice(self):
        return self.stderr.readline() + self.stderr.readline()

    def effects(self):
        return self._effects.read_text().split()

    def outcome(self):
        assert self.wait(60) == 0, self.stderr.read()
        return json.loads(self.stdout.read())


@pytest.fixture
def start(tmp_path):
    started = []

    def start(desk, kind, *flags):
        started.append(Script(desk, kind, tmp_path, *flags))
        return started[-1]

    yield start
    for script in started:
        script.kill()
        script.communicate()


@both_clients
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT], ids=["killed", "Ctrl-C"])
def test_a_script_stopped_while_waiting_picks_up_the_same_review(desk, start, kind, stop):
    first = start(desk, kind)
    notice, asked = first.notice(), desk.await_pending()
    assert asked.url in notice
    first.send_signal(stop)
    assert first.wait(30) == -stop
    assert desk.get(asked.id).status == "pending"

    second = start(desk, kind)
    assert second.notice() == notice
    desk.approve(asked)
    done = {"id": asked.id, "status": "succeeded", "result": {"refunded": "A-1"}, "replayed": False}
    assert second.outcome() == done
    assert start(desk, kind).outcome() == done | {"replayed": True}
    assert (second.effects(), len(desk.requests())) == (["A-1"], 1)


@both_clients
def test_a_script_killed_after_its_effect_gets_unknown_and_does_not_repeat_it(desk, start, kind, clock):
    first = start(desk, kind, "hang")
    desk.approve(desk.await_pending())
    eventually(first.effects)
    first.kill()

    second = start(desk, kind)
    assert "waiting for its outcome" in second.notice()
    clock.advance(241)
    assert desk.get(desk.requests()[0]["id"]).status == "unknown"
    assert (second.outcome()["status"], second.effects()) == ("unknown", ["A-1"])


@both_clients
def test_ctrl_c_inside_the_tool_records_unknown_before_the_script_dies(desk, start, kind):
    script = start(desk, kind, "hang")
    asked = desk.await_pending()
    desk.approve(asked)
    eventually(script.effects)
    script.send_signal(signal.SIGINT)
    assert script.wait(30) == -signal.SIGINT
    assert desk.get(asked.id).status == "unknown"


@pytest.mark.usefixtures("migrated")
def test_a_server_killed_during_a_review_loses_nothing(installation, start):
    desk = Desk(*installation.set_up("bo"))
    server = installation.serve()
    scripts = [start(desk, kind) for kind in KINDS]
    notices = "".join(script.notice() for script in scripts)
    before = desk.requests()

    installation.kill(server)
    for script in scripts:
        assert "is not answering" in script.stderr.readline()
    installation.serve()

    assert desk.requests() == before
    for request in before:
        assert request["url"] in notices
        desk.approve(desk.get(request["id"]))
    outcomes = {(each["id"], each["status"]) for each in map(Script.outcome, scripts)}
    assert outcomes == {(request["id"], "succeeded") for request in before}
    assert [script.effects() for script in scripts] == [["A-1"], ["A-1"]]
