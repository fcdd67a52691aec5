"""The starter workspace files, and the examples that use them."""

import json
import sys

import pytest
import yaml

from tests.client.programs import EXAMPLES, answer_of, denial_of, ended, event
from tests.support.ports import eventually
from tests.support.workspace import Tenant

pytestmark = pytest.mark.once


@pytest.fixture
def starter(server_url):
    """Applies a starter file, and gives its runner's API and its reviewer's."""

    def apply(name):
        keys = yaml.safe_load((EXAMPLES / "workspaces" / f"{name}.yaml").read_text())
        tenant = Tenant(server_url, keys.pop("workspace"), **keys)
        return getattr(tenant, name), tenant.you

    return apply


def test_the_coding_policy_allows_reading_git_and_nothing_that_rides_along(starter):
    runner, _ = starter("coding-agent")
    run = runner.open_run()
    allowed = ["git log", "git status --short", "git log --oneline -n 5 -- src/app.py", "git diff HEAD~2..HEAD --stat"]
    riders = [" && touch x", "; touch x", ";touch x", " | sh", " || touch x", " & touch x", "\ntouch x", "\rx"]
    riders += [
        " $(touch x)",
        " `touch x`",
        " > x",
        " >> x",
        " 2>x",
        " < /x",
        " <(touch x)",
        " $X",
        " *",
        " \\\n --output=x",
    ]
    riders += [" --output=x", " --output x", " --outp=x", " '--output=x'", ' "--output"=x', " {--output=x,a}"]
    riders += [" --ext-diff", " --textconv", " --show-signature", " --format=%G?", " --help", " -Ox", "\0; touch x"]
    reviewed = [f"git log{rider}" for rider in riders]
    reviewed += ["git -c core.pager=sh log", "git -C /tmp log", "git --exec-path=. log", "git -p log", "git logs"]
    reviewed += ["GIT_PAGER=sh git log", "touch x\ngit log", "git push", "git difftool", "git diff --no-index a /b"]
    reviewed += ["git diff /etc/passwd a", "git diff ../x a", "git diff a/../../x a", ["git", "log"], None]
    for commands, status in [(allowed, "approved"), (reviewed, "pending")]:
        assert [each for each in commands if runner.submit(run, "Bash", {"command": each}).status != status] == []


def test_the_coding_policy_allows_reads_only_inside_the_project(starter, programs, tmp_path):
    runner, you = starter("coding-agent")
    programs.environ["SECONDKEY_TOKEN"] = runner.token
    (programs.folder / "link").symlink_to(tmp_path / "secret")
    assert answer_of(programs.hook(event("Grep", {"pattern": "x"}))) == {}
    for path in ["link", "../project-2/a", ".env"]:
        hook = programs.hook(event("Read", {"file_path": f"{programs.folder}/{path}"}, tool_use_id=path))
        you.deny(eventually(you.pending)[0], "Private.")
        assert "Private." in denial_of(hook)


def test_the_hook_tells_policy_where_a_glob_leads(starter, programs):
    runner, you = starter("coding-agent")
    programs.environ["SECONDKEY_TOKEN"] = runner.token
    (programs.folder / "notes.md").touch()
    (programs.folder / "notes.txt").symlink_to(".env")
    assert answer_of(programs.hook(event("Bash", {"command": "cat *.md"}))) == {}
    hook = programs.hook(event("Bash", {"command": "cat *.txt"}, tool_use_id="2"))
    [request] = eventually(you.pending)
    assert f"{programs.folder}/.env" in request["preview"]["scope"]["leads_to"].splitlines()
    you.deny(request, "Private.")
    assert "Private." in denial_of(hook)
    # With another match it is still the same call, so the denial holds.
    (programs.folder / "more.txt").touch()
    assert "Private." in denial_of(programs.hook(event("Bash", {"command": "cat *.txt"}, tool_use_id="3")))


def test_the_coding_policy_reviews_a_secret_file_whichever_tool_names_it(starter):
    runner, _ = starter("coding-agent")
    run = runner.open_run()
    secret = [".env", "config/.env", "a/.env.local", "a/./.envrc", "config/.ENV", "prod.env", "tls/server.key"]
    secret += [".git/config", "deploy/id_rsa"]
    ordinary = ["src/environment.py", "docs/keys.md", "env/settings.py", "src/api.keyring.py"]
    for paths, status in [(secret, "pending"), (ordinary, "approved")]:
        for path in paths:
            calls = [("Bash", {"command": f"git {form}"}) for form in (f"diff {path}", f"log -p -- {path} src")]
            for tool, arguments in [*calls, ("Read", {}), ("read_file", {"path": path})]:
                asked = runner.submit(run, tool, arguments, scope={"project": "/app", "path": f"/app/{path}"})
                assert asked.status == status, (tool, arguments, path)
    for command in ["git show HEAD:.env", "git diff config/.e*", "git diff config/.e''nv", "git show HEAD -- a/.env/"]:
        assert runner.submit(run, "Bash", {"command": command}).status == "pending", command
    for cwd, status in [("/app/src", "approved"), ("/app-secrets", "pending")]:
        assert (
            runner.submit(run, "Bash", {"command": "git diff a b"}, scope={"project": "/app", "cwd": cwd}).status
            == status
        )


