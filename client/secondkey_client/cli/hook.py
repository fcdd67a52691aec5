"""`secondkey-client hook`: Claude Code's hook, held to a deadline.

Claude Code runs the tool if a hook crashes or is late. So everything that can fail or block, imports and reading the
input included, happens in a thread, and the main thread has one job: to answer in time.
"""

import json
import os
import signal
import sys
import threading
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import NoReturn

from .._base.errors import ConfigurationError, InvalidCall, SecondkeyError

Answer = dict[str, object]

_ASKING = ("PreToolUse", "PreSkillShellCommand")
_TOOL_ENDED = ("PostToolUse", "PostToolUseFailure")
# Neither of those two follows a call that Claude Code refuses or interrupts, or a skill's shell command.
_MOVED_ON = ("PostToolBatch", "Interrupt", "Stop", "SubagentStop", "UserPromptSubmit", "SessionEnd")
_EVENTS = (*_ASKING, *_TOOL_ENDED, *_MOVED_ON)
# The exit status that coding agents take as "block the tool", whatever is printed.
_BLOCK = 2
# Inside a minute, the shortest time that Claude Code has allowed a hook by default.
_DEFAULT_SECONDS = 55.0
# Outlasts a workspace's default review, so that the server's deadline comes first.
_REVIEW_SECONDS = 630.0
_RECEIPT_SECONDS = 15.0
_MAX_INPUT = 64 * 2**20


class _ForeignEvent(Exception):
    """The hook cannot know what form of answer the sender reads."""


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ConfigurationError(f"The hook's command line is wrong: {message}.")


def main(argv: list[str]) -> int:
    started = time.monotonic()
    parser = _Parser(
        prog="secondkey-client hook", description="Gates Claude Code's tool calls.", add_help=False, allow_abbrev=False
    )
    parser.add_argument(
        "--timeout", type=seconds, metavar="SECONDS", help=f"deny by then (default: {_DEFAULT_SECONDS:g})"
    )
    parser.add_argument("--print-settings", action="store_true", help="print what Claude Code's settings.json needs")
    if argv in (["-h"], ["--help"]):
        parser.print_help()
        return 0
    try:
        flags, mistake = parser.parse_args(argv), None
    except ConfigurationError as error:
        if "--print-settings" in argv:
            raise
        flags, mistake = Namespace(timeout=1, print_settings=False), error
    if flags.print_settings:
        print(json.dumps(_settings(flags.timeout or _REVIEW_SECONDS), indent=2))
        return 0
    # An ordinary exit could wait on the thread that still reads the input.
    os._exit(_Hook(started, flags.timeout or _DEFAULT_SECONDS, mistake).answer())


def seconds(text: str) -> float:
    if not 0 < float(text) <= 31 * 24 * 3600:
        raise ValueError(text)
    return float(text)


def _settings(timeout: float) -> Answer:
    import shlex

    # By its full path: a command that is missing from Claude Code's PATH would let every call through.
    program = os.path.abspath(sys.argv[0])
    command = [sys.executable, "-P", "-m", "secondkey_client"] if program.endswith(".py") else [program]

    def hooks(own: float, **more: str) -> list[Answer]:
        line = shlex.join([*command, "hook", "--timeout", f"{own:.10g}"])
        return [{"hooks": [{"type": "command", "command": line, "timeout": int(own) + 15, **more}]}]

    before = hooks(timeout, onFailure="block", statusMessage="Asking Secondkey")
    return {"hooks": {name: before if name in _ASKING else hooks(_RECEIPT_SECONDS) for name in _EVENTS}}


