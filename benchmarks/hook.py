"""The CPU time of the two hook processes of an allowed call, against that of one `python -c pass`.

    python -m benchmarks.hook [--turns 15] [--host codex] [--https [file|folder]] [--python /usr/bin/python3]

The client is installed as users get it: not editable, in a new environment, with bytecode. A development environment's
`.pth` files would slow the baseline, and so flatter the ratio. The hook's commands are those that `setup` writes, run
by `sh -c` as a host runs them, against a real server that has the coding starter.
"""

import asyncio
import json
import os
import ssl
import subprocess
import sys
import threading
from argparse import ArgumentParser
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any
from uuid import uuid4

from benchmarks.stack import Stack
from benchmarks.wire import Connection
from tests.support.certificates import self_signed
from tests.support.ports import eventually, free_port, is_listening
from workspaces import starters

ROOT = Path(__file__).parents[1]
COMMAND = {"command": "git status && grep -rn render src | head -20"}
PATCH = "*** Begin Patch\n*** Update File: src/app.py\n@@\n-old\n+new\n*** End Patch\n"
EDIT = {"file_path": "src/app.py", "old_string": "old", "new_string": "new"}
# A shell command and a file edit for each host: the tool, its arguments and its response.
CALLS = {
    "claude-code": [("Bash", COMMAND, {"stdout": "clean\n"}), ("Edit", EDIT, {"filePath": "src/app.py"})],
    "codex": [("Bash", COMMAND, "clean\n"), ("apply_patch", {"command": PATCH}, "Exit code: 0\nSuccess.\n")],
    "gemini": [
        ("run_shell_command", COMMAND, {"llmContent": "Output: clean"}),
        ("replace", EDIT, {"llmContent": "OK"}),
    ],
}


class Machine:
    """A developer's home, project and installed client."""

    def __init__(self, folder: Path, python: str, variables: dict[str, str]) -> None:
        self.project, self.transcript, self.bin = folder / "project", folder / "transcript.jsonl", folder / "venv/bin"
        (self.project / "src").mkdir(parents=True)
        self.transcript.touch()
        self._environ = {"HOME": str(folder), "PATH": os.defpath, **variables}
        # Without pip, whose setuptools would bring a `.pth` file.
        subprocess.run([python, "-m", "venv", "--without-pip", self.bin.parent], check=True)
        install = [ROOT / ".tools/bin/uv", "pip", "install", "--quiet", "--python", self.bin.parent]
        install += ["--compile-bytecode", "--refresh-package", "secondkey-client"]
        subprocess.run([*install, "--constraint", ROOT / "constraints.txt", ROOT / "client"], check=True)
        assert not list(self.bin.parent.glob("lib/*/site-packages/*.pth"))

    def run(self, *command: Any, stdin: str = "") -> tuple[float, str]:
        """The CPU seconds of the command and its children, and its output."""
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=self._environ, cwd=self.project, **pipes) as process:
            process.stdin.write(stdin)
            process.stdin.close()
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, output
        return usage.ru_utime + usage.ru_stime, output


class Host:
    def __init__(self, name: str, machine: Machine) -> None:
        self._machine, self._session = machine, uuid4().hex
        self._events = ("BeforeTool", "AfterTool") if name == "gemini" else ("PreToolUse", "PostToolUse")
        _, settings = machine.run(machine.bin / "secondkey-client", "hook", "--host", name, "--print-settings")
        self._hooks = json.loads(settings)["hooks"]

    def call(self, tool: str, arguments: dict[str, str], response: object) -> tuple[float, float]:
        """The CPU seconds of the hook before the tool, and of the one after it."""
        machine, call_id = self._machine, uuid4().hex
        event = {"session_id": self._session, "prompt_id": "1", "turn_id": "1", "cwd": str(machine.project)}
        event |= {"transcript_path": str(machine.transcript), "tool_use_id": call_id}
        event |= {"tool_name": tool, "tool_input": arguments}
        (machine.project / "src/app.py").write_text("old\n")
        before = self._hook(self._events[0], event)
        (machine.project / "src/app.py").write_text("new\n")
        with machine.transcript.open("a") as transcript:  # where Codex puts the exit code
            row = {"payload": {"type": "item_completed", "item": {"id": call_id, "exit_code": 0}}}
            print(json.dumps(row), file=transcript)
        return before, self._hook(self._events[1], event | {"tool_response": response})

    def _hook(self, name: str, event: dict[str, Any]) -> float:
        command = self._hooks[name][0]["hooks"][0]["command"]
        seconds, answer = self._machine.run("sh", "-c", command, stdin=json.dumps(event | {"hook_event_name": name}))
        assert json.loads(answer) == {}, answer
        return seconds