def test_the_coding_policy_reviews_a_grep_whose_glob_could_reach_an_ignored_secret(starter):
    runner, _ = starter("coding-agent")
    run = runner.open_run()
    wide = [".env", "**/.env.json", "*", ".e*", "*.local", "*.{py,env}", "*.py *", "*.pem"]
    for globs, status in [(["*.py", "src/**/*.{ts,tsx}", "*.test.ts"], "approved"), (wide, "pending")]:
        for glob in globs:
            asked = runner.submit(
                run, "Grep", {"pattern": "=", "glob": glob}, scope={"project": "/app", "path": "/app"}
            )
            assert asked.status == status, glob


def test_the_coding_policy_allows_a_glob_only_if_its_pattern_stays_inside_the_project(starter):
    runner, _ = starter("coding-agent")
    inside, outside = ["**/*.py", "*.{a,b}"], ["/etc/*", "~/.ssh/*", "../*", "a/../../*", "{a,/etc}", "{,a}/etc"]
    for patterns, status in [(inside, "approved"), (outside, "pending")]:
        for pattern in patterns:
            asked = runner.ask("Glob", {"pattern": pattern}, scope={"project": "/app", "path": "/app"})
            assert asked.status == status, pattern


def test_the_support_policy_asks_more_people_for_more_money(starter):
    runner, you = starter("support-agent")
    for amount, status in [(50, "approved"), (51, "pending"), (-1, "denied"), ("5", "denied"), (10_001, "denied")]:
        assert runner.ask("refund", {"order": "A-1", "amount": amount}).status == status
    assert you.approve(runner.ask("refund", {"order": "A-1", "amount": 1000})).status == "approved"
    assert you.approve(runner.ask("refund", {"order": "A-1", "amount": 1001})).status == "pending"


def test_the_claude_code_example(starter, programs):
    runner, you = starter("coding-agent")
    process = programs.start(EXAMPLES / "claude-code/try-hook.sh", SECONDKEY_TOKEN=runner.token)
    you.approve(eventually(you.pending)[0])
    status, output, _ = ended(process)
    _, first, _, second = output.splitlines()
    assert (status, first, json.loads(second)["hookSpecificOutput"]["permissionDecision"]) == (0, "{}", "allow")
    assert [request["status"] for request in you.get("/approvals").results] == ["succeeded"] * 2


def test_the_shell_example_deploys_once(starter, programs):
    runner, you = starter("coding-agent")
    process = programs.start(EXAMPLES / "shell/deploy.sh", "1.4.2", SECONDKEY_TOKEN=runner.token)
    you.approve(eventually(you.pending)[0])
    assert ended(process)[:2] == (0, "Deploying 1.4.2\n")
    assert ended(programs.start(EXAMPLES / "shell/deploy.sh", "1.4.2", SECONDKEY_TOKEN=runner.token))[:2] == (0, "")


def test_the_files_example(starter, programs):
    runner, you = starter("coding-agent")
    process = programs.start(sys.executable, EXAMPLES / "files/tidy.py", ".", SECONDKEY_TOKEN=runner.token)
    for _ in ("write", "edit"):
        you.approve(eventually(you.pending)[0])
    assert ended(process)[:2] == (0, "Wrote notes/rota.md.\nEdited notes/rota.md.\nMonday: Ana\nTuesday: Bo\n")


def test_the_batch_example(starter, programs):
    runner, you = starter("support-agent")
    process = programs.start(sys.executable, EXAMPLES / "batch/refunds.py", SECONDKEY_TOKEN=runner.token)
    eventually(lambda: len(you.pending()) == 2)
    larger, smaller = you.pending()
    you.deny(larger)
    you.approve(smaller)
    expected = "Paying 20 for A-1\nPaying 120 for A-2\nA-1: succeeded\nA-2: succeeded\nA-3: denied\n"
    assert ended(process)[:2] == (0, expected)
