"""`secondkey-client setup`, on settings files as people save them. No coding agent is on the PATH."""

import json
import stat
import tomllib

import pytest

from secondkey_client import ConfigurationError
from secondkey_client._hosts.dialects import CLAUDE_CODE, CODEX, DIALECTS, GEMINI
from secondkey_client._hosts.setup.settings_file import SettingsFile
from secondkey_client.cli import main
from tests.client.programs import ended
from tests.support.installation import BIN
from tests.support.ports import free_port

pytestmark = pytest.mark.once

THEIRS = {"matcher": "Bash", "hooks": [{"type": "command", "command": "lint // not a comment"}]}
OWN_SETTINGS = {"env": {"NAME": "Zoë", "URL": "http://a/*b*/"}, "hooks": {"SessionEnd": [THEIRS]}}
FILES = {"claude-code": ".claude/settings.json", "codex": ".codex/hooks.json", "gemini": ".gemini/settings.json"}


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "CLAUDE_CODE_SIMPLE", "CODEX_HOME", "GEMINI_CLI_HOME", "GITHUB_SHA"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(BIN))
    monkeypatch.setattr("sys.argv", [str(BIN / "secondkey-client")])
    return tmp_path


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(OWN_SETTINGS),
        json.dumps(OWN_SETTINGS, indent=4, ensure_ascii=False) + "\n",
        "\ufeff" + json.dumps(OWN_SETTINGS, indent="\t").replace("\n", "\r\n"),
        '// Mine\n{\n  "a": 1e400, /* "hooks": {} */\n  "b": [1,], // last\n}\n',
        '{\n  "hooks": {\n    "SessionEnd": [\n      {"hooks": []} // spare\n    ]\n  } // done\n}',
        '{"hooks": 1, "hooks": {"Other": []}}',
        "{\n  // nothing yet\n}\n",
        "{}",
    ],
)
def test_the_hook_is_merged_once_and_undo_gives_back_every_byte(home, text):
    write(path := home / "settings.json", text)
    before = SettingsFile(path).get()
    for timeout, changes in [(30, True), (60, True), (60, False)]:
        (file := SettingsFile(path)).install(GEMINI, timeout)
        assert file.save() == changes
    file = SettingsFile(path)
    assert sorted(each.event for each in file.installed()) == sorted(GEMINI.events)
    assert file.get() | {"hooks": None} == before | {"hooks": None}
    assert file.get("hooks", "SessionEnd")[:-1] == before.get("hooks", {}).get("SessionEnd", [])
    assert ("\r\n" in text) == (b"\n" not in path.read_bytes().replace(b"\r\n", b""))
    file.uninstall(GEMINI)
    file.save()
    assert path.read_bytes() == text.encode()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{\n"a": }', "line 2"),
        (b"[]", "JSON object"),
        ("{}".encode("utf-16"), "not UTF-8"),
        (b'{"hooks": []}', "`hooks` that is not an object"),
        (b'{"hooks": {"Stop": {}}}', "`hooks.Stop` that is not a list"),
        (b'{"hooks": {"Stop": [{"hooks": [{"command": "A=b secondkey-client hook"}]}]}}', "by hand"),
    ],
)
def test_a_file_that_is_not_understood_is_named_and_left_alone(home, capsys, content, cause):
    (path := home / "settings.json").write_bytes(content)
    assert main(["setup", "claude-code", "--settings", str(path)]) == 1
    assert (cause in capsys.readouterr().err, path.read_bytes()) == (True, content)
    with pytest.raises(ConfigurationError, match="cannot be read"):
        SettingsFile(home)


def test_older_entries_are_replaced_and_other_hooks_keep_their_places(home):
    older = {"type": "command", "command": "'/old place/secondkey-client' hook --timeout 630"}
    hooks = {"PreToolUse": [{"hooks": [older]}, THEIRS], "Notification": [{"hooks": [older, *THEIRS["hooks"]]}]}
    # Codex trusts a hook by its position.
    for dialect, left in [(CLAUDE_CODE, [THEIRS]), (CODEX, [{"hooks": []}, THEIRS])]:
        write(path := home / "settings.json", json.dumps({"hooks": hooks}))
        (file := SettingsFile(path)).install(dialect, 30)
        assert ("/old place" in file.document.text, file.get("hooks", "PreToolUse")[1:]) == (False, [THEIRS])
        file.uninstall(dialect)
        assert file.get("hooks") == {"PreToolUse": left, "Notification": [{"hooks": THEIRS["hooks"]}]}


