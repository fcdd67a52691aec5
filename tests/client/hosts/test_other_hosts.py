"""The hook as a process, given the events that Codex 0.177 and Gemini CLI 0.72 send."""

import json

import pytest

from approvals.content.calls import read_context
from approvals.models import ApprovalRequest
from tests.client.programs import answer_of, denial_of, ended, event
from tests.support.ports import free_port

pytestmark = pytest.mark.once


@pytest.fixture
def acme_keys():
    return {
        "rules": [
            {"name": "listing", "when": "args.?command.orValue('').startsWith('ls')", "level": "allow"},
            {"name": "rest", "otherwise": True, "level": "review", "editable": True},
        ]
    }


class Host:
    def __init__(self, name, programs, runner):
        self.name, self._programs, self._runner = name, programs, runner
        self._transcript = programs.folder.parent / "transcript.jsonl"

    def start(self, sent, *flags, **variables):
        common = {
            "session_id": "session-1",
            "cwd": str(self._programs.folder),
            "transcript_path": str(self._transcript),
        }
        if self.name == "codex":
            common["turn_id"] = "turn-1"
        else:
            sent = {key: value for key, value in sent.items() if key != "tool_use_id"}
        return self._programs.hook(common | sent, "--host", self.name, *flags, **variables)

    def send(self, *events):
        return [answer_of(hook) for hook in [self.start(sent) for sent in events]]

    def log(self, *rows):
        with self._transcript.open("a") as transcript:
            transcript.writelines(f"{json.dumps(row)}\n" for row in rows)

    def endings(self):
        """Oldest first, with `failed` told apart from a receipt that says that the tool never started."""
        requests = map(self._runner.read, ApprovalRequest.objects.order_by("created_at").values("id"))
        return ["not run" if "was not run" in str(each.result) else each.status for each in requests]


@pytest.fixture
def codex(programs, acme):
    return Host("codex", programs, acme.agent)


@pytest.fixture
def gemini(programs, acme):
    return Host("gemini", programs, acme.agent)


def shell(command, name="BeforeTool", **fields):
    return event("run_shell_command", {"command": command}, name, **fields)


def gemini_denial(process):
    answer = answer_of(process)
    assert (answer.keys(), answer["decision"]) == ({"decision", "reason"}, "deny")
    return answer["reason"]


def item(call_id, **fields):
    return {"type": "event_msg", "payload": {"type": "item_completed", "item": {"id": call_id, **fields}}}


def output(call_id, text):
    return {"type": "response_item", "payload": {"type": "function_call_output", "call_id": call_id, "output": text}}


def test_whatever_goes_wrong_is_denied_in_each_hosts_own_form(programs, codex, gemini):
    for host, sent, reason in [(codex, event(), denial_of), (gemini, shell("make"), gemini_denial)]:
        assert "that it is running" in reason(host.start(sent, SECONDKEY_URL=f"http://127.0.0.1:{free_port()}"))
        assert "--timeout" in reason(programs.hook(sent, "--timeout", "soon", f"--host={host.name}"))
        assert "not a JSON event" in reason(programs.hook(b"{", "--host", host.name))
    assert ended(gemini.start(event()))[:2] == (2, "")


def test_codex_is_answered_by_silence_but_for_an_edit_that_it_can_take(codex, desk):
    def decided(number, edit):
        hook = codex.start(event(tool_use_id=f"call_{number}"))
        request = desk.await_pending()
        if edit:
            desk.edit(request, edit)
        desk.approve(request)
        return hook

    assert "only a new `command`" in denial_of(decided(1, {"command": "make", "workdir": "src"}))
    decision = answer_of(decided(2, {"command": "make test"}))["hookSpecificOutput"]
    assert (decision["permissionDecision"], decision["updatedInput"]) == ("allow", {"command": "make test"})
    assert answer_of(decided(3, None)) == {}
    assert codex.endings() == ["not run", "running", "running"]


def test_a_patch_shows_every_file_goes_stale_with_any_and_is_checked_afterwards(codex, programs, desk):
    old, new = programs.folder / "old", programs.folder / "new"
    patch = {"command": "*** Begin Patch\n*** Update File: old\n*** Move to: new\n@@\n-a\n+b\n*** End Patch\n"}
    old.write_text("a\n")
    hook = codex.start(event("apply_patch", patch))
    request = desk.await_pending()
    assert read_context(ApprovalRequest.objects.get(id=request.id)).changes == [
        {"path": str(old), "before": "a\n", "after": None},
        {"path": str(new), "before": None, "after": "b\n"},
    ]
    new.write_text("someone's work\n")
    desk.approve(request)
    assert "preconditions" in denial_of(hook)

    hook = codex.start(event("apply_patch", patch, tool_use_id="call_2"))
    desk.approve(desk.await_pending())
    assert answer_of(hook) == {}
    new.write_text("b\n")
    (answer,) = codex.send(event("apply_patch", patch, "PostToolUse", tool_use_id="call_2", tool_response="Success."))
    assert ("differs" in answer["systemMessage"], codex.endings()) == (True, ["stale", "unknown"])


