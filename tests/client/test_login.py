"""`secondkey-client login` and `logout`, and the file between them."""

import json
import os
import re
import stat
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from secondkey_client import Client, ConfigurationError
from secondkey_client._http import oauth
from secondkey_client.cli import main
from tests.support.api import Api
from tests.support.personal import DEE, KEYS, answer_login
from tests.support.portal import Visitor, fill_sign_in
from workspaces.models import DeviceLogin, Token

pytestmark = pytest.mark.once

CODE = re.compile(r"\b[A-Z]{4}-[A-Z]{4}\b")


@pytest.fixture
def acme_keys():
    return KEYS


@pytest.fixture
def saved(state_home, monkeypatch):
    for name in ("SECONDKEY_URL", "SECONDKEY_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    return state_home / "secondkey/login/login.json"


@pytest.fixture
def log_in(acme, saved, monkeypatch, capsys, clock):
    """Runs the command. Dee answers in the portal while it waits for its `polls`-th poll. Returns the waits too."""
    dee = Visitor(acme, "dee")

    def run(*options, answer="allow", polls=1):
        waits = []

        def sleep(seconds):
            waits.append(seconds)
            if len(waits) == polls:
                answer_login(dee, acme, CODE.search(capsys.readouterr().out)[0], answer)

        monkeypatch.setattr(oauth, "sleep", sleep)
        return main(["login", "--no-browser", *options]), waits

    clock.stop()
    return run


def person_of_a_call(acme, **options):
    with Client(**options).run(key := os.urandom(4).hex()) as run:
        run.call(lambda: None, {}, tool="read")
    return acme.workspace.runs.get(key=key).person


def test_a_developer_logs_in_with_a_browser_and_approves_their_own_agents_call(acme, saved, new_page, tmp_path):
    def client(*arguments):
        command = [sys.executable, "-m", "secondkey_client", *arguments]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=tmp_path)

    page = new_page()
    page.set_default_timeout(60_000)
    with client("login", "--url", acme.url, "--no-browser") as login:
        try:
            page.goto(re.search(r"http\S+", login.stdout.readline())[0])
            fill_sign_in(page, *acme.credentials("dee"))
            page.get_by_label("Code").fill((login.stdout.readline() + login.stdout.readline()).strip().lower())
            page.get_by_role("button", name="Continue").dblclick()
            allow = page.get_by_role("button", name="Allow")
            allow.wait_for()
            assert not Token.objects.exists()
            allow.dblclick()
            page.get_by_role("link", name="Go to the inbox").click()
            assert f"Logged in as {DEE}" in login.communicate(timeout=60)[0]
        finally:
            login.kill()
    assert (Token.objects.count(), stat.S_IMODE(saved.stat().st_mode)) == (1, 0o600)

    event = {"hook_event_name": "PreToolUse", "session_id": "s", "tool_use_id": "t", "cwd": str(tmp_path)}
    with client("hook") as hook:
        try:
            hook.stdin.write(json.dumps(event | {"tool_name": "Bash", "tool_input": {"command": "make"}}))
            hook.stdin.close()
            page.get_by_role("link", name="Bash", exact=True).click()
            expect(page.locator("#subject")).to_contain_text(f"for {DEE} Verified", timeout=60_000)
            page.locator("#approve").click()
            assert json.load(hook.stdout)["hookSpecificOutput"]["permissionDecision"] == "allow"
        finally:
            hook.kill()


def test_the_token_goes_only_to_its_own_server_and_the_variable_wins(acme, saved, log_in, monkeypatch):
    assert log_in("--url", f"{acme.url}/") == (0, [2])
    assert person_of_a_call(acme) == person_of_a_call(acme, url=f"{acme.url.upper()}/api/v1") == DEE
    for other in (acme.url.replace("http", "https"), f"{acme.url}/other", "http://127.0.0.1:9"):
        with pytest.raises(ConfigurationError, match="is not sent to"):
            Client(url=other)
    monkeypatch.setenv("SECONDKEY_URL", "http://127.0.0.1:9")
    with pytest.raises(ConfigurationError, match="is not sent to"):
        Client()
    monkeypatch.setenv("SECONDKEY_URL", acme.url)
    with pytest.raises(ConfigurationError, match="Set SECONDKEY_TOKEN"):
        Client(token="")
    monkeypatch.setenv("SECONDKEY_TOKEN", acme.agent.token)
    assert person_of_a_call(acme) == ""


def test_a_second_login_and_a_logout_each_revoke_the_token_before(acme, saved, log_in, capsys):
    agents = []
    for options in (["--url", acme.url], []):
        assert log_in(*options)[0] == 0
        agents.append(Api(acme.url, json.loads(saved.read_text())["token"]))
        assert agents[-1].token not in "".join(capsys.readouterr())
    assert [each.open_run().http for each in agents] == [401, 201]
    assert log_in(answer="deny", polls=3) == (1, [2, 2, 7])
    assert "denied in the browser" in capsys.readouterr().err
    assert agents[1].open_run().http == 201
    assert main(["logout"]) == main(["logout"]) == 0
    assert (agents[1].open_run().http, saved.exists()) == (401, False)


def test_a_file_that_is_exposed_or_damaged_is_refused_and_a_failed_logout_keeps_it(acme, saved, log_in, capsys):
    log_in("--url", acme.url)
    saved.chmod(0o644)
    with pytest.raises(ConfigurationError, match="chmod 600"):
        Client()
    saved.write_text(json.dumps({"url": f"{acme.url}/nowhere", "token": "kept"}))
    assert (main(["logout"]), saved.exists(), "Still logged in" in capsys.readouterr().err) == (1, True, True)
    for damaged in ("", "[]", '{"url": 1, "token": 2}'):
        saved.write_text(damaged)
        with pytest.raises(ConfigurationError, match="it is damaged"):
            Client()
    assert (log_in("--url", acme.url)[0], person_of_a_call(acme)) == (0, DEE)


def test_login_starts_nothing_if_it_could_not_keep_the_token(acme, saved, state_home, capsys):
    state_home.write_text("a file")
    assert (main(["login", "--url", acme.url]), DeviceLogin.objects.count()) == (1, 0)
    assert "XDG_STATE_HOME" in capsys.readouterr().err
