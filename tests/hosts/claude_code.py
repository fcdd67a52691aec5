"""Runs Claude Code in a scratch project."""

import json
import subprocess
import threading
from contextlib import suppress

from tests.hosts.agent import SECONDS, Agent
from tests.hosts.models import MessagesApi

INTERRUPT = {"type": "control_request", "request_id": "interrupt", "request": {"subtype": "interrupt"}}


class ClaudeCode(Agent):
    name, shell, api = "claude-code", "Bash", MessagesApi
    accepting_edits = {"mode": "acceptEdits"}

    def __init__(self, url, token):
        super().__init__(url, token)
        self.take("@anthropic-ai/claude-code-linux-*/claude", "bin/claude")
        self.environ |= {
            "ANTHROPIC_API_KEY": "dummy",
            "DISABLE_AUTOUPDATER": "1",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        self.settings_file = self.home / ".claude/settings.json"
        self.settings_file.parent.mkdir()
        #: If set, this replaces the settings file before each run.
        self.settings = None

    @staticmethod
    def command(line):
        return "Bash", {"command": line}

    def write(self, name, line):
        return "Write", {"file_path": str(self.project / name), "content": f"{line}\n"}

    def interactive(self, api):
        """The command line and variables that start its terminal interface on a prompt, with no first-run question."""
        state = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": ["dummy"]}}
        state["projects"] = {str(self.project): {"hasTrustDialogAccepted": True}}
        (self.home / ".claude.json").write_text(json.dumps(state))
        return [self.folder / "bin/claude", "--permission-mode", "default", "Go."], {"ANTHROPIC_BASE_URL": api.url}

    def run(self, *turns, prompt="Go.", mode="default", flags=(), at_prompt=None, before_exit=None):
        """One session. Gives what the model was last sent, as JSON text.

        `at_prompt(send, request)` stands for the user at Claude Code's own prompt. With none, the prompt refuses.
        `before_exit()` is called when the turn is over and the session is still open.
        """
        if self.settings is not None:
            self.settings_file.write_text(json.dumps(self.settings))
        command = [self.folder / "bin/claude", "-p", "--permission-mode", mode, "--verbose", *flags]
        command += ["--input-format", "stream-json", "--output-format", "stream-json"]
        command += ["--permission-prompt-tool", "stdio"] if at_prompt else []
        with MessagesApi(turns) as api:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            with self.start(*command, variables={"ANTHROPIC_BASE_URL": api.url}, **pipes) as process:
                limit = threading.Timer(SECONDS, process.kill)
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
