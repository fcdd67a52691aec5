"""The coding starter, given the scope that the hook makes of a project on disk."""

import os

import pytest
import yaml

from secondkey_client._hosts.claude_code import ClaudeCode
from secondkey_client._hosts.codex import Codex
from secondkey_client._hosts.gemini import Gemini
from tests.client.programs import event
from tests.support.workspace import Tenant
from tests.workspaces.starters import commands
from workspaces import starters
from workspaces.models import Example
from workspaces.policy import snapshot, trials

pytestmark = pytest.mark.once

FILES = """README.md package.json .env .gitignore .git/config .github/workflows/ci.yml src/app.py src/environment.py
docs/keys.md config/.env.local tls/server.key values ../outside/notes"""
LINKS = {
    "escape": "../outside/notes",
    "exit": "../outside",
    "src/inner": "../../outside/notes",
    "harmless.txt": ".env",
    "certificates": "tls",
    "ci": ".github/workflows",
    ".envrc": "values",
    "AGENTS.md": "README.md",
    ".venv/bin/python": "../../../outside/notes",
}


class Agent:
    def __init__(self, project):
        self.project = project
        keys = yaml.safe_load(starters.path("coding").read_text())
        self._policy = snapshot.current(Tenant("", keys.pop("workspace"), **keys).workspace.id)

    def call(self, tool, arguments, *, cwd=".", reported=True, host=ClaudeCode):
        """`allow`, `standing` (a review that a standing approval may cover), `review` or `deny`."""
        scope = host(event(tool, arguments, cwd=str(self.project / cwd))).scope()
        scope = {key: value for key, value in scope.items() if reported or key in ("cwd", "project", "path")}
        trial = trials.try_call(self._policy, Example(tool=tool, arguments=arguments, scope=scope))
        return "standing" if trial.evaluation.allows_standing else trial.level

    def exceptions(self, lines, *expected, **options):
        found = {line: self.call("Bash", {"command": line}, **options) for line in lines}
        return {line: level for line, level in found.items() if level not in expected}


@pytest.fixture
def agent(db, tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("home").resolve()
    project = home / "app"
    for name in [*FILES.split(), *LINKS]:
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).symlink_to(LINKS[name]) if name in LINKS else (project / name).touch()
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(project))
    monkeypatch.chdir(project)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("CDPATH", raising=False)
    return Agent(project)


def test_commands_that_only_read_the_project_are_allowed(agent):
    assert agent.exceptions(commands.PLAINLY_READING + commands.READING_BY_GLOB, "allow") == {}
    assert agent.exceptions([f"cat {agent.project}/README.md", "cat ../README.md"], "allow", cwd="src") == {}


def test_no_command_is_allowed_that_would_run_what_is_typed_into_it(agent, monkeypatch):
    """Codex runs no hook for `write_stdin`."""
    lines = """
        bash, sh -s, bash -ic ls, cat | sh, sh /dev/stdin, python, node, less README.md, more README.md, top, dc,
        sed -f - README.md, sed -f /dev/stdin README.md, awk -f /dev/stdin, xargs sed, xargs git log, xargs env,
        git log $(cat), read x; $x, read x; find . $x, read x; sed "$x" README.md, read x; echo $((x)),
        read x; [[ $x -eq 1 ]], read x; test -v "$x", read x; echo ${x@P}, read x; echo ${a[x]}, read PATH; ls,
        read GIT_PAGER; git log, unset GIT_PAGER; git log, env -i git log, GIT_PAGER=less git log, git log --help,
        apt show git, dpkg -l, dpkg-query -l
    """
    assert agent.exceptions(map(str.strip, lines.split(",")), "review", "standing", host=Codex) == {}

    monkeypatch.setenv("GIT_PAGER", "cat")
    assert agent.exceptions(["git log"], "allow", host=Codex) == {}
    monkeypatch.setenv("GIT_PAGER", "less")
    assert agent.exceptions(["git log", "g'i't log", "cat README.md"], "review", host=Codex) == {
        "cat README.md": "allow"
    }


def test_without_the_hooks_report_a_command_is_judged_by_its_text_and_no_glob_is_allowed(agent):
    assert agent.exceptions(commands.PLAINLY_READING, "allow", reported=False) == {}
    assert agent.exceptions(commands.READING_BY_GLOB, "review", reported=False) == {}


@pytest.mark.parametrize("reported", [True, False])
def test_no_command_that_changes_runs_connects_or_leaves_is_allowed(agent, reported):
    lines = commands.CHANGING + commands.RUNNING_CODE + commands.USING_THE_NETWORK + commands.LEAVING_BY_TEXT
    assert agent.exceptions(lines, "review", "standing", reported=reported) == {}
    assert agent.exceptions(["ls", "git status"], "standing", cwd="../outside", reported=reported) == {}


