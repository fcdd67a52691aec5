"""Runs the subprocess of `exec`: with no shell, on this process's stdio, and with signals forwarded."""

import os
import shutil
import signal
import subprocess
from contextlib import suppress

from .._execution.grant import current_grant
from .._execution.receipts import Receipt
from .._protocol.plans import Plan

ENDING = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT") if hasattr(signal, name)]
_PASSED = ENDING + [getattr(signal, name) for name in ("SIGUSR1", "SIGUSR2") if hasattr(signal, name)]


class Command:
    """Use it in the main thread, which alone can handle signals."""

    def __init__(self) -> None:
        #: As a shell would report it, once the program has ended.
        self.exit_code: int | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._signals: list[int] = []
        self._unsent: list[int] = []

    def plan(self, argv: list[str], cwd: str) -> Plan:
        missing = None if shutil.which(argv[0]) else f"{argv[0]!r} is not a program that can be run here."
        return Plan(function=self.run, arguments={"argv": argv, "cwd": cwd}, objection=missing)

    def run(self, argv: object, cwd: object) -> Receipt:
        # A reviewer may have edited these.
        if not (isinstance(argv, list) and argv and all(isinstance(each, str) for each in [*argv, cwd])):
            raise TypeError("The command was not run: argv must be a list of strings, and cwd a string.")
        grant = current_grant()
        environment = os.environ | {
            "SECONDKEY_IDEMPOTENCY_KEY": grant.idempotency_key,
            "SECONDKEY_SECONDS_LEFT": str(int(grant.seconds_left)),
        }
        # A signal that is ignored, as under nohup, stays so for the program.
        passed = [number for number in _PASSED if signal.getsignal(number) != signal.SIG_IGN]
        before = {number: signal.signal(number, self._note) for number in passed}
        try:
            # Descriptors that the caller opened for the program, such as `<(...)`, must reach it.
            self._process = subprocess.Popen(argv, cwd=str(cwd), env=environment, close_fds=False)
            status = self._wait(self._process)
            self.exit_code = status if status >= 0 else 128 - status
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
        interrupted = status < 0 or (status != 0 and any(number in ENDING for number in self._signals))
        result = {"exit_code": self.exit_code}
        return Receipt("unknown", result) if interrupted else Receipt.of_return(result)

    def _note(self, number: int, _: object) -> None:
        self._signals.append(number)
        if not (self._process and _came_from_keyboard(number)):
            self._unsent.append(number)

    def _wait(self, process: subprocess.Popen[bytes]) -> int:
        # In short waits: if a signal arrives just before a blocking call, Python runs its handler only after the call.
        while True:
            while self._unsent:
                process.send_signal(self._unsent.pop(0))
            with suppress(subprocess.TimeoutExpired):
                return process.wait(timeout=0.1)


def _came_from_keyboard(number: int) -> bool:
    """A terminal has sent it to the program too, and many programs take a second Ctrl-C to mean "abort now"."""
    if signal.Signals(number).name not in ("SIGINT", "SIGQUIT"):
        return False
    if os.name == "nt":
        return True
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