class _Hook:
    def __init__(self, started: float, timeout: float, mistake: Exception | None) -> None:
        # The last moments go to withdrawing the request, and to what the interpreter took to start and takes to exit.
        moment = min(timeout / 8, 1)
        self._leave_by = started + timeout - moment
        self._answer_by = self._leave_by - moment
        self._decide_by = self._answer_by - moment
        self._mistake = mistake
        self._event = _ASKING[0]
        self._withdraw: Callable[[], None] | None = None
        # An answer, or the reason that there is none. Its `put` is safe in a signal handler.
        self._results: SimpleQueue[Answer | str | _ForeignEvent] = SimpleQueue()

    def answer(self) -> int:
        """Print the answer, and give the exit status."""
        result: Answer | str | _ForeignEvent
        try:
            for name in ("SIGINT", "SIGTERM", "SIGHUP"):
                if hasattr(signal, name):
                    signal.signal(getattr(signal, name), lambda *_: self._results.put("The hook was interrupted."))
            threading.Thread(target=self._work, daemon=True).start()
            result = self._results.get(timeout=max(0, self._answer_by - time.monotonic()))
        except Empty:
            result = str(self._mistake or "No answer came within the hook's time.")
        except Exception as error:
            result = f"The hook failed ({type(error).__name__})."
        if isinstance(result, _ForeignEvent):
            with suppress(OSError):
                os.write(2, f"{result}\n".encode())
            return _BLOCK
        status = 0
        try:
            with open(1, "w", closefd=False) as output:
                print(json.dumps(self._refusal(result) if isinstance(result, str) else result), file=output)
        except OSError:
            # After a tool or a turn there is nothing to block, and Stop would take it as an order to go on.
            status = _BLOCK if self._event in _ASKING else 1
        with suppress(Exception):
            if self._withdraw and (status or isinstance(result, str)):
                leaving = threading.Thread(target=self._withdraw_quietly, args=[self._withdraw], daemon=True)
                leaving.start()
                leaving.join(max(0, min(3, self._leave_by - time.monotonic())))
        return status

    def _refusal(self, reason: str) -> Answer:
        if self._event not in _ASKING:
            return {"systemMessage": f"Secondkey has no receipt for a call, and may show it as unknown. {reason}"}
        reason = f"Secondkey did not release this call. {reason}"
        return self._decision({"permissionDecision": "deny", "permissionDecisionReason": reason})

    def _work(self) -> None:
        reason = "The hook failed."
        try:
            self._results.put(self._handle())
        except _ForeignEvent as error:
            self._results.put(error)
        except SecondkeyError as error:
            reason = str(error)
        except Exception as error:
            from .._base.redaction import error_text

            reason = f"The hook failed: {error_text(error)}"
        finally:
            # Only the first result counts.
            self._results.put(reason)

    def _handle(self) -> Answer:
        with open(0, "rb", closefd=False) as source:
            text = source.read(_MAX_INPUT)
        try:
            event = json.loads(text)
            name = event.get("hook_event_name")
        except (ValueError, AttributeError, RecursionError):
            raise self._mistake or InvalidCall("The hook's input is not a JSON event from Claude Code.") from None
        if name not in _EVENTS:
            handled = f"The hook handles only these events of Claude Code: {', '.join(_EVENTS)}."
            if not isinstance(name, str | None):
                raise InvalidCall(handled)
            sent = f"the event {name[:60]!a}" if name else "an input with no `hook_event_name`"
            raise _ForeignEvent(f"Secondkey releases nothing for {sent}. {handled}")
        self._event = name
        if self._mistake:
            raise self._mistake
        if name in _TOOL_ENDED:
            from .._hosts.after import record

            warning = record(event, until=self._decide_by)
            return {"systemMessage": warning} if warning else {}
        if name in _MOVED_ON:
            from .._hosts.leftovers import settle

            settle(event, until=self._decide_by)
            return {}
        from .._hosts.before import PreToolUse

        handler = PreToolUse(event)
        self._withdraw = handler.withdraw
        fields = handler.ask(self._decide_by)
        return self._decision(fields) if fields else {}

    def _decision(self, fields: Answer) -> Answer:
        return {"hookSpecificOutput": {"hookEventName": self._event, **fields}}

    @staticmethod
    def _withdraw_quietly(withdraw: Callable[[], None]) -> None:
        # The denial stands either way, and the request's own deadline closes it.
        with suppress(Exception):
            withdraw()
