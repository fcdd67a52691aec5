"""The hook inside the real Claude Code."""

import json
import random
from functools import partial
from pathlib import Path

import pytest

from approvals.models import ApprovalRequest
from secondkey_client._hosts.claude_code import edits
from tests.client.hosts.seen_edits import SEEN, curly
from tests.hosts.claude_code import INTERRUPT, ClaudeCode, answer
from tests.hosts.records import ALLOW_ALL, STARTER_RULES, endings, scopes, stored
from tests.support.ports import eventually


@pytest.fixture
def acme_keys():
    reads = {"name": "reads", "tools": ["Read", "Skill", "Agent"], "level": "allow"}
    return {"rules": [reads, {"name": "commands", "tools": ["Bash"], "level": "review", "editable": True}]}


@pytest.fixture
def claude(acme):
    made = ClaudeCode(acme.agent.url, acme.agent.token)
    made.settings = json.loads(made.client("hook", "--print-settings")[1])
    yield made
    made.close()


def bash(command):
    return "Bash", {"command": command}


def skill(text):
    return f"---\nname: check\ndescription: Checks.\nallowed-tools: Bash(touch:*), Bash(exit:*)\n---\n{text}\n"


def test_the_diff_that_is_approved_is_what_gets_written(claude):
    paths = [claude.project / f"{number}.txt" for number in range(len(SEEN))]
    for path, (_, before, _, _) in zip(paths, SEEN, strict=True):
        if before is not None:
            claude.add(path.name, before)
    reads = [("Read", {"file_path": str(path)}) for path in paths if path.exists()]
    changes = [(tool, {"file_path": str(path), **given}) for path, (tool, _, given, _) in zip(paths, SEEN, strict=True)]
    claude.run(reads, changes)
    assert [path.read_bytes() for path in paths] == [after for *_, after in SEEN]
    # A file that differed from its diff would be `unknown`.
    assert endings("Edit") + endings("Write") == ["succeeded"] * len(SEEN)
    assert all(request.has_changes for request in stored("Edit") + stored("Write"))


def test_random_edits_are_predicted_byte_for_byte(claude):
    claude.settings = {}
    chance, cases = random.Random(1), []
    while len(cases) < 300:
        ends = chance.choice([["\n"], ["\r\n"], ["\n", "\r\n", "\r\n"], ["\n", "\n", "\r\n"]])
        lines = [curly(chance.choice(["", "<", "it^s ", '"', "x "])) + f"line{n}" for n in range(chance.randint(1, 7))]
        before = chance.choice(["", "", "\ufeff"]) + "".join(line + chance.choice(ends) for line in lines)
        before = chance.choice([before, before, before.rstrip()])
        text = "\n".join(lines)
        start = chance.randrange(len(text))
        old = text[start : start + chance.randint(1, 20)].replace(curly("<"), '"').replace(curly("^"), "'")
        new = "".join(chance.choices([old.strip(), "new", "\n", '"', "'", "(", "other\n"], k=chance.randint(0, 4)))
        everywhere = chance.random() < 0.3
        # Claude Code strips trailing white space from the new text before any hook sees it.
        if new != old and " \n" not in new:
            try:
                cases.append(
                    (before, old, new, everywhere, edits.edited(before.encode(), old, new, everywhere=everywhere))
                )
            except ValueError:
                continue
    reads, changes = [], []
    for number, (before, old, new, everywhere, _) in enumerate(cases):
        claude.add(str(number), before)
        path = {"file_path": str(claude.project / str(number))}
        reads.append(("Read", path))
        changes.append(("Edit", path | {"old_string": old, "new_string": new, "replace_all": everywhere}))
    claude.run(reads, changes, mode="acceptEdits")
    written = [(claude.project / str(number)).read_bytes() for number in range(len(cases))]
    assert [(case, real) for case, real in zip(cases, written, strict=True) if real != case[-1]] == []


def test_the_receipt_says_when_the_file_differs_from_the_diff(claude):
    def user_rewrites_it(send, request):
        send(answer(request, behavior="allow", updatedInput=request["request"]["input"] | {"content": "other\n"}))

    claude.settings["permissions"] = {"ask": ["Write"]}
    claude.run([("Write", {"file_path": str(claude.project / "a"), "content": "shown\n"})], at_prompt=user_rewrites_it)
    assert ((claude.project / "a").read_text(), endings("Write")) == ("other\n", ["unknown"])


