"""Sends the receipt for a claim that an earlier hook process made."""

import time

from .._answers import RunState
from .._call import Call, Proposal
from .._errors import SecondkeyError
from .._light_driver import LightDriver
from .._receipts import Receipt
from .._settings import load_settings
from .._text import safe_error
from .._wire import Wire
from .claims import Claim, ClaimFile


def not_run(cause: str) -> Receipt:
    return Receipt("failed", {"error": safe_error(f"The tool was not run: {cause}")})


def in_doubt(cause: str) -> Receipt:
    return Receipt("unknown", {"error": safe_error(cause)})


def send(ended: list[tuple[Claim, Receipt]], *, until: float) -> None:
    # First, so that no later event takes a call whose receipt was lost for one that never ran.
    for claim, _ in ended:
        ClaimFile(claim.session, claim.call_id).mark_reported(claim)
    for claim, receipt in ended:
        wire = Wire(load_settings(None, None, max(0, until - time.monotonic())))
        run = RunState(claim.run, claim.attempt, "running", None, [])
        call = Call(wire, run, Proposal(tool=claim.tool, arguments={}))
        driver = LightDriver(wire.settings)
        driver.drive(call.take_over(claim.request, claim.claim_id))
        outcome = driver.drive(call.record(receipt))
        if not outcome.recorded:
            raise SecondkeyError(outcome.message)
        ClaimFile(claim.session, claim.call_id).remove()
