"""`Outcome`, the status and result of a call."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from .request_state import RequestState


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """Where a call stands. `message`, `reason` and `url` are safe to print."""

    status: str
    code: str | None
    message: str
    result: Any = None
    #: The tool ran earlier or elsewhere, and this is its stored receipt.
    replayed: bool = False
    #: The server does not hold the result, so a replay will not have it.
    result_omitted: bool = False
    #: False if the tool ran here but the server has not confirmed its receipt.
    recorded: bool = True
    #: A reviewer changed the arguments.
    edited: bool = False
    #: The granted arguments, if the tool ran here.
    arguments: dict[str, Any] | None = field(default=None, repr=False)
    #: What the tool raised, if it ran here. Unlike `message`, it is not masked.
    error: BaseException | None = field(default=None, repr=False, compare=False)
    #: The reason given with the decision.
    reason: str | None = None
    #: The denial asks for changes, and invites a new call.
    retry: bool = False
    id: str
    call_id: str | None
    tool: str
    url: str
    expires_at: datetime | None

    @property
    def ok(self) -> bool:
        return self.status == "succeeded"


def outcome_of(state: RequestState) -> Outcome:
    return Outcome(**vars(state))
