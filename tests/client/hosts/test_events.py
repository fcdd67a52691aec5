"""Refused calls, skills' commands and other hosts. Events and transcript rows are as Claude Code 2.1.358 gave them."""

import json

import pytest

from tests.client.programs import answer_of, decision_of, ended, event
from tests.support.ports import free_port

pytestmark = pytest.mark.once

PLAN_MODE = "Cannot write to /app/a while in plan mode."
REJECTED = "The user doesn't want to proceed with this tool use."


@pytest.fixture
def acme_keys():
    return {
        "rules": [
            {"name": "lookups", "tools": ["lookup", "Skill", "mcp__db__*"], "level": "allow"},
            {"name": "listing", "tools": ["Bash"], "when": "args.command.startsWith('ls')", "level": "allow"},
            {"name": "make", "tools": ["Bash"], "when": "args.command == 'make'", "level": "review", "editable": True},
        ]
    }


class Session:
    def __init__(self, programs, runner):
        self._programs, self._runner = programs, runner
        self.transcript = programs.folder.parent / "session-1.jsonl"
        self._common = {"session_id": "session-1", "prompt_id": "prompt-1", "transcript_path": str(self.transcript)}

    def start(self, sent, *flags, **variables):
        return self._programs.hook(self._common | sent, *flags, **variables)

    def release(self, *events):
        assert [answer_of(hook) for hook in [self.start(sent) for sent in events]] == [{}] * len(events)

    def send(self, name, **fields):
        assert answer_of(self.start({"hook_event_name": name, **fields})) == {}

    def end_batch(self, response, call_id="toolu_1"):
        self.send("PostToolBatch", tool_calls=[{"tool_use_id": call_id, "tool_response": response}])

    def notify(self, task, status, summary, *more):
        lines = [f"<task-id>{task}</task-id>", f"<status>{status}</status>", f"<summary>{summary}</summary>", *more]
        self.send("UserPromptSubmit", prompt="\n".join(["<task-notification>", *lines, "</task-notification>"]))

    def log(self, *rows, file=None):
        with (file or self.transcript).open("a") as transcript:
            transcript.writelines(f"{json.dumps(row)}\n" for row in rows)

    def endings(self):
        """By call id, with `failed` told apart from a receipt that says that the tool never started."""
        requests = map(self._runner.read, self._runner.get("/approvals").results)
        return {each.call_id: "not run" if "was not run" in str(each.result) else each.status for each in requests}


@pytest.fixture
def session(programs, acme):
    return Session(programs, acme.agent)


def result_row(text, call_id="toolu_1", **marks):
    block = {"type": "tool_result", "tool_use_id": call_id, "content": text}
    return {"type": "user", "message": {"role": "user", "content": [block]}, **marks}


def inline(command, call_id):
    fields = {"tool_use_id": call_id, "command_name": "check"}
    return event("Bash", {"command": command}, "PreSkillShellCommand", **fields)


def test_an_approved_call_that_plan_mode_refuses_is_closed_as_not_run(session, programs, desk):
    hook = session.start(event("Write", {"file_path": "a", "content": ""}))
    desk.approve(desk.await_pending())
    decision_of(hook)
    session.end_batch(PLAN_MODE)
    assert (session.endings(), list(programs.state.iterdir())) == ({"toolu_1": "not run"}, [])


def test_the_transcript_tells_a_refusal_in_any_words_from_output_that_reads_like_one(session):
    session.release(event("lookup"), event("lookup", {"n": 2}, tool_use_id="toolu_2"))
    session.log(
        result_row("Try another way.", permissionDecision={"decision": "reject"}),
        result_row(PLAN_MODE, "toolu_2", permissionDecision={"decision": "accept"}),
    )
    session.end_batch(PLAN_MODE, "toolu_2")
    assert session.endings() == {"toolu_1": "not run", "toolu_2": "unknown"}


def test_with_no_transcript_a_call_that_gave_output_is_not_taken_for_refused(session):
    session.release(event("lookup"))
    session.end_batch("Exit code 1\nPermission denied")
    assert session.endings() == {"toolu_1": "unknown"}


