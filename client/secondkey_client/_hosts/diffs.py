"""Builds the diff and the preconditions for Claude Code's Write, Edit and MultiEdit."""

from dataclasses import dataclass, field
from typing import Any

from .._base.errors import InvalidCall
from .._execution.snapshots import Snapshot, change, preconditions
from . import edits
from .event import ToolUse


@dataclass(frozen=True)
class FileDiff:
    #: The fields that the call's proposal gains.
    fields: dict[str, Any] = field(default_factory=dict)
    #: The fingerprint of the file that the diff shows as the result.
    expected: str | None = None


def describe(use: ToolUse) -> FileDiff:
    path = use.path() if use.tool in ("Write", "Edit", "MultiEdit") else None
    if path is None:
        return FileDiff()
    try:
        before = Snapshot.of_file(path)
    except OSError as error:
        raise InvalidCall(f"{path!r} cannot be shown to a reviewer: {error.strerror or error}.") from None
    # The path is resolved again at the claim, as a link on the way to the file may have been changed.
    fields = {"preconditions": preconditions({path: before}, lambda _: _look_again(use, path))}
    try:
        after = Snapshot.of_bytes(_content(use, before))
    except ValueError as error:
        # Another version of Claude Code may match more loosely, so the edit may still work.
        reason = f"No diff could be made for this file: {error}. Judge the call by its arguments."
        return FileDiff({**fields, "reason": reason})
    return FileDiff({**fields, "changes": [change(path, before, after)]}, after.fingerprint)


def file_matches(use: ToolUse, expected: str) -> bool:
    try:
        return Snapshot.of_file(use.path() or "").fingerprint == expected
    except OSError:
        return False


def _look_again(use: ToolUse, path: str) -> Snapshot:
    if use.path() != path:
        raise OSError("the path now leads somewhere else")
    return Snapshot.of_file(path)


def _content(use: ToolUse, before: Snapshot) -> bytes:
    content = before.content or b""
    if use.tool == "Write":
        return edits.written(content, _string(use.arguments, "content"))
    if before.exists and before.content is None:
        raise ValueError("it is larger than 4 MiB")
    steps = use.arguments.get("edits") if use.tool == "MultiEdit" else [use.arguments]
    if not isinstance(steps, list):
        raise ValueError("`edits` is not a list")
    for step in steps:
        old, new = _string(step, "old_string"), _string(step, "new_string")
        content = edits.edited(content, old, new, everywhere=step.get("replace_all") is True)
    return content


def _string(arguments: object, name: str) -> str:
    value = arguments.get(name) if isinstance(arguments, dict) else None
    if not isinstance(value, str):
        raise ValueError(f"`{name}` is not a string")
    return value
