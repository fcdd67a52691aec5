"""What a resume command says about the decision."""

import pytest

from secondkey_client import Client
from secondkey_client.resumes import ResumeWorker

pytestmark = pytest.mark.once


def test_a_resume_command_says_who_decided(acme, clock):
    def told():
        (command,) = ResumeWorker(lambda command: None, Client(acme.agent.url, acme.agent.token)).run_once()
        return command.status, command.verdict, command.decided_by, command.reason, command.reconciled_by

    run, bo = acme.agent.open_run(resumable=True), "bo@example.com"
    denied, approved, ignored = (acme.agent.submit(run, "refund", {"n": n}) for n in range(3))
    acme.bo.deny(denied, "Too much.")
    assert told() == ("denied", "deny", (bo,), "Too much.", None)
    acme.bo.approve(approved)
    assert told() == ("approved", "approve", (bo,), None, None)
    acme.agent.claim(approved)
    acme.agent.receipt(approved, "unknown")
    acme.bo.act(approved, "reconcile", outcome="failed", note="Checked.")
    assert told() == ("failed", "approve", (bo,), None, bo)
    clock.advance(601)
    assert acme.agent.read(ignored).status == "expired"
    assert told() == ("expired", None, (), None, None)
