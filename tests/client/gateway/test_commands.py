"""Start-up errors, the drafted workspace file, and the shipped examples."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from audit.events import COMMAND_LINE
from secondkey_client.cli import main
from tests.client.gateway.rig import KEY
from workspaces.file import applying, reading

pytestmark = pytest.mark.once

EXAMPLES = Path(__file__).parents[3] / "examples"
SHOP = {"name": "shop", "command": ["server"]}
FIRST = {"name": "first", "key_env": "FIRST_KEY", "token_env": "FIRST_TOKEN"}


@pytest.mark.parametrize(
    ("config", "problem"),
    [
        ({"keys": []}, "keys: at least one is required"),
        ({"keys": [FIRST | {"key_env": "UNSET"}]}, "keys[0].key_env: the variable UNSET is not set"),
        ({"keys": [FIRST | {"key_env": "SHORT"}]}, "at least 16 characters"),
        ({"keys": [FIRST | {"key_env": "FIRST_TOKEN"}]}, "must not be a runner's token"),
        ({"keys": [FIRST, FIRST | {"name": "second"}]}, "two have the same key"),
        ({"keys": [FIRST | {"upstreams": ["crm"]}]}, "there is no upstream crm"),
        ({"keys": [FIRST | {"upstreams": None}]}, "keys[0].upstreams: has no value, and must be a list"),
        ("keys:\n- upstreams: [shop]\n  upstreams: [crm]", "line 3: repeats a key"),
        ({"keys": [FIRST | {"key": KEY}]}, "keys[0].key: is not a known key. Use `key_env`"),
        ({"upstreams": [SHOP | {"url": "http://127.0.0.1"}]}, "either command or url"),
        ({"upstreams": [{"name": "crm", "url": "127.0.0.1"}]}, "upstreams[0].url: must be"),
        ({"upstreams": [SHOP | {"token_env": "SHORT"}]}, "does not go with command"),
        ({"upstreams": [SHOP | {"pass_env": ["FIRST_TOKEN"]}]}, "which no upstream may have"),
        ({"upstreams": [SHOP, SHOP | {"name": "crm", "prefix": ""}]}, "the prefix of shop begins with that of crm"),
        ({"hold_seconds": -1}, "hold_seconds: "),
        (f"keys: [{KEY}", "is not valid YAML"),
        ("", "is empty, and should be a mapping"),
        ("upstream: []", "upstream: is not a known key. Use `upstreams`"),
        ("upstreams:\n\t- name: shop", "Use spaces, not tabs"),
        ("upstreams:\xa0\n  - name: shop", "Line 1 has a no-break space"),
        ("upstreams:\n- command: [npx, @scope/server]", "line 2: is not valid YAML: found character '@'"),
        ("# Café".encode("latin-1"), "Save the file as UTF-8"),
        ({"upstreams": [SHOP | {"name": "my shop"}]}, "upstreams[0].name: must be 1 to 40 letters"),
        ({"upstreams": [SHOP | {"command": "npx server"}]}, "upstreams[0].command: must be a list"),
        ({"keys": [FIRST | {"key_env": KEY}]}, "must be the name of an environment variable"),
        ({"keys": [{"name": "first"}]}, "keys[0].key_env: is required"),
        ({"hold_seconds": "50s"}, "hold_seconds: must be a number"),
        ({"allowed_origins": ["*"]}, "allowed_origins[0]: must be a scheme and a host"),
    ],
)
def test_the_service_refuses_a_bad_file_by_naming_the_key(config, problem, tmp_path, monkeypatch, capsys):
    for name, value in {"FIRST_KEY": KEY, "FIRST_TOKEN": "a-token-of-a-runner", "SHORT": "short"}.items():
        monkeypatch.setenv(name, value)
    file = tmp_path / "gateway.yaml"
    config = yaml.dump({"upstreams": [SHOP], "keys": [FIRST]} | config) if isinstance(config, dict) else config
    file.write_bytes(config.encode() if isinstance(config, str) else config)
    assert main(["gateway", str(file), "--port", "0"]) == 1
    said = capsys.readouterr().err
    assert problem in said
    assert KEY not in said


@pytest.mark.parametrize(
    ("command", "token", "problem"),
    [
        (
            ["/nonexistent/server"],
            None,
            "FileNotFoundError: [Errno 2] No such file or directory: '/nonexistent/server'",
        ),
        ([sys.executable, "-c", ""], None, "Connection closed"),
        (["server"], "wrong", "does not accept this token"),
    ],
)
def test_the_stdio_gateway_says_why_it_cannot_start(command, token, problem, rig, monkeypatch, capfd):
    for name in ("SECONDKEY_URL", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, rig.environ[name])
    monkeypatch.setenv("SECONDKEY_TOKEN", token or rig.acme.agent.token)
    assert main(["mcp", "--", *command]) == 1
    said = capfd.readouterr()
    assert (said.out, problem in said.err) == ("", True), said.err


def test_numbers_and_flags_in_the_file_reach_the_server_as_they_were_typed(rig):
    command = json.dumps(rig.upstream.command)[:-1] + ", --port, 8080]"
    file = rig.folder / "gateway.yaml"
    file.write_text(f"upstreams:\n- {{name: shop, command: {command}, env: {{PIN: 010, DEBUG: no, VERSION: 1.10}}}}")
    assert main(["draft", "--gateway", str(file)]) == 0
    assert rig.upstream.process["environ"].items() >= {"PIN": "010", "DEBUG": "no", "VERSION": "1.10"}.items()


def test_a_draft_applies_and_allows_nothing_on_the_upstreams_word(rig, filesystem, capfd):
    both = [{"name": "shop", "command": rig.upstream.command}, {"name": "files", "command": filesystem}]
    (rig.folder / "gateway.yaml").write_text(yaml.safe_dump({"upstreams": both}))
    assert main(["draft", "--workspace", "acme", "--gateway", str(rig.folder / "gateway.yaml")]) == 0
    drafted = capfd.readouterr().out
    assert '#   - "shop__refund"' in drafted

    rig.acme.apply(**{"rules": [], **yaml.safe_load(drafted)})
    ask = rig.acme.agent.ask
    assert ask("shop__refund").status == ask("files__read_text_file", {"path": "a"}).status == "pending"
    assert ask("files__write_file", {"path": "a"}).code == "invalid_arguments"
    assert ask("shop__later").code == "tool_not_allowed"
    assert not any(tool.get("idempotent") for tool in yaml.safe_load(drafted)["tools"])
    assert rig.upstream.calls == []

    assert main(["draft", "--", *rig.upstream.command]) == 0
    assert yaml.safe_load(capfd.readouterr().out)["runners"][0]["tools"] == ["refund", "lookup", "banned", "hurried"]


def test_a_draft_leaves_out_what_secondkey_cannot_check_and_says_so(rig, capfd, caplog):
    name, size = {"type": "string", "pattern": r"^[\w-.]+$"}, {"enum": ["1e3", "no"]}
    properties = {
        "refund": {"name": name, "size": size},
        "lookup": {"name": {"not": name}, "old": {"required": True}, "size": size},
        "banned": {"name": {"$ref": "#/nowhere"}},
    }
    schemas = {tool: {"type": "object", "properties": each} for tool, each in properties.items()}
    (rig.upstream.folder / "schemas.json").write_text(json.dumps(schemas))
    rig.upstream.describe(**{"Create Share": "A tool.", "no*name": "A tool."})
    rig.upstream.switch("library")
    assert main(["draft", "--workspace", "acme", "--", *rig.upstream.command]) == 0
    drafted = capfd.readouterr().out
    for warning in ("refund: left out the pattern of properties.name", "argument old", "banned: left out its whole"):
        assert warning in drafted
        assert warning in caplog.text
    assert "*" not in drafted

    applying.apply(reading.read(drafted.encode()), by=COMMAND_LINE, environ={})
    ask = rig.acme.agent.ask
    assert ask("refund", {"name": "a b", "size": "1e3"}).status == ask("lookup", {"name": "a b"}).status == "pending"
    assert ask("refund", {"name": 1}).code == ask("lookup", {"size": 1000}).code == "invalid_arguments"
    listed = yaml.safe_load(drafted)["runners"][0]["tools"]
    assert listed == [*rig.stdio().tool_names(), "resources/read", "prompts/get"]
    assert len(listed) == 8


def test_the_example_agent_writes_a_file_under_the_starter_workspace(rig, filesystem, root):
    starter = yaml.safe_load((EXAMPLES / "workspaces/filesystem.yaml").read_text())
    rig.acme.apply(**{name: value for name, value in starter.items() if name not in ("workspace", "members")})
    runner = getattr(rig.acme, starter["runners"][0]["name"])
    environ = rig.environ | {"SECONDKEY_TOKEN": runner.token}
    command = [sys.executable, EXAMPLES / "mcp/agent.py", *filesystem]
    with subprocess.Popen(command, env=environ, cwd=rig.folder, stdout=subprocess.PIPE, text=True) as example:
        rig.stack.callback(example.kill)
        assert rig.approve().tool == "write_file"
        assert example.stdout.read().splitlines()[-1] == "Hello from behind the gate."
    assert (example.returncode, os.listdir(root)) == (0, ["hello.txt"])
    assert runner.ask("edit_file", {"path": "a", "edits": [], "dryRun": False}).status == "pending"


def test_the_example_service_file_is_accepted(rig, monkeypatch, capfd):
    variables = {"FILES_AGENT_KEY": KEY, "FILES_AGENT_TOKEN": "wrong"}
    for name, value in (variables | {name: rig.environ[name] for name in ("SECONDKEY_URL", "XDG_STATE_HOME")}).items():
        monkeypatch.setenv(name, value)
    assert main(["gateway", str(EXAMPLES / "mcp/gateway.yaml"), "--port", "0"]) == 1
    assert "Key files-agent: Secondkey at" in capfd.readouterr().err
