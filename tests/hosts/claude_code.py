"""Runs Claude Code in a scratch project, with the settings that the hook prints."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import secondkey_client
from tests.hosts.messages_api import MessagesApi

_PATH = "/usr/local/bin:/usr/bin:/bin"
_IS_ROOT = os.geteuid() == 0
_UNPRIVILEGED = {"user": 65534, "group": 65534, "extra_groups": []} if _IS_ROOT else {}
# Root's own Python is often out of other users' reach. The hook needs only the standard library.
_PYTHON = shutil.which("python3", path=_PATH) if _IS_ROOT else sys.executable
_SECONDS = 200

INTERRUPT = {"type": "control_request", "request_id": "interrupt", "request": {"subtype": "interrupt"}}


class ClaudeCode:
    def __init__(self, url, token):
        self._folder = Path(tempfile.mkdtemp(prefix="secondkey-host-")).resolve()
        self.project, self._home = self._folder / "project", self._folder / "home"
        self.project.mkdir()
        (self._home / ".claude").mkdir(parents=True)
        shutil.copytree(Path(secondkey_client.__file__).parent, self._folder / "secondkey_client")
        (program,) = Path(os.environ["TEST_HOSTS"]).glob("node_modules/@anthropic-ai/claude-code-linux-*/claude")
        try:
            os.link(program, self._folder / "claude")
        except OSError:
            shutil.copy(program, self._folder / "claude")
        self._environ = {
            "HOME": str(self._home),
            "TMPDIR": str(self._home),
            "PATH": _PATH,
            "PYTHONPATH": str(self._folder),
            "SECONDKEY_URL": url,
            "SECONDKEY_TOKEN": token,
            "ANTHROPIC_API_KEY": "dummy",
            "DISABLE_AUTOUPDATER": "1",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        command = [_PYTHON, "-m", "secondkey_client", "hook", "--print-settings"]
        self.settings = json.loads(subprocess.check_output(command, env=self._environ, cwd=self.project))

    def add(self, name, content):
        file = self.project / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())

    def run(self, *turns, prompt="Go.", mode="default", flags=(), at_prompt=None, before_exit=None):
        """One session. Gives what the model was last sent, as JSON text.

        `at_prompt(send, request)` stands for the user at Claude Code's own prompt. With none, the prompt refuses.
        `before_exit()` is called when the turn is over and the session is still open.
        """
        (self._home / ".claude/settings.json").write_text(json.dumps(self.settings))
        if _IS_ROOT:
            for path in [self._folder, self._home, self.project, *self._home.rglob("*"), *self.project.rglob("*")]:
                os.chown(path, _UNPRIVILEGED["user"], _UNPRIVILEGED["group"], follow_symlinks=False)
        command = [self._folder / "claude", "-p", "--permission-mode", mode, "--verbose", *flags]
        command += ["--input-format", "stream-json", "--output-format", "stream-json"]
        command += ["--permission-prompt-tool", "stdio"] if at_prompt else []
        with MessagesApi(turns) as api:
            environ = self._environ | {"ANTHROPIC_BASE_URL": api.url}
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            with subprocess.Popen(command, env=environ, cwd=self.project, **pipes, **_UNPRIVILEGED) as process:
                limit = threading.Timer(_SECONDS, process.kill)
                limit.start()
                try:
                    _converse(process, prompt, at_prompt, before_exit)
                except BaseException:
                    process.kill()
                    raise
                finally:
                    limit.cancel()
        assert process.returncode in (0, 1)
        return json.dumps(api.messages)

    def open_claims(self):
        return list(self._home.glob(".local/state/secondkey/hook/*"))

    def close(self):
        shutil.rmtree(self._folder, ignore_errors=True)


def answer(request, **response):
    reply = {"subtype": "success", "request_id": request["request_id"], "response": response}
    return {"type": "control_response", "response": reply}


def _converse(process, prompt, at_prompt, before_exit):
    def send(message):
        print(json.dumps(message), file=process.stdin, flush=True)

    send({"type": "user", "message": {"role": "user", "content": prompt}})
    for line in process.stdout:
        message = json.loads(line)
        if message["type"] == "control_request":
            at_prompt(send, message)
        elif message["type"] == "result":
            if before_exit:
                before_exit()
            with suppress(OSError):
                process.stdin.close()
