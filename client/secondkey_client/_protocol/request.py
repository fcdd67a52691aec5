"""The steps of one approval request up to its grant: submit, wait, claim.

The coding agents' hook stops there, as its host runs the tool. Every other caller goes on with `Call`.
"""

import math
import os
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from .._base import timings
from .._base.errors import InvalidCall, Paused, SecondkeyError
from .._base.record import Record
from .._base.request_state import RequestState
from .._execution.grant import Grant, Stopwatch
from .._http.effects import CallFunction, Sleep, Steps
from .._http.responses import RunState, read, read_approvers, read_request, unexpected
from .._http.wire import ApiSession, Document, jittered
from . import kept_receipts

Preconditions = Mapping[str, str] | Callable[[], Mapping[str, str] | Awaitable[Mapping[str, str]]]

# The characters of `prompt` and of `reason` that the server keeps. More could take the request over its size limit.
_MAX_CONTEXT = 1_100_000


class Proposal(Record):
    """What a runner asks to do. Without a `call_id`, it joins an identical open request if there is one."""

    tool: str
    arguments: dict[str, Any]
    call_id: str | None = None
    scope: Mapping[str, str] | None = None
    prompt: str | None = None
    reason: str | None = None
    changes: Sequence[Mapping[str, Any]] | None = None
    preconditions: Preconditions | None = None
    #: A running identical call with the same group does not send this one to review. See twins.py.
    twin_group: str | None = None
    #: The call waits its turn in a batch, so a policy approval stays claimable for longer.
    queued: bool | None = None
    #: How long the agent's host will wait for the answer. Reviewers cannot give the call more time than that.
    host_seconds: int | None = None


