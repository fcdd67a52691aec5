"""`call_all`: every call is validated before any is submitted, and decided before any runs."""

import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, TypeAlias

from .._base import timings
from .._base.errors import InvalidCall, Paused, SecondkeyError
from .._base.outcome import Outcome
from .._base.request_state import OPEN
from .._execution.tools import Function
from .._http.effects import Steps
from .call import Call
from .options import CallOptions
from .run import PreparedCall, RunProtocol
from .twins import Twin, waiting

Arguments: TypeAlias = Mapping[str, Any] | None
Entry: TypeAlias = tuple[Function, Arguments] | tuple[Function, Arguments, CallOptions]


def entries(calls: Iterable[Entry]) -> list[tuple[Function, Arguments, CallOptions]]:
    whole: list[Any] = []
    for index, entry in enumerate(calls):
        parts: Any = entry
        if not (isinstance(parts, tuple | list) and len(parts) in (2, 3) and callable(parts[0])):
            raise InvalidCall(f"calls[{index}] must be (function, arguments) or (function, arguments, options).")
        options: Any = parts[2] if len(parts) == 3 else {}
        if not isinstance(options, Mapping) or "wait" in options:
            raise InvalidCall(f"calls[{index}]: options must be a dict, and `wait` belongs to call_all itself.")
        whole.append((parts[0], parts[1], options))
    return whole


def call_all(
    run: RunProtocol, calls: list[tuple[Function, Arguments, CallOptions]], until: float
) -> Steps[list[Outcome]]:
    batch: list[PreparedCall] = []
    finished = False
    try:
        for index, entry in enumerate(calls):
            try:
                batch.append((yield from run.prepare(*entry)))
                proposal = batch[-1].proposal
                if any(each.proposal.call_id == proposal.call_id for each in batch[:-1]):
                    raise InvalidCall("An earlier call of the batch has the same call_id.")
                # Check now: a refusal during submission would leave the earlier calls waiting for reviewers.
                yield from run.check(run.begin(proposal))
            except SecondkeyError as error:
                error.args = (f"calls[{index}]: {error}",)
                raise
        outcomes = yield from _submit_and_finish(run, batch, until)
        finished = not any(outcome.status in OPEN for outcome in outcomes)
        return outcomes
    finally:
        # The caller will repeat the whole batch, and each call must then get the same id again.
        for prepared in [] if finished else batch:
            prepared.give_back()


def _submit_and_finish(run: RunProtocol, batch: list[PreparedCall], until: float) -> Steps[list[Outcome]]:
    calls: list[Call] = []
    twins: list[Twin] = []
    with ExitStack() as cleanup:
        for prepared in batch:
            twins.append(cleanup.enter_context((yield from waiting(prepared.proposal))))
            call = run.begin(prepared.proposal.replace(twin_group=twins[-1].group, queued=True))
            cleanup.callback(run.note_settled, call)
            if not (yield from _submit_when_there_is_room(run, call, calls, until)):
                return [*(each.outcome for each in calls), *(_not_asked(each) for each in batch[len(calls) :])]
            calls.append(call)
        for call in calls:
            yield from run.announce(call)
        for call in calls:
            yield from call.wait(until)
        if any(call.outcome.status == "pending" for call in calls):
            # Once one call has used up the wait, the later ones are not polled, so their status is stale.
            for call in calls:
                if call.outcome.status == "pending":
                    yield from call.reread()
        else:
            for call, prepared, twin in zip(calls, batch, twins, strict=True):
                try:
                    yield from call.finish(prepared.function, until, twin)
                except Paused as error:  # raising it would cost the caller the results of the earlier calls
                    call.outcome = replace(call.outcome, code=error.code, message=str(error))
                # If this call is paused, or another process is still running it, stop, so that the calls run in order.
                if call.outcome.status in OPEN:
                    break
        return [call.outcome for call in calls]


def _submit_when_there_is_room(run: RunProtocol, call: Call, earlier: list[Call], until: float) -> Steps[bool]:
    """Retries `too_many_pending` while this batch has pending requests of its own. False if `until` came first."""
    while True:
        try:
            yield from run.submit(call, claim=False)
            return True
        except SecondkeyError as error:
            pending = [each for each in earlier if each.outcome.status == "pending"]
            if error.code != "too_many_pending" or not pending:
                raise
        for each in pending:
            yield from run.announce(each)
        if time.monotonic() >= until:
            return False
        # A short wait, because a decision on any other request also makes room.
        yield from pending[0].wait(min(until, time.monotonic() + timings.BATCH_POLL))


def _not_asked(prepared: PreparedCall) -> Outcome:
    return Outcome(
        status="pending",
        code="too_many_pending",
        message="This call has not been asked for yet, as too many others wait for a decision. Repeat the batch.",
        id="",
        call_id=prepared.proposal.call_id,
        tool=prepared.proposal.tool,
        url="",
        expires_at=None,
    )
