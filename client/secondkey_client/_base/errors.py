"""The client's exceptions."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .outcome import Outcome


class SecondkeyError(Exception):
    """The base of every error here. `code` is the API's error code, or one of the client's own."""

    code = "error"

    def __init__(self, message: str, *, code: str | None = None, http_status: int | None = None) -> None:
        super().__init__(message)
        self.code = code or self.code
        self.http_status = http_status


class ConfigurationError(SecondkeyError):
    """The address or the token is missing or wrong, or a gated function has no run."""

    code = "misconfigured"


class InvalidCall(SecondkeyError, ValueError):
    """The call cannot be made as written, so nobody was asked."""

    code = "invalid_request"


class Unavailable(SecondkeyError):
    """The server stayed out of reach for as long as the client was told to retry."""

    code = "unavailable"


class Paused(SecondkeyError):
    """Someone has paused this call, so it did not run. The same call works once the pause is lifted."""

    code = "paused"
    #: People have approved the call. Their approval holds until its deadline.
    is_reviewed = False


class UnexpectedAnswer(SecondkeyError):
    """The answer is not one that the API gives. It counts as a refusal."""

    code = "unexpected_answer"


class OutcomeError(SecondkeyError):
    """A gated function has no result to return. `outcome` says why."""

    def __init__(self, outcome: "Outcome") -> None:
        super().__init__(outcome.message, code=outcome.code or "result_omitted")
        self.outcome = outcome

    def __reduce__(self) -> tuple[type["OutcomeError"], tuple["Outcome"]]:
        return type(self), (self.outcome,)