class Request:
    """This process's handle on one approval request."""

    #: As the server last reported it.
    state: RequestState

    def __init__(self, api: ApiSession, run: RunState, proposal: Proposal) -> None:
        self.proposal = proposal
        self.claim_id = os.urandom(24).hex()
        self.grant: Grant | None = None
        #: The people who approved it. There are none where policy did.
        self.approvers: list[str] = []
        #: Policy says that its tool is safe to repeat.
        self.is_idempotent = False
        #: The server matched the submission to an existing gateway request that has no scope.
        self.is_unscoped = False
        self._api = api
        self._run = run
        self._id: str | None = None
        self._has_started = False

    def check(self) -> Steps[None]:
        """A dry run of `submit`: raises for an invalid call or a used id, and creates no request."""
        stated = None if callable(self.proposal.preconditions) else self.proposal.preconditions
        body = self._submission() | {"preconditions": stated}
        yield from self._api.request("POST", f"/runs/{self._run.id}/check", body)

    def submit(self, *, claim: bool) -> Steps[RequestState]:
        """With `claim`, a call that policy allows is granted in the same round trip."""
        self._require_not_started()
        # Preconditions that can change must be read afresh for each try at a claim.
        claim = claim and not callable(self.proposal.preconditions)
        body = self._submission() | {
            "preconditions": (yield from self._preconditions()),
            "claim_id": self.claim_id if claim else None,
        }

        def attempt() -> Steps[None]:
            # Unsent receipts go first, as this call may repeat one whose outcome the server does not know yet.
            yield from kept_receipts.send_all(self._api)
            yield from self._post(f"/runs/{self._run.id}/approvals", body)

        yield from self._api.retrying(attempt)
        return self.state

    def wait(self, until: float = math.inf) -> Steps[RequestState]:
        """Long-poll while people decide or another process runs the tool. `until` is a `time.monotonic()` value."""
        while self.grant is None and self.state.status in ("pending", "running"):
            before, asked = self.state.status, time.monotonic()
            if asked >= until:
                break
            self._accept((yield from self._api.retrying(lambda: self._long_poll(until))))
            # A server that is shutting down answers at once, and must not be asked in a tight loop.
            if self.state.status == before and time.monotonic() - asked < timings.POLL:
                yield Sleep(max(0, min(jittered(timings.POLL), until - time.monotonic())))
        return self.state

    def claim(self) -> Steps[Grant | None]:
        """The grant, or None if the request was taken or closed first; `state` then says which."""
        self._require_not_started()
        try:
            yield from self._api.retrying(self._try_claim)
        except Paused as error:
            error.is_reviewed = bool(self.approvers)
            raise
        except SecondkeyError as error:
            if error.code not in ("not_claimable", "stale_attempt", "run_ended"):
                raise
            yield from self.reread()
            if self.state.status in ("pending", "approved"):
                raise
            return None
        if self.grant is None:
            raise unexpected("to a claim holds no grant")
        return self.grant

    def reread(self) -> Steps[RequestState]:
        self._accept((yield from self._api.request("GET", f"/approvals/{self._id}")))
        return self.state

    def withdraw(self) -> Steps[None]:
        """Cancel the request, if it was still waiting to be released."""
        if self._id is not None and self.state.status in ("pending", "approved"):
            self._accept((yield from self._api.request("POST", f"/approvals/{self._id}/cancel", {}, brief=True)))

    def join(self, request_id: str) -> Steps[RequestState]:
        """In place of `submit`: go on with the request that an earlier process made for this call."""
        self._id = request_id
        return (yield from self.reread())

    def _submission(self) -> Document:
        body: Document = vars(self.proposal) | {"attempt": self._run.attempt}
        return body | {name: body[name][:_MAX_CONTEXT] for name in ("prompt", "reason") if isinstance(body[name], str)}

    def _require_not_started(self) -> None:
        # A claim with the same claim id gets the grant again, which would run the tool twice.
        if self._has_started:
            raise RuntimeError("This call's tool has started, so only its receipt may follow.")

    def _preconditions(self) -> Steps[Mapping[str, str] | None]:
        source = self.proposal.preconditions
        if not callable(source):
            return source
        stated = yield CallFunction(source, may_block=True)
        if not isinstance(stated, Mapping):
            raise InvalidCall(f"preconditions must return a dict of strings, not {type(stated).__name__}.")
        return dict(stated)

    def _try_claim(self) -> Steps[None]:
        stated = yield from self._preconditions()
        body = {"claim_id": self.claim_id, "attempt": self._run.attempt, "preconditions": stated}
        yield from self._post(f"/approvals/{self._id}/claim", body)

    def _post(self, path: str, body: Document) -> Steps[None]:
        since_asked = Stopwatch()
        document = yield from self._api.request_once("POST", path, body)
        self._accept(document)
        if body["claim_id"] and document.get("grant") is not None:
            self.grant = self._read_grant(read(document, "grant", dict), since_asked)

    def _long_poll(self, until: float) -> Steps[Document]:
        left = max(0, min(timings.LONG_POLL, until - time.monotonic()))
        if left < 1:
            yield Sleep(left)
        if self.state.status == "running":
            # Its executor may be another process on this machine, which could not send the receipt.
            yield from kept_receipts.send_all(self._api)
        path = f"/approvals/{self._id}?wait={int(left)}"
        return (yield from self._api.request_once("GET", path, long_poll=int(left)))

    def _accept(self, document: Document) -> None:
        state = read_request(document)
        if (
            document.get("run") != self._run.id
            or state.tool != self.proposal.tool
            or self._id not in (None, state.id)
            or self.proposal.call_id not in (None, state.call_id)
        ):
            raise unexpected("is about another call")
        self._id, self.state, self.approvers = state.id, state, read_approvers(document)
        self.is_idempotent = document.get("idempotent") is True
        self.is_unscoped = self.is_unscoped or document.get("unscoped") is True

    def _read_grant(self, document: Document, since_asked: Stopwatch) -> Grant:
        grant = Grant(
            read(document, "arguments", dict),
            read(document, "scope", dict, optional=True) or {},
            read(document, "idempotency_key", str),
            read(document, "seconds", int, float),
            since_asked,
        )
        if self.state.status != "running":
            raise unexpected("grants a call that is not running")
        if grant.scope != (self.proposal.scope or {}):
            raise unexpected("grants another scope")
        if grant.arguments != self.proposal.arguments and not self.state.edited:
            raise unexpected("grants other arguments, which nobody edited")
        return grant
