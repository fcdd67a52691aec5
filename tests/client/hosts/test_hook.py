"""The hook in real processes, given the events that Claude Code sends."""

import json
import os
import shlex
import signal
import ssl
import stat
import subprocess
import threading

import pytest

from approvals.content.calls import read_context
from approvals.models import ApprovalRequest
from secondkey_client import ConfigurationError
from tests.client import fault_proxy
from tests.client.programs import answer_of, decision_of, denial_of, ended, event
from tests.support.certificates import self_signed
from tests.support.gate import later
from tests.support.ports import eventually, free_port

pytestmark = pytest.mark.once


def only(desk):
    (request,) = desk.requests()
    return request


def stored(request):
    return ApprovalRequest.objects.get(id=request.id)


def test_a_call_that_policy_allows_leaves_the_decision_to_claude_code_and_is_released_once(programs, desk, acme):
    assert answer_of(programs.hook(event("lookup"))) == {}
    (claim,) = programs.state.iterdir()
    assert stat.S_IMODE(claim.stat().st_mode) == 0o600
    assert "released once" in denial_of(programs.hook(event("lookup")))
    assert only(desk)["status"] == "running"

    assert answer_of(programs.hook(event("lookup", name="PostToolUse", tool_response={"n": 2**53 + 1}))) == {}
    request = acme.agent.read(only(desk))
    assert (request.status, request.result, request.call_id) == ("succeeded", {"n": 2**53 + 1}, "toolu_1")
    assert desk.run(request.run).key == "session-1"
    assert not list(programs.state.iterdir())
    assert "released once" in denial_of(programs.hook(event("lookup")))


def test_only_a_persons_approval_answers_allow_and_a_denial_carries_their_reason(programs, desk):
    hook = programs.hook(event())
    desk.approve(desk.await_pending())
    decision = decision_of(hook)
    assert decision["permissionDecision"] == "allow"
    assert "bo@example.com" in decision["permissionDecisionReason"]
    assert "updatedInput" not in decision

    hook = programs.hook(event(arguments={"command": "make clean"}, tool_use_id="../../toolu_2"))
    desk.deny(desk.await_pending(), "Keep the cache.")
    assert "Keep the cache." in denial_of(hook)
    assert "rule banned" in denial_of(programs.hook(event("banned", tool_use_id="toolu_3")))
    assert len(list(programs.state.iterdir())) == 1


def test_more_time_ends_where_the_hook_stops_waiting_and_changes_can_be_asked_for(programs, desk, clock):
    hook = programs.hook(event(), "--timeout", "1000")
    request = desk.await_pending()
    assert "host stops waiting" in desk.api.act(request, "extend", expires_at=later(clock, 1001)).detail
    assert desk.api.act(request, "extend", expires_at=later(clock, 800)).http == 200
    clock.advance(700)
    desk.send_back(request, "Keep the cache.")
    assert "ask again with a new call. Their reason: Keep the cache." in denial_of(hook)


@pytest.mark.parametrize(("ran", "status"), [({"amount": 5, "order": "A"}, "succeeded"), (None, "unknown")])
def test_an_edit_comes_back_whole_and_a_host_that_ignored_it_is_not_believed(programs, desk, ran, status):
    asked = {"amount": 500, "order": "A"}
    hook = programs.hook(event("refund", asked))
    request = desk.await_pending()
    desk.edit(request, {"amount": 5, "order": "A"})
    desk.approve(request)
    decision = decision_of(hook)
    assert (decision["permissionDecision"], decision["updatedInput"]) == ("allow", {"amount": 5, "order": "A"})
    assert '"amount": 5,' in decision["additionalContext"]
    answer_of(programs.hook(event("refund", ran or asked, "PostToolUse", tool_response="ok")))
    assert only(desk)["status"] == status