@pytest.mark.parametrize("loaded_by", ["the user", "the model", "a subagent"])
def test_each_inline_command_of_a_skill_is_gated(claude, reviewer, loaded_by):
    def decide(request):
        wanted = "wanted" in str(ApprovalRequest.objects.get(id=request.id).content.read()["arguments"])
        return reviewer.api.approve(request) if wanted else reviewer.api.deny(request)

    reviewer.decide = decide
    claude.add(".claude/skills/check/SKILL.md", skill("!`touch wanted`\n```!\ntouch other\n```"))
    claude.add(".claude/agents/checker.md", "---\nname: checker\ndescription: Checks.\nskills: check\n---\nCheck.\n")
    claude.settings["permissions"] = {"allow": ["Skill"]}
    delegation = {"description": "Check", "prompt": "Check.", "subagent_type": "checker", "run_in_background": False}
    if loaded_by == "the user":
        claude.run(prompt="/check")
    else:
        claude.run([("Skill", {"skill": "check"}) if loaded_by == "the model" else ("Agent", delegation)])
    assert (claude.files(), sorted(endings()), claude.open_claims()) == (["wanted"], ["denied", "succeeded"], [])


@pytest.mark.parametrize("typed", [True, False])
@pytest.mark.parametrize(
    ("text", "made", "ended"),
    [("!`touch a` !`exit 3`", ["a"], ["failed", "unknown"]), ("!`touch a` !`mkdir refused`", [], ["not run"])],
)
def test_a_skill_that_does_not_load_leaves_no_command_recorded_as_a_success(claude, typed, text, made, ended):
    claude.add(".claude/skills/check/SKILL.md", skill(text))
    claude.settings["permissions"] = {"allow": ["Skill"]}
    claude.run(prompt="/check") if typed else claude.run([("Skill", {"skill": "check"})])
    assert (claude.files(), sorted(endings())) == (made, ended)


def test_an_edited_inline_command_runs_in_neither_form(claude, reviewer):
    reviewer.decide = lambda request: reviewer.api.approve(reviewer.api.edit(request, {"command": "touch edited"}))
    claude.add(".claude/skills/check/SKILL.md", skill("!`touch original`"))
    assert "touch edited" in claude.run(prompt="/check")
    assert (claude.files(), endings()) == ([], ["not run"])


@pytest.mark.parametrize("flags", [[], ["--no-session-persistence"]])
def test_an_approved_call_that_plan_mode_refuses_is_closed_as_not_run(claude, flags):
    write = "Write", {"file_path": str(claude.project / "a"), "content": "a"}
    claude.run([write, bash("touch b")], mode="plan", flags=flags)
    assert (claude.files(), endings("Write"), endings(), claude.open_claims()) == ([], ["not run"], ["not run"], [])


@pytest.mark.parametrize(
    ("rule", "at_prompt"),
    [
        ("deny", None),
        ("ask", None),
        ("ask", lambda send, request: send(answer(request, behavior="deny", message="Try another way."))),
        ("ask", lambda send, request: send(answer(request, behavior="deny", message="No.", interrupt=True))),
        ("ask", lambda send, request: send(INTERRUPT)),
    ],
    ids=["a deny rule", "nobody to ask", "no, with advice", "no, and stop", "escape"],
)
def test_an_approved_call_that_claude_codes_own_permissions_refuse_is_closed_as_not_run(claude, rule, at_prompt):
    claude.settings["permissions"] = {rule: ["Bash(touch:*)"]}
    claude.run([bash("touch a")], at_prompt=at_prompt, before_exit=lambda: eventually(lambda: endings() == ["not run"]))
    assert (claude.files(), endings()) == ([], ["not run"])


def test_a_call_that_is_refused_in_a_subagent_is_closed_as_not_run(claude):
    def refuse(send, request):
        send(answer(request, behavior="deny", message="Try another way."))

    claude.settings["permissions"] = {"ask": ["Bash(touch:*)"]}
    delegation = "Agent", {"description": "Touch", "prompt": "Touch.", "run_in_background": False}
    claude.run([delegation], [bash("touch a")], at_prompt=refuse)
    assert (claude.files(), endings(), endings("Agent")) == ([], ["not run"], ["succeeded"])
    assert [scopes("Bash")[0][key] for key in ("subagent", "permission_mode")] == ["general-purpose", "default"]


