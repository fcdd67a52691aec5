"""Reads the JSON lines that a host logs of a session, where alone it says how some calls ended.

No host documents the format, so whatever is missing or unexpected counts as no answer.
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .claims import Claim


def size_of(path: str | None) -> int:
    with suppress(OSError, ValueError):
        return os.path.getsize(path or "")
    return 0


def rows(claim: Claim, *, holding: str) -> Iterator[dict[str, Any]]:
    """What was written since the claim. Lines without the text `holding` are not worth parsing."""
    with suppress(OSError, ValueError), open(claim.transcript or "", "rb") as file:
        file.seek(claim.transcript_size)
        for line in file:
            with suppress(ValueError):
                if holding.encode() in line and isinstance(row := json.loads(line), dict):
                    yield row
