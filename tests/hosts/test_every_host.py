"""What must hold in all three real coding agents, once `setup` has put the hook in."""

import os
import pty
import re
import select
import shutil
import termios
from contextlib import suppress

import pytest

from approvals.content.calls import read_context
from tests.hosts.claude_code import ClaudeCode
from tests.hosts.codex import Codex
from tests.hosts.gemini import Gemini
from tests.hosts.records import STARTER_RULES, endings, stored
from tests.support.ports import eventually, free_port

# Terminal interfaces often move the cursor in place of writing a space.
_CONTROLS = re.compile(r"\x1b\[[0-9;?<>=]*[ -/]*[@-~]|\s")


@pytest.fixture(params=[ClaudeCode, Codex, Gemini], ids=lambda each: each.name)
def agent(request, acme):
    acme.apply(rules=STARTER_RULES)
    made = request.param(acme.agent.url, acme.agent.token)
    yield made
    made.close()


def test_allowed_approved_edited_denied_and_failing_commands_each_end_as_they_should(agent, reviewer):
    def decide(request):
        if len(reviewer.asked) == 2:
            reviewer.api.edit(request, {"command": "touch edited"})
        if len(reviewer.asked) == 3:
            return reviewer.api.deny(request, "Not that one.")
        return reviewer.api.approve(reviewer.api.read(request))

    reviewer.decide = decide
    agent.add("notes", "Water the fern.\n")
    agent.set_up()
    lines = ["cat notes", "touch approved", "touch original", "touch denied", "sh -c 'exit 3'"]
    told = agent.run(*([agent.command(line)] for line in lines))
    assert agent.files() == ["approved", "edited", "notes"]
    assert endings(agent.shell) == ["succeeded", "succeeded", "succeeded", "denied", "failed"]
    assert [text for text in ("Water the fern.", "Not that one", "touch edited") if text not in told] == []
    assert (len(reviewer.asked), agent.open_claims()) == (4, [])
    assert {each.run.runtime for each in stored(agent.shell)} == {agent.name}


def test_the_starter_lets_it_write_code_and_shows_a_reviewer_the_diff_of_configuration(agent, reviewer):
    agent.set_up()
    tool = agent.write("app.py", "")[0]
    agent.run([agent.write("app.py", "pass")], [agent.write("Jenkinsfile", "pipeline")], **agent.accepting_edits)
    assert (agent.files(), endings(tool), len(reviewer.asked)) == (["Jenkinsfile", "app.py"], ["succeeded"] * 2, 1)
    shown = {"path": str(agent.project / "Jenkinsfile"), "before": None, "after": "pipeline\n"}
    assert read_context(stored(tool)[1]).changes == [shown]


def test_a_call_that_nobody_decides_is_denied_before_the_host_gives_up_on_the_hook(agent, reviewer):
    reviewer.decide = lambda request: None
    agent.set_up("--timeout", "8")
    told = agent.run([agent.command("touch late")])
    assert (agent.files(), endings(agent.shell), "in time" in told) == ([], ["cancelled"], True)


def test_nothing_runs_in_an_outage_or_if_the_hook_crashes_and_undo_lifts_the_gate(agent):
    agent.set_up()
    agent.environ["SECONDKEY_URL"] = f"http://127.0.0.1:{free_port()}"
    assert "Check that it is running" in agent.run([agent.command("touch outage")], **agent.accepting_edits)
    # Python then exits 1, which each host would otherwise take for a warning.
    shutil.move(agent.folder / "secondkey_client", agent.folder / "away")
    agent.run([agent.command("touch crash")], **agent.accepting_edits)
    assert agent.files() == []

    shutil.move(agent.folder / "away", agent.folder / "secondkey_client")
    assert agent.client("setup", agent.name, "--undo")[0] == 0
    agent.run([agent.command("touch ungated")], **agent.accepting_edits)
    assert agent.files() == ["ungated"]


@pytest.mark.parametrize(
    "saved",
    [lambda text: f"\ufeff{text}", lambda text: f"// Mine\n{text}", lambda text: text.rstrip()[:-1] + ",}"],
    ids=["byte order mark", "comment", "trailing comma"],
)
def test_the_check_passes_for_just_those_settings_files_that_the_host_reads(agent, saved):
    agent.set_up()
    agent.settings_file.write_text(saved(agent.settings_file.read_text()))
    passes = agent.client("setup", agent.name, "--check")[0] == 0
    # Gemini CLI does not start at all.
    with suppress(AssertionError):
        agent.run([agent.command("ls")])
    assert passes == bool(stored(agent.shell))


def test_the_terminal_shows_that_a_call_waits_and_where(agent, acme, reviewer):
    reviewer.decide = lambda request: None
    agent.set_up()
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (50, 200))
    drawn = bytearray()

    def shows_the_wait():
        while select.select([screen], [], [], 0.2)[0] and len(drawn) < 2**24:
            drawn.extend(chunk := os.read(screen, 65536))
            if b"\x1b[6n" in chunk:
                os.write(screen, b"\x1b[1;1R")
            if wanted in (text := _CONTROLS.sub("", drawn.decode(errors="replace"))):
                return acme.bo.pending() and text
        return None

    wanted = f"AskingSecondkey(reviewat{acme.agent.url})"
    with agent.api([[agent.command("touch waiting")]]) as api:
        command, variables = agent.interactive(api)
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
        with agent.start(
            *command, variables=variables | {"TERM": "xterm-256color"}, start_new_session=True, **streams
        ) as process:
            try:
                eventually(shows_the_wait, seconds=90)
            finally:
                print(_CONTROLS.sub("", drawn.decode(errors="replace")).replace("\u2500", "")[-2400:])
                for request in acme.bo.pending():
                    acme.bo.deny(request)
                os.killpg(process.pid, 9)
    os.close(screen)
    os.close(terminal)
    assert agent.files() == []
