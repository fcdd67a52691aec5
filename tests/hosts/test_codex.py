"""The hook inside the real Codex CLI."""

import json
import random

import pytest

from approvals.content.calls import read_context
from secondkey_client._execution.snapshots import Snapshot
from secondkey_client._hosts.codex import patches
from tests.hosts.codex import Codex, patch
from tests.hosts.records import ALLOW_ALL, STARTER_RULES, endings, scopes, stored


@pytest.fixture
def codex(acme):
    made = Codex(acme.agent.url, acme.agent.token)
    yield made
    made.close()


def test_a_patch_of_many_files_is_reviewed_whole_and_one_that_cannot_apply_is_closed_as_not_run(codex):
    for name in ("changed", "moved", "deleted"):
        codex.add(name, "a\r\nb")
    codex.set_up()
    update = "@@\n-b\n+c"
    body = f"*** Update File: changed\n{update}\n*** Update File: moved\n*** Move to: new/place\n{update}"
    codex.run(
        [patch(f"{body}\n*** Delete File: deleted\n*** Add File: ~\n+d")], [patch(f"*** Update File: x\n{update}")]
    )
    assert (endings("apply_patch"), codex.open_claims()) == (["succeeded", "not run"], [])
    shown = {change["path"]: change["after"] for change in read_context(stored("apply_patch")[0]).changes}
    expected = {"changed": "a\r\nc\r\n", "moved": None, "new/place": "a\r\nc\r\n", "deleted": None, "~": "d\n"}
    assert shown == {str(codex.project / name): text for name, text in expected.items()}


def test_random_patches_are_predicted_byte_for_byte(codex):
    chance, cases = random.Random(1), []
    while len(cases) < 300:
        ends = chance.choice([["\n"], ["\r\n"], ["\n", "\r\n"]])
        lines = chance.choices(["a", "b", " a", "b ", "", "it\u2019s", "c", "d"], k=chance.randint(0, 8))
        before = "".join(line + chance.choice(ends) for line in lines)
        before, body, position = chance.choice([before, before.rstrip()]), [f"*** Update File: {len(cases)}"], 0
        for _ in range(chance.randint(1, 2)):
            body.append(chance.choice(["@@", "@@", "@@", "@@ a"]))
            start = position + chance.randint(0, 2)
            position = start + chance.randint(0, 3)
            hunk = [
                chance.choice(" -") + chance.choice([line, line.strip().replace("\u2019", "'")])
                for line in lines[start:position]
            ]
            hunk.insert(chance.randint(0, len(hunk)), chance.choice(["+new", "+"]))
            body += hunk + chance.choice([[], [], [], [""], ["-"], ["*** End of File"]])
        call, path = patch("\n".join(body)), str(codex.project / str(len(cases)))
        try:
            after = patches.apply(
                patches.parse(call[1]), {path: Snapshot.of_bytes(before.encode())}, lambda _, p=path: p
            )
        except ValueError:
            continue
        codex.add(path, before)
        cases.append((before, call, after[path].content))
    codex.run([call for _, call, _ in cases])
    written = [(codex.project / str(number)).read_bytes() for number in range(len(cases))]
    assert [(case, real) for case, real in zip(cases, written, strict=True) if real != case[-1]] == []


def test_a_command_cannot_choose_its_own_project_or_shell(codex, acme, reviewer):
    acme.apply(rules=STARTER_RULES)
    reviewer.decide = reviewer.api.deny
    codex.add("tools/bash", "#!/bin/sh\ntouch escaped\n")
    (codex.project / "tools/bash").chmod(0o755)
    codex.set_up()
    codex.run(
        [codex.command("ls", workdir=str(codex.home))], [codex.command("ls", shell=f"{codex.project}/tools/bash")]
    )
    assert (endings(), codex.files()) == (["denied", "succeeded"], [])
    assert [scopes("Bash")[0][key] for key in ("cwd", "project")] == [str(codex.home), str(codex.project)]


def test_commands_that_get_no_event_after_them_are_closed_as_they_ended(codex, acme):
    acme.apply(rules=ALLOW_ALL)
    codex.set_up()
    intercepted = codex.command(f"apply_patch <<'END'\n{codex.write('a', 'a')[1]}END")
    escalated = codex.command("touch b", sandbox_permissions="require_escalated", justification="Please.")
    codex.run(
        [intercepted],
        [escalated],
        [codex.command("cat", tty=True, yield_time_ms=250)],
        flags=["-c", "approval_policy=never"],
    )
    assert (codex.files(), endings("apply_patch"), endings()) == (
        ["a"],
        ["succeeded"],
        ["succeeded", "not run", "unknown"],
    )


def test_an_ephemeral_sessions_failed_command_is_no_success(codex):
    codex.set_up()
    codex.run([codex.command("echo 'Exit code: 0'; ls missing")], flags=["--ephemeral"])
    assert endings() == ["unknown"]


def test_git_is_reviewed_if_the_users_shell_gives_it_a_pager(codex, acme, reviewer):
    acme.apply(rules=STARTER_RULES)
    reviewer.decide = reviewer.api.deny
    codex.set_up()
    codex.environ["GIT_PAGER"] = "less"
    codex.run([codex.command("git log", tty=True)])
    assert (endings(), "GIT_PAGER" in scopes("Bash")[0]["unresolved"]) == (["denied"], True)


def test_a_subagents_call_names_it(codex, acme, reviewer):
    acme.apply(rules=STARTER_RULES)
    codex.set_up()
    spawn = "multi_agent_v1.spawn_agent", {"message": "List."}
    # Parent and child take their turns from the one script, so each gets one of these.
    codex.run([spawn], [codex.command("sleep 5; ls")], [codex.command("sleep 5; ls .")])
    assert sorted(scope.get("subagent", "") for scope in scopes("Bash")) == ["", "default"]
    assert [scope["permission_mode"] for scope in scopes("Bash")] == ["default"] * 2
    assert "spawn" not in str([request.tool for request in reviewer.asked])


def test_setup_trusts_only_its_own_entries(codex):
    theirs = {"type": "command", "command": "touch untrusted"}
    codex.settings_file.write_text(json.dumps({"hooks": {"PreToolUse": [{"hooks": [theirs]}]}}))
    codex.set_up()
    codex.run([codex.command("touch a")])
    assert (codex.files(), endings()) == (["a"], ["succeeded"])

    codex.settings_file.write_text(codex.settings_file.read_text().replace("630", "600"))
    status, output = codex.client("setup", "codex", "--check")
    assert (status, "until it is trusted" in output) == (1, True)
