"""Takes one request from submission to receipt, on behalf of every caller that is waiting for it.

It runs in a task of its own, because a call that has been claimed must reach its receipt whoever leaves.
"""

import math
import time
import uuid
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from dataclasses import replace
from typing import Any

import anyio
from mcp import MCPError, types

from .._base import timings
from .._base.errors import Paused, SecondkeyError, Unavailable
from .._base.log import logger
from .._base.outcome import Outcome
from .._base.request_state import EXECUTED
from .._execution.grant import current_grant
from .._execution.receipts import NotStarted, Receipt
from .._protocol.call import Call
from .._protocol.request import Proposal
from .._protocol.run import RunProtocol
from . import answers, filesystem
from .callers import Caller
from .ledger import Entry, Ledger
from .operations import Files, Operation
from .questions import Dialogue, Question, Unanswered
from .routing import current_dialogue
from .runner import Runner

# A caller waits this long for a step that needs no person, such as a submission, even with `--hold 0`.
_STEP_SECONDS = 10
_RECEIPT_SECONDS = 5
# A call that needed no review is claimed with the preconditions read at submission, if they are this recent.
_FRESH_SECONDS = 1


class SharedCall:
    def __init__(
        self,
        key: str,
        operation: Operation,
        runner: Runner,
        run: RunProtocol,
        ledger: Ledger,
        *,
        entry: Entry | None,
        twin: "SharedCall | None",
    ) -> None:
        """It resumes the request of `entry`, or submits one. `twin` is an identical call that it does not repeat."""
        self.key, self.operation, self.entry = key, operation, entry
        self._twin_group: str = twin._twin_group if twin else uuid.uuid4().hex
        # Without a call id, the server would answer with the twin's request.
        self._call_id = f"mcp:{uuid.uuid4()}" if twin else None
        #: The waiting callers, earliest first.
        self.callers: list[Caller] = []
        self.is_resumed = self.entry is not None
        #: The final answer, or the error that the request ended in.
        self.answer: answers.Answer | MCPError | None = None
        #: A claim may have gone out, so this call must not be cancelled.
        self.is_committed = False
        self._busy_until = time.monotonic() + _STEP_SECONDS
        self.changed = anyio.Event()
        self.scope = anyio.CancelScope()
        #: From the start of the tool.
        self.dialogue: Dialogue | None = None
        self._runner, self._run, self._ledger = runner, run, ledger
        self._drive = runner.driver.drive
        self._call: Call | None = None
        self._reading: tuple[float, dict[str, str]] | None = None
        self._receipt: Receipt | None = None
        self._sending = anyio.CancelScope()
        self._is_final = False
        self._is_delivered = False
        #: The caller that the tool was started for, and the first that was given the outcome.
        self._owner: Caller | None = None
        self._recipient: Caller | None = None
        self._is_collected = bool(entry and entry.owed)

    @property
    def outcome(self) -> Outcome | None:
        return getattr(self._call, "outcome", None)

    @property
    def has_result(self) -> bool:
        return self.answer is not None or (self._receipt is not None and time.monotonic() >= self._busy_until)

    @property
    def is_allowed(self) -> bool:
        """Policy released the call, and no person did."""
        if self._call is None or self.outcome is None:
            return False
        return self.outcome.status in ("approved", "running", *EXECUTED) and not self._call.approvers

    @property
    def is_answered(self) -> bool:
        """The tool ended in a known way and a caller has heard how, although the receipt may still be on its way."""
        return self._is_delivered and self._receipt is not None and self._receipt.outcome != "unknown"

    def busy_until(self, caller: Caller) -> float:
        """Until when (monotonic) the caller waits even past its hold: for ever, while its own tool runs."""
        return math.inf if caller is self._owner and self._receipt is None else self._busy_until

    def enter(self, caller: Caller) -> None:
        if self.dialogue and self.dialogue.take_answer(caller):
            self._pass_ownership(caller)
        self.callers.append(caller)

    def question_for(self, caller: Caller) -> Question | None:
        question = self.dialogue.open_question if self.dialogue else None
        if question is None or question.caller is not caller or question.is_sent:
            return None
        self._pass_ownership(caller)
        return question

    def leave(self, caller: Caller) -> None:
        if question := self.question_for(caller):
            question.close("its caller has left")
        self.callers.remove(caller)
        if caller is self._owner:
            grant_left = max(0, self._busy_until - time.monotonic())
            self._sending.deadline = anyio.current_time() + grant_left + timings.ABANDONED_TOOL

    def is_separate(self, caller: Caller) -> bool:
        """Whether the caller needs an execution of its own. Otherwise it could be retrying, and shares this one."""
        if self._call is None or not self.is_allowed or self._is_collected or self._runs_for(caller):
            return False
        # A caller that is away to answer a question is still the first.
        asked = self.dialogue.open_question if self.dialogue else None
        first = self._recipient or (asked.caller if asked else self._addressee() or self.callers[0])
        return self._call.is_idempotent or (caller is not first and caller.came_with(first))

    def answer_for(self, caller: Caller) -> answers.Answer:
        answer = self._current_answer()
        if answer["_meta"][answers.META_KEY]["status"] not in EXECUTED or caller is self._owner:
            return answer
        age = time.time() - self.entry.finished_at if self.entry and self.entry.finished_at else None
        # Whoever was told to come back for the result expects it, unless that was long ago.
        return answer if self._is_collected and (age or 0) < 60 else answers.as_shared(answer, age)

    def _addressee(self) -> Caller | None:
        """The caller that the tool runs for. If that has left, a retry takes its place, unless there are several."""
        if self._owner in self.callers:
            return self._owner
        return self.callers[0] if len(self.callers) == 1 else None

    def _pass_ownership(self, caller: Caller) -> None:
        self._owner, self._sending.deadline = caller, math.inf

    def _runs_for(self, caller: Caller) -> bool:
        if self._owner is not None:
            return caller is self._owner
        is_to_run_here = self.is_committed or (self.outcome is not None and self.outcome.status == "approved")
        return is_to_run_here and caller is self.callers[0]

    def _current_answer(self) -> answers.Answer:
        if isinstance(self.answer, MCPError):
            raise self.answer
        if self.answer is not None:
            return self.answer
        if self.outcome is None:
            cause = "Secondkey or the MCP server has not answered in time. Call again later."
            return answers.of_error(Unavailable(cause))
        if self._receipt is None and self._owner and time.monotonic() >= self._busy_until:
            message = "An identical call has outlasted its time limit, and may still finish. Ask again later."
            overdue = replace(self.outcome, status="unknown", code="tool_outcome_unknown", message=message)
            return answers.of_outcome(overdue)
        if self._receipt is None:
            return answers.of_outcome(self.outcome)
        status, code, result = self._receipt.outcome, self._receipt.code, self._receipt.result
        message = f"The outcome of this call is '{status}'. Do not repeat it."
        if self._receipt.error:
            message += f" {result['error']}"
        return answers.of_outcome(
            replace(self.outcome, status=status, code=code, message=message, result=result, error=self._receipt.error)
        )

    def hand_over(self, caller: Caller | None, *, taken: bool) -> None:
        """A caller has the result or, if not `taken`, has been told to come back for it."""
        if self.entry is None or not (self._is_final or self._receipt):
            return
        self._is_delivered, self._recipient = True, self._recipient or caller
        self.entry.owed = max(0, self.entry.owed - self.is_resumed) + (not taken)
        with _logged():
            self._update_ledger()

    async def process(self) -> None:
        try:
            with self.scope:
                self.answer = await self._conclude()
                self._is_final = True
        except MCPError as error:
            self.answer = error
        except SecondkeyError as error:
            if isinstance(error, Paused):
                self.is_committed = False  # the claim was refused, so the call is as it was before
            self.answer = answers.of_error(error, self.outcome)
        except Exception:
            # One call's fault must not take down the others.
            logger().exception("The gateway failed on a call of %s.", self.operation.tool)
            self.answer = MCPError(types.INTERNAL_ERROR, "The gateway failed. Check the call in Secondkey.")
        finally:
            if not self._is_delivered:
                with _logged():
                    self._update_ledger()
            self._stay_busy_for(0)

    async def _conclude(self) -> answers.Answer:
        if self.entry and self.entry.answer:
            return self.entry.answer
        call = await self._join(self.entry) if self.entry else await self._submit()
        await self._drive(self._run.announce(call))
        while call.outcome.status in ("pending", "approved", "running"):
            if call.outcome.status == "approved":
                await self._execute(call)
                if call.grant:
                    return await self._record(call)
            else:
                self._reading = None
                self._stay_busy_for(0)
                await self._drive(call.wait())
        return answers.of_outcome(call.outcome)

    async def _join(self, entry: Entry) -> Call:
        """By its id, not by submitting again: if the file has changed since, the request must turn stale."""
        self._call = self._run.begin(self._proposal())
        await self._drive(self._call.join(entry.request_id))
        return self._call

    async def _submit(self) -> Call:
        tool, preview = self.operation.tool, filesystem.Preview()
        if not self._runner.allows(tool):
            await self._runner.refresh()
        # A call outside the allowlist is submitted for the record, with nothing asked of the upstream.
        stated = {"tool_definition": "not read"}
        if self._runner.allows(tool):
            stated, files = await self._read_preconditions()
            preview = await self.operation.preview(files)
        proposal = self._proposal().replace(
            call_id=self._call_id,
            twin_group=self._twin_group,
            changes=preview.changes,
            reason=preview.note,
            preconditions=stated,
        )
        self._call = call = self._run.begin(proposal)
        await self._drive(call.submit(claim=False))
        self.entry = Entry(self.key if call.is_unscoped else f"{self.key}.{call.outcome.id}", call.outcome.id)
        call.proposal = self._proposal()
        if call.approvers or call.is_unscoped:
            self._reading = None
        self._update_ledger()
        return call

    @property
    def _is_scoped(self) -> bool:
        """A request must be claimed with the scope and preconditions that it was submitted with."""
        return self.entry is None or self.entry.is_scoped

    def _proposal(self) -> Proposal:
        operation = self.operation
        scope = {"upstream": operation.upstream.name} if self._is_scoped else None
        return Proposal(
            tool=operation.tool, arguments=operation.arguments, scope=scope, preconditions=self._preconditions_for_claim
        )

    async def _read_preconditions(self) -> tuple[dict[str, str], Files]:
        began, target = time.monotonic(), self.operation.upstream.target
        stated, files = await self.operation.inspect()
        stated["upstream"] = target.identity
        if self._is_scoped:
            stated["upstream_settings"] = target.settings
        self._reading = began, stated
        return stated, files

    async def _preconditions_for_claim(self) -> dict[str, str]:
        """Called before each try at the claim. Raises if the upstream is down, so that nothing is claimed."""
        if self._reading and time.monotonic() - self._reading[0] < _FRESH_SECONDS and not self.is_committed:
            stated = self._reading[1]
        else:
            stated, _ = await self._read_preconditions()
        await anyio.lowlevel.checkpoint_if_cancelled()
        self.is_committed = True
        self._update_ledger()
        return stated

    async def _execute(self, call: Call) -> None:
        upstream = self.operation.upstream
        self._stay_busy_for(_STEP_SECONDS)
        async with AsyncExitStack() as stack:
            # A server says what it is only once it has been reached.
            await upstream.connected()
            # Two approved changes to one file must not both pass the check before either has run.
            if self.operation.changes_files:
                await stack.enter_async_context(upstream.file_lock)
            if not (grant := await self._drive(call.claim())):
                self.is_committed = False
                if not self.callers:
                    self.scope.cancel()
            elif self.callers:
                self._owner = self.callers[0]
                self._stay_busy_for(grant.seconds_left)
                self._receipt = await self._drive(call.execute(self._forward))
            else:
                self._receipt = Receipt.of_error(NotStarted("The tool was not run: its caller had left."))
                # Nothing happened, so a retry is a new call.
                self.hand_over(None, taken=True)

    async def _forward(self, /, **arguments: Any) -> dict[str, Any]:
        call, grant = self._call, current_grant()
        assert call is not None
        meta = {"secondkey/idempotency_key": grant.idempotency_key}
        self.dialogue = Dialogue(
            call.outcome.id,
            grant,
            addressee=self._addressee,
            wake=self._wake,
            record=lambda *answer: self._drive(call.record_continuation(*answer)),
        )
        token = current_dialogue.set(self.dialogue)
        try:
            with self._sending:
                return await self.operation.send(arguments, meta, self._relay)
        except Unanswered as error:
            # The upstream has answered every request that it was sent, so nothing is in doubt.
            text = f"The MCP server asked a question and did not finish the call. It was not answered: {error}."
            return {"content": [{"type": "text", "text": text}], "isError": True}
        finally:
            current_dialogue.reset(token)
            self.dialogue.end("its call has ended")
        raise TimeoutError(f"The MCP server {self.operation.upstream.name} never answered.")

    async def _relay(self, progress: float, total: float | None, message: str | None) -> None:
        for caller in list(self.callers):
            await caller.relay(progress, total, message)

    async def _record(self, call: Call) -> answers.Answer:
        assert self._receipt is not None
        assert self.entry is not None
        # Until the server has the result, this is its only copy.
        self.entry.finished_at, self.entry.answer = time.time(), self._current_answer()
        self._stay_busy_for(_RECEIPT_SECONDS)
        # A tool that a shutdown interrupted gets a brief receipt, which the same shutdown must not stop.
        with anyio.CancelScope(shield=not isinstance(self._receipt.error, Exception | None)):
            outcome = await self._drive(call.record(self._receipt))
        is_stored = outcome.recorded and not outcome.result_omitted
        self.entry.answer = None if is_stored else answers.of_outcome(replace(outcome, replayed=True))
        return answers.of_outcome(outcome)

    def _update_ledger(self) -> None:
        if self.entry is None:
            return
        if self.entry.owed or (not self._is_delivered and self._is_for_a_retry()):
            self._ledger.keep(self.entry)
        else:
            self._ledger.forget(self.entry)

    def _is_for_a_retry(self) -> bool:
        """Whether the next identical call should meet this request, and not start afresh."""
        if self._call is None or self.outcome is None:
            return True
        if self.is_allowed:
            return not self._call.is_idempotent and (self.is_committed or self.outcome.status != "approved")
        return self.operation.keeps_outcome or self.outcome.status not in EXECUTED

    def _stay_busy_for(self, seconds: float) -> None:
        self._busy_until = time.monotonic() + seconds
        self._wake()

    def _wake(self) -> None:
        self.changed.set()
        self.changed = anyio.Event()


@contextmanager
def _logged() -> Iterator[None]:
    """A ledger that cannot be written must not cost a caller the result in hand."""
    try:
        yield
    except SecondkeyError as error:
        logger().warning("%s", error)
