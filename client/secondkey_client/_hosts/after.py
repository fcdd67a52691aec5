"""The events after a tool or a turn: record how calls ended."""

from .._base.json import digest
from .._execution.receipts import Receipt
from . import claims, diffs, receipts
from .adapter import Adapter
from .claims import Claim
from .dialects import Answer
from .receipts import in_doubt


def record(host: Adapter, *, until: float) -> Answer:
    """The answer warns the user, if what ran is not what was released."""
    use, claim = host.use, host.claim()
    if claim is None:
        settle(host, until=until)
        return {}
    claim = claim.replace(session=use.turn.session, call_id=claim.call_id or use.id, tool=use.tool)
    receipt = host.receipt(claim)
    if warning := _other_arguments(host, claim):
        receipt = in_doubt(warning)
    elif task := host.background_task():
        claims.update(claim.replace(background_task=task))
        return {}
    elif receipt.outcome == "succeeded" and claim.expected and not diffs.files_match(host, claim.expected):
        warning = (
            f"The file differs from this call's diff: {host.dialect.title} wrote something else, "
            "or another program changed it since."
        )
        # If people approved the diff, `unknown` brings the mismatch to them. Policy never looks at a diff.
        noted = Receipt("succeeded", {"warning": warning, "response": receipt.result})
        receipt = noted if claim.approved is None else in_doubt(warning)
    others = [ending for ending in host.other_endings(until) if ending[0].call_id != claim.call_id]
    receipts.send([(claim, receipt), *others], until=until)
    return {"systemMessage": f"Secondkey: {warning}"} if warning else host.answer_after(claim)


def settle(host: Adapter, *, until: float) -> None:
    receipts.send(host.other_endings(until), until=until)


def _other_arguments(host: Adapter, claim: Claim) -> str | None:
    """Another hook's answer, or the user at the host's prompt, can change a call after its release."""
    arguments = host.use.arguments
    if claim.replaced == digest(arguments):
        return f"{host.dialect.title} reports the original arguments, not the reviewer's edit."
    # Only the approved names count, as a host may add some, such as the answers to AskUserQuestion.
    if any(digest(arguments.get(name)) != approved for name, approved in (claim.approved or {}).items()):
        return f"{host.dialect.title} reports other arguments than those that were approved."
    return None
