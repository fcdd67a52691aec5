"""Handles one event, and answers before the hook's deadline whatever happens.

A host runs the tool if a hook crashes or is late. So everything that can fail or block, imports and reading the input
included, happens in a thread, and the main thread has one job: to answer in time.
"""

import json
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

from .._base.errors import InvalidCall, SecondkeyError
from .dialects import CHECK_FIELD, Answer, Dialect

# The exit status that coding agents take as "block the tool", whatever is printed.
_BLOCK = 2
_MAX_INPUT = 64 * 2**20


class _ForeignEvent(Exception):
    """The hook cannot know what form of answer the sender reads."""


class TimedHook:
    def __init__(self, dialect: Dialect, started: float, timeout: float, mistake: Exception | None) -> None:
        # The last moments go to withdrawing the request, and to what the interpreter took to start and takes to exit.
        moment = min(timeout / 8, 1)
        self._leave_by = started + timeout - moment
        self._answer_by = self._leave_by - moment
        self._decide_by = self._answer_by - moment
        self._mistake = mistake
        self._dialect = dialect
        self._event = dialect.asking[0]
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
            status = _BLOCK if self._event in self._dialect.asking else 1
        with suppress(Exception):
            if self._withdraw and (status or isinstance(result, str)):
                leaving = threading.Thread(target=self._withdraw_quietly, args=[self._withdraw], daemon=True)
                leaving.start()
                leaving.join(max(0, min(3, self._leave_by - time.monotonic())))
        return status

    def _refusal(self, reason: str) -> Answer:
        if self._event not in self._dialect.asking:
            return {"systemMessage": f"Secondkey has no receipt for a call, and may show it as unknown. {reason}"}
        return self._dialect.denial(self._event, f"Secondkey did not release this call. {reason}")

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
        dialect = self._dialect
        with open(0, "rb", closefd=False) as source:
            text = source.read(_MAX_INPUT)
        try:
            event = json.loads(text)
            name = event.get("hook_event_name")
        except (ValueError, AttributeError, RecursionError):
            raise self._mistake or InvalidCall(f"The hook's input is not a JSON event from {dialect.title}.") from None
        if name not in dialect.events:
            handled = f"The hook handles only these events of {dialect.title}: {', '.join(dialect.events)}."
            if not isinstance(name, str | None):
                raise InvalidCall(handled)
            sent = f"the event {name[:60]!a}" if name else "an input with no `hook_event_name`"
            raise _ForeignEvent(f"Secondkey releases nothing for {sent}. {handled}")
        self._event = name
        if self._mistake:
            raise self._mistake
        from .adapter import adapter_for

        host = adapter_for(dialect, event)
        if name not in dialect.asking:
            from . import after

            if name in dialect.tool_ended:
                return after.record(host, until=self._decide_by)
            after.settle(host, until=self._decide_by)
            return {}
        from . import before

        if event.get(CHECK_FIELD):
            raise before.answer_check(host)
        call = before.ProposedCall(host)
        self._withdraw = call.withdraw
        return call.ask(self._decide_by)

    @staticmethod
    def _withdraw_quietly(withdraw: Callable[[], None]) -> None:
        # The denial stands either way, and the request's own deadline closes it.
        with suppress(Exception):
            withdraw()