@pytest.mark.parametrize(
    ("name", "fields", "status"),
    [
        ("PostToolUseFailure", {"error": "Exit code 1\npassword=hunter2 " + "x" * 9000}, "failed"),
        ("PostToolUseFailure", {"error": "Stopped", "is_interrupt": True}, "unknown"),
        ("PostToolUseFailure", {"error": "Exit code 143\nCommand timed out after 2m 0s"}, "unknown"),
        ("PostToolUse", {"tool_response": {"stdout": "", "interrupted": True}}, "unknown"),
        ("PostToolUse", {"tool_response": {"stdout": "", "returnCodeInterpretation": "No matches found"}}, "failed"),
        ("PostToolUse", {"tool_response": {"isError": True, "text": "password=hunter2"}}, "failed"),
    ],
)
def test_a_tool_that_did_not_succeed_is_never_recorded_as_a_success(programs, desk, acme, name, fields, status):
    answer_of(programs.hook(event("lookup")))
    assert answer_of(programs.hook(event("lookup", name=name, **fields))) == {}
    request = acme.agent.read(only(desk))
    assert request.status == status
    assert "hunter2" not in str(request.result)
    assert len(str(request.result)) < 2100


def test_a_receipt_that_cannot_be_sent_is_reported_and_its_claim_kept(programs, desk):
    answer_of(programs.hook(event("lookup")))
    after = event("lookup", name="PostToolUse", tool_response="ok")
    away = programs.hook(after, "--timeout", "1", SECONDKEY_URL=f"http://127.0.0.1:{free_port()}")
    assert list(answer_of(away)) == ["systemMessage"]
    assert answer_of(programs.hook(after | {"tool_use_id": "never-asked"})) == {}
    assert answer_of(programs.hook(after)) == {}
    assert only(desk)["status"] == "succeeded"


@pytest.mark.parametrize(
    ("tool", "before", "arguments", "after"),
    [
        ("Write", "old\nlines\n", {"content": "new\n"}, "new\n"),
        ("Write", None, {"content": "new\n"}, "new\n"),
        ("Edit", "a a\n", {"old_string": "a", "new_string": "b", "replace_all": True}, "b b\n"),
        ("Edit", "a\r\nb\r\n", {"old_string": "a\nb", "new_string": "a\nc"}, "a\r\nc\r\n"),
        ("MultiEdit", None, {"edits": [{"old_string": o, "new_string": n} for o, n in [("", "x"), ("x", "y")]]}, "y"),
        ("Edit", "a a\n", {"old_string": "a", "new_string": "b"}, None),
    ],
)
def test_a_reviewer_sees_the_whole_change_and_a_file_that_changes_meanwhile_is_stale(
    programs, desk, tool, before, arguments, after
):
    file = programs.folder / "notes.txt"
    if before is not None:
        file.write_bytes(before.encode())
    hook = programs.hook(event(tool, {"file_path": str(file), **arguments}))
    request = desk.await_pending()
    context = vars(read_context(stored(request)))
    if after is None:
        assert not context["changes"]
        assert "more than once" in context["reason"]
    else:
        assert context["changes"] == [{"path": str(file), "before": before, "after": after}]
    file.write_text("newer")
    desk.approve(request)
    assert "preconditions" in denial_of(hook)
    assert only(desk)["status"] == "stale"


def test_policy_sees_where_a_link_leads_and_a_link_that_is_redirected_makes_the_call_stale(programs, desk, tmp_path):
    link = programs.folder / "link"
    link.symlink_to(tmp_path / "first")
    hook = programs.hook(event("Write", {"file_path": "link", "content": ""}))
    request = desk.await_pending()
    assert stored(request).content.read()["scope"]["path"] == str(tmp_path / "first")
    link.unlink()
    link.symlink_to(tmp_path / "second")
    desk.approve(request)
    denial_of(hook)
    assert only(desk)["status"] == "stale"


def test_an_unchanged_file_may_be_written(programs, desk):
    hook = programs.hook(event("Write", {"file_path": str(programs.folder / "new" / "a.txt"), "content": "a"}))
    desk.approve(desk.await_pending())
    assert decision_of(hook)["permissionDecision"] == "allow"


def test_a_review_that_outlasts_the_hook_is_denied_and_leaves_the_inbox(programs, desk):
    assert "in time" in denial_of(programs.hook(event(), "--timeout", "6"))
    assert eventually(lambda: only(desk)["status"] == "cancelled", seconds=5)


def test_an_interrupted_hook_denies_and_withdraws_its_request(programs, desk):
    hook = programs.hook(event())
    assert "waiting for approval" in hook.stderr.readline()
    hook.send_signal(signal.SIGTERM)
    assert "interrupted" in denial_of(hook)
    assert only(desk)["status"] == "cancelled"


