"""Asks `codex app-server`, over JSON-RPC on stdio. Only Codex knows the hash by which it trusts a hook."""

import json
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import IO, Any, cast

_SECONDS = 60


class NoAnswer(Exception):
    """Its text is a sentence for the user."""


class Server:
    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        self._input, self._output = cast(IO[bytes], process.stdin), cast(IO[bytes], process.stdout)
        self._ids = count(1)

    def send(self, **message: object) -> None:
        with suppress(OSError):  # it has exited, which the next read shows
            self._input.write(f"{json.dumps(message)}\n".encode())

    def ask(self, method: str, params: dict[str, Any]) -> Any:
        self.send(id=(number := next(self._ids)), method=method, params=params)
        for line in self._output:
            with suppress(ValueError, AttributeError):
                if (reply := json.loads(line)).get("id") == number and "method" not in reply:
                    if "result" not in reply:
                        break
                    return reply["result"]
        raise NoAnswer(f"`codex app-server` did not answer {method}.")


@contextmanager
def started() -> Iterator[Server]:
    pipe = subprocess.PIPE
    try:
        process = subprocess.Popen(
            ["codex", "app-server"], bufsize=0, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
        )
    except OSError:
        raise NoAnswer("`codex` is not on the PATH.") from None
    # npm's launcher passes SIGTERM on to the real program, which it could not do with SIGKILL.
    limit = threading.Timer(_SECONDS, process.terminate)
    limit.start()
    try:
        with process:
            server = Server(process)
            server.ask("initialize", {"clientInfo": {"name": "secondkey-client", "version": "1"}})
            server.send(method="initialized")
            yield server
    finally:
        limit.cancel()
