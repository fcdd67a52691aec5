"""Searching a long text without holding the interpreter's lock for all of it, as one call of `search` would."""

import re

_STEP = 64 * 1024
_LONGEST_LOOK = 1024


def search(pattern: re.Pattern[str], text: str, position: int) -> re.Match[str] | None:
    """As `pattern.search`, for a pattern that needs to see at most 1,024 characters to tell that it matches."""
    while len(text) - position > _STEP + _LONGEST_LOOK:
        found = pattern.search(text, position, position + _STEP + _LONGEST_LOOK)
        if found and found.start() < position + _STEP:
            return pattern.match(text, found.start())  # it may go on past the step
        position += _STEP
    return pattern.search(text, position)
