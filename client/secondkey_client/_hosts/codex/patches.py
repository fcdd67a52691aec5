"""Reads the text of Codex's `apply_patch`, and predicts the files that it leaves.

Policy relies on the list of files, so a line that is not understood fails the whole patch. `make test-hosts` compares
the predictions with the real program.
"""

import os
import re
from collections.abc import Callable

from ..._execution.snapshots import ABSENT, Snapshot
from ..adapter import Files

# What Codex trims. Python's own `strip` would also take the separators U+001C to U+001F.
_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_HEADER = re.compile(r"\*\*\* (Add|Delete|Update) File: (.+)")
_PLAIN = {
    **dict.fromkeys([*range(0x2010, 0x2016), 0x2212], "-"),
    **dict.fromkeys(range(0x2018, 0x201C), "'"),
    **dict.fromkeys(range(0x201C, 0x2020), '"'),
    **dict.fromkeys([0xA0, *range(0x2002, 0x200B), 0x202F, 0x205F, 0x3000], " "),
}
# Codex looks for a hunk's lines in each of these forms in turn.
_COMPARISONS: list[Callable[[str], str]] = [
    str,
    lambda line: line.rstrip(_SPACE),
    lambda line: line.strip(_SPACE),
    lambda line: line.strip(_SPACE).translate(_PLAIN),
]


class Hunk:
    def __init__(self, anchor: str | None = None) -> None:
        #: The text after `@@`: a line that comes before the hunk's own.
        self.anchor = anchor
        #: Each with its mark: a space, `-` or `+`.
        self.lines: list[str] = []
        self.is_at_end = False


class FilePatch:
    def __init__(self, action: str, path: str) -> None:
        self.action, self.path = action, path
        self.move_to: str | None = None
        self.hunks: list[Hunk] = []
        #: The lines of an added file.
        self.added: list[str] = []


def parse(text: str) -> list[FilePatch]:
    """Raises ValueError, with a reason that quotes none of the text."""
    lines = re.split(r"\r?\n", text.strip(_SPACE))
    if lines[0].strip(_SPACE) != "*** Begin Patch" or lines[-1].strip(_SPACE) != "*** End Patch":
        raise ValueError("the patch lacks its first or last line")
    files: list[FilePatch] = []
    for number, line in enumerate(lines[1:-1], 2):
        # In an update, a leading space marks a context line. Elsewhere a header may be indented.
        is_updating = bool(files) and files[-1].action == "Update"
        if header := _HEADER.fullmatch(line.rstrip(_SPACE) if is_updating else line.strip(_SPACE)):
            files.append(FilePatch(header[1], header[2]))
        elif files and files[-1].action == "Add" and line.startswith("+"):
            files[-1].added.append(line[1:])
        elif not (is_updating and _add_to_update(files[-1], line)):
            raise ValueError(f"line {number} of the patch is not understood")
    if not files:
        raise ValueError("the patch names no file")
    return files


def _add_to_update(file: FilePatch, line: str) -> bool:
    """False if the line has no place there."""
    bare, hunks = line.rstrip(_SPACE), file.hunks
    if bare.startswith("*** Move to: ") and not hunks and not file.move_to:
        file.move_to = bare.removeprefix("*** Move to: ")
    elif bare == "@@" or bare.startswith("@@ "):
        hunks.append(Hunk(bare[3:] or None))
    elif hunks and hunks[-1].is_at_end:
        return not bare
    elif bare == "*** End of File" and hunks:
        hunks[-1].is_at_end = True
    elif line[:1] in ("", " ", "-", "+"):
        if not hunks:
            hunks.append(Hunk())
        hunks[-1].lines.append(line or " ")
    else:
        return False
    return True


def apply(patch: list[FilePatch], before: Files, locate: Callable[[str], str]) -> Files:
    """`before` is keyed by real paths, and `locate` makes a patch's path absolute."""
    files = dict(before)
    for each in patch:
        place = locate(each.path)
        path = os.path.realpath(place)
        if (each.action == "Delete" or each.move_to) and os.path.islink(place):
            raise ValueError("it is a link, which the patch removes")
        if each.action == "Add":
            files[path] = Snapshot.of_bytes("".join(f"{line}\n" for line in each.added).encode())
        elif each.action == "Delete":
            files[path] = ABSENT
        else:
            files[os.path.realpath(locate(each.move_to or each.path))] = _updated(files[path].text(), each.hunks)
            if each.move_to:
                files[path] = ABSENT
    return files


def _updated(text: str, hunks: list[Hunk]) -> Snapshot:
    """Kept lines keep their line ends. New ones, and a last one that had none, end as the file's first line does."""
    original = re.findall(r"[^\n]*\n|[^\n]+", text)
    lines = [re.sub(r"\r?\n\Z", "", line) for line in original]
    ending = "\r\n" if original and original[0].endswith("\r\n") else "\n"
    result: list[str] = []
    appended: list[str] = []
    copied = position = 0
    for hunk in hunks:
        if hunk.anchor:
            position = _find(lines, [hunk.anchor], position, at_end=False) + 1
        # A hunk of nothing but new lines goes to the end of the file, wherever its anchor is.
        if all(line[0] == "+" for line in hunk.lines):
            appended += [line[1:] + ending for line in hunk.lines]
            continue
        position, marked = _place(lines, hunk, position)
        result += original[copied:position]
        after_context = position
        for line in marked:
            if line[0] == " ":
                result.append(original[position])
                after_context = position + 1
            elif line[0] == "+":
                (appended if after_context == len(lines) else result).append(line[1:] + ending)
            position += line[0] != "+"
        copied = position
    result += original[copied:] + appended
    return Snapshot.of_bytes("".join(line if line.endswith("\n") else line + ending for line in result).encode())


def _place(lines: list[str], hunk: Hunk, start: int) -> tuple[int, list[str]]:
    """Where the hunk starts, and its lines. A last empty one is dropped if it stands for the final line end."""
    old = [line[1:] for line in hunk.lines if line[0] != "+"]
    try:
        return _find(lines, old, start, at_end=hunk.is_at_end), hunk.lines
    except ValueError:
        if hunk.lines[-1] != " ":
            raise
        return _find(lines, old[:-1], start, at_end=hunk.is_at_end), hunk.lines[:-1]


def _find(lines: list[str], wanted: list[str], start: int, *, at_end: bool) -> int:
    last = len(lines) - len(wanted)
    for form in _COMPARISONS:
        seen, pattern = list(map(form, lines)), list(map(form, wanted))
        for position in range(max(start, last) if at_end and wanted else start, last + 1):
            if seen[position : position + len(pattern)] == pattern:
                return position
    raise ValueError("the lines to replace are not in it")
