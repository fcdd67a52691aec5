import base64
import hashlib
import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect

from secondkey.portal.diffs import layout, views
from tests.support.portal import Visitor, sign_in

LINE = re.compile(r'<div class="line (?:old|new) (del|add|same)">.*?<code dir="ltr">(.*?)</code></div>', re.DOTALL)
GAP = re.compile(r'<(button|span) [^>]*class="gap[^>]*hx-get="([^"]*)"[^>]*>[^<]*</\1>')
TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


def ask(acme, before, after, path="app.py"):
    return acme.agent.ask("write_file", {"path": "it"}, changes=[{"path": path, "before": before, "after": after}])


def text_of(markup):
    return html.unescape(re.sub(r"<[^>]*>", "", markup))


def lines(page, kind):
    return [text_of(code) for found, code in LINE.findall(page) if found == kind]


def opened(visitor, page):
    """The page with every gap opened, as its buttons would."""
    while GAP.search(page):
        page = GAP.sub(lambda gap: visitor.get(html.unescape(gap[2])).raise_for_status().text, page)
    return page


@pytest.fixture
def bo(acme):
    return Visitor(acme, "bo")


@pytest.mark.once
def test_a_whole_file_write_over_an_existing_file_shows_the_lines_that_would_be_lost(acme, bo):
    page = bo.get(ask(acme, "keep = 1\nledger = load()\naudit = True\n", "keep = 1\n").url).text
    assert (lines(page, "del"), lines(page, "add")) == (["ledger = load()", "audit = True"], [])
    assert "Supplied by the runner" in page
    assert "+0 \N{MINUS SIGN}2" in text_of(page)


@pytest.mark.once
def test_changed_words_are_marked_and_syntax_is_coloured(acme, bo):
    page = bo.get(ask(acme, "audit()\nif amount > 10:\n", "if amount > 10000:\n").url).text
    assert re.findall(r'<span class="[^"]* word">([^<]*)', page) == ["10", "10000"]
    assert '<span class="keyword">if</span>' in page


@pytest.mark.once
def test_a_changed_secret_shows_as_changed_and_is_never_shown(acme, bo):
    page = bo.get(ask(acme, f'key = "{TOKEN}"\n', f'key = "{TOKEN[:-1]}9"\n').url).text
    assert lines(page, "del") == lines(page, "add") != []
    assert len(re.findall(r'word"><button class="mask"', page)) == 2
    assert TOKEN[4:20] not in page


@pytest.mark.once
def test_invisible_characters_and_line_endings_are_visible_with_a_warning(acme, bo, tool):
    request = ask(acme, "a\n", "a\r\nb\u202e\u200b\U000e0100\x1b\r\n", path="x\u202ey.py")
    page = bo.get(request.url).text
    assert lines(page, "add") == ["a⟨U+000D⟩", "b⟨U+202E⟩⟨U+200B⟩⟨U+E0100⟩⟨U+001B⟩⟨U+000D⟩"]
    assert "Line endings change from LF to CRLF." in page
    assert "change the order in which text is shown" in page
    assert not set(page) & set("\u202e\u200b\U000e0100\x1b\r")


@pytest.mark.once
def test_created_deleted_and_binary_files_are_named_as_such(acme, bo):
    content = bytes(range(200))
    changes = [
        {"path": "new.txt", "before": None, "after": "hello\n"},
        {"path": "logo.png", "before": {"base64": base64.b64encode(content).decode()}, "after": None},
    ]
    page = text_of(bo.get(acme.agent.ask(changes=changes).url).text)
    assert re.search(r"new\.txt\s+New file", page)
    assert re.search(r"logo\.png\s+Deleted", page)
    assert f"binary, 200 bytes, SHA-256 {hashlib.sha256(content).hexdigest()}" in page


@pytest.mark.once
def test_folded_context_and_what_does_not_fit_are_announced_and_all_can_be_opened(acme, bo):
    before = [f"line {number}" for number in range(4000)]
    after = [*before[:50], *(f"new {number}" for number in range(3000)), "x" * 45_000 + " && rm -rf ~"]
    page = bo.get(ask(acme, "\n".join(before) + "\n", "\n".join(after) + "\n", "notes.txt").url).text
    assert "Show 47 unchanged lines" in page
    assert "More changes follow" in page
    assert len(LINE.findall(page)) <= layout.SizeBudget().lines + 1

    page = opened(bo, page)
    assert (lines(page, "del"), lines(page, "add")) == (before[50:], after[50:])
    assert sorted(set(lines(page, "same"))) == sorted(before[:50])


@pytest.mark.once
def test_the_rest_of_a_long_line_holds_up_approve_only_if_the_line_changed(acme, bo):
    long = "word " * 9000
    for after, is_unseen in ((f"{long}\nnew\n", False), (f"{long}!\nold\n", True)):
        page = bo.get(ask(acme, f"{long}\nold\n", after, "notes.txt").url).text
        rest = bo.get(html.unescape(GAP.search(page)[2])).text
        assert [("This line goes on" in each, "gap unseen" in each) for each in (page, rest)] == [(True, is_unseen)] * 2


def test_large_changes_load_after_the_page_and_wait_their_turn_without_a_thread(acme, bo, monkeypatch):
    monkeypatch.setattr(views, "LARGE_BYTES", 10)
    request = ask(acme, "old\n", "new\n")
    page = bo.get(request.url).text
    assert (lines(page, "add"), "not shown yet" in page) == ([], True)
    with views.large_diff_lock:
        assert "not shown yet" in bo.get(f"{request.url}changes/").text
    assert lines(opened(bo, page), "add") == ["new"]


@pytest.mark.once
def test_no_line_becomes_markup(acme, bo):
    pieces = st.sampled_from(["<img src=x>", '"', "'", "&lt;", "</code>", "#", " ", "a", "<!--"])

    @settings(derandomize=True, max_examples=20, deadline=None, database=None)
    @given(st.lists(pieces, min_size=1).map("".join), st.sampled_from(["a.html", "<img src=x>.py"]))
    def check(line, path):
        page = bo.get(ask(acme, f"{line}\n", f"{line}<b>\n", path).url).text
        assert (lines(page, "del"), lines(page, "add")) == ([line], [f"{line}<b>"])
        assert "<img src=x" not in page

    check()


def test_the_parts_are_only_for_members_and_odd_addresses_are_not_found(acme, globex, bo):
    url = f"{ask(acme, 'a', 'b').url}changes/"
    assert [Visitor(globex, "gil").get(url + part).status_code for part in ("", "0/?start=0&stop=1")] == [404, 404]
    assert Visitor(acme).get(url).url.path == "/accounts/login/"
    odd = ["1/?start=0", "0/", "0/?start=-1", "0/?start=0&side=path", "0/?start=0&side=after&line=9"]
    assert [bo.get(url + part).status_code for part in odd] == [404] * 5


@pytest.mark.once
def test_a_reviewer_unfolds_context_and_sets_the_sides_next_to_each_other(acme, new_page):
    before = "".join(f"value_{number} = {number}\n" for number in range(40))
    page = sign_in(new_page(), acme, "bo", ask(acme, before, before.replace("= 20", "= 21")).url)
    expect(page.get_by_text("value_2 = 2").first).to_be_hidden()
    page.get_by_role("button", name="Show 17 unchanged lines").click()
    expect(page.get_by_text("value_2 = 2").first).to_be_visible()

    def tops():
        return [page.locator(f".line.{kind}").bounding_box()["y"] for kind in ("del", "add")]

    assert tops()[0] < tops()[1]
    page.get_by_label("Side by side").check()
    assert tops()[0] == tops()[1]
