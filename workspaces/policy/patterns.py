"""Tool names and patterns. `*` is the only wildcard, and case counts."""

import re
from collections.abc import Iterable, Sequence

from core import limits

NAME = re.compile(rf"\A[A-Za-z0-9_.:/-]{{1,{limits.TOOL_CHARS}}}\Z")
PATTERN = re.compile(rf"\A[A-Za-z0-9_.:/*-]{{1,{limits.TOOL_CHARS}}}\Z")
ALPHABET = f"1 to {limits.TOOL_CHARS} of A-Z a-z 0-9 _ . : / -"


def matches(pattern: str, name: str) -> bool:
    """Runners supply patterns too, so this never backtracks as a regular expression would."""
    if "*" not in pattern:
        return pattern == name
    head, *middle, tail = pattern.split("*")
    start, end = len(head), len(name) - len(tail)
    if start > end or not name.startswith(head) or not name.endswith(tail):
        return False
    for part in filter(None, middle):
        found = name.find(part, start, end)
        if found < 0:
            return False
        start = found + len(part)
    return True


def any_matches(patterns: Iterable[str], name: str) -> bool:
    return any(matches(pattern, name) for pattern in patterns)


def narrow(wide: Sequence[str], by: Sequence[str] | None) -> list[str]:
    """The patterns of either list that the other list allows in full."""
    if by is None:
        return list(wide)
    both = [each for each in by if any_matches(wide, each)] + [each for each in wide if any_matches(by, each)]
    return list(dict.fromkeys(both))