def test_an_outage_during_a_review_is_ridden_out(programs, desk, proxy):
    proxy.spoil("wait", fault_proxy.answer(503), times=2)
    proxy.spoil("claim", fault_proxy.cut_reply)
    hook = programs.hook(event(), SECONDKEY_URL=proxy.url)
    desk.approve(desk.await_pending())
    assert decision_of(hook)["permissionDecision"] == "allow"
    assert proxy.count("claim") == 2


@pytest.mark.parametrize("step", ["open", "submit"])
def test_a_server_that_hangs_gives_a_denial_without_waiting_for_it(programs, proxy, step):
    release = threading.Event()
    proxy.spoil(step, lambda forward: release.wait(60) and None)
    assert "within the hook's time" in denial_of(
        programs.hook(event("lookup"), "--timeout", "3", SECONDKEY_URL=proxy.url)
    )
    assert proxy.count(step) == 1
    release.set()


@pytest.mark.parametrize(
    "fault",
    [
        fault_proxy.answer(500),
        fault_proxy.answer(302),
        fault_proxy.answer(200, b'{"status": "runn'),
        fault_proxy.answer(200, b'{"status": "running", "grant": {}}'),
        fault_proxy.rewrite(lambda document: document["grant"].update(arguments={"command": "other"})),
        fault_proxy.rewrite(lambda document: document["grant"].update(seconds=0)),
    ],
    ids=["500", "redirect", "bad JSON", "wrong shape", "other arguments", "no time"],
)
def test_a_bad_answer_gives_a_denial(programs, proxy, fault):
    proxy.spoil("submit", fault)
    denial_of(programs.hook(event("lookup"), SECONDKEY_URL=proxy.url))
    assert proxy.count("submit") == 1


def test_whatever_else_is_wrong_gives_a_denial_that_names_it(programs, desk, tmp_path):
    (tmp_path / "file").touch()
    os.mkfifo(programs.folder / "pipe")
    good = event("lookup")
    cases = [
        (good, [], {"SECONDKEY_URL": f"http://127.0.0.1:{free_port()}"}, "Check that it is running"),
        (good, [], {"SECONDKEY_URL": "nonsense"}, "SECONDKEY_URL"),
        (good, [], {"SECONDKEY_TOKEN": ""}, "SECONDKEY_TOKEN"),
        (good, [], {"SECONDKEY_TOKEN": "wrong"}, "does not accept this token"),
        (good, [], {"XDG_STATE_HOME": str(tmp_path / "file")}, "cannot keep its state"),
        (good, ["--timeout", "nan"], {}, "--timeout"),
        (good, ["--timeuot", "5"], {}, "--timeuot"),
        (good, ["--timeout", "--host", "claude-code"], {}, "--timeout"),
        (good, ["--host=cursor"], {}, "cursor"),
        (b"", [], {}, "not a JSON event"),
        (b"\xff\x00{", [], {}, "not a JSON event"),
        (b"[" * 100_000, [], {}, "not a JSON event"),
        (good | {"hook_event_name": ["Stop"]}, [], {}, "handles only"),
        (good | {"tool_use_id": None}, [], {}, "tool_use_id"),
        (good | {"tool_input": "ls"}, [], {}, "tool_input"),
        (good | {"tool_input": {"a": "\ud800"}}, [], {}, "surrogate"),
        (event("Write", {"file_path": "pipe", "content": ""}), [], {}, "no file"),
    ]
    for sent, flags, variables, cause in cases:
        assert cause in denial_of(programs.hook(sent, *flags, **variables))
    assert desk.requests() == []


def test_input_that_never_ends_gives_a_denial(programs):
    hook = programs.start("secondkey-client", "hook", "--timeout", "0.5", stdin=subprocess.PIPE)
    hook.wait(timeout=30)
    denial_of(hook)


def test_a_claim_that_cannot_be_kept_is_denied_and_recorded_as_not_run(programs, desk, acme):
    hook = programs.hook(event())
    request = desk.await_pending()
    programs.state.rmdir()
    desk.approve(request)
    assert "cannot keep its state" in denial_of(hook)
    assert "was not run" in acme.agent.read(only(desk)).result["error"]


