import base64

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals.content import diffs
from approvals.previews import structured_preview


def diff(before, after):
    change = {"path": "file", "before": before, "after": after}
    (found,) = diffs.compare(
        structured_preview(arguments={}, scope={}, prompt=None, reason=None, changes=[change]).changes
    )
    return found


def numbered(count):
    return [f"line {number}\n" for number in range(count)]


texts = st.lists(st.sampled_from(["a\n", "b\n", "c\n", "d\n", "e\n", "f\n", "a\r\n", "\n", "a"]), max_size=25).map(
    "".join
)


@pytest.mark.parametrize("cells", [0, 6, 10**6])
@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(texts, texts)
def test_the_blocks_hold_every_line_once_and_call_only_equal_lines_the_same(cells, before, after):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(diffs, "CELLS_AT_ONCE", cells)
        found = diff(before, after)
    old, new = found.change.before.unmasked, found.change.after.unmasked
    assert "".join(old[at] for block in found.blocks for at in block.old) == before
    assert "".join(new[at] for block in found.blocks for at in block.new) == after
    for block in found.blocks:
        assert not block.same or [old[at] for at in block.old] == [new[at] for at in block.new]


def test_files_too_large_to_match_at_once_still_get_an_exact_diff():
    before = numbered(40_000)
    after = [f"changed {at}\n" if at % 1000 == 5 else line for at, line in enumerate(before)]
    found = diff("".join(before), "".join(after))
    assert (found.removed, found.added, found.notes) == (40, 40, [])


def test_a_large_file_with_nothing_to_anchor_on_says_that_its_diff_is_coarse():
    found = diff("a\nb\n" * 20_000, "b\na\n" * 20_000)
    assert (found.removed, found.added) == (40_000, 40_000)
    assert "Too large" in found.notes[0]


@pytest.mark.parametrize(
    ("before", "after", "note"),
    [
        ("a\nb\n", "a\r\nb\r\n", "Line endings change from LF to CRLF."),
        ("a\r\nb\r\n", "a\r\nb\n", "Line endings change from CRLF to CRLF and LF."),
        ("a\n", "a", "The newline at the end of the file is removed."),
        ("a\n", "\ufeffa\n", "The encoding changes: a byte order mark is added."),
        ("a\n", {"base64": base64.b64encode("a\n".encode("utf-16")).decode()}, "UTF-8 text becomes binary"),
    ],
)
def test_a_change_that_is_hard_to_see_is_named(before, after, note):
    (found,) = diff(before, after).notes
    assert note in found


@pytest.mark.parametrize(
    ("before", "after", "kind"),
    [(None, "", "created"), ("", None, "deleted"), ("a", "a", "unchanged"), ("", "a", "modified")],
)
def test_an_empty_file_is_not_a_missing_one(before, after, kind):
    assert diff(before, after).kind == kind
