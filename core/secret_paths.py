"""The paths into its arguments that a tool declares secret or public, such as `card.number` or `items.*.pin`."""

import re
from functools import lru_cache

SecretPath = tuple[str | None, ...]  # None stands for `*`

_LONGEST = 256
_SEGMENT = re.compile(r"((?:\\.|[^.\\])*)(\.|\Z)", re.DOTALL)
_ESCAPED = re.compile(r"\\(.)", re.DOTALL)
_EXAMPLE = "Write keys joined by dots, such as card.number or items.*.pin."


@lru_cache(maxsize=1024)
def parse_secret_path(path: str) -> SecretPath:
    segments: list[str | None] = []
    position = 0
    while match := _SEGMENT.match(path, position):
        segment, position = match[1], match.end()
        bare = _ESCAPED.sub("_", segment)
        if not segment:
            raise ValueError(f"The path {path!r} has an empty part. {_EXAMPLE}")
        if bare != bare.strip():
            raise ValueError(f"The path {path!r} has a space at the edge of a part. {_EXAMPLE}")
        if "[" in bare or "]" in bare or bare == "$":
            raise ValueError(f"The path {path!r} uses JSONPath syntax. {_EXAMPLE}")
        if "*" in bare and bare != "*":
            raise ValueError(f"In the path {path!r}, * must stand alone between dots. {_EXAMPLE}")
        segments.append(None if segment == "*" else _ESCAPED.sub(r"\1", segment))
        if not match[2]:
            return tuple(segments)
    raise ValueError(f"The path {path!r} ends in a backslash that escapes nothing.")


def check_secret_path(path: str) -> None:
    """Raise ValueError, saying what is wrong, unless a tool can declare this path."""
    if not isinstance(path, str):
        raise ValueError(f"A path must be text. {_EXAMPLE}")
    if len(path) > _LONGEST:
        raise ValueError(f"A path can have at most {_LONGEST} characters.")
    parse_secret_path(path)
