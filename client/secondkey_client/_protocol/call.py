"""The steps of one call, which an adapter may take one at a time: submit, wait, claim, execute, record."""

import math
import random
import secrets
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .._base import timings
from .._base.errors import ConfigurationError, InvalidCall, Paused, SecondkeyError, Unavailable, UnexpectedAnswer
from .._base.outcome import OPEN, Outcome
from .._execution import tools
from .._execution.grant import Grant, Stopwatch
from .._execution.receipts import Receipt
from .._http.effects import CallFunction, Outage, Sleep, Steps
from .._http.responses import RunState, read, read_approvers, read_request, unexpected
from .._http.wire import ApiSession, Document, logger
from . import kept_receipts, stop_conditions
from .twins import Twin

Preconditions = Mapping[str, str] | Callable[[], Mapping[str, str] | Awaitable[Mapping[str, str]]]

# Shorter than the minute after which many proxies drop a silent connection.
_LONG_POLL_SECONDS = 25


@dataclass(frozen=True, kw_only=True)
class Proposal:
    """What a runner asks to do. Without a `call_id`, it joins an identical open request if there is one."""

    tool: str
    arguments: dict[str, Any] = field(repr=False)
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


class Call:
    """This process's handle on one approval request. `outcome` is the request as the server last reported it."""

    outcome: Outcome

    def __init__(self, api: ApiSession, run: RunState, proposal: Proposal) -> None:
        self.proposal = proposal
        self.claim_id = secrets.token_urlsafe(24)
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
        self._receipt_is_kept = False

    def check(self) -> Steps[None]:
        """A dry run of `submit`: raises for an invalid call or a used id, and creates no request."""
        stated = None if callable(self.proposal.preconditions) else self.proposal.preconditions
        body = vars(self.proposal) | {"preconditions": stated, "attempt": self._run.attempt}
        yield from self._api.request("POST", f"/runs/{self._run.id}/check", body)

    def submit(self, *, claim: bool) -> Steps[Outcome]:
        """With `claim`, a call that policy allows is granted in the same round trip."""
        self._require_not_started()
        # Preconditions that can change must be read afresh for each try at a claim.
        claim = claim and not callable(self.proposal.preconditions)
        body = vars(self.proposal) | {
            "preconditions": (yield from self._preconditions()),
            "attempt": self._run.attempt,
            "claim_id": self.claim_id if claim else None,
        }

        def attempt() -> Steps[None]:
            # Unsent receipts go first, as this call may repeat one whose outcome the server does not know yet.
            yield from kept_receipts.send_all(self._api)
            yield from self._post(f"/runs/{self._run.id}/approvals", body)

        yield from self._api.retrying(attempt)
        return self.outcome

    def wait(self, until: float = math.inf) -> Steps[Outcome]:
        """Long-poll while people decide or another process runs the tool. `until` is a `time.monotonic()` value."""
        while self.grant is None and self.outcome.status in ("pending", "running"):
            before, asked = self.outcome.status, time.monotonic()
            if asked >= until:
                break
            self._accept((yield from self._api.retrying(lambda: self._long_poll(until))))
            # A server that is shutting down answers at once, and must not be asked in a tight loop.
            if self.outcome.status == before and time.monotonic() - asked < timings.POLL:
                yield Sleep(max(0, min(random.uniform(0.4, 1) * timings.POLL, until - time.monotonic())))
        return self.outcome

    def claim(self) -> Steps[Grant | None]:
        """The grant, or None if the request was taken or closed first; `outcome` then says which."""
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
            if self.outcome.status in ("pending", "approved"):
                raise
            return None
        if self.grant is None:
            raise unexpected("to a claim holds no grant")
        return self.grant

    def execute(self, function: tools.Function) -> Steps[Receipt]:
        self._require_not_started()
        if self.grant is None:
            raise RuntimeError("A tool cannot run without a grant.")
        self._has_started = True
        withdrawn = stop_conditions.until_withdrawn(self._api, self._run, self.outcome.id, self.grant)
        return (yield from tools.execute(function, self.grant, [withdrawn]))

    def record_continuation(self, number: int, kinds: list[str], answer_digest: str) -> Steps[None]:
        """Audit the answer to the running tool's question. If this raises, the tool must not be given the answer."""
        body = {"claim_id": self.claim_id, "attempt": self._run.attempt}
        body |= {"question": number, "kinds": kinds, "answer_digest": answer_digest}
        request = read_request((yield from self._api.request("POST", f"/approvals/{self._id}/continue", body)))
        if (request.id, request.status) != (self._id, "running"):
            raise unexpected("does not confirm the continuation")

    def reread(self) -> Steps[Outcome]:
        self._accept((yield from self._api.request("GET", f"/approvals/{self._id}")))
        return self.outcome

    def withdraw(self) -> Steps[None]:
        """Cancel the request, if it was still waiting to be released."""
        if self._id is not None and self.outcome.status in ("pending", "approved"):
            self._accept((yield from self._api.request("POST", f"/approvals/{self._id}/cancel", {}, brief=True)))

    def join(self, request_id: str) -> Steps[Outcome]:
        """In place of `submit`: go on with the request that an earlier process made for this call."""
        self._id = request_id
        return (yield from self.reread())

    def take_over(self, request_id: str, claim_id: str) -> Steps[Outcome]:
        """Adopt another process's claim, in order to `record` its receipt. The tool cannot be run from here."""
        self._id, self.claim_id, self._has_started = request_id, claim_id, True
        return (yield from self.reread())

    def record(self, receipt: Receipt) -> Steps[Outcome]:
        """Send the receipt, then re-raise any interruption. The caller gets the result even if sending fails."""
        self._has_started = True
        fields, loss = receipt.stored()
        interruption = None if isinstance(receipt.error, Exception) else receipt.error
        while True:
            try:
                stored = yield from self._store(receipt.outcome, fields, brief=interruption is not None)
                break
            except SecondkeyError as error:
                if "result" in fields and kept_receipts.is_about_the_result(error):
                    fields, loss = {"result_omitted": True}, f"is not stored ({error})"
                    continue
                stored = self._unrecorded(receipt, error)
                break
            except GeneratorExit:
                raise
            except BaseException as error:
                # The tool has run, so after one Ctrl-C or cancellation, try briefly to send the receipt anyway.
                if interruption is not None:
                    raise
                interruption = error
        if loss:
            logger.warning("The result of %s %s. A rerun will not get it whole. See %s", stored.tool, loss, stored.url)
        self.outcome = replace(
            stored,
            result=receipt.result,
            result_omitted="result" not in fields,
            error=receipt.error,
            arguments=self.grant.arguments if self.grant else None,
            replayed=False,
        )
        if interruption is not None:
            raise interruption
        return self.outcome

    def finish(self, function: tools.Function, until: float = math.inf, twin: Twin | None = None) -> Steps[Outcome]:
        """Every step after `submit`. The outcome is still open only if `until` came first."""
        while self.grant is None and (yield from self.wait(until)).status == "approved":
            yield from self.claim()
        if self.grant is not None:
            receipt = yield from self.execute(function)
            if twin and receipt.outcome == "unknown":
                twin.give_up()
            yield from self.record(receipt)
        if twin:
            twin.is_settled = self.is_settled and self.outcome.recorded and self.outcome.status != "unknown"
        return self.outcome

    @property
    def is_settled(self) -> bool:
        return self._id is not None and self.outcome.status not in OPEN

    def _require_not_started(self) -> None:
        # A claim with the same claim id gets the grant again, which would run the tool twice.
        if self._has_started:
            raise RuntimeError("This call's tool has started, so only its receipt may follow.")

    def _preconditions(self) -> Steps[Mapping[str, str] | None]:
        source = self.proposal.preconditions
        if not callable(source):
            return source
        stated = yield CallFunction(source, may_block=not tools.is_async(source))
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
        left = max(0, min(_LONG_POLL_SECONDS, until - time.monotonic()))
        if left < 1:
            yield Sleep(left)
        if self.outcome.status == "running":
            # Its executor may be another process on this machine, which could not send the receipt.
            yield from kept_receipts.send_all(self._api)
        path = f"/approvals/{self._id}?wait={int(left)}"
        return (yield from self._api.request_once("GET", path, long_poll=int(left)))

    def _accept(self, document: Document) -> None:
        outcome = read_request(document)
        if (
            document.get("run") != self._run.id
            or outcome.tool != self.proposal.tool
            or self._id not in (None, outcome.id)
            or self.proposal.call_id not in (None, outcome.call_id)
        ):
            raise unexpected("is about another call")
        self._id, self.outcome, self.approvers = outcome.id, outcome, read_approvers(document)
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
        if self.outcome.status != "running":
            raise unexpected("grants a call that is not running")
        if grant.scope != (self.proposal.scope or {}):
            raise unexpected("grants another scope")
        if grant.arguments != self.proposal.arguments and not self.outcome.edited:
            raise unexpected("grants other arguments, which nobody edited")
        return grant

    def _store(self, outcome: str, fields: Document, *, brief: bool) -> Steps[Outcome]:
        path = f"/approvals/{self._id}/receipt"
        body = {"claim_id": self.claim_id, "outcome": outcome, **fields}
        has_failed = False

        def send() -> Steps[Outcome]:
            try:
                stored = read_request((yield from self._api.request_once("POST", path, body, brief=brief)))
                if stored.id != self._id or stored.status != outcome:
                    raise unexpected("does not confirm the receipt")
            except UnexpectedAnswer as error:
                if error.http_status == 413:
                    raise
                # The tool has already run, so a malformed answer is retried like an outage.
                raise Outage("an answer that does not confirm the receipt") from error
            return stored

        def attempt() -> Steps[Outcome]:
            nonlocal has_failed
            try:
                return (yield from send())
            except BaseException as error:
                # Save it to disk at the first failure, as the process may be killed during the retries.
                if not has_failed and _may_be_accepted_later(error):
                    has_failed = True
                    self._receipt_is_kept = kept_receipts.keep(self._api.settings, self.outcome.id, body)
                raise

        stored = yield from self._api.retrying(attempt, brief=brief)
        self._forget_kept_receipt()
        return stored

    def _forget_kept_receipt(self) -> None:
        if self._receipt_is_kept:
            self._receipt_is_kept = False
            kept_receipts.forget(self._api.settings, self.outcome.id)

    def _unrecorded(self, receipt: Receipt, cause: SecondkeyError) -> Outcome:
        if not _may_be_accepted_later(cause):
            self._forget_kept_receipt()
        later = "The receipt is kept on this machine, and will be sent later. " if self._receipt_is_kept else ""
        message = (
            f"The outcome of {self.proposal.tool} is '{receipt.outcome}', but Secondkey has not confirmed "
            f"its receipt and may show it as unknown. Do not repeat the call. {later}{cause}"
        )
        logger.warning("%s See %s", message, self.outcome.url)
        return replace(self.outcome, status=receipt.outcome, code=receipt.code, message=message, recorded=False)


def _may_be_accepted_later(error: BaseException) -> bool:
    """Whether a receipt is worth keeping: it did not arrive, or only the token was refused."""
    return not isinstance(error, SecondkeyError) or isinstance(error, Unavailable | ConfigurationError)