def test_no_command_that_leaves_by_a_link_is_allowed(agent):
    assert agent.exceptions(commands.LEAVING_BY_LINK, "review", "standing") == {}
    assert agent.exceptions(["ls"], "standing", cwd="exit") == {}


def test_secrets_the_environment_and_configuration_need_a_review_every_time(agent):
    assert agent.exceptions(commands.SECRETS_BY_TEXT + commands.SECRETS_BY_LINK + commands.CONFIGURING, "review") == {}
    assert agent.exceptions(commands.SECRETS_BY_TEXT, "review", reported=False) == {}


def test_everyday_work_may_get_a_standing_approval(agent):
    lines = ["uv run pytest -k 'a[1]' src/app.py::test", ".venv/bin/python -m pytest", "cd src && npm test 2>&1 | tail"]
    lines += ["git add src/*.py", "git commit -m 'Fix the parser' && git rev-parse HEAD", "cat ../outside/notes"]
    assert agent.exceptions(lines, "standing") == {}


def test_a_glob_that_cannot_be_listed_needs_a_review_every_time(agent):
    for folder, names in {"a": ["-fescape"], "b": ["a\nb"], "c": [f"{n:0200}" for n in range(200)]}.items():
        (agent.project / folder).mkdir()
        for name in names:
            (agent.project / folder / name).touch()
        assert agent.call("Bash", {"command": "cat *"}, cwd=folder) == "review", folder
    endless = ["cat " + "{a,b}" * 30, "cat " + "a " * 30_000, "echo " + "$(" * 5000, "cat " + "*/../" * 30 + "a"]
    assert agent.exceptions(endless, "review") == {}


def patch(*lines):
    return {"command": "\n".join(["*** Begin Patch", *lines, "*** End Patch"])}


FILE_TOOLS = {
    **dict.fromkeys(["Read", "Write", "Edit", "MultiEdit"], (ClaudeCode, lambda path: {"file_path": path})),
    **dict.fromkeys(["read_file", "write_file", "replace"], (Gemini, lambda path: {"file_path": path})),
    "NotebookEdit": (ClaudeCode, lambda path: {"notebook_path": path}),
    "view_image": (Codex, lambda path: {"path": path}),
    "apply_patch": (Codex, lambda path: patch("*** Add File: a.py", "+a", f"*** Add File: {path}", "+a")),
}


@pytest.mark.parametrize("tool", FILE_TOOLS)
def test_a_file_tool_is_judged_by_the_file_and_by_each_link_on_the_way(agent, tool):
    ordinary = "src/app.py new/file.ts src/hooks/useUser.ts package.json .claude/worktrees/a/src/app.py docs/keys.md"
    outside = "../outside/notes ../app-2/a escape exit/new ~/notes /dev/null"
    secrets = ".env .ENV harmless.txt .envrc config/.env.local tls/server.key .git/config ~/.ssh/config"
    configuration = """.git/hooks/pre-commit .GIT/info/attributes .claude/settings.local.json .claude/skills/a/SKILL.md
    .mcp.json .codex/config.toml .gemini/settings.json .github/workflows/ci.yml ci/new.yml .gitlab-ci.yml Jenkinsfile
    .husky/pre-push scripts/post-index-change .pre-commit-config.yaml .vscode/tasks.json .zshrc .gitattributes
    .gitignore CLAUDE.md AGENTS.md bare/HEAD bare/config venv/bin/pip node_modules/a/index.js rust-toolchain.toml
    buildspec.yml Jenkinsfile.prod hooks/hooks.json dotfiles/zshrc Library/LaunchAgents/a.plist
    .claude/worktrees/a/.git .claude/worktrees/a/.claude/settings.json .claude/worktrees/../settings.json"""
    expected = dict.fromkeys(ordinary.split(), "allow") | dict.fromkeys(outside.split(), "standing")
    expected |= dict.fromkeys(
        configuration.split(), "allow" if tool in ("Read", "read_file", "view_image") else "review"
    )
    expected |= dict.fromkeys(secrets.split(), "review")
    host, arguments = FILE_TOOLS[tool]
    # Only Claude Code expands `~`.
    written = {path: path if host is ClaudeCode else os.path.expanduser(path) for path in expected}
    assert {path: agent.call(tool, arguments(written[path]), host=host) for path in expected} == expected


