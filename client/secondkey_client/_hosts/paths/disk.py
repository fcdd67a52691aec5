"""Expands braces and globs, and follows links, within a limit of steps and time."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase

from .words import Unresolved, quote, unquote

_MAX_STEPS = 20_000
_MAX_SECONDS = 1.0
# Linux's PATH_MAX: a longer word cannot be opened.
LONGEST_PATH = 4096
_WILDCARD = re.compile(r"[*?]|\[.*\]", re.DOTALL)
_ALTERNATIVES = re.compile(r"\{([^{}]*)\}")
_SEQUENCE = re.compile(r"[^.]+\.\.[^.]+(?:\.\.[^.]+)?")
_STREAM = re.compile(r"/dev/(?:null|stdin|stdout|stderr)")


def has_wildcard(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern or "]" in pattern.partition("[")[2]


class Disk:
    def __init__(self, project: str) -> None:
        self._inside = os.path.join(project, "")
        self._steps, self._stop_at = 0, time.monotonic() + _MAX_SECONDS

    def step(self) -> None:
        self._steps += 1
        if self._steps > _MAX_STEPS or time.monotonic() > self._stop_at:
            raise Unresolved("there are too many files to look at")

    def without_braces(self, pattern: str) -> Iterator[str]:
        """`a{b,c}` gives `ab` and `ac`. A sequence such as `{1..9}` gives `*`."""
        waiting = [pattern]
        while waiting:
            self.step()
            pattern = waiting.pop()
            if not (braces := _ALTERNATIVES.search(pattern)):
                yield pattern
                continue
            if len(pattern) > LONGEST_PATH:
                raise Unresolved("a word with braces is too long")
            before, inside, after = pattern[: braces.start()], braces[1], pattern[braces.end() :]
            if "," in inside:
                choices = inside.split(",")
            elif "," in after and "{" not in before:  # Bash reads `{a},b}` as `a}` and `b`
                raise Unresolved("its braces do not pair up")
            else:
                choices = ["*" if _SEQUENCE.fullmatch(inside) else quote("{") + inside + quote("}")]
            waiting += [before + each + after for each in reversed(choices)]

    def matches(self, pattern: str, folder: str) -> list[str]:
        """What a glob could match under any of the shell's options: `dotglob`, `nocaseglob` and `globstar`."""
        if len(pattern) > LONGEST_PATH:
            raise Unresolved("a glob is too long")
        found = ["/" if pattern.startswith("/") else folder]
        for component in filter(None, pattern.split("/")):
            found = [each for parent in found for each in self._children(parent, component)]
        if pattern.endswith("/"):
            found = [each for each in found if os.path.isdir(each)]
        if pattern.startswith(("*", "?", "[", "-")) and any(each.startswith(f"{folder}/-") for each in found):
            raise Unresolved("a glob matches a file whose name reads as a flag")
        return found

    def could_be_path(self, path: str, folder: str) -> bool:
        """Whether its first component exists. That of `origin/main` or `/api/users` does not."""
        self.step()
        root = "/" if path.startswith("/") else folder
        first = path.lstrip("/").partition("/")[0]
        return 0 < len(path) <= LONGEST_PATH and os.path.lexists(os.path.join(root, first))

    def leads_to(self, path: str) -> Iterator[str]:
        if not _STREAM.fullmatch(path):
            yield from self.links_in(path)
            yield os.path.realpath(path)

    def links_in(self, path: str) -> Iterator[str]:
        """A link's own name counts too. Those outside the project do not, as the way to it may be one."""
        reached = "/"
        for component in path.split("/"):
            self.step()
            reached = os.path.normpath(os.path.join(reached, component))
            if os.path.islink(reached):
                if reached.startswith(self._inside):
                    yield reached
                reached = os.path.realpath(reached)

    def _children(self, parent: str, component: str) -> Iterator[str]:
        self.step()
        if not has_wildcard(component):
            if os.path.lexists(path := os.path.join(parent, unquote(component))):
                yield path
        elif component == "**":
            yield parent
            yield from self._descendants(parent)
        else:
            # Shells and locales differ on what `?` and `[…]` match, and `*` matches all of that.
            pieces = [re.sub(r"[*?\[]", r"[\g<0>]", unquote(piece)) for piece in _WILDCARD.split(component)]
            wanted = "*".join(pieces).casefold()
            # Before Bash 5.2, `.*` matches `..` too.
            names = [*(entry.name for entry in self._entries(parent)), *([".."] if wanted.startswith(".") else [])]
            yield from (os.path.join(parent, name) for name in sorted(names) if fnmatchcase(name.casefold(), wanted))

    def _descendants(self, folder: str) -> Iterator[str]:
        waiting = [folder]
        while waiting:
            for entry in self._entries(waiting.pop()):
                yield entry.path
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)

    def _entries(self, folder: str) -> Iterator[os.DirEntry[str]]:
        # What the hook may not list, the shell may not either.
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                self.step()
                yield entry
