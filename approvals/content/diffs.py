"""Which lines of a change differ, found in bounded time and memory whatever the runner sends."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from rapidfuzz.distance import Indel

from approvals.previews import Binary, Change, Lines

# Matching takes one bit of memory per pair of lines. The limits for one match (about 30 MB), and for a whole call.
CELLS_AT_ONCE = 250_000_000
_CELLS_IN_ALL = 2_000_000_000


@dataclass(frozen=True, slots=True)
class Block:
    """Lines that are the same on both sides, or old lines that new ones replace."""

    same: bool
    old: range
    new: range

    def __len__(self) -> int:
        return max(len(self.old), len(self.new))


@dataclass(frozen=True)
class FileDiff:
    change: Change
    blocks: list[Block]
    # Some stretch was too large to match line by line, so all of it shows as replaced.
    coarse: bool

    @cached_property
    def added(self) -> int:
        return sum(len(block.new) for block in self.blocks if not block.same)

    @cached_property
    def removed(self) -> int:
        return sum(len(block.old) for block in self.blocks if not block.same)

    @property
    def kind(self) -> str:
        before, after = self.change.before, self.change.after
        if before is None or after is None:
            return "absent" if before is after else "created" if before is None else "deleted"
        is_text = isinstance(before, Lines) and isinstance(after, Lines)
        return "unchanged" if is_text and not self.added and not self.removed else "modified"

    @cached_property
    def notes(self) -> list[str]:
        """What changes that the lines do not show well."""
        before, after = self.change.before, self.change.after
        notes = ["Too large to match line by line, so some unchanged lines show as replaced."] if self.coarse else []
        if isinstance(before, Lines) and isinstance(after, Binary):
            notes.append("The encoding changes: UTF-8 text becomes binary data, or text in another encoding.")
        if isinstance(before, Binary) and isinstance(after, Lines):
            notes.append("The encoding changes: binary data, or text in another encoding, becomes UTF-8 text.")
        if any(isinstance(side, Lines) and side.crlf for side in (before, after)):
            notes.append("Lines end in CRLF.")
        old, new = _lines(before), _lines(after)
        if old and new:
            if (was := _endings(old)) != (now := _endings(new)) and was and now:
                notes.append(f"Line endings change from {was} to {now}.")
            if old[0].startswith("\ufeff") != (has := new[0].startswith("\ufeff")):
                notes.append(f"The encoding changes: a byte order mark is {'added' if has else 'removed'}.")
            if old[-1].endswith("\n") != (has := new[-1].endswith("\n")):
                notes.append(f"The newline at the end of the file is {'added' if has else 'removed'}.")
        return notes


def compare(changes: Sequence[Change]) -> list[FileDiff]:
    matcher = _Matcher()
    return [matcher.diff(change) for change in changes]


class _Matcher:
    def __init__(self) -> None:
        self._cells = _CELLS_IN_ALL
        self._coarse = False

    def diff(self, change: Change) -> FileDiff:
        # Number the lines: rapidfuzz would compare strings by hash, and two different lines could collide.
        numbers: dict[str, int] = {}
        old, new = ([numbers.setdefault(line, len(numbers)) for line in _lines(side)] for side in _sides(change))
        self._coarse = False
        blocks = _blocks(self._common(old, new, 0, 0, may_anchor=True), len(old), len(new))
        return FileDiff(change, blocks, self._coarse)

    def _common(self, old: list[int], new: list[int], i: int, j: int, *, may_anchor: bool) -> Iterator[Block]:
        """The runs that both sides share, in order. The lists start at lines `i` and `j` of their files."""
        head = _shared(old, new)
        tail = _shared(old[head:][::-1], new[head:][::-1])
        yield _same(i, j, head)
        old, new, i, j = old[head : len(old) - tail], new[head : len(new) - tail], i + head, j + head
        cells = len(old) * len(new)
        if 0 < cells <= min(CELLS_AT_ONCE, self._cells):
            self._cells -= cells
            for run in Indel.opcodes(old, new).as_matching_blocks():
                yield _same(i + run.a, j + run.b, run.size)
        elif cells and may_anchor:
            a = b = 0
            for to_a, to_b in [*_anchors(old, new), (len(old), len(new))]:
                if to_a > a and to_b > b:
                    yield from self._common(old[a:to_a], new[b:to_b], i + a, j + b, may_anchor=False)
                yield _same(i + to_a, j + to_b, int(to_a < len(old)))
                a, b = to_a + 1, to_b + 1
        elif cells and not set(old).isdisjoint(new):
            self._coarse = True
        yield _same(i + len(old), j + len(new), tail)


def _anchors(old: list[int], new: list[int]) -> list[tuple[int, int]]:
    """The longest chain of lines that each side has exactly once, in the same order."""
    in_old, in_new = Counter(old), Counter(new)
    place = {line: at for at, line in enumerate(new) if in_new[line] == 1 and in_old[line] == 1}
    pairs = [(at, place[line]) for at, line in enumerate(old) if line in place]
    ends: list[int] = []
    lengths = []
    for _, b in pairs:
        length = bisect_left(ends, b)
        ends[length : length + 1] = [b]
        lengths.append(length)
    chain, wanted = [], len(ends) - 1
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == wanted:
            chain.append(pair)
            wanted -= 1
    return chain[::-1]


def _blocks(common: Iterator[Block], old_size: int, new_size: int) -> list[Block]:
    """Every line of both sides, given the runs that they share."""
    blocks: list[Block] = []
    i = j = 0
    for run in filter(None, common):
        if (run.old.start, run.new.start) != (i, j):
            blocks.append(Block(False, range(i, run.old.start), range(j, run.new.start)))
        elif blocks:
            earlier = blocks.pop()
            run = _same(earlier.old.start, earlier.new.start, len(earlier) + len(run))
        blocks.append(run)
        i, j = run.old.stop, run.new.stop
    return [*blocks, *filter(None, [Block(False, range(i, old_size), range(j, new_size))])]


def _same(i: int, j: int, size: int) -> Block:
    return Block(True, range(i, i + size), range(j, j + size))


def _shared(old: list[int], new: list[int]) -> int:
    return next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))


def _sides(change: Change) -> tuple[Lines | Binary | None, ...]:
    return change.before, change.after


def _lines(side: Lines | Binary | None) -> list[str]:
    return side.unmasked if isinstance(side, Lines) else []


def _endings(lines: list[str]) -> str:
    text = "".join(lines)
    crlf = text.count("\r\n")
    counts = {"CRLF": crlf, "LF": text.count("\n") - crlf, "CR": text.count("\r") - crlf}
    return " and ".join(name for name, count in counts.items() if count)