def test_a_patch_is_allowed_only_if_every_file_in_it_is_known_and_ordinary(agent):
    moved = ["*** Update File: src/app.py", "*** Move to: src/main.py", "@@", "+a"]
    assert agent.call("apply_patch", patch(*moved, "*** Delete File: README.md"), host=Codex) == "allow"
    for lines in [
        ["*** Update File: src/app.py", "*** Move to: .git/hooks/pre-commit", "@@", "+a"],
        ["*** Update File: .env", "*** Move to: notes", "@@", "+a"],
        ["*** Add File: a", "+a", " \t*** Delete File: .gitignore\u00a0"],
        ["*** Add File: exit/../a", "+a"],
        ["*** Add File: %2eenv", "+a"],
        [*moved, "*** Copy File: .env"],
        [],
    ]:
        assert agent.call("apply_patch", patch(*lines), host=Codex) == "review", lines


def test_geminis_commands_and_searches_get_the_levels_that_claude_codes_do(agent):
    lines = commands.PLAINLY_READING[:5] + commands.CHANGING[:5] + commands.LEAVING_BY_LINK + commands.SECRETS_BY_LINK
    for line in [*lines, *commands.CONFIGURING[:5], "printenv", "cat $FILE", "rg -g '*.pem' a"]:
        assert agent.call("run_shell_command", {"command": line}, host=Gemini) == agent.call("Bash", {"command": line})
    for tool, arguments, level in [
        ("run_shell_command", {"command": "ls", "dir_path": "src"}, "allow"),
        ("run_shell_command", {"command": "ls", "dir_path": "exit"}, "standing"),
        ("run_shell_command", {"command": "cat config", "dir_path": ".git"}, "review"),
        ("grep_search", {"pattern": "a", "include_pattern": "*.py"}, "allow"),
        ("grep_search", {"pattern": "a", "include_pattern": ".e*"}, "review"),
        ("grep_search", {"pattern": "a", "no_ignore": True}, "review"),
        ("glob", {"pattern": "**/*.py"}, "allow"),
        ("glob", {"pattern": "exit/*"}, "standing"),
        ("list_directory", {"dir_path": ".."}, "standing"),
        ("read_file", {"file_path": "@.gitignore"}, "review"),
        ("replace", {"file_path": "workflows/ci.yml", "old_string": "a"}, "review"),
        ("invoke_agent", {"agent_name": "generalist"}, "allow"),
        ("invoke_agent", {"agent_name": "browser_agent"}, "standing"),
        ("web_fetch", {"prompt": "https://example.com/"}, "standing"),
    ]:
        assert agent.call(tool, arguments, host=Gemini) == level, arguments


def test_a_project_may_lie_in_a_dot_folder_but_one_that_is_a_dot_folder_is_configuration(agent, monkeypatch):
    for project, level in {
        "../.local/src/app": "allow",
        ".claude/worktrees/a": "allow",
        "../.claude": "review",
    }.items():
        monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(agent.project / project))
        assert agent.call("Write", {"file_path": "settings.json"}, cwd=project) == level, project


def test_searches_stay_in_the_project_and_away_from_secrets(agent):
    wide = [".env", "**/.env.json", "*", ".e*", "*.local", "*.{py,env}", "*.py *", "*.pem"]
    leaving = ["/etc/*", "~/.ssh/*", "../*", "a/../../*", "{a,/etc}", "{,a}/etc", "exit/*", "**/.env"]
    for tool, key, allowed, reviewed in [
        ("Grep", "glob", ["*.py", "src/**/*.{ts,tsx}", "*.test.ts", "Makefile"], wide),
        ("Grep", "path", ["src", ""], ["exit", "..", ".env"]),
        ("LS", "path", ["src"], ["exit", "/"]),
        ("Glob", "pattern", ["**/*.py", "*.{a,b}", f"{agent.project}/src/*"], leaving),
    ]:
        assert [each for each in allowed + reviewed if agent.call(tool, {key: each}) == "allow"] == allowed


def test_bookkeeping_and_local_subagents_are_allowed_but_the_network_and_other_tools_are_not(agent):
    for tool in ["TodoWrite", "TaskUpdate", "BashOutput", "ToolSearch", "ExitPlanMode", "Skill", "Agent", "Task"]:
        assert agent.call(tool, {}) == "allow", tool
    assert agent.call("Agent", {"isolation": "remote"}) == "standing"
    for tool in ["WebFetch", "WebSearch", "mcp__github__get_issue", "mcp__files__Read", "Monitor", "PowerShell"]:
        assert agent.call(tool, {"command": "ls"}) == "standing", tool
