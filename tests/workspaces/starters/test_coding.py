"""The coding starter, given the scope that the hook makes of a project on disk."""

import pytest
import yaml

from secondkey_client._hosts.event import ToolUse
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

    def call(self, tool, arguments, *, cwd=".", reported=True):
        """`allow`, `standing` (a review that a standing approval may cover), `review` or `deny`."""
        scope = ToolUse.of(event(tool, arguments, cwd=str(self.project / cwd))).scope()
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
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("CDPATH", raising=False)
    return Agent(project)


def test_commands_that_only_read_the_project_are_allowed(agent):
    assert agent.exceptions(commands.PLAINLY_READING + commands.READING_BY_GLOB, "allow") == {}
    assert agent.exceptions([f"cat {agent.project}/README.md", "cat ../README.md"], "allow", cwd="src") == {}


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


@pytest.mark.parametrize("tool", ["Read", "Write", "Edit", "MultiEdit", "NotebookEdit"])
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
    expected |= dict.fromkeys(configuration.split(), "allow" if tool == "Read" else "review")
    expected |= dict.fromkeys(secrets.split(), "review")
    argument = "notebook_path" if tool == "NotebookEdit" else "file_path"
    assert {path: agent.call(tool, {argument: path}) for path in expected} == expected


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
