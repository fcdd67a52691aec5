"""Which rows of a diff go on the page. The rest become gaps, each a button that loads the rows it hides."""

from collections.abc import Iterator
from dataclasses import dataclass

from approvals.content.diffs import Block, FileDiff
from approvals.previews import Lines, Plain

CONTEXT = 3
# Folding fewer lines than this would save no room.
_FEWEST_FOLDED = 4
LINE_CHARACTERS = 20_000
# A mask, an escape or a marked word takes about this many characters of HTML, so a line shows only so many at a time.
_MARK_CHARACTERS = 80
LINE_MARKS = 500


@dataclass(frozen=True)
class Gap:
    """Rows `start` to `stop` of a file's diff. A row is one unchanged line, or an old and a new one side by side."""

    start: int
    stop: int
    unchanged: bool

    def __len__(self) -> int:
        return self.stop - self.start


@dataclass
class SizeBudget:
    """How much more one HTTP response may show. Limiting its size also limits the time to render it."""

    lines: int = 1500
    characters: int = 250_000

    def fit(self, block: Block, diff: FileDiff) -> int:
        """Take room for the block's first rows, and return how many."""
        for row in range(len(block)):
            if self.lines <= 0 or self.characters <= 0:
                return row
            for side, numbers in ((diff.change.before, block.old), (diff.change.after, block.new)):
                if isinstance(side, Lines) and row < len(numbers):
                    marks = sum(not isinstance(span, Plain) for span in side[numbers[row]].spans)
                    self.lines -= 1
                    self.characters -= min(len(side.unmasked[numbers[row]]), LINE_CHARACTERS)
                    self.characters -= min(marks, LINE_MARKS) * _MARK_CHARACTERS
        return len(block)


def lay_out(diff: FileDiff, room: SizeBudget, within: Gap | None = None) -> Iterator[Block | Gap]:
    """The whole diff, or the inside of one gap."""
    within = within or Gap(0, sum(map(len, diff.blocks)), unchanged=False)
    for start, block, folded in _parts(diff):
        low, high = max(start, within.start), min(start + len(block), within.stop)
        if low >= high:
            continue
        if folded and not within.unchanged:
            yield Gap(low, high, unchanged=True)
            continue
        block = _rows(block, low - start, high - start)
        if shown := room.fit(block, diff):
            yield _rows(block, 0, shown)
        if shown < len(block):
            yield Gap(low + shown, within.stop, within.unchanged)
            return


def _parts(diff: FileDiff) -> Iterator[tuple[int, Block, bool]]:
    """Each stretch with its first row, and whether it is folded."""
    start, last = 0, len(diff.blocks) - 1
    for index, block in enumerate(diff.blocks):
        head, tail = CONTEXT if index else 0, len(block) - (CONTEXT if index < last else 0)
        if block.same and tail - head >= _FEWEST_FOLDED:
            yield start, _rows(block, 0, head), False
            yield start + head, _rows(block, head, tail), True
            yield start + tail, _rows(block, tail, len(block)), False
        else:
            yield start, block, False
        start += len(block)


def _rows(block: Block, start: int, stop: int) -> Block:
    return Block(block.same, block.old[start:stop], block.new[start:stop])
