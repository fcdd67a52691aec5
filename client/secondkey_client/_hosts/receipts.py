"""Sends the receipt for a claim that an earlier hook process made."""

import re
import time

from .._base.errors import SecondkeyError
from .._base.redaction import safe_error
from .._execution.receipts import Receipt
from .._http import stdlib_driver
from .._http.responses import RunState
from .._http.settings import Settings, load_settings
from .._http.wire import ApiSession
from .._protocol import kept_receipts
from .._protocol.call import Call, Proposal
from .claims import Claim, ClaimFile

_TIMED_OUT = re.compile(r"^Command timed out|\A.{0,200}\b(?:timed out|ETIMEDOUT|ECONNRESET|Connection closed)", re.M)


def not_run(cause: str) -> Receipt:
    return Receipt("failed", {"error": safe_error(f"The tool was not run: {cause}")}, not_run=True)


def failed(error: str) -> Receipt:
    """A time-out or a lost connection is no failure, as the effect may have happened."""
    return Receipt("unknown" if _TIMED_OUT.search(error) else "failed", {"error": safe_error(error)})


def in_doubt(cause: str) -> Receipt:
    return Receipt("unknown", {"error": safe_error(cause)})


def send(ended: list[tuple[Claim, Receipt]], *, until: float) -> None:
    # Marked first: if a receipt is then lost, a later event must not report that the call never ran.
    for claim, receipt in ended:
        ClaimFile(claim.session, claim.call_id).mark_reported(claim, receipt.outcome)
    # The hook may be out of time before the server answers. The next call then sends these.
    for claim, receipt in ended:
        body = {"claim_id": claim.claim_id, "outcome": receipt.outcome, **receipt.stored()[0]}
        kept_receipts.keep(_settings(until), claim.request, body)
    for claim, receipt in ended:
        _record(claim, receipt, _settings(until))


def _record(claim: Claim, receipt: Receipt, settings: Settings) -> None:
    run = RunState(claim.run, claim.attempt, "running", None, [], claim.run)
    call = Call(ApiSession(settings), run, Proposal(tool=claim.tool, arguments={}))
    stdlib_driver.drive(settings, call.take_over(claim.request, claim.claim_id))
    outcome = stdlib_driver.drive(settings, call.record(receipt))
    if not outcome.recorded:
        raise SecondkeyError(outcome.message)
    kept_receipts.forget(settings, claim.request)
    if receipt.outcome != "unknown":
        ClaimFile(claim.session, claim.call_id).remove()


def _settings(until: float) -> Settings:
    return load_settings(None, None, max(0, until - time.monotonic()))
