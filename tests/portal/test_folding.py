"""Calls that are too large for a page."""

import html
import json
import re
from functools import reduce

import pytest
from playwright.sync_api import expect

from approvals.models import StandingApproval
from core import limits
from secondkey.portal import folding
from tests.portal import scene
from tests.support.portal import Html, Visitor

pytestmark = pytest.mark.once

RULES = [{"name": "all", "tools": ["*"], "level": "review", "editable": True, "standing": True}]
INVISIBLE = "\u200b"
ROWS = [{"id": number, "name": f"row {number}"} for number in range(3000)]
GAP = re.compile(
    r'(<(?:li|div) class="folded">)?<button [^>]*class="gap[^>]*hx-get="([^"]*)"[^>]*>[^<]*</button>(?(1)</\w+>)'
)


@pytest.fixture
def acme_keys():
    return {"rules": RULES}


def unfolded(visitor, text):
    """With every gap opened, as the browser would."""

    def load(gap):
        answer = visitor.get(html.unescape(gap[2])).raise_for_status()
        assert len(answer.text) < 400_000
        return unfolded(visitor, answer.text)

    return GAP.sub(load, text)


def read(page):
    section = re.search(r'<section id="arguments".*?</section>', page, re.DOTALL)[0]
    return html.unescape(re.sub(r'<p class="size">.*?</p>|<[^>]*>', "", section))


def test_opening_every_gap_gives_just_what_an_unfolded_page_shows(acme, monkeypatch):
    text = f"a\r\n<b> {scene.TOKEN} p\u0430y{INVISIBLE}{'x' * 700} && {'é' * 90}\r\n" * 12
    deep = reduce(lambda inner, _: {"in": [inner, "after"]}, range(20), text)
    arguments = {"rows": ROWS[:60], text: deep, "command": text, "word": "p\u0430y" * 3000, "last": {}}
    asked, bo = acme.agent.ask(arguments=arguments), Visitor(acme, "bo")
    with monkeypatch.context() as patch:
        patch.setattr(folding, "LEAST_ROOM", folding.ROOM)
        whole = bo.get(asked.url).text
    monkeypatch.setattr(folding, "ROOM", 9000)
    folded = bo.get(asked.url).text
    assert (GAP.search(whole), len(GAP.findall(folded)) > 1) == (None, True)
    opened = unfolded(bo, folded)
    assert read(opened) == read(whole)
    assert scene.TOKEN not in opened
    assert opened.count('form="reveal"') == whole.count('form="reveal"') > 12


@pytest.mark.parametrize(
    "call",
    [
        {"arguments": {"rows": ROWS * 3, "ids": [*range(9000)], "text": "<" * 200_000, "k" * 100_000: [0] * 5000}},
        {"arguments": {"deep": reduce(lambda inner, _: [inner], range(60), [0] * 20_000), "s": INVISIBLE * 30_000}},
        {"changes": [{"path": f"{n}{INVISIBLE * 1000}", "after": f"{INVISIBLE * 2000}\n"} for n in range(20)]},
    ],
)
def test_no_page_of_a_huge_call_is_huge_and_none_hides_its_last_argument_or_a_warning(acme, call):
    arguments = call.get("arguments", {}) | {"target": "production", "more": [*["x" * 1000] * 300, "\u202e"]}
    asked, bo = acme.agent.ask(**call | {"arguments": arguments}), Visitor(acme, "bo")
    for page in (asked.url, f"{asked.url}standing/?digest={asked.digest}"):
        text = bo.get(page).text
        assert len(text) < 700_000
        assert all(each in text for each in ("production", "gap unseen", "change the order in which text is shown"))
        assert "U+202E" not in text
    assert len(Visitor(acme, "au").get(f"{asked.url}evidence/").text) < 400_000
    assert len(bo.get(f"{asked.url}edit/").text) < 2_000_000
    assert len(bo.get("/").text + bo.get(f"/runs/{asked.run}/").text) < 50_000
    bo.post("/decide/", decision="approve", pick=f"{asked.id}:{asked.digest}")
    assert acme.agent.read(asked).status == "pending"


