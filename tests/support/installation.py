"""A separate installation, run through the real `secondkey` command in processes of its own."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import httpx2

from tests.support.api import Api
from tests.support.ports import NO_CHAT_SERVICES, eventually, free_port
from tests.support.workspace import workspace_file

BIN = Path(sys.executable).parent
_IN_ONE_PROCESS = """
import json, sys
from secondkey.cli import main
for command in json.loads(sys.argv[1]):
    assert main(command) == 0, command
"""


def clean_environ():
    """This process's environment, less everything that points at the test settings and their database."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("SECONDKEY_", "DJANGO_"))}
    return kept | NO_CHAT_SERVICES


def _token_command(runner, user):
    return ["token", "create", "--workspace", "acme", *(["--runner", runner] if runner else ["--user", user])]


class Installation:
    def __init__(self, folder, *, bin=BIN, **variables):
        self.folder, self.bin, self.port = Path(folder), Path(bin), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.environ = {**clean_environ(), "SECONDKEY_DATA_DIR": str(self.folder / "data"), **variables}
        if self.bin != BIN:  # another environment must not borrow the checkout's modules
            self.environ.pop("PYTHONPATH", None)
        self.log = self.folder / "processes.log"
        self._started = []

    def run(self, *arguments, check=True, input="", **variables):
        """Run `secondkey` with these arguments, to its end."""
        command = [self.bin / "secondkey", *map(str, arguments)]
        environ = self.environ | variables
        done = subprocess.run(command, env=environ, cwd=self.folder, input=input, capture_output=True, text=True)
        assert not check or done.returncode == 0, done.stderr
        return done

    def start(self, program, *arguments, **variables):
        """Start one of the installed programs, with its output in `log`."""
        with self.log.open("a") as log:
            process = subprocess.Popen(
                [self.bin / program, *map(str, arguments)],
                env=self.environ | variables,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._started.append(process)
        return process

    def serve(self, *flags, port=None):
        process = self.start("secondkey", "serve", "--port", port or self.port, *flags)
        self.wait_until_ready(process, port)
        return process

    def wait_until_ready(self, process, port=None):
        def ready():
            assert process.poll() is None, self.log.read_text()
            with contextlib.suppress(httpx2.TransportError):
                return Api._http.get(f"http://127.0.0.1:{port or self.port}/readyz").status_code == 200

        eventually(ready)

    def apply(self, **keys):
        (self.folder / "workspace.yaml").write_text(workspace_file(**keys))
        return self.run("apply", "workspace.yaml")

    def api(self, *, runner=None, user=None):
        return Api(self.url, self.run(*_token_command(runner, user)).stdout.strip())

    def set_up(self, *members, **keys):
        """`apply`, then an `api` for the runner `agent` and one for each member, named by their email's first part.

        The commands share one process, as starting is most of what they cost.
        """
        (self.folder / "workspace.yaml").write_text(workspace_file(**keys))
        tokens = [_token_command("agent", None), *(_token_command(None, f"{name}@example.com") for name in members)]
        command = [self.bin / "python", "-c", _IN_ONE_PROCESS, json.dumps([["apply", "workspace.yaml"], *tokens])]
        done = subprocess.run(command, env=self.environ, cwd=self.folder, input="", capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return [Api(self.url, token) for token in done.stdout.splitlines()[-len(tokens) :]]

    @staticmethod
    def kill(process):
        """SIGKILL a process that `start` began, and its children."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def close(self):
        for process in self._started:
            if process.returncode is None:
                self.kill(process)
