"""File snapshots: the content for a reviewer's diff, and a fingerprint that shows later changes."""

import binascii
import hashlib
import os
import stat
from collections.abc import Callable, Mapping
from typing import Any

from .._base.record import Record

#: The server's limit for one side of a change.
MAX_SHOWN = 4 * 2**20


class Snapshot(Record):
    """`content` is None if there is no file, or if it is too large to show."""

    fingerprint: str
    content: bytes | None = None
    size: int = 0

    @classmethod
    def of_bytes(cls, content: bytes) -> "Snapshot":
        shown = content if len(content) <= MAX_SHOWN else None
        return cls(f"sha256:{hashlib.sha256(content).hexdigest()}", shown, len(content))

    @classmethod
    def of_file(cls, path: str, *, folder: int | None = None) -> "Snapshot":
        """Raises OSError for anything but a regular file or nothing at all. A last symbolic link is not followed."""
        try:
            mode = os.stat(path, dir_fd=folder, follow_symlinks=False).st_mode
            if not stat.S_ISREG(mode):
                kind = "a folder" if stat.S_ISDIR(mode) else "a symbolic link" if stat.S_ISLNK(mode) else "no file"
                raise OSError(f"it is {kind}")
            # These flags cover the race in which a link or a pipe replaces the file after the stat.
            flags = sum(getattr(os, name, 0) for name in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))
            descriptor = os.open(path, os.O_RDONLY | flags, dir_fd=folder)
        except FileNotFoundError:
            return ABSENT
        with open(descriptor, "rb") as file:
            if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                raise OSError("it is no file")
            content = file.read(MAX_SHOWN + 1)
            if len(content) <= MAX_SHOWN:
                return cls.of_bytes(content)
            file.seek(0)
            return cls(f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}", None, file.tell())

    @property
    def exists(self) -> bool:
        return self != ABSENT

    def text(self) -> str:
        """Raises ValueError, with a reason that quotes none of the content."""
        if self.content is None:
            raise ValueError("it is larger than 4 MiB" if self.exists else "it does not exist")
        try:
            return self.content.decode()
        except UnicodeDecodeError:
            raise ValueError("it is not UTF-8 text") from None

    def side(self) -> str | dict[str, str] | None:
        if self.content is None:
            return f"[Secondkey: a file of {self.size:,} bytes, too large to show]\n" if self.exists else None
        try:
            return self.content.decode()
        except UnicodeDecodeError:
            return {"base64": binascii.b2a_base64(self.content, newline=False).decode()}


ABSENT = Snapshot("absent")


def change(path: str, before: Snapshot, after: Snapshot) -> dict[str, Any]:
    return {"path": path, "before": before.side(), "after": after.side()}


def preconditions(shown: Mapping[str, Snapshot], reread: Callable[[str], Snapshot]) -> Callable[[], dict[str, str]]:
    """A function that fingerprints the files: first as they were read for the diff, and on later calls from disk."""
    first = [{path: snapshot.fingerprint for path, snapshot in shown.items()}]
    paths = list(shown)

    def fingerprint(path: str) -> str:
        try:
            return reread(path).fingerprint
        except OSError:
            return "unreadable"

    return lambda: first.pop() if first else {path: fingerprint(path) for path in paths}


def replaced(text: str, old: str, new: str, *, everywhere: bool) -> str:
    """Raises ValueError unless it is clear what to replace."""
    count = text.count(old) if old else 0
    if not count:
        raise ValueError("the text to replace is not in it" if old else "the text to replace is empty")
    if not everywhere and text.find(old) != text.rfind(old):
        raise ValueError("the text to replace is in it more than once; give more context, or set replace_all")
    return text.replace(old, new)
