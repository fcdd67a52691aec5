"""The pattern "files under this folder", for arguments whose format is `path`.

A path must lie in the folder as it is written, and also where it really leads if the runner says so in `scope.path`.
The two folders differ if the reviewed path went through a link, as `/tmp` does on macOS.
"""

import posixpath
import re
from typing import Any

from approvals.content.calls import Call
from approvals.rules.reach.candidate import HARMLESS, Candidate, without
from workspaces.policy import paths
from workspaces.policy.errors import CannotEvaluate

KIND = "folder"

#: What file tools call the text that they write, and the part of a file that they act on.
CONTENT = (
    *("content", "contents", "text", "file_text", "edits", "replace_all", "expected_replacements", "instruction"),
    *("old_string", "new_string", "old_text", "new_text", "old_str", "new_str"),
    *("allow_multiple", "start_line", "end_line"),
    *("new_source", "cell_id", "cell_type", "edit_mode", "offset", "limit", "head", "tail"),
)
_HOME = re.compile(r"/root|/(?:home|Users)/[^/]+")
_TOP_LEVEL = re.compile(r"/(?!tmp$)[^/]+|\.")

Names = list[str]


def fixed(candidate: Candidate, pattern: dict[str, Any]) -> Any:
    """What must be the same in every covered call, the folder included. None if its paths are not in one folder."""
    call, arguments = candidate.call, candidate.arguments_of_format("path")
    written = _folder_of(_written(call, arguments), pattern["depth"])
    real = _folder_of(_real(call), pattern["real_depth"]) if "path" in call.scope else []
    if not written or real is None or "unresolved" in call.scope:
        return None
    others = without(candidate.arguments_except([*HARMLESS, *CONTENT]), arguments)
    return [arguments, written, real, others, without(call.identifying_scope, ["path"])]


def propose(candidate: Candidate) -> list[dict[str, Any]]:
    """The folder that holds the call's files, and then the project around it."""
    call, arguments = candidate.call, candidate.arguments_of_format("path")
    if not (written := _written(call, arguments)):
        return []
    nearest = list(posixpath.commonprefix([names[:-1] for names in written]))
    project = _names(call.scope.get("project") or call.scope.get("root") or "")
    is_deep_in_project = 0 < len(project) < len(nearest) and nearest[: len(project)] == project
    places = [sorted(call.arguments).index(name) for name in arguments]
    patterns = []
    for folder in [nearest, project] if is_deep_in_project else [nearest]:
        real = _real_folder(folder, written, call)
        if real and not _is_too_broad(folder, project) and not _is_too_broad(real, project):
            patterns.append({"kind": KIND, "arguments": places, "depth": len(folder), "real_depth": len(real)})
    return [pattern for pattern in patterns if fixed(candidate, pattern)]


def folders(pattern: dict[str, Any], call: Call) -> list[str]:
    """The folder, read from the reviewed call, and then where it really is, if that differs."""
    arguments = [sorted(call.arguments)[place] for place in pattern["arguments"]]
    written = _folder_of(_written(call, arguments), pattern["depth"])
    real = _folder_of(_real(call), pattern["real_depth"])
    return list(dict.fromkeys(_text(each) for each in (written, real) if each))


def _real_folder(folder: Names, written: list[Names], call: Call) -> Names | None:
    """Where the folder really is. Below it, the real path must read as a written one does, or it is somewhere else."""
    for real in _real(call):
        tails = (names[len(folder) :] for names in written)
        return next((real[: -len(tail)] for tail in tails if real[-len(tail) :] == tail), None)
    return folder


def _is_too_broad(folder: Names, project: Names) -> bool:
    if folder == [""] or _HOME.fullmatch(_text(folder)):
        return True
    is_above_project = folder == project[: len(folder)]
    return folder != project and (is_above_project or bool(_TOP_LEVEL.fullmatch(_text(folder))))


def _written(call: Call, arguments: list[str]) -> list[Names]:
    """Each path of the arguments. Empty if any of them is not a plain path."""
    values = [call.arguments[name] for name in arguments]
    texts = [text for value in values for text in (value if isinstance(value, list) else [value])]
    base = call.scope.get("cwd") or call.scope.get("root") or ""
    found = [_names(text, base) if isinstance(text, str) else [] for text in texts]
    return found if all(found) else []


def _real(call: Call) -> list[Names]:
    return [_names(call.scope["path"])] if "path" in call.scope else []


def _names(path: str, base: str = "") -> Names:
    """The names along a path, after `.` and `..`. An absolute one starts with an empty name."""
    # Tools differ on these: some trim a path, take a backslash for a separator, or expand variables and globs.
    if path != path.strip() or re.search(r"[\\\0*?{]|\$[A-Z_]", path):
        return []
    try:
        names = paths.normalize(posixpath.join(base, paths.normalize(path))).split("/")
    except CannotEvaluate:
        return []
    return [] if ".." in names else names


def _folder_of(found: list[Names], depth: int) -> Names | None:
    """The folder at this depth, if every path lies below the same one."""
    folder = found[0][:depth] if found else None
    return folder if all(names[:depth] == folder and len(names) > depth and names[-1] for names in found) else None


def _text(names: Names) -> str:
    return "/".join(names) or ("/" if names else ".")
