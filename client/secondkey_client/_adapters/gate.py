"""Takes a framework's tool call through the client's protocol, and picks the answer that the framework gets."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import count
from typing import Any

from .._base.errors import ConfigurationError, InvalidCall, Paused, SecondkeyError
from .._base.log import logger
from .._base.outcome import Outcome
from .._base.request_state import EXECUTED
from .._client import BaseClient, BaseRun, Client
from .._execution.receipts import Receipt
from .._http.drivers import AsyncDriver, BlockingDriver
from .._http.effects import CallFunction, Steps, T
from .._protocol import twins
from .._protocol.call import waiting_out_pauses
from .._protocol.options import CallOptions, RunOptions, check_option_names
from .._protocol.request import Proposal
from .._protocol.run import RunProtocol
from .call_ids import CallIdentity, stored_result
from .history import CallPosition
from .translation import FrameworkCall, ToolOutput, edit_note, with_note


class Gate:
    """Holds no state of a call, so threads, event loops and conversations may share it."""

    def __init__(
        self, run: str | BaseRun | None, client: BaseClient | None, suspend: bool, options: RunOptions
    ) -> None:
        check_option_names(options, RunOptions)
        self.suspends = suspend
        self._run = run
        if isinstance(run, BaseRun):
            if client or options:
                raise ConfigurationError("An open run already has its client and options. Give those to client.run.")
            self._api = run._protocol.api
            return
        if options.get("heartbeat_seconds"):
            raise ConfigurationError("Heartbeats need a `with client.run(...) as run` block. Pass that run instead.")
        self._client = client or Client()
        self._api = self._client._api
        self._options: RunOptions = {"resumable": suspend, **options}

    def drive(self, steps: Steps[T]) -> T:
        return BlockingDriver(self._api.settings).drive(steps)

    async def adrive(self, steps: Steps[T]) -> T:
        return await AsyncDriver(self._api.settings).drive(steps)

    def allowed(self, key: object, tools: Iterable[str]) -> Steps[set[str]]:
        protocol = yield from self._open(key)
        if isinstance(self._run, BaseRun):
            yield from protocol.refresh()
        return set(filter(protocol.state.allows, tools))

    def is_pending(self, key: object, tool: str, position: CallPosition, arguments: dict[str, Any]) -> Steps[bool]:
        """Ask, but claim nothing: for a framework that decides to suspend before it calls the tool."""
        protocol = yield from self._open(key)
        submit = partial(_submit_only, protocol, tool, arguments)
        try:
            outcome = yield from CallIdentity(protocol, tool, position).ask(submit)
        except SecondkeyError as error:
            if _is_for_the_model(error):
                return False
            raise
        return outcome.status == "pending"

    def call(self, key: object, call: FrameworkCall, *, blocking: bool = False, may_suspend: bool = True) -> Steps[Any]:
        protocol = yield from self._open(key)
        identity = CallIdentity(protocol, call.tool, call.position)
        execution = _Execution(call, identity)
        ask = partial(
            _submit_and_finish,
            protocol,
            call,
            execution.function(blocking=blocking),
            suspends=self.suspends and may_suspend,
        )

        def submit(call_id: str) -> Steps[Outcome]:
            # An agent that suspends must not block its resume worker, which gets `Paused` and tries again.
            return ask(call_id) if self.suspends else waiting_out_pauses(partial(ask, call_id))

        try:
            outcome = yield from identity.ask(submit)
            starts = count(2)
            while call.restarts and stored_result(outcome).get("paused"):
                # A claim is good for one start, so each new start of a tool that paused is a request of its own.
                outcome = yield from submit(f"{identity.call_id}#{next(starts)}")
        except SecondkeyError as error:
            if not _is_for_the_model(error):
                raise
            return call.refused(f"This call did not run: {error}")
        return (yield CallFunction(partial(execution.answer, outcome), may_block=False))

    def _open(self, key: object) -> Steps[RunProtocol]:
        if isinstance(self._run, BaseRun):
            yield from self._run._protocol.open()
            return self._run._protocol
        key = key if self._run is None else self._run
        if key is None:
            raise ConfigurationError("This agent has no run key. Give it a thread_id in its config, or pass run=.")
        # Opened afresh each time, to see the allowlist and the attempt as they stand.
        protocol = RunProtocol(self._api, str(key), self._options, self._client._on_wait)
        yield from protocol.open()
        yield from protocol.leave(clean=False)
        return protocol


def _submit_and_finish(
    protocol: RunProtocol, call: FrameworkCall, function: Callable[..., Any], call_id: str, *, suspends: bool
) -> Steps[Outcome]:
    options: CallOptions = {"tool": call.tool, "call_id": call_id}
    if not (suspends or call.thread_queue):
        return (yield from protocol.call(function, call.arguments, options))
    while True:
        free_thread = (yield CallFunction(call.thread_queue, may_block=False)) if call.thread_queue else None
        try:
            outcome = yield from protocol.call(function, call.arguments, {**options, "wait": 0})
        finally:
            if free_thread:
                free_thread()
        # No resume command follows another executor's receipt, so even an agent that suspends waits for that here.
        if outcome.status != "running" and (suspends or outcome.status != "pending"):
            return outcome
        yield from protocol.wait_for(outcome)


def _submit_only(protocol: RunProtocol, tool: str, arguments: dict[str, Any], call_id: str) -> Steps[Outcome]:
    proposal = Proposal(tool=tool, call_id=call_id, arguments=arguments)
    with (yield from twins.waiting(proposal)) as twin:
        call = protocol.begin(proposal.replace(twin_group=twin.group))
        yield from call.submit(claim=False)
        twin.is_settled = True
    if call.outcome.status == "pending":
        yield from protocol.announce(call)
    return call.outcome


class _Execution:
    """The function that the protocol runs: the framework's tool, with its output turned into a receipt."""

    def __init__(self, call: FrameworkCall, identity: CallIdentity) -> None:
        self._call, self._identity = call, identity
        self._output: ToolOutput | None = None

    def function(self, *, blocking: bool) -> Callable[..., Any]:
        def run(**arguments: Any) -> Any:
            note = edit_note(self._call.arguments, arguments)
            try:
                with self._identity.running():
                    value = self._call.start(arguments)
            except Exception as error:
                return self._raised(error, note)
            return self._returned(value, note)

        async def arun(**arguments: Any) -> Any:
            note = edit_note(self._call.arguments, arguments)
            try:
                with self._identity.running():
                    value = await self._call.astart(arguments)
            except Exception as error:
                return self._raised(error, note)
            return self._returned(value, note)

        return run if blocking else arun

    def answer(self, outcome: Outcome) -> Any:
        call = self._call
        if self._output:
            if isinstance(self._output.value, Exception):
                raise self._output.value
            return self._output.value
        if outcome.status == "pending":
            return call.suspend(outcome)
        if outcome.status not in EXECUTED:
            return call.refused(outcome.message)
        if "output" in stored_result(outcome):
            return call.replayed(outcome.result["output"])
        if outcome.ok:
            return call.succeeded(outcome.message)
        if not outcome.replayed:
            logger().warning("%s: %s See %s", call.tool, outcome.message, outcome.url)
        note = None if outcome.arguments is None else edit_note(call.arguments, outcome.arguments)
        return call.failed(with_note(outcome.message, note), outcome.error)

    def _returned(self, value: Any, note: str | None) -> Receipt:
        if isinstance(value, Exception):
            raise value
        return self._receipt(self._call.returned(value, note))

    def _raised(self, error: Exception, note: str | None) -> Receipt:
        if output := self._call.raised(error, note):
            return self._receipt(output)
        receipt = Receipt.of_error(error)
        if receipt.outcome == "unknown":
            raise error  # with no origin, no conversation repeats what may have happened
        return receipt.replace(result={**receipt.result, "origin": self._identity.origin})

    def _receipt(self, output: ToolOutput) -> Receipt:
        if output.cause and Receipt.of_error(output.cause).outcome == "unknown":
            # The framework's own text would invite the model to repeat what may have happened.
            raise output.cause
        self._output = output
        try:
            stored = output.dump()
        except Exception:
            # Not JSON, so the receipt goes without a result.
            stored = object()
        outcome = "failed" if output.failed or output.paused else "succeeded"
        return Receipt(outcome, {"output": stored, "paused": output.paused, "origin": self._identity.origin})


def _is_for_the_model(error: SecondkeyError) -> bool:
    if isinstance(error, Paused):
        return not error.is_reviewed  # an answer would end the call, and waste its approval
    return isinstance(error, InvalidCall) or error.code in ("call_conflict", "too_many_pending")
