"""Outcomes as MCP results.

A refusal is `isError` with text, and its typed fields go in `_meta`: clients check `structuredContent` against the
tool's own output schema.
"""

import json
from typing import Any

from mcp import MCPError, types

from .._base.errors import SecondkeyError
from .._base.outcome import Outcome
from .._base.redaction import without_secrets

Answer = dict[str, Any]

META_KEY = "secondkey/outcome"
_AGAIN = "call again with the same arguments"
# What the results of tools, resources and prompts hold.
_BODIES = {"content", "contents", "messages"}


def of_outcome(outcome: Outcome) -> Answer:
    fields: dict[str, Any] = {
        "status": outcome.status,
        "code": outcome.code,
        "id": outcome.id,
        "url": outcome.url,
        "expires_at": outcome.expires_at and outcome.expires_at.isoformat(),
        "reason": outcome.reason,
        "edited": outcome.edited,
        "replayed": outcome.replayed,
        **({"retry": True} if outcome.retry else {}),
    }
    result = outcome.result
    if isinstance(error := outcome.error, MCPError):
        text = f"The MCP server answered with an error: {error.message} ({outcome.code})"
        return _error(text, fields | {"error": error.error.model_dump(mode="json", exclude_none=True)})
    if outcome.status not in ("succeeded", "failed") or not (isinstance(result, dict) and _BODIES & result.keys()):
        return _error(f"{_sentence(outcome)} ({outcome.code or outcome.status})", fields)
    answer = result | {"_meta": result.get("_meta", {}) | {META_KEY: fields}}
    if outcome.edited:
        granted = "" if outcome.arguments is None else f" to {without_secrets(json.dumps(outcome.arguments))}"
        return with_note(answer, f"A reviewer edited this call's arguments{granted} before it ran.")
    return answer


def of_error(error: SecondkeyError, outcome: Outcome | None = None) -> Answer:
    """The gateway did not forward the call, and has no decision to report."""
    fields = {"status": "error", "code": error.code}
    text = f"The gateway did not run this call. {error}"
    if outcome is not None:
        fields |= {"id": outcome.id, "url": outcome.url}
        text += f" Its request is {outcome.url}; to go on with it, {_AGAIN}."
    return _error(f"{text} ({error.code})", fields)


def to_collect(answer: Answer) -> Answer:
    text = f"This call ran, and its result is too large for this reply. To get it, {_AGAIN}; it will not run twice."
    return _error(f"{text} (result_waiting)", answer["_meta"][META_KEY] | {"code": "result_waiting"})


def as_shared(answer: Answer, age: float | None) -> Answer:
    """For a caller whose call did not run itself. `age` is the time since the one that did, in seconds."""
    when = "" if not age or age < 1 else f" {age:.0f} s ago" if age < 60 else f" {age // 60:.0f} min ago"
    note = (
        f"This is the result of an identical call that ran{when}. This call was taken for a retry of it, "
        "and did not run a second time."
    )
    meta = answer["_meta"] | {META_KEY: answer["_meta"][META_KEY] | {"replayed": True}}
    return with_note(answer, note) | {"_meta": meta}


def with_note(answer: Answer, note: str) -> Answer:
    """A resource or a prompt has no place for one."""
    if "content" not in answer:
        return answer
    return answer | {"content": [*answer["content"], {"type": "text", "text": f"Secondkey: {note}"}]}


def or_raise(answer: Answer) -> Answer:
    """Resources and prompts have no `isError`, so their failures and refusals are protocol errors."""
    if not answer.get("isError"):
        return answer
    fields = answer["_meta"][META_KEY]
    if error := fields.get("error"):
        raise MCPError(error["code"], error["message"], error.get("data"))
    raise MCPError(types.INTERNAL_ERROR, "\n".join(block["text"] for block in answer["content"]), fields)


def _sentence(outcome: Outcome) -> str:
    if outcome.status == "pending":
        until = f" by {outcome.expires_at:%Y-%m-%d %H:%M:%S} UTC" if outcome.expires_at else ""
        return (
            f"This call is pending, not run. A person must approve it{until} at {outcome.url} . "
            f"Tell the user, then {_AGAIN}: it runs only while you are waiting on it."
        )
    if outcome.status == "approved":
        return f"This call is approved, not run. To run it, {_AGAIN}."
    if outcome.status == "running":
        return f"This call has started and has no result yet. To wait for it, {_AGAIN}; it will not run twice."
    if outcome.status == "succeeded":
        return f"{outcome.message} Do not repeat it."
    return outcome.message


def _error(text: str, fields: dict[str, Any]) -> Answer:
    return {"content": [{"type": "text", "text": text}], "isError": True, "_meta": {META_KEY: fields}}
