"""Where a POSIX path leads, going by its text alone. The server cannot see links."""

import re
from functools import lru_cache

from workspaces.policy.errors import CannotEvaluate

# Windows' absolute paths, and URLs. As POSIX paths they would be relative, and so lie in every folder.
_FOREIGN = re.compile(r"\\|[A-Za-z]:|[A-Za-z][A-Za-z0-9+.-]*://|file:", re.IGNORECASE)


def within(path: str, folder: str) -> bool:
    _require_plain(path)
    _require_plain(folder)
    # Some tools trim a path, and some take a backslash for a separator.
    readings = {path, path.strip(), path.replace("\\", "/")}
    if len(answers := {_lies_in(each, folder) for each in readings}) > 1:
        raise CannotEvaluate("tools could read the path differently")
    return answers.pop()


def normalize(path: str) -> str:
    """The path without `.`, repeated slashes, or any `..` but those that start a relative path."""
    _require_plain(path)
    return "/" * path.startswith("/") + "/".join(_names(path)) or "."


def _require_plain(path: str) -> None:
    if not (trimmed := path.strip()):
        raise CannotEvaluate("a path is empty")
    if trimmed.startswith("~"):
        raise CannotEvaluate("a path starts with `~`, and the home folder is not known")
    if _FOREIGN.match(trimmed):
        raise CannotEvaluate("a path is a URL or a Windows path")


def _lies_in(path: str, folder: str) -> bool:
    if path.startswith("/") and not folder.startswith("/"):
        raise CannotEvaluate("the path is absolute, and the folder is not")
    outer = _names(folder)
    # What lies deeper than the folder has no say, so each rule need not go through a long path again.
    ups, names = _ups_and_names(path)
    start = [] if path.startswith("/") else _names(folder + "/.." * min(ups, len(outer) + 1))
    inner = start + names[: len(outer)]
    return inner[: len(outer)] == outer and ".." not in inner[len(outer) :]


@lru_cache(maxsize=4)
def _ups_and_names(path: str) -> tuple[int, list[str]]:
    """How many `..` start it, and the names after them."""
    names = _names(path)
    return (ups := names.count("..")), names[ups:]


def _names(path: str) -> list[str]:
    names: list[str] = []
    for name in path.split("/"):
        if name == ".." and names and names[-1] != "..":
            names.pop()
        elif name not in ("", ".") and not (name == ".." and path.startswith("/")):
            names.append(name)
    return names