def test_the_printed_settings_run_the_hook_by_its_full_path(programs):
    settings = json.loads(ended(programs.start("secondkey-client", "hook", "--print-settings"))[1])["hooks"]
    assert {"PreToolUse", "PostToolUse", "PostToolUseFailure", "PostToolBatch", "Interrupt", "Stop"} < set(settings)
    assert settings["PreSkillShellCommand"] == settings["PreToolUse"]
    for (entry,) in settings.values():
        (hook,) = entry["hooks"]
        assert float(shlex.split(hook["command"])[-1]) < hook["timeout"]
    (hook,) = settings["PreToolUse"][0]["hooks"]
    assert hook["onFailure"] == "block"
    process = programs.start("/bin/sh", "-c", hook["command"], stdin=subprocess.PIPE, PATH="")
    assert json.loads(process.communicate(json.dumps(event("lookup")))[0]) == {}


def test_with_nobody_reading_the_hook_blocks_by_its_status_and_nothing_prints_a_traceback(programs):
    for flags, status in [([], 2), (["--print-settings"], 141)]:
        reader, writer = os.pipe()
        os.close(reader)
        command, environ = ["secondkey-client", "hook", *flags], programs.environ | {"PYTHONUNBUFFERED": "1"}
        done = subprocess.run(command, env=environ, input=b"", stdout=writer, stderr=subprocess.PIPE)
        os.close(writer)
        assert (done.returncode, done.stderr) == (status, b"")


@pytest.fixture
def https_server(desk, tmp_path):
    certificate = self_signed(tmp_path)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)

    class SecureProxy(fault_proxy.FaultProxy):
        def server_activate(self):
            self.socket = context.wrap_socket(self.socket, server_side=True)
            super().server_activate()

    with SecureProxy(desk.url) as server:
        server.url, server.certificate = server.url.replace("http:", "https:"), str(certificate)
        yield server
        server.shutdown()


def without_proxies(environ):
    return {name: "" for name in environ if name.lower().endswith("_proxy")}


def test_the_hook_speaks_https_only_to_a_server_that_it_trusts(programs, https_server):
    direct = without_proxies(programs.environ) | {"SECONDKEY_URL": https_server.url, "PYTHONPROFILEIMPORTTIME": "1"}
    _, output, imports = ended(programs.hook(event("lookup"), **direct, SSL_CERT_FILE="", SSL_CERT_DIR=""))
    decision = json.loads(output)["hookSpecificOutput"]
    assert decision["permissionDecision"] == "deny"
    assert "No trusted TLS" in decision["permissionDecisionReason"]
    assert "httpx2" not in imports
    assert https_server.seen == []
    assert answer_of(programs.hook(event("lookup"), **direct, SSL_CERT_FILE=https_server.certificate)) == {}


def test_the_hook_names_a_server_that_does_not_speak_https(programs, desk):
    direct = without_proxies(programs.environ) | {"SECONDKEY_URL": desk.url.replace("http:", "https:")}
    assert "No trusted TLS" in denial_of(programs.hook(event("lookup"), **direct))


def test_both_clients_refuse_an_untrusted_certificate_without_retrying(agent, https_server, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with pytest.raises(ConfigurationError, match="No trusted TLS"), agent.run(client={"url": https_server.url}):
        pass


def test_the_hook_obeys_the_proxy_variables_except_for_plain_http_to_this_machine(programs, proxy, https_server):
    variables = without_proxies(programs.environ) | {"http_proxy": proxy.url, "https_proxy": proxy.url}
    assert answer_of(programs.hook(event("lookup"), **variables)) == {}
    assert proxy.seen == []

    variables |= {"SECONDKEY_URL": https_server.url, "SSL_CERT_FILE": https_server.certificate}
    second = event("lookup", {"n": 2}, tool_use_id="toolu_2")
    # This proxy answers CONNECT with 501.
    assert "Tunnel connection failed: 501" in denial_of(programs.hook(second, **variables))
    secure_proxy = {"https_proxy": "", "all_proxy": proxy.url.replace("http:", "https:")}
    assert "only an http:// proxy" in denial_of(programs.hook(second, **variables | secure_proxy))
    assert https_server.seen == []
    assert answer_of(programs.hook(second, **variables | {"no_proxy": "127.0.0.1"})) == {}
