"""`secondkey-client exec`: run a command once it is approved."""

import os
import signal
import sys
import uuid
from argparse import REMAINDER, ArgumentParser, Namespace
from contextlib import suppress
from functools import partial
from typing import NoReturn

from .._base.errors import SecondkeyError
from .._base.outcome import Outcome
from .._base.redaction import printable
from .._client import Client, Run
from .._protocol.call import waiting_out_pauses
from .._protocol.options import CallOptions, EndStatus, deadline_of
from .._protocol.plans import planners
from ._command import ENDING, Command

#: EX_NOPERM in sysexits.h.
NOT_RUN = 77


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        # argparse's own status, 2, would pass for the command's.
        self.print_usage(sys.stderr)
        self.exit(NOT_RUN, f"{self.prog}: {printable(message)}\n")


def main(argv: list[str]) -> int:
    flags = _parse(argv)
    for number in ENDING:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    command, run = Command(), None
    end: EndStatus = "failed"
    try:
        run = Client().run(f"exec-{uuid.uuid4()}" if flags.run is None else flags.run)
        outcome = _call(run, command, flags)
        if outcome.status == "pending" and flags.run is None:
            return _withdraw(run, outcome)
        status = _report(outcome)
        end = "completed" if outcome.ok else "failed"
    except (SecondkeyError, OSError) as error:
        _say(f"This process did not run the command. {error}")
        status = NOT_RUN
    except KeyboardInterrupt:
        _say("Interrupted. This process did not run the command." if command.exit_code is None else "Interrupted.")
        status, end = NOT_RUN if command.exit_code is None else command.exit_code, "cancelled"
    if run and flags.run is None:
        _end(run, end)
    return status


def _end(run: Run, status: EndStatus) -> bool:
    """For a run of our own. Nobody knows its key, so nobody could pick up a review that was left waiting."""
    try:
        run._driver.drive(run._protocol.end(status, brief=True))
    except (SecondkeyError, KeyboardInterrupt):
        return False
    return True


def _withdraw(run: Run, outcome: Outcome) -> int:
    """The server's own message says to wait for the decision, which nobody can do once the run has ended."""
    fate = "is cancelled" if _end(run, "cancelled") else "could not be cancelled, but approving it will run nothing"
    _say(
        f"The command was not run. This process stopped waiting for a decision, and the request {fate}. "
        f"To keep a request open for a later try, give --run and --call-id.\n  {outcome.url}"
    )
    return NOT_RUN


def _parse(argv: list[str]) -> Namespace:
    parser = _Parser(
        prog="secondkey-client exec",
        usage="%(prog)s [options] -- COMMAND...",
        description=f"Runs a command, with no shell, once it is approved. Exits with its status, or {NOT_RUN}.",
        allow_abbrev=False,
    )
    parser.add_argument("--run", metavar="KEY", help="join this run and leave it open (default: a new run)")
    parser.add_argument("--call-id", metavar="ID", help="in one run, an id runs at most once (default: a new id)")
    parser.add_argument("--reason", metavar="TEXT", help="context for the reviewer")
    parser.add_argument("--wait", type=float, metavar="SECONDS", help="give up after this long without a decision")
    parser.add_argument("command", nargs=REMAINDER, metavar="COMMAND", help="the program and its arguments")
    flags = parser.parse_args(argv)
    if flags.command[:1] == ["--"]:
        del flags.command[0]
    if not flags.command:
        parser.error("give the command after --")
    return flags


def _call(run: Run, command: Command, flags: Namespace) -> Outcome:
    tool = command.run
    planners[tool] = command.plan
    options: CallOptions = {
        "tool": "exec",
        "call_id": str(uuid.uuid4()) if flags.call_id is None else flags.call_id,
        "reason": flags.reason,
        "wait": flags.wait,
    }
    ask = partial(run._protocol.call, tool, {"argv": flags.command, "cwd": os.getcwd()}, options)
    return run._driver.drive(waiting_out_pauses(ask, deadline_of(flags.wait)))


def _report(outcome: Outcome) -> int:
    stored = outcome.result.get("exit_code") if isinstance(outcome.result, dict) else None
    if outcome.replayed or outcome.status == "running":
        _say(f"The command was released earlier, and is not run again. {outcome.message}\n  {outcome.url}")
    elif stored is None:
        detail = outcome.result["error"] if outcome.error else outcome.message
        _say(f"The command was not run. {detail}\n  {outcome.url}")
    elif outcome.edited:
        _say(f"A reviewer edited the command before it ran.\n  {outcome.url}")
    if isinstance(stored, int):
        return stored
    # A person who reconciles a call says how it ended, but not with which status.
    if outcome.replayed and outcome.result is None and outcome.status != "unknown":
        return 0 if outcome.ok else 1
    return NOT_RUN


def _say(text: str) -> None:
    with suppress(OSError, ValueError):
        print(f"Secondkey: {printable(text)}", file=sys.stderr, flush=True)
