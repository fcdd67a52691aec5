"""`secondkey-client hook`: the command that a coding agent runs before and after each tool call."""

import gc
import json
import os
import time

from .._base.errors import ConfigurationError
from .._hosts.deadline import TimedHook
from .._hosts.dialects import CLAUDE_CODE, DIALECTS

# Inside a minute, the shortest time that a host allows a hook by default.
_DEFAULT_SECONDS = 55.0
_HELP = f"""\
usage: secondkey-client hook [--host HOST] [--timeout SECONDS] [--print-settings]

Gates a coding agent's tool calls.

options:
  --host HOST        one of {", ".join(DIALECTS)} (default: {CLAUDE_CODE.name})
  --timeout SECONDS  deny by then (default: {_DEFAULT_SECONDS:g})
  --print-settings   print what the host's settings file needs"""


def main(argv: list[str]) -> int:
    started = time.monotonic()
    if argv in (["-h"], ["--help"]):
        print(_HELP)
        return 0
    flags = _Flags(argv)
    if flags.print_settings:
        from .._hosts.setup import entries

        if flags.mistake:
            raise flags.mistake
        print(json.dumps(entries.settings(flags.dialect, flags.timeout or entries.REVIEW_SECONDS), indent=2))
        return 0
    # Nearly all that the hook allocates is its imports, which are never garbage.
    gc.set_threshold(100_000)
    timeout = 1 if flags.mistake else flags.timeout or _DEFAULT_SECONDS
    # An ordinary exit could wait on the thread that still reads the input.
    os._exit(TimedHook(flags.dialect, started, timeout, flags.mistake).answer())


def seconds(text: str) -> float:
    if not 0 < float(text) <= 31 * 24 * 3600:
        raise ValueError(text)
    return float(text)


class _Flags:
    """Not argparse, which is slow to load. It reads on after a mistake, which must be denied in the host's form."""

    def __init__(self, argv: list[str]) -> None:
        self.dialect, self.print_settings = CLAUDE_CODE, False
        self.timeout: float | None = None
        self.mistake: ConfigurationError | None = None
        words = [part for word in argv for part in word.split("=", 1)]
        while words:
            flag = words.pop(0)
            value = words.pop(0) if flag in ("--host", "--timeout") and words and words[0][:2] != "--" else ""
            if problem := self._take(flag, value):
                self.mistake = self.mistake or ConfigurationError(f"The hook's command line is wrong: {problem}.")

    def _take(self, flag: str, value: str) -> str | None:
        """What is wrong with it, if anything."""
        if flag == "--print-settings":
            self.print_settings = True
        elif flag == "--host":
            if value not in DIALECTS:
                return f"--host must be one of {', '.join(DIALECTS)}, not {value!r}"
            self.dialect = DIALECTS[value]
        elif flag == "--timeout":
            try:
                self.timeout = seconds(value)
            except ValueError:
                return f"--timeout must be a number of seconds, above 0 and within 31 days, not {value!r}"
        else:
            return f"it has no option {flag!r}"
        return None
