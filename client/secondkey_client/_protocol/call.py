"""The steps of one call after its grant: execute and record. An adapter may take them one at a time."""

import math
from collections.abc import Callable
from dataclasses import replace

from .._base.errors import SecondkeyError
from .._base.log import logger
from .._base.outcome import Outcome, outcome_of
from .._base.request_state import OPEN
from .._execution import tools
from .._execution.receipts import Receipt
from .._http.effects import Steps
from .._http.responses import read_request, unexpected
from .._http.wire import Document
from . import stop_conditions
from .pauses import PauseWait
from .receipt_sender import ReceiptSender
from .request import Request
from .twins import Twin


class Call(Request):
    """A request whose tool runs in this process."""

    #: For the caller: the request's `state` and, once the tool has run here, its own result.
    outcome: Outcome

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

    def record(self, receipt: Receipt) -> Steps[Outcome]:
        """Send the receipt, then re-raise any interruption. The caller gets the result even if sending fails."""
        self._has_started = True
        fields, loss = receipt.stored()
        sender = ReceiptSender(self._api, self.state.id, self.claim_id, receipt.outcome, fields)
        interruption = None if isinstance(receipt.error, Exception) else receipt.error
        while True:
            try:
                self.state = yield from sender.send(brief=interruption is not None)
                stored = outcome_of(self.state)
                break
            except SecondkeyError as error:
                stored = self._unrecorded(receipt, error, is_kept=sender.is_kept)
                break
            except GeneratorExit:
                raise
            except BaseException as error:
                # The tool has run, so after one Ctrl-C or cancellation, try briefly to send the receipt anyway.
                if interruption is not None:
                    raise
                interruption = error
        if sender.result_refusal:
            loss = f"is not stored ({sender.result_refusal})"
        if loss:
            logger().warning(
                "The result of %s %s. A rerun will not get it whole. See %s", stored.tool, loss, stored.url
            )
        self.outcome = replace(
            stored,
            result=receipt.result,
            result_omitted="result" not in sender.body,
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

    def _accept(self, document: Document) -> None:
        super()._accept(document)
        self.outcome = outcome_of(self.state)

    def _unrecorded(self, receipt: Receipt, cause: SecondkeyError, *, is_kept: bool) -> Outcome:
        later = "The receipt is kept on this machine, and will be sent later. " if is_kept else ""
        message = (
            f"The outcome of {self.proposal.tool} is '{receipt.outcome}', but Secondkey has not confirmed "
            f"its receipt and may show it as unknown. Do not repeat the call. {later}{cause}"
        )
        logger().warning("%s See %s", message, self.outcome.url)
        return replace(self.outcome, status=receipt.outcome, code=receipt.code, message=message, recorded=False)


def waiting_out_pauses(attempt: Callable[[], Steps[Outcome]], until: float = math.inf) -> Steps[Outcome]:
    pause = PauseWait()
    outcome = yield from pause.repeat(attempt, until)
    return replace(outcome, message=pause.explained(outcome.status, outcome.message))
