"""The steps of a run (open, call, restart, end), shared by the blocking and the async client."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import urlencode, urlsplit

from .._base.errors import InvalidCall, Paused, SecondkeyError, Unavailable, UnexpectedAnswer
from .._base.json import NotJSON, decode, encode
from .._base.log import logger
from .._base.outcome import Outcome
from .._execution.tools import Function, check_fit, is_async, resolve
from .._http.effects import CallFunction, ReserveThread, Steps
from .._http.responses import RunState, read, read_run
from .._http.wire import ApiSession, Document
from . import kept_receipts, twins
from .call import Call
from .call_ids import CallIds
from .heartbeat import Heartbeat
from .options import CallOptions, Deadline, EndStatus, OnWait, RunOptions, check_option_names, deadline_of, timestamp_of
from .plans import Plan, planner_of
from .request import Proposal


@dataclass(frozen=True)
class PreparedCall:
    """A validated call that has its id and has not been submitted."""

    function: Function
    proposal: Proposal
    #: Frees a derived call id for the next identical call, which is then a retry of this one.
    give_back: Callable[[], None]


class RunProtocol:
    def __init__(self, api: ApiSession, key: str, options: RunOptions, on_wait: OnWait | None) -> None:
        check_option_names(options, RunOptions)
        self.api = api
        self.key = key
        self._opening = {**options, "key": key, "deadline": timestamp_of(options.get("deadline"))}
        self._on_wait = on_wait
        self._state: RunState | None = None
        self._heartbeat: Heartbeat | None = None
        self._call_ids = CallIds()
        self._announced: set[str] = set()
        self._unsettled: set[str] = set()
        self._process = os.getpid()

    @property
    def state(self) -> RunState:
        if self._state is None:
            raise InvalidCall("The run is not open yet. Use `async with client.run(...)`, or await it.")
        return self._state

    def open(self) -> Steps[None]:
        if self._state is None:
            self._adopt((yield from self.api.request("POST", "/runs", self._opening)))
            yield from kept_receipts.send_all(self.api)
        elif self._heartbeat is None:
            self._start_heartbeat()

    def refresh(self) -> Steps[None]:
        fresh = read_run((yield from self.api.request("GET", f"/runs/{self.state.id}")), self.key)
        # Taking over a later attempt would let a superseded process act again.
        self._state = fresh.replace(attempt=self.state.attempt)

    def end(self, status: EndStatus, *, brief: bool = False) -> Steps[None]:
        body = {"status": status, "attempt": self.state.attempt}
        self._adopt((yield from self.api.request("POST", f"/runs/{self.state.id}/end", body, brief=brief)))

    def restart(self, runtime: str | None, deadline: Deadline | None) -> Steps[None]:
        body = {"attempt": self.state.attempt + 1, "runtime": runtime, "deadline": timestamp_of(deadline)}
        self._adopt((yield from self.api.request("POST", f"/runs/{self.state.id}/restart", body)))
        self._call_ids = CallIds()
        self._unsettled.clear()

    def leave(self, *, clean: bool) -> Steps[None]:
        """End the run, unless that would cancel an open request. Errors are logged, so the caller keeps its results."""
        # A forked process leaves the run to its parent, which may have more calls to make.
        clean = clean and os.getpid() == self._process
        try:
            if clean:
                yield from kept_receipts.send_all(self.api)
            if clean and self.state.is_open and not self._unsettled and not (yield from self._has_open()):
                self._stop_heartbeat()
                yield from self.end("completed", brief=True)
        except SecondkeyError as error:
            logger().warning("Secondkey run %r was not ended: %s", self.key, error)
        finally:
            self._stop_heartbeat()

    def begin(self, proposal: Proposal) -> Call:
        """A call whose steps the caller takes one by one."""
        return Call(self.api, self.state, proposal)

    def call(self, function: Function, arguments: Mapping[str, Any] | None, options: CallOptions) -> Steps[Outcome]:
        until = deadline_of(options.get("wait"))
        prepared = yield from self.prepare(function, arguments, options)
        try:
            outcome = yield from self._submit_and_finish(prepared, until)
        except BaseException:
            prepared.give_back()
            raise
        if outcome.status in ("pending", "running"):
            prepared.give_back()
        return outcome

    def prepare(
        self, function: Function, arguments: Mapping[str, Any] | None, options: CallOptions
    ) -> Steps[PreparedCall]:
        """Validate a call and give it an id, without submitting it."""
        check_option_names(options, CallOptions)
        function, defaults = resolve(function, options.get("tool"))
        tool = defaults["tool"]
        details: dict[str, Any] = {name: value for name, value in options.items() if name != "wait"}
        details |= {
            "tool": tool,
            "arguments": _json_copy(arguments, "arguments"),
            "scope": _json_copy(options.get("scope", defaults.get("scope")), "scope") or None,
        }
        proposal, objection = Proposal(**details), None
        check_fit(function, tool, proposal.arguments)
        if planner := planner_of(function):
            plan: Plan = yield CallFunction(partial(planner, **proposal.arguments), may_block=True)
            function, proposal, objection = plan.function, plan.applied_to(proposal), plan.objection

        prepared = PreparedCall(function, proposal, lambda: None)
        if proposal.call_id is None:
            call_id = self._call_ids.take(self.state, tool, proposal.arguments, proposal.scope or {})
            prepared = PreparedCall(
                function, proposal.replace(call_id=call_id), partial(self._call_ids.give_back, call_id)
            )
        try:
            if objection and not (yield from self._was_asked(prepared.proposal)):
                raise InvalidCall(objection)
        except BaseException:
            prepared.give_back()
            raise
        return prepared

    def announce(self, call: Call) -> Steps[None]:
        """Call `on_wait`, once for each request that has to wait."""
        outcome = call.outcome
        waits = call.grant is None and outcome.status in ("pending", "running")
        if waits and self._on_wait and outcome.id not in self._announced:
            self._announced.add(outcome.id)
            yield CallFunction(partial(self._on_wait, outcome), may_block=False)

    def check(self, call: Call) -> Steps[None]:
        """A dry run of `submit`. A paused call keeps the run open here too, so that it can be made later."""
        try:
            yield from call.check()
        except Paused:
            self._unsettled.add(str(call.proposal.call_id))
            raise

    def submit(self, call: Call, *, claim: bool) -> Steps[None]:
        """Submit the call, which keeps the run open until `note_settled` finds it settled."""
        call_id = str(call.proposal.call_id)
        is_new = call_id not in self._unsettled
        self._unsettled.add(call_id)
        try:
            yield from call.submit(claim=claim)
        except SecondkeyError as error:
            if is_new and not isinstance(error, Paused | Unavailable | UnexpectedAnswer):
                self._unsettled.discard(call_id)
            if error.code == "run_ended":
                error.args = (f"{error} Run {self.key!r} takes no new calls: use a new key, or restart it.",)
            raise

    def find(self, call_id: str | None, **filters: str) -> Steps[Document | None]:
        """The run's request with this call id, if it has one."""
        query = urlencode({"run": self.state.id, **filters})
        while query:
            page = yield from self.api.request("GET", f"/approvals?{query}")
            requests: list[Document] = read(page, "results", list)
            for request in requests:
                if request.get("call_id") == call_id:
                    return request
            query = urlsplit(read(page, "next", str, optional=True) or "").query
        return None

    def wait_for(self, request: Outcome) -> Steps[Outcome]:
        """Long-poll a request that is pending or running, without claiming it."""
        call = self.begin(Proposal(tool=request.tool, call_id=request.call_id, arguments={}))
        yield from call.join(request.id)
        yield from call.wait()
        return call.outcome

    def note_settled(self, call: Call) -> None:
        if call.is_settled and call.outcome.recorded:
            self._unsettled.discard(str(call.proposal.call_id))

    def _submit_and_finish(self, prepared: PreparedCall, until: float) -> Steps[Outcome]:
        with ExitStack() as cleanup:
            thread_slot = cleanup.enter_context(ExitStack())
            if not is_async(prepared.function):
                thread_slot.callback((yield ReserveThread(until - time.monotonic())))
            twin = cleanup.enter_context((yield from twins.waiting(prepared.proposal)))
            call = self.begin(prepared.proposal.replace(twin_group=twin.group))
            cleanup.callback(self.note_settled, call)
            yield from self.submit(call, claim=True)
            if call.grant is None and call.outcome.status != "approved":
                # Waiting for people must not keep other tools from running.
                thread_slot.close()
            yield from self.announce(call)
            return (yield from call.finish(prepared.function, until, twin))

    def _was_asked(self, proposal: Proposal) -> Steps[bool]:
        """Whether submitting this call id would return an existing request rather than create one."""
        request = yield from self.find(proposal.call_id, tool=proposal.tool)
        if request is None:
            return False
        lapsed = request.get("status") in ("expired", "cancelled", "stale")
        return not lapsed or request.get("attempt") == self.state.attempt

    def _has_open(self) -> Steps[bool]:
        """Other processes may share the run. Statuses are read in lifecycle order, so one that advances is seen."""
        for status in ("pending", "approved", "running"):
            path = f"/approvals?run={self.state.id}&status={status}"
            if read((yield from self.api.request("GET", path, brief=True)), "results", list):
                return True
        return False

    def _adopt(self, document: Document) -> None:
        self._state = read_run(document, self.key)
        self._stop_heartbeat()
        self._start_heartbeat()

    def _start_heartbeat(self) -> None:
        if self.state.is_open and self.state.heartbeat_seconds:
            self._heartbeat = Heartbeat(self.api, self.state, self.state.heartbeat_seconds)

    def _stop_heartbeat(self) -> None:
        heartbeat, self._heartbeat = self._heartbeat, None
        if heartbeat:
            heartbeat.stop()


def _json_copy(value: object, name: str) -> dict[str, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise InvalidCall(f"{name} must be a dict, not of type {type(value).__name__}.")
    try:
        return decode(encode(value, name)) or {}
    except NotJSON as error:
        raise InvalidCall(f"{error}.") from None