@pytest.mark.parametrize("host", FILES)
def test_setup_writes_through_a_link_checks_the_hook_and_asks_nobody(home, programs, desk, host):
    write(real := home / "dotfiles/settings", "\ufeff" + json.dumps({"hooks": {"SessionEnd": [THEIRS]}}))
    real.chmod(0o640)
    (link := home / FILES[host]).parent.mkdir()
    link.symlink_to(real)
    status, output, errors = ended(programs.start("secondkey-client", "setup", host))
    assert (status, "The hook answers" in output, desk.requests()) == (0, True, [])
    assert {"claude-code": "", "codex": "under /hooks", "gemini": "does not trust"}[host] in errors
    assert (link.is_symlink(), stat.S_IMODE(real.stat().st_mode), len(list(real.parent.iterdir()))) == (True, 0o640, 1)
    # Only Claude Code reads a byte order mark.
    hooks = json.loads(real.read_text("utf-8-sig" if host == "claude-code" else "utf-8"))["hooks"]
    assert (set(hooks), hooks["SessionEnd"][0]) == (set(DIALECTS[host].events), THEIRS)
    assert f"review at {desk.url}" in str(hooks[DIALECTS[host].asking[0]])
    assert main(["setup", host, "--undo"]) == 0
    assert json.loads(real.read_text("utf-8-sig")) == {"hooks": {"SessionEnd": [THEIRS]}}


def test_the_check_names_what_is_wrong(home, programs):
    def complaint(*flags, **variables):
        status, _, errors = ended(programs.start("secondkey-client", "setup", "gemini", *flags, **variables))
        assert status == 1
        return errors

    assert "is not in" in complaint("--check")
    assert "that it is running" in complaint(SECONDKEY_URL=f"http://127.0.0.1:{free_port()}")
    assert "does not accept this token" in complaint("--check", SECONDKEY_TOKEN="wrong")
    path = home / FILES["gemini"]
    path.write_text(path.read_text().replace(str(BIN), "/moved"))
    assert "so this call is blocked" in complaint("--check")


@pytest.mark.parametrize(
    ("host", "name", "text", "warning", "managed"),
    [
        (
            "claude-code",
            "project/.claude/settings.json",
            '{"disableAllHooks": true}',
            "disableAllHooks",
            '"disableAllHooks": false',
        ),
        ("claude-code", "project/.claude/settings.json", '{"env": {"SECONDKEY_URL": "x"}}', "chooses the server", ""),
        ("claude-code", ".claude/settings.json", "// Mine\n{}", "has comments", ""),
        ("codex", "project/.codex/config.toml", "[features]\nhooks = false", "features.hooks", "hooks = true"),
        (
            "gemini",
            "project/.gemini/settings.json",
            '{"hooksConfig": {"enabled": false}}',
            "hooksConfig.enabled",
            '"enabled": true',
        ),
        (
            "gemini",
            ".gemini/settings.json",
            '{"hooksConfig": {"disabled": ["Secondkey receipts"]}}',
            "hooksConfig.disabled",
            "",
        ),
        (
            "gemini",
            ".gemini/settings.json",
            '{"security": {"environmentVariableRedaction": {"enabled": true}}}',
            "keeps SECONDKEY_TOKEN",
            "",
        ),
    ],
)
def test_what_would_switch_the_hook_off_is_warned_of(home, programs, host, name, text, warning, managed):
    write(home / name, text)
    status, output, errors = ended(programs.start("secondkey-client", "setup", host))
    assert (status, warning in errors, managed in output, "administrator" in output) == (0, True, True, bool(managed))


def test_the_managed_settings_hold_the_hook_in_each_hosts_format(home, capsys):
    for host, parse in [("claude-code", json.loads), ("codex", tomllib.loads), ("gemini", json.loads)]:
        assert main(["setup", host, "--managed"]) == 0
        managed = parse(capsys.readouterr().out)
        assert set(managed["hooks"]) == set(DIALECTS[host].events)
        assert "secondkey-client hook" in managed["hooks"]["SessionEnd"][0]["hooks"][0]["command"]
    assert not any((home / name).exists() for name in FILES.values())
