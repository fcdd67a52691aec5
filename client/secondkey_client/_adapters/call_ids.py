"""Finds the request that belongs to a framework's tool call.

One run can hold several conversations, such as a subagent's, whose histories say nothing of each other's ids. So a
receipt names the conversation that it came from, and a call that finds its id taken by another one uses a longer id.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from .._base.errors import SecondkeyError
from .._base.json import digest
from .._base.outcome import Outcome, outcome_of
from .._execution.grant import active_grant
from .._http.effects import Steps
from .._http.responses import read_request
from .._protocol.run import RunProtocol
from .history import CallPosition, numbered

#: Names the gated call whose tool is running, for an agent inside that tool.
_outer_call: ContextVar[str | None] = ContextVar("secondkey_outer_call", default=None)


class CallIdentity:
    def __init__(self, protocol: RunProtocol, tool: str, position: CallPosition) -> None:
        self._protocol, self._tool, self._position = protocol, tool, position
        self._is_nested = active_grant.get() is not None
        # Without a turn id, a state that is resumed from inside another call would pass for a new conversation.
        outer = _outer_call.get() if position.turn_id else None
        self._conversation = digest([outer, position.prompts])
        #: The id that `ask` last tried.
        self.call_id = position.call_id

    @property
    def origin(self) -> dict[str, Any]:
        """For the receipt, which only the runner can read."""
        return {"conversation": self._conversation, "turn": self._position.turn_id, "use": self._position.use}

    @contextmanager
    def running(self) -> Iterator[None]:
        token = _outer_call.set(digest([self._conversation, self._position.call_id]))
        try:
            yield
        finally:
            _outer_call.reset(token)

    def ask(self, submit: Callable[[str], Steps[Outcome]]) -> Steps[Outcome]:
        """Submit the call under the first of its possible ids that is not another call's."""
        if (yield from self._may_hold_plain_id()):
            self.call_id = numbered(self._position.model_id, 1)
            try:
                return (yield from submit(self.call_id))
            except SecondkeyError as error:
                if error.code != "call_conflict":
                    raise
        self.call_id = self._position.call_id
        try:
            outcome = yield from submit(self.call_id)
            if not self._is_foreign(outcome):
                return outcome
        except SecondkeyError as error:
            if error.code != "call_conflict" or not (self._is_nested or (yield from self._may_pass_conflict())):
                raise
        self.call_id = f"{self._position.call_id}:{self._protocol.state.derived_id(self._conversation)}:1"
        return (yield from submit(self.call_id))

    def _may_hold_plain_id(self) -> Steps[bool]:
        """Whether version 0.1.0 may have submitted this call as `call_0`, not `call_0@2`. It must not run twice.

        That happens if each prompt gets a run of its own, as the earlier uses of the id are then in other runs.
        """
        position = self._position
        if position.use == 1 or not position.is_first_since_prompt:
            return False
        plain = yield from self._find(numbered(position.model_id, 1))
        if plain is None or plain.tool != self._tool:
            return False
        if origin := stored_result(plain).get("origin"):
            return origin["use"] == position.use and not self._is_foreign(plain)
        return plain.status in ("pending", "approved") or "output" in stored_result(plain)

    def _may_pass_conflict(self) -> Steps[bool]:
        """False if the id's holder may be this call with other arguments, whose effect must not be repeated."""
        holder = yield from self._find(self.call_id)
        if holder is None:
            return False
        if holder.status == "running":
            # Such as a parallel subagent's call, whose receipt will tell.
            holder = yield from self._protocol.wait_for(holder)
        if {"origin", "output"} <= stored_result(holder).keys():
            return self._is_foreign(holder)
        return holder.status in ("denied", "expired", "failed")

    def _is_foreign(self, outcome: Outcome) -> bool:
        origin = stored_result(outcome).get("origin")
        if not origin or origin["conversation"] == self._conversation:
            return False
        return origin["turn"] is None or origin["turn"] != self._position.turn_id

    def _find(self, call_id: str) -> Steps[Outcome | None]:
        request = yield from self._protocol.find(call_id)
        return outcome_of(read_request(request)) if request else None


def stored_result(outcome: Outcome) -> dict[str, Any]:
    return outcome.result if outcome.replayed and isinstance(outcome.result, dict) else {}


def first_start(call_id: str | None) -> str:
    """The call id without the `#2` that marks a later start of a paused tool."""
    return re.sub(r"#\d+\Z", "", call_id or "")


def id_in_history(call_id: str | None) -> str:
    """The call id without the suffixes for a later start and for another conversation."""
    return re.sub(r":(auto-)?[0-9a-f]{20}:1\Z", "", first_start(call_id))
