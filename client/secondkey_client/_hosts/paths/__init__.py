"""Reports where a call's words really lead, as the server can neither follow links nor expand globs.

The server parses the command and judges the paths as they are written. This report only adds to them, so it errs
towards too many: any word may be a path. Nothing is run, and no file is opened.
"""

import os
import re
from collections.abc import Iterator

from .command import paths_in
from .disk import Disk
from .words import Unresolved

_MAX_BYTES = 32 * 1024
_UNLISTABLE = re.compile("[\n\ud800-\udfff]")


def of_command(command: str, cwd: str, project: str) -> dict[str, str]:
    """The `leads_to` and `unresolved` of a shell command's scope. An empty `leads_to` tells policy that we looked."""
    return {"leads_to": "", **_report(paths_in(command, cwd, Disk(project)))}


def of_file(path: str, project: str, pattern: str | None = None) -> dict[str, str]:
    """A file tool's `path`, with `..` and links resolved, so that a rule can rely on a prefix.

    If it goes through a link, `leads_to` is there too: `.env` may be one, to a file of any name. `pattern` is a glob
    that is searched for below the path.
    """
    named = os.path.join(path, pattern) if pattern and pattern.isprintable() else path
    report = _report(Disk(project).leads_to(named))
    return {"path": os.path.realpath(path)} | ({} if report == {"leads_to": os.path.realpath(named)} else report)


def of_files(paths: list[str], project: str) -> dict[str, str]:
    """The `leads_to` of a patch, which lists every file that it adds, changes, moves or deletes."""
    disk = Disk(project)
    return _report(each for path in paths for each in (*disk.links_in(path), os.path.realpath(path)))


def _report(paths: Iterator[str]) -> dict[str, str]:
    found: dict[str, None] = {}
    report, size = {}, 0
    try:
        for path in paths:
            if _UNLISTABLE.search(path):
                raise Unresolved("a file's name holds a line break, or is not UTF-8")
            size += 0 if path in found else len(os.fsencode(path)) + 1
            if size > _MAX_BYTES:
                raise Unresolved("it names too many files")
            found[path] = None
    except Unresolved as error:
        report["unresolved"] = str(error)
    return report | ({"leads_to": "\n".join(found)} if found else {})
