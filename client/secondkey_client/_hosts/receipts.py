"""The hook's kinds of receipt, and the sending of one for a claim that an earlier hook process made."""

import re
import time

from .._base.redaction import safe_error
from .._execution.receipts import Receipt
from .._http.hook_driver import HookDriver
from .._http.settings import load_settings
from .._http.wire import ApiSession
from .._protocol.receipt_sender import ReceiptSender
from . import claims
from .claims import Claim, ClaimFile

_TIMED_OUT = r"(?m)^Command timed out|\A.{0,200}\b(?:timed out|ETIMEDOUT|ECONNRESET|Connection closed)"


def not_run(cause: str) -> Receipt:
    return Receipt("failed", {"error": safe_error(f"The tool was not run: {cause}")}, not_run=True)


def failed(error: str) -> Receipt:
    """A time-out or a lost connection is no failure, as the effect may have happened."""
    return Receipt("unknown" if re.search(_TIMED_OUT, error) else "failed", {"error": safe_error(error)})


def in_doubt(cause: str) -> Receipt:
    return Receipt("unknown", {"error": safe_error(cause)})


def sender_of(api: ApiSession, request_id: str, claim_id: str, receipt: Receipt) -> ReceiptSender:
    fields, _ = receipt.stored()
    return ReceiptSender(api, request_id, claim_id, receipt.outcome, fields)


def send(ended: list[tuple[Claim, Receipt]], *, until: float) -> None:
    if not ended:
        return
    # Marked first: if a receipt is then lost, a later event must not report that the call never ran.
    for claim, receipt in ended:
        claims.update(claim.replace(reported=receipt.outcome))
    api = ApiSession(load_settings(None, None, retry_seconds=0))
    senders = [sender_of(api, claim.request, claim.claim_id, receipt) for claim, receipt in ended]
    # The hook may be out of time before the server answers. The next call then sends these.
    for sender in senders:
        sender.keep()
    driver = HookDriver(api.settings)
    for (claim, receipt), sender in zip(ended, senders, strict=True):
        api.settings = api.settings.replace(retry_seconds=max(0, until - time.monotonic()))
        driver.drive(sender.send())
        if receipt.outcome != "unknown":
            ClaimFile(claim.session, claim.call_id).remove()