def test_a_call_that_is_interrupted_while_it_runs_is_unknown(claude):
    def allow_then_interrupt(send, request):
        send(answer(request, behavior="allow", updatedInput=request["request"]["input"]))
        eventually((claude.project / "a").exists)
        send(INTERRUPT)

    claude.settings["permissions"] = {"ask": ["Bash"]}
    claude.run([bash("touch a; sleep 20")], at_prompt=allow_then_interrupt)
    assert endings() == ["unknown"]


def test_a_call_that_ran_without_its_post_hook_is_unknown_even_if_its_output_reads_like_a_refusal(claude):
    del claude.settings["hooks"]["PostToolUse"]
    claude.run([bash("touch a; echo Permission to use Bash has been denied.")])
    assert (claude.files(), endings()) == (["a"], ["unknown"])


def test_identical_allowed_calls_that_run_in_parallel_all_run(claude, acme, reviewer):
    acme.apply(rules=ALLOW_ALL)
    claude.run([bash("sleep 2; echo slept")] * 4, [bash("sleep 2; echo slept")])
    assert (endings(), reviewer.asked) == (["succeeded"] * 5, [])


def test_the_starter_policy_keeps_git_from_showing_a_secret_file(claude, acme, reviewer):
    acme.apply(rules=STARTER_RULES)
    reviewer.decide = reviewer.api.deny
    claude.add("config/.env", "COLOUR=teal\n")
    claude.add("notes.txt", "Water the fern.\n")
    for command in (["init", "--quiet"], ["add", "--intent-to-add", "."]):
        assert claude.finish("git", *command)[0] == 0
    told = claude.run([bash("git diff config/.env")], [bash("git diff notes.txt")])
    assert (endings(), "teal" in told, "Water the fern." in told) == (["denied", "succeeded"], False, True)


def test_a_command_that_outlasts_its_time_limit_ends_by_its_exit_code(claude, acme):
    acme.apply(rules=ALLOW_ALL)
    lines = [f"python3 -c 'import time; time.sleep(3); exit({code})'" for code in (3, 0)]
    claude.run(*([("Bash", {"command": line, "timeout": 1000})] for line in lines), flags=["--allowedTools", "Bash"])
    assert (endings(), claude.open_claims()) == (["failed", "succeeded"], [])


def test_an_exit_code_that_claude_code_excuses_is_no_success(claude, acme):
    acme.apply(rules=ALLOW_ALL)
    slow = {"command": "python3 -c 'import time; time.sleep(2); exit(1)' && grep a </dev/null", "timeout": 1000}
    over = partial(eventually, lambda: "running" not in endings())
    claude.run([bash("false && test -d .")], [("Bash", slow)], flags=["--allowedTools", "Bash"], before_exit=over)
    assert endings() == ["failed", "failed"]


def test_an_mcp_call_that_is_moved_to_the_background_ends_by_its_result(claude, acme):
    acme.apply(rules=ALLOW_ALL)
    claude.add("server.py", Path(__file__).with_name("slow_mcp_server.py").read_text())
    claude.environ |= {"CLAUDE_AUTO_BACKGROUND_TASKS": "1", "CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS": "1000"}
    tool, servers = "mcp__slow__work", {"mcpServers": {"slow": {"command": "python3", "args": ["server.py"]}}}
    told = claude.run(
        *([(tool, {"fails": fails})] for fails in (True, False)),
        flags=["--allowedTools", tool, "--mcp-config", json.dumps(servers)],
        before_exit=partial(eventually, lambda: "running" not in endings(tool)),
    )
    assert ("moved to the background" in told, endings(tool)) == (True, ["failed", "succeeded"])


def test_the_starter_policy_sees_where_a_glob_leads(claude, acme, reviewer):
    acme.apply(rules=STARTER_RULES)
    reviewer.decide = reviewer.api.deny
    claude.add(".env", "COLOUR=teal\n")
    claude.add("notes.txt", "Water the fern.\n")
    told = claude.run([bash("cat .e*")], [bash("cat *.txt")])
    assert (endings(), "teal" in told, "Water the fern." in told) == (["denied", "succeeded"], False, True)


@pytest.mark.parametrize("prompt", ["Go.", "/check"])
def test_nothing_runs_if_the_hook_cannot_start(claude, prompt):
    for name in ("PreToolUse", "PreSkillShellCommand"):
        claude.settings["hooks"][name][0]["hooks"][0]["command"] = "/missing/secondkey-client hook"
    claude.add(".claude/skills/check/SKILL.md", skill("!`touch a`"))
    assert "/missing/secondkey-client" in claude.run([bash("touch b")], prompt=prompt, mode="acceptEdits")
    assert claude.files() == []
