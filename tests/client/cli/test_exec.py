"""`secondkey-client exec` in real processes."""

import os
import pty
import signal
import subprocess
import sys
import uuid

import pytest

from approvals.models import ApprovalRequest
from tests.client.programs import ended

pytestmark = pytest.mark.once

NOT_RUN = 77


@pytest.fixture
def allowed(acme, desk):
    acme.apply(rules=[{"name": "all", "tools": ["exec"], "level": "allow"}])


def test_an_approved_command_runs_with_no_shell_and_its_run_ends(programs, desk):
    command = ["printf", "%s|", "$(touch x)", "a b", "*", "--run", "--"]
    process = programs.exec("--", *command)
    request = desk.await_pending()
    frozen = ApprovalRequest.objects.get(id=request.id).content.read()
    assert (request.tool, frozen["arguments"]) == ("exec", {"argv": command, "cwd": str(programs.folder)})
    desk.approve(request)
    status, output, errors = ended(process)
    assert (status, output) == (0, "$(touch x)|a b|*|--run|--|")
    assert request.url in errors
    assert not list(programs.folder.iterdir())
    assert desk.run(request.run).status == "completed"


def test_a_denied_command_is_not_run(programs, desk):
    process = programs.exec("--", "touch", "x")
    desk.deny(desk.await_pending(), "Not on a Friday.\x1b[2J")
    status, _, errors = ended(process)
    assert status == NOT_RUN
    assert "Not on a Friday.\\x1b[2J" in errors
    assert not list(programs.folder.iterdir())


def test_a_replay_gives_the_stored_status_though_the_program_is_gone(programs, desk, allowed):
    script = programs.folder / "once"
    script.write_text('#!/bin/sh\necho "$SECONDKEY_IDEMPOTENCY_KEY $SECONDKEY_SECONDS_LEFT"; rm once; exit 3\n')
    script.chmod(0o755)
    command = ["--run", "release", "--call-id", "deploy", "--", "./once"]
    status, output, _ = ended(programs.exec(*command))
    (request,) = desk.requests()
    key, seconds = output.split()
    assert (status, request["status"], uuid.UUID(key).version) == (3, "failed", 4)
    assert 0 < int(seconds) <= 240
    assert ended(programs.exec(*command))[:2] == (3, "")
    assert desk.run(request["run"]).status == "running"


def test_a_command_that_another_process_started_is_never_said_not_to_have_run(programs, desk, allowed, clock):
    command = ["--run", "release", "--call-id", "deploy", "--wait", "0", "--", "sh", "-c", "echo started; read never"]
    first = programs.exec(*command, stdin=subprocess.PIPE)
    assert first.stdout.readline() == "started\n"
    first.kill()
    for later, says in [(0, "is running"), (241, "may or may not have taken effect")]:
        clock.advance(later)
        status, output, errors = ended(programs.exec(*command))
        assert (status, output) == (NOT_RUN, "")
        assert says in errors
        assert "was not run" not in errors


@pytest.mark.parametrize(
    ("trap", "status", "outcome"),
    [("", 143, "unknown"), ("trap 'exit 9' TERM;", 9, "unknown"), ("trap 'exit 0' TERM;", 0, "succeeded")],
)
def test_output_is_live_and_a_signal_reaches_the_command(programs, desk, allowed, trap, status, outcome):
    process = programs.exec("--", "sh", "-c", f"{trap} echo started; read never", stdin=subprocess.PIPE)
    assert process.stdout.readline() == "started\n"
    process.send_signal(signal.SIGTERM)
    assert process.wait(timeout=30) == status
    assert [request["status"] for request in desk.requests()] == [outcome]


def test_ctrl_c_at_a_terminal_reaches_the_command_once(programs, allowed):
    counter = """
import signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGUSR1])
print("started", flush=True)
while signal.sigwait([signal.SIGINT, signal.SIGUSR1]) == signal.SIGINT:
    print("interrupted", flush=True)
"""
    keyboard, terminal = pty.openpty()
    take_terminal = "import os, sys; os.open(os.ttyname(0), os.O_RDWR); os.execvp(sys.argv[1], sys.argv[1:])"
    command = ["secondkey-client", "exec", "--", sys.executable, "-c", counter]
    process = programs.start(sys.executable, "-c", take_terminal, *command, stdin=terminal)
    assert process.stdout.readline() == "started\n"
    # Held still, so that a second SIGINT could not merge with the first.
    process.send_signal(signal.SIGSTOP)
    os.write(keyboard, b"\x03")
    assert process.stdout.readline() == "interrupted\n"
    process.send_signal(signal.SIGCONT)
    process.send_signal(signal.SIGUSR1)
    assert ended(process)[:2] == (0, "")
    os.close(keyboard)
    os.close(terminal)


@pytest.mark.parametrize(("flags", "left"), [([], "cancelled"), (["--run", "release"], "pending")])
def test_an_interrupted_wait_keeps_the_review_only_in_a_named_run(programs, desk, flags, left):
    process = programs.exec(*flags, "--", "touch", "x")
    request = desk.await_pending()
    process.send_signal(signal.SIGTERM)
    assert ended(process)[0] == NOT_RUN
    assert desk.get(request.id).status == left


@pytest.mark.parametrize(("flags", "left"), [([], "cancelled"), (["--run", "release"], "pending")])
def test_a_wait_that_runs_out_says_whether_the_review_goes_on(programs, desk, flags, left):
    status, output, errors = ended(programs.exec(*flags, "--wait", "0", "--", "echo", "no"))
    assert (status, output) == (NOT_RUN, "")
    assert [request["status"] for request in desk.requests()] == [left]
    assert ("is cancelled" in errors, "Wait for the decision" in errors) == (left == "cancelled", left == "pending")


@pytest.mark.parametrize(("argv", "expected"), [(["echo", "edited"], (0, "edited\n")), ("echo x", (NOT_RUN, ""))])
def test_an_edited_command_is_the_one_that_runs(programs, desk, acme, argv, expected):
    acme.apply(rules=[{"name": "all", "tools": ["exec"], "level": "review", "editable": True}])
    process = programs.exec("--", "echo", "asked")
    request = desk.await_pending()
    desk.edit(request, {"argv": argv, "cwd": str(programs.folder)})
    desk.approve(request)
    assert ended(process)[:2] == expected


def test_whatever_keeps_the_command_from_running_exits_77_and_names_the_cause(programs, desk):
    for arguments, variables, cause in [
        ([], {}, "give the command"),
        (["--wiat", "1", "--", "true"], {}, "--wiat"),
        (["--", "no-such-program"], {}, "not a program"),
        (["--", "true"], {"SECONDKEY_TOKEN": ""}, "SECONDKEY_TOKEN"),
        (["--wait", "0", "--", "true"], {}, "waiting"),
    ]:
        status, _, errors = ended(programs.exec(*arguments, **variables))
        assert (status, cause in errors) == (NOT_RUN, True), errors
    assert [request["status"] for request in desk.requests()] == ["cancelled"]