def trusting(certificate: Path, store: str) -> dict[str, str]:
    """OpenSSL reads the whole of a file, so it gets the system's certificates too. From a folder it reads only one."""
    if store == "folder":
        subprocess.run(["openssl", "rehash", certificate.parent], check=True)
        return {"SSL_CERT_DIR": str(certificate.parent)}
    bundle = certificate.with_name("bundle.pem")
    bundle.write_bytes(Path(ssl.get_default_verify_paths().cafile).read_bytes() + certificate.read_bytes())
    return {"SSL_CERT_FILE": str(bundle)}


def behind_tls(stack: Stack, store: str) -> dict[str, str]:
    """Starts a TLS proxy, and gives the hook's variables for it."""
    port, certificate = free_port(), self_signed(stack.folder)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)

    async def copy(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            while data := await source.read(65536):
                target.write(data)
        target.close()

    async def forward(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        answers, requests = await asyncio.open_connection("127.0.0.1", stack.port)
        await asyncio.gather(copy(reader, requests), copy(answers, writer))

    async def serve() -> None:
        await (await asyncio.start_server(forward, "127.0.0.1", port, ssl=context)).serve_forever()

    threading.Thread(target=asyncio.run, args=[serve()], daemon=True).start()
    eventually(lambda: is_listening(port))
    return {"SECONDKEY_URL": f"https://127.0.0.1:{port}", **trusting(certificate, store)}


def measure(machine: Machine, names: list[str], turns: int) -> None:
    hosts = {name: Host(name, machine) for name in names}
    samples = defaultdict(list)
    for _ in range(turns):
        for name, host in hosts.items():
            for call in CALLS[name]:
                baseline, _ = machine.run(machine.bin / "python", "-c", "pass")
                samples[f"{name} {call[0]}"].append((baseline, *host.call(*call)))
    for label, rows in samples.items():
        baseline, before, after = (1000 * median(column) for column in zip(*rows, strict=True))
        times = f"{before:.0f} ms before and {after:.0f} ms after, against {baseline:.1f} ms"
        print(f"{label:26}{(before + after) / baseline:5.1f} times ({times})")


async def require_receipts(port: int, token: str) -> None:
    statuses = {each["status"] for each in (await Connection(port, token).get("/approvals"))["results"]}
    assert statuses == {"succeeded"}, statuses


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=15)
    parser.add_argument("--host", choices=CALLS, action="append", help="default: all")
    parser.add_argument("--https", nargs="?", const="file", choices=["file", "folder"], help="the certificate store")
    parser.add_argument("--python", default=sys.executable, help="the interpreter of the hook and of the baseline")
    options = parser.parse_args()
    with Stack(embedded=True, workers=1) as stack:
        stack.run("apply", str(starters.path("coding")))
        token = stack.run("token", "create", "--workspace", "coding", "--runner", "coding-agent")
        plain = {"SECONDKEY_URL": f"http://127.0.0.1:{stack.port}"}
        address = behind_tls(stack, options.https) if options.https else plain
        machine = Machine(stack.folder / "home", options.python, {"SECONDKEY_TOKEN": token, **address})
        measure(machine, options.host or list(CALLS), options.turns)
        asyncio.run(require_receipts(stack.port, token))


if __name__ == "__main__":
    main()