def test_a_call_whose_receipt_met_an_outage_is_not_taken_for_refused(session):
    session.release(event("lookup"))
    after = event("lookup", name="PostToolUse", tool_response=PLAN_MODE)
    assert answer_of(session.start(after, "--timeout", "2", SECONDKEY_URL=f"http://127.0.0.1:{free_port()}"))
    session.end_batch(PLAN_MODE)
    assert session.endings() == {"toolu_1": "running"}
    session.release(event("lookup", {"n": 2}, tool_use_id="toolu_2"))
    assert session.endings()["toolu_1"] == "succeeded"


def test_an_interruption_closes_refused_and_stopped_calls_and_spares_those_that_go_on(session):
    subagent = session.transcript.with_suffix("") / "subagents/agent-a1.jsonl"
    subagent.parent.mkdir(parents=True)
    calls = {"toolu_1": {}, "toolu_2": {}, "toolu_3": {"agent_id": "a1"}, "toolu_4": {"agent_id": "a2"}}
    session.release(*(event("lookup", {"n": name}, tool_use_id=name, **more) for name, more in calls.items()))
    session.log(
        result_row(REJECTED, toolDenialKind="user-rejected", toolDenialBeforeRun=True),
        result_row(REJECTED, "toolu_2", toolDenialKind="user-rejected", toolCallEnded="stopped_during_run"),
    )
    session.log(result_row(REJECTED, "toolu_3", toolCallEnded="stopped_before_run"), file=subagent)
    session.send("Interrupt", reason="permission_denied")
    assert session.endings() == {"toolu_1": "not run", "toolu_2": "unknown", "toolu_3": "not run", "toolu_4": "running"}


@pytest.mark.parametrize(("verdict", "answer"), [("approve", "allow"), ("deny", "deny"), ("edit", "deny")])
def test_a_skills_inline_command_runs_only_as_it_was_approved(session, desk, verdict, answer):
    hook = session.start(inline("make", "typed:inner:preamble-0"))
    request = desk.await_pending()
    assert request.preview["scope"]["skill"] == "check"
    if verdict == "edit":
        desk.edit(request, {"command": "make test"})
    desk.deny(request) if verdict == "deny" else desk.approve(request)
    decision = answer_of(hook)["hookSpecificOutput"]
    assert (decision["hookEventName"], decision["permissionDecision"]) == ("PreSkillShellCommand", answer)
    session.send("Stop")
    assert list(session.endings().values()) == [{"approve": "succeeded", "deny": "denied", "edit": "not run"}[verdict]]


@pytest.mark.parametrize(
    ("error", "first", "second"),
    [
        (None, "succeeded", "succeeded"),
        ('Shell command failed for pattern "!`ls a`": [stderr]', "failed", "unknown"),
        ('Shell command permission check failed for pattern "!`mkdir c`": needs approval', "not run", "not run"),
    ],
)
def test_inline_commands_end_as_the_load_of_their_skill_shows(session, error, first, second):
    session.release(inline("ls a", "toolu_1:preamble-0"), inline("ls b", "toolu_1:preamble-1"))
    name = "PostToolUseFailure" if error else "PostToolUse"
    assert answer_of(session.start(event("Skill", {"skill": "check"}, name, error=error))) == {}
    assert session.endings() == {"toolu_1:preamble-0": first, "toolu_1:preamble-1": second}


def test_a_typed_skill_that_failed_is_not_a_success_when_the_next_prompt_ends(session):
    session.release(inline("ls a", "typed:inner:preamble-0"))
    session.send("Stop", prompt_id="prompt-2")
    assert list(session.endings().values()) == ["running"]
    error = '<local-command-stderr>Shell command failed for pattern "!`ls a`": </local-command-stderr>'
    session.log(
        {"type": "user", "promptId": "prompt-1"}, {"type": "system", "subtype": "local_command", "content": error}
    )
    session.send("UserPromptSubmit", prompt_id="prompt-2")
    assert list(session.endings().values()) == ["failed"]


