"""The diff that a reviewer approves, and the receipt that checks the file against it."""

import pytest

from approvals.content.calls import read_context
from approvals.models import ApprovalRequest
from secondkey_client._execution.snapshots import Snapshot
from secondkey_client._hosts import diffs
from secondkey_client._hosts.claude_code import ClaudeCode
from tests.client.hosts.seen_edits import SEEN
from tests.client.programs import answer_of, decision_of, event

pytestmark = pytest.mark.once


@pytest.mark.parametrize(("tool", "before", "arguments", "after"), SEEN)
def test_the_diff_shows_what_claude_code_writes(tmp_path, tool, before, arguments, after):
    file = tmp_path / "file"
    if before is not None:
        file.write_bytes(before)
    (change,) = diffs.describe(ClaudeCode(event(tool, {"file_path": str(file), **arguments}))).fields["changes"]
    assert change["after"] == Snapshot.of_bytes(after).side()


@pytest.fixture
def deletion(programs):
    file = programs.folder / "a.py"
    file.write_text("a  # note\nb\n")
    return file, {"file_path": str(file), "old_string": "  # note", "new_string": ""}


@pytest.mark.parametrize(("written", "status"), [("ab\n", "succeeded"), ("a\nb\n", "unknown"), (None, "unknown")])
def test_a_file_that_differs_from_the_approved_diff_is_not_a_success(programs, desk, acme, deletion, written, status):
    file, arguments = deletion
    hook = programs.hook(event("Edit", arguments))
    request = desk.await_pending()
    assert read_context(ApprovalRequest.objects.get(id=request.id)).changes[0]["after"] == "ab\n"
    desk.approve(request)
    decision_of(hook)
    file.write_text(written) if written else file.unlink()
    answer = answer_of(programs.hook(event("Edit", arguments, "PostToolUse", tool_response={})))
    request = acme.agent.read(request)
    assert request.status == status
    assert ("differs" in str(request.result), "differs" in str(answer)) == (status == "unknown",) * 2


def test_an_allowed_edit_whose_file_differs_succeeds_with_a_warning(programs, desk, acme, deletion):
    acme.apply(rules=[{"name": "edits", "tools": ["Edit"], "level": "allow"}])
    file, arguments = deletion
    answer_of(programs.hook(event("Edit", arguments)))
    file.write_text("formatted\n")
    answer_of(programs.hook(event("Edit", arguments, "PostToolUse", tool_response={"n": 1})))
    request = acme.agent.read(*desk.requests())
    assert (request.status, request.result["response"]) == ("succeeded", {"n": 1})
    assert "differs" in request.result["warning"]


def test_an_approved_call_that_ran_with_other_arguments_is_not_a_success(programs, desk):
    hook = programs.hook(event(arguments={"command": "make"}))
    request = desk.await_pending()
    desk.approve(request)
    decision_of(hook)
    ran = event(arguments={"command": "make deploy"}, name="PostToolUse", tool_response="ok")
    assert "other arguments" in answer_of(programs.hook(ran))["systemMessage"]
    assert desk.get(request.id).status == "unknown"
