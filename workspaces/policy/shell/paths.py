"""Makes the words that name files absolute. Nothing here looks at a disk, so links are not followed."""

import glob
import posixpath
import re
from dataclasses import dataclass
from enum import Enum

from workspaces.policy.shell.words import Word

_STREAMS = {"/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr"}
_WILDCARD = re.compile(r"[*?\[]")
# Before Bash 5.2, a component such as `.*` or `.?` also matches `..`.
_MAY_MATCH_PARENT = re.compile(r"\.(?:\**[.?]?\**|\**\[.*)", re.DOTALL)


class PathKind(Enum):
    EXACT = "exact"
    GLOB = "glob"  # Bash expands it
    FILTER = "filter"  # the program picks these files from a folder that it reads, as with `grep --include`
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class Path:
    text: str  # absolute, or as written if it is not known
    kind: PathKind = PathKind.EXACT

    @property
    def known(self) -> bool:
        return self.kind is not PathKind.UNKNOWN


def is_stream(word: Word, *, writing: bool) -> bool:
    # Linux opens /dev/stdin anew, so writing to it changes the file behind it.
    return word.is_pipe or (word.value in _STREAMS and not (writing and word.value == "/dev/stdin"))


def is_descriptor(word: Word) -> bool:
    """It stands for whichever file is open there."""
    return word.start.startswith(("/dev/stdin", "/dev/fd/", "/proc/self/fd/"))


def absolute(path: str, folder: str | None) -> str | None:
    if not path.startswith("/"):
        if folder is None:
            return None
        path = f"{folder}/{path}"
    return posixpath.normpath("/" + path.lstrip("/"))


def resolve(word: Word, folder: str | None) -> Path:
    if word.value is not None and (path := absolute(word.value, folder)):
        return Path(path)
    if (
        word.pattern
        and not _may_climb(word.pattern)
        and (path := absolute(word.pattern, folder and glob.escape(folder)))
    ):
        return Path(path, PathKind.GLOB)
    return Path(word.text, PathKind.UNKNOWN)


def resolve_filter(word: Word, folder: str | None) -> Path:
    pattern = word.value or word.pattern
    if word.value and not re.search(r"[*?\[{\\]", word.value):
        return resolve(word, folder)
    if not pattern or folder is None or ".." in pattern.split("/"):
        return Path(word.text, PathKind.UNKNOWN)
    return Path(posixpath.join(glob.escape(folder), "**", pattern), PathKind.FILTER)


def _may_climb(pattern: str) -> bool:
    """Whether `..` could come from a wildcard, or follow one and so hide what it matched."""
    after_wildcard = False
    for component in pattern.split("/"):
        after_wildcard = after_wildcard or bool(_WILDCARD.search(component))
        if after_wildcard and component != "." and _MAY_MATCH_PARENT.fullmatch(re.sub(r"\*+", "*", component)):
            return True
    return False
