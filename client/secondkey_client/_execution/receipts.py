"""Builds a receipt from a tool's return value or exception."""

from collections.abc import Mapping
from typing import Any

from .._base.json import encode, plain
from .._base.record import Record
from .._base.redaction import MASK, error_text, is_secret_key, safe_error
from .doubts import leaves_doubt

_MAX_RESULT = 4 * 2**20
# More than for an exception, as a returned error often holds a program's output.
_MAX_RETURNED_TEXT = 8000


class NotStarted(Exception):
    """The call was claimed, but its tool was never entered."""


class Receipt(Record):
    outcome: str
    #: The tool's return value, unconverted, for the caller.
    result: Any = None
    error: BaseException | None = None
    is_returned_error: bool = False
    #: It failed before its tool was entered, so it had no effect.
    not_run: bool = False

    @property
    def code(self) -> str | None:
        return {"failed": "tool_execution_failed", "unknown": "tool_outcome_unknown"}.get(self.outcome)

    @classmethod
    def of_return(cls, value: object) -> "Receipt":
        if isinstance(value, Receipt):
            return value
        if isinstance(value, Exception):
            return cls.of_error(value)
        return cls("failed", value, is_returned_error=True) if _reports_error(value) else cls("succeeded", value)

    @classmethod
    def of_error(cls, error: BaseException, *, unrelated: BaseException | None = None) -> "Receipt":
        """`unrelated` is an exception that the caller was already handling, and is ignored in the chain."""
        if isinstance(error, NotStarted):
            return cls("failed", {"error": error_text(error)}, error, not_run=True)
        in_doubt = not isinstance(error, Exception) or leaves_doubt(error, unrelated)
        return cls("unknown" if in_doubt else "failed", {"error": error_text(error)}, error)

    def stored(self) -> tuple[dict[str, Any], str | None]:
        """The receipt's result fields, and a warning if a replay will not get the whole result.

        The result is copied, so that every retry sends the same body.
        """
        loss = None

        def convert(value: object) -> object:
            from .results import holds_pydantic_secret, json_form  # slow to import, and the hook has only JSON

            nonlocal loss
            if holds_pydantic_secret(value):
                loss = "holds a pydantic secret, which is stored as stars"
            return json_form(value)

        try:
            whole = plain(self.result, "result", convert=convert)
            result = _safe(whole) if self.is_returned_error else whole
            if len(encode(result, "result")) <= _MAX_RESULT:
                fields = {"result": result, "not_run": True} if self.not_run else {"result": result}
                return fields, loss if result == whole else "is an error, so it is stored masked and cut"
            cause = "it is over the limit of 4 MiB"
        except Exception as error:
            # Reading a result can run the user's code, and the receipt must be sent whatever that raises.
            cause = error_text(error)
        return {"result_omitted": True}, f"is not stored ({cause})"


def _reports_error(value: object) -> bool:
    if any(_member(value, name) is True for name in ("isError", "is_error")):
        return True
    statuses = (_member(value, name) for name in ("returncode", "exit_code"))
    return any(isinstance(status, int) and status != 0 for status in statuses)


def _safe(value: Any, key: str = "") -> Any:
    """A returned error with its text masked and cut."""
    if isinstance(value, dict):
        # An MCP image or blob is not text, and a cut would make it invalid.
        binary = ("data", "blob") if "mimeType" in value else ("blob",) if "uri" in value else ()
        return {name: item if name in binary else _safe(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_safe(item, key) for item in value]
    if not isinstance(value, str):
        return value
    return MASK if is_secret_key(key) else safe_report_text(value)


def safe_report_text(text: str) -> str:
    return safe_error(text, limit=_MAX_RETURNED_TEXT, escape=False)


def _member(value: object, name: str) -> object:
    try:
        if isinstance(value, Mapping):
            # A defaultdict would gain the key from a plain lookup.
            return value[name] if name in value else None  # noqa: SIM401
        return getattr(value, name, None)
    except Exception:
        return None