def test_a_gap_never_loads_part_of_another_version_and_an_edit_is_shown_where_it_differs(acme):
    asked, bo = acme.agent.ask(arguments={"rows": ROWS, "text": "word " * 9000 + "old"}), Visitor(acme, "bo")
    address = html.unescape(GAP.search(bo.get(asked.url).text)[2])
    for wrong in ("place=arguments.9", "place=changes", "place=arguments.0.0.key", "place=prompt", "start=-1"):
        assert bo.get(f"{address}&{wrong}").status_code == 404, wrong
    acme.cy.edit(asked, {"rows": ROWS, "text": "word " * 9000 + "new"})
    assert Html(bo.get(address)).text == "This call was edited. Reload the page to read it."
    assert re.search(r'earlier characters⟧.{,300}word old".{,300}word new"', Html(bo.get(asked.url)).text, re.DOTALL)
    acme.cy.edit(acme.cy.read(asked), {"rows": ROWS[::-1]})
    page = bo.get(asked.url).text
    assert ("More was changed" in page, len(page) < 700_000) == (True, True)


def test_an_edit_cannot_approve_what_the_request_s_page_folds_away(acme):
    def steps_for(**call):
        asked = acme.agent.ask(**{"arguments": {"amount": 1}} | call)
        typed = json.dumps(call.get("arguments", {}) | {"amount": 2})
        page = Html(bo.post(f"{asked.url}edit/", digest=asked.digest, arguments=typed, step="compare"))
        return {each["value"] for _, each in page.tags if each.get("name") == "step"}

    bo = Visitor(acme, "bo")
    assert steps_for(prompt="word " * 9000) == {"approve", "save", "change"}
    assert steps_for(scope={"note": "word " * 9000}) == {"save", "change"}
    assert steps_for(arguments={"amount": 1, "rows": ROWS[:1500]}) == {"save", "change"}


def test_a_long_prompt_is_cut_without_halving_a_secret_and_the_page_says_so(acme):
    start = "word " * (limits.WORDS_SHOWN_CHARS // 5 - 4)
    asked = acme.agent.ask(prompt=f"{start}{scene.TOKEN} {'tail ' * 400_000}", reason="Short.")
    shown = acme.bo.read(asked).preview["prompt"]
    assert re.fullmatch(r"⟦masked [^⟧]*⟧…⟦cut at 1,000,000 characters⟧", shown.removeprefix(start))
    page = Visitor(acme, "bo").get(asked.url).text
    assert ("This was cut." in page, len(page) < 100_000, "gap unseen" in page) == (True, True, False)


def test_arguments_past_those_that_can_be_unpinned_stay_pinned(acme):
    asked, bo = acme.agent.ask(arguments={f"key{n}": n for n in range(1500)}), Visitor(acme, "bo")
    page = Html(bo.get(f"{asked.url}standing/?digest={asked.digest}"))
    pinned = [each["value"] for _, each in page.tags if each.get("name") == "pinned"]
    bo.post(f"{asked.url}standing/", digest=asked.digest, seconds=3600, runs="all", pinned=pinned[1:])
    assert (len(pinned), StandingApproval.objects.get().free) == (100, [0])
    assert len(bo.get("/standing/").text) < 50_000


def test_approve_waits_until_the_folded_arguments_are_opened(acme, visit):
    acme.apply(rules=RULES)
    asked = acme.agent.ask(arguments={"rows": ROWS[:1500], "text": "word " * 50_000 + "the end"})
    page = visit("bo", asked.url, viewport={"width": 360, "height": 740})
    page.get_by_role("link", name="Skip to the decision").click()
    expect(page.locator("#deny")).to_be_in_viewport()
    expect(page.locator("#approve")).to_have_attribute("aria-disabled", "true")
    expect(page.locator("#arguments .size").first).to_have_text("1,500 items")
    page.get_by_role("button", name="Go there").click()
    expect(page.locator(".gap").first).to_be_in_viewport()
    while count := page.locator(".gap").count():
        gap = page.locator(".gap").first.element_handle()
        gap.click()
        gap.wait_for_element_state("hidden")
    assert (count, page.locator("#arguments .items > li").count()) == (0, 1500)
    assert page.locator("#arguments .value.block").text_content() == "word " * 50_000 + "the end"
    expect(page.locator("#approve")).not_to_have_attribute("aria-disabled", "true")
    expect(page.locator(".unread")).to_be_hidden()
