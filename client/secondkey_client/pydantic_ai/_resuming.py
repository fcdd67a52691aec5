"""Picks a suspended conversation up again."""

from collections.abc import Sequence

from pydantic_ai import DeferredToolRequests, DeferredToolResults
from pydantic_ai.messages import ModelMessage

from .._adapters.call_ids import first_start
from ..resumes import NotSuspended, Resume
from ._history import answered_call_ids


def look_again(requests: DeferredToolRequests) -> DeferredToolResults:
    """Results that send each of Secondkey's deferred calls back to the gate. They approve nothing.

    Add your own answers for any other deferred call, as Pydantic AI wants them all together.
    """
    ours = {call_id: metadata for call_id, metadata in requests.metadata.items() if "secondkey" in metadata}
    return DeferredToolResults(approvals=dict.fromkeys(ours, True), metadata=ours)


def should_resume(messages: Sequence[ModelMessage], output: object, resume: Resume) -> bool:
    """True if the run that gave these messages and this output waits for the call's review, and False if it is past it.

    Raises `NotSuspended` if it is neither.
    """
    waits = look_again(output).metadata.values() if isinstance(output, DeferredToolRequests) else ()
    if any(each["secondkey"]["call_id"] == resume.call_id for each in waits):
        return True
    if first_start(resume.call_id) in answered_call_ids(messages):
        return False
    raise NotSuspended