def test_codexs_transcript_gives_the_exit_code_and_the_end_of_calls_that_get_no_event(codex):
    calls = [event(arguments={"command": f"ls {name}"}, tool_use_id=name) for name in "abcde"]
    for call in calls:
        assert codex.send(call) == [{}]
    codex.log(
        item("a", status="failed", exit_code=2),
        item("b", status="declined"),
        output("b", "approval request failed"),
        output("c", "Chunk ID: 1\nWall time: 10 seconds\nProcess running with session ID 7\n"),
        # Its own PostToolUse is still to come.
        item("d", status="completed", exit_code=0),
    )
    codex.send(calls[0] | {"hook_event_name": "PostToolUse", "tool_response": "No such file"})
    assert codex.endings() == ["failed", "not run", "running", "running", "running"]
    codex.send({"hook_event_name": "SubagentStop", "turn_id": "turn-2", "agent_id": "child"})
    assert codex.endings()[2:] == ["running"] * 3
    codex.send({"hook_event_name": "Stop"})
    assert codex.endings()[2:] == ["running", "succeeded", "unknown"]


def test_a_command_that_outlives_its_turn_ends_by_its_exit_code_or_in_doubt_with_the_session(codex):
    for name in "abc":
        codex.send(event(arguments={"command": f"ls {name}"}, tool_use_id=name))
        codex.log(output(name, "Chunk ID: 1\nWall time: 10 seconds\nProcess running with session ID 7\n"))
    codex.log(item("a", status="completed", exit_code=0), item("b", status="failed", exit_code=3))
    codex.log(item("c", type="CommandExecution", status="completed"))
    codex.send({"hook_event_name": "UserPromptSubmit", "turn_id": "turn-2"})
    assert codex.endings() == ["succeeded", "failed", "running"]
    codex.send({"hook_event_name": "SessionEnd"})
    assert codex.endings() == ["succeeded", "failed", "unknown"]


def test_a_command_whose_exit_code_codex_does_not_log_is_no_success(codex):
    codex.log(item("another", status="completed", exit_code=0))
    for name, session in [
        ("ephemeral", {"transcript_path": None, "tool_response": "Exit code: 0\n"}),
        ("missing", {"transcript_path": "missing.jsonl", "tool_response": None}),
        ("unlogged", {}),
    ]:
        call = event(arguments={"command": f"ls {name}"}, tool_use_id=name) | session
        codex.send(call)
        codex.send({"tool_response": "No such file"} | call | {"hook_event_name": "PostToolUse"})
    assert codex.endings() == ["unknown"] * 3


def test_a_subagent_and_the_permission_mode_are_passed_on_and_make_no_denied_call_new(codex, desk):
    hook = codex.start(event(agent_id="child", agent_type="explorer", permission_mode="bypassPermissions"))
    request = desk.await_pending()
    assert [request.preview["scope"][key] for key in ("subagent", "permission_mode")] == [
        "explorer",
        "bypassPermissions",
    ]
    desk.deny(request)
    denial_of(hook)
    denial_of(codex.start(event(tool_use_id="call_2", permission_mode="default")))
    assert codex.endings() == ["denied", "denied"]


def test_gemini_gets_an_edit_unless_it_drops_an_argument_and_its_model_is_told(gemini, desk):
    def edited(arguments):
        hook = gemini.start(event("deploy", {"to": "live", "force": True}, "BeforeTool"))
        request = desk.await_pending()
        desk.edit(request, arguments)
        desk.approve(request)
        return hook

    assert "cannot drop an argument" in gemini_denial(edited({"to": "test"}))
    changed = {"to": "test", "force": False}
    assert answer_of(edited(changed))["hookSpecificOutput"]["tool_input"] == changed
    (answer,) = gemini.send(event("deploy", changed, "AfterTool", tool_response={"llmContent": "Done."}))
    assert '"force": false' in answer["hookSpecificOutput"]["additionalContext"]
    assert gemini.endings() == ["not run", "succeeded"]


def test_identical_calls_of_geminis_each_get_a_receipt_of_their_own(gemini, programs):
    contents = [
        "Output: a\nExit Code: 1 is in a file\nProcess Group PGID: 9",
        "<untrusted_context>\nOutput: no\nExit Code: 3\nProcess Group PGID: 9\n</untrusted_context>",
        "Command was cancelled by user before it could complete.",
    ]
    responses = [*({"llmContent": each} for each in contents), {"llmContent": "", "error": {"message": "No shell."}}]
    assert gemini.send(*[shell("ls")] * 4) == [{}] * 4
    assert gemini.send(*(shell("ls", "AfterTool", tool_response=each) for each in responses)) == [{}] * 4
    assert sorted(gemini.endings()) == ["failed", "failed", "succeeded", "unknown"]


def test_a_command_whose_end_gemini_does_not_report_is_a_success_only_if_it_had_just_to_start(gemini):
    moved = {"llmContent": "<untrusted_context>\nCommand moved to background (PID: 7). Output hidden."}
    for arguments, response in [({"is_background": True}, moved), ({}, moved), ({"dir_path": "."}, None)]:
        for name in ("BeforeTool", "AfterTool"):
            gemini.send(event("run_shell_command", {"command": "ls", **arguments}, name, tool_response=response))
    assert gemini.endings() == ["succeeded", "unknown", "unknown"]


def test_a_call_that_gemini_never_reports_is_unknown_unless_its_transcript_shows_a_refusal(gemini, desk):
    gemini.send(shell("ls a"))
    gemini.send(shell("ls b"))
    result = [{"functionResponse": {"response": {"error": "[Operation Cancelled] Reason: User denied execution."}}}]
    gemini.log({"toolCalls": [{"id": "1", "name": "run_shell_command", "args": {"command": "ls a"}, "result": result}]})
    assert gemini.send({"hook_event_name": "AfterAgent"}) == [{}]
    assert gemini.endings() == ["not run", "unknown"]

    retry = gemini.start(shell("ls b"))
    desk.deny(desk.await_pending(), "It may have run.")
    assert "It may have run." in gemini_denial(retry)
