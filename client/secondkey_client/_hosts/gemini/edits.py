"""Predicts the text that Gemini CLI's write_file and replace leave in a file.

Only an exact match is predicted: failing one, Gemini CLI tries looser and looser ones. `make test-hosts` compares the
predictions with the real program.
"""

import re

from ..._execution import snapshots
from ..._execution.snapshots import Snapshot


def written(before: Snapshot, content: str) -> str:
    """One CRLF in the old file gives every new line one."""
    return re.sub(r"\r?\n", "\r\n", content) if b"\r\n" in (before.content or b"") else content


def replaced(before: Snapshot, old: str, new: str, *, everywhere: bool) -> str:
    """Raises ValueError, with a reason that quotes none of the file."""
    if not old and not before.exists:
        return new
    text, old, new = (each.replace("\r\n", "\n") for each in (before.text(), old, new))
    result = snapshots.replaced(text, old, new, everywhere=everywhere)
    # The file keeps its final line end, or its lack of one.
    if text.endswith("\n") != result.endswith("\n"):
        result = f"{result}\n" if text.endswith("\n") else result[:-1]
    return written(before, result)