def test_identical_allowed_calls_of_one_prompt_run_side_by_side(session, desk):
    session.release(*(event("lookup", tool_use_id=f"toolu_{number}") for number in range(3)))
    assert list(session.endings().values()) == ["running"] * 3
    # A resumed session has a new prompt, and cannot know how those calls ended.
    session.start(event("lookup", tool_use_id="toolu_4", prompt_id="prompt-2"))
    assert desk.await_pending().call_id == "toolu_4"


def test_a_retry_of_a_slow_call_that_ended_in_doubt_needs_review(session, desk, clock):
    session.release(event("lookup"))
    clock.advance(300)
    assert session.endings() == {"toolu_1": "unknown"}
    assert answer_of(session.start(event("lookup", name="PostToolUseFailure", error="Command timed out"))) == {}
    hook = session.start(event("lookup", tool_use_id="toolu_2"))
    assert "waiting for approval" in hook.stderr.readline()


def test_a_command_that_claude_code_moves_to_the_background_ends_as_it_later_reports(session, desk):
    for name, more in [("a", {}), ("b", {}), ("c", {}), ("d", {"run_in_background": True})]:
        call = event("Bash", {"command": f"ls {name}", **more}, tool_use_id=name)
        session.release(call)
        session.release(call | {"hook_event_name": "PostToolUse", "tool_response": {"backgroundTaskId": f"t{name}"}})
    session.end_batch("Command running in background", "a")
    assert session.endings() == {"a": "running", "b": "running", "c": "running", "d": "succeeded"}
    retry = session.start(event("Bash", {"command": "ls c"}, tool_use_id="retry"))
    desk.deny(desk.await_pending())
    decision_of(retry)

    session.notify("ta", "completed", 'Background command "ls a" completed (exit code 0)')
    session.notify("tb", "completed", 'Background command "ls (exit code 0)" completed (exit code 1: No matches found)')
    session.send("SessionEnd")
    assert session.endings() == {"a": "succeeded", "b": "failed", "c": "unknown", "d": "succeeded", "retry": "denied"}


def test_an_mcp_call_that_claude_code_moves_to_the_background_ends_as_it_later_reports(session):
    for name in "abc":
        call = event("mcp__db__migrate", {"to": name}, tool_use_id=name)
        text = f'MCP tool "db/migrate" is still running after 1s. It was moved to the background as task k{name} and'
        session.release(call)
        session.release(call | {"hook_event_name": "PostToolUse", "tool_response": [{"type": "text", "text": text}]})
    session.notify("ka", "failed", "MCP task ka (db/migrate) failed.")
    assert session.endings() == {"a": "failed", "b": "running", "c": "running"}
    session.notify("kb", "completed", "MCP task kb (db/migrate) completed.")
    session.notify("kc", "failed", "MCP task kc (db/migrate) failed.", "<result>", "Task failed: Connection closed")
    assert session.endings() == {"a": "failed", "b": "succeeded", "c": "unknown"}


def test_a_claim_file_of_the_first_release_still_gets_its_receipt(session, programs):
    session.release(event("lookup"))
    (file,) = programs.state.iterdir()
    claim = json.loads(file.read_text())
    file.write_text(json.dumps({name: claim[name] for name in ("run", "attempt", "request", "claim_id", "replaced")}))
    assert answer_of(session.start(event("lookup", name="PostToolUse", tool_response="ok"))) == {}
    assert session.endings() == {"toolu_1": "succeeded"}


@pytest.mark.parametrize(
    ("sent", "flags", "named"),
    [
        ({"hook_event_name": "BeforeTool", "tool_name": "run_shell_command", "tool_input": {}}, [], "BeforeTool"),
        ({"hook_event_name": "beforeShellExecution", "command": "ls"}, ["--host", "cursor"], "beforeShellExecution"),
        (event("lookup", name="preToolUse"), [], "preToolUse"),
        ({"toolName": "bash", "toolArgs": "{}"}, [], "no `hook_event_name`"),
    ],
)
def test_another_hosts_event_is_blocked_by_exit_status_2(programs, desk, sent, flags, named):
    status, output, errors = ended(programs.hook(sent, *flags))
    assert (status, output, named in errors, desk.requests()) == (2, "", True, [])
