"""Guesses, declared paths and line endings, as people meet them on pages and in the API."""

import hashlib
import json
from dataclasses import replace

import pytest

from approvals.content import calls
from approvals.models import ApprovalRequest, ContentBlob
from core import strict_json
from tests.support.audit import body, verify
from tests.support.gate import rule
from tests.support.portal import Html, Visitor
from workspaces.file import exporting

once = pytest.mark.once

SWAP = {"from_token": "ETH", "to_token": "PEPE"}
PUBLIC = [{"name": "swap", "public": ["from_token", "to_token"]}]
NUMBER = "4000056655665556"


def approve_from_the_inbox(visitor, asked):
    return Html(visitor.post("/decide/", decision="approve", pick=f"{asked.id}:{asked.digest}")).text


def everything_shown(acme, visitor, asked):
    pages = [visitor.get(path) for path in (asked.url, f"{asked.url}edit/", "/", "/history/", f"/runs/{asked.run}/")]
    return [*(each.text for each in pages), str(acme.vi.read(asked)), str(acme.vi.get("/approvals"))]


@once
def test_a_guess_or_a_doubt_that_it_ran_bars_bulk_approval(acme, clock):
    bo, guess, rewound = Visitor(acme, "bo"), acme.agent.ask("swap", SWAP), acme.agent.ask()
    ApprovalRequest.objects.filter(pk=rewound.id).update(rewound_at=clock.now())
    assert "masked only because of its name" in Html(bo.get(guess.url)).text
    for asked in (guess, rewound):
        assert "Open it to approve" in approve_from_the_inbox(bo, asked)
        assert acme.bo.approve(asked).status == "approved"
    assert "approval is recorded" in approve_from_the_inbox(bo, acme.agent.ask("login", {"password": "hunter2"}))


@pytest.mark.once
def test_a_public_path_shows_in_later_calls_and_neither_voids_nor_exposes_an_earlier_one(acme, tool):
    acme.apply(rules=[rule(tools=["swap"], editable=True)])
    bo, earlier = Visitor(acme, "bo"), acme.agent.ask("swap", SWAP)
    acme.apply(tools=PUBLIC)
    assert not any("PEPE" in text for text in everything_shown(acme, bo, earlier))
    assert acme.agent.execute(acme.bo.approve(earlier), tool).status == "succeeded"

    later = acme.agent.ask("swap", SWAP | {"amount": 1})
    assert all("PEPE" in text for text in everything_shown(acme, bo, later))
    assert "approval is recorded" in approve_from_the_inbox(bo, later)
    assert "public: [from_token, to_token]" in exporting.export(acme.workspace)

    acme.apply(tools=[])
    assert not any("PEPE" in text for text in everything_shown(acme, bo, later))


@pytest.mark.parametrize("number", [NUMBER, int(NUMBER)])
def test_a_path_declared_secret_later_is_masked_everywhere_from_then_on(acme, tool, number):
    arguments = {"card": {"number": number}, "shop": "Corner"}
    change = {"path": "receipt.txt", "before": None, "after": f"paid by {NUMBER}\n"}
    bo, asked = Visitor(acme, "bo"), acme.agent.ask("charge", arguments, prompt=f"Use {NUMBER}", changes=[change])
    assert all(NUMBER in text for text in everything_shown(acme, bo, asked))
    assert asked.id in bo.get("/history/", params={"q": NUMBER}).text

    acme.apply(tools=[{"name": "charge", "secrets": ["card.number"]}])
    assert all(NUMBER not in text and "Corner" in text for text in everything_shown(acme, bo, asked))
    assert [asked.id in bo.get("/history/", params={"q": word}).text for word in (NUMBER, "Corner")] == [False, True]
    acme.agent.execute(acme.bo.approve(asked), tool)
    assert tool.calls == [arguments]


@pytest.mark.once
@pytest.mark.parametrize("later", [[], [{"name": "ch*"}], [{"name": "ch*", "secrets": ["other"]}]])
def test_dropping_a_declaration_exposes_no_call_that_it_masked(acme, clock, later):
    arguments = {"card": {"number": NUMBER, "auth": "required"}, "shop": "Corner"}
    bo, before = Visitor(acme, "bo"), acme.agent.ask("charge", arguments, prompt=f"Use {NUMBER}")
    acme.apply(tools=[{"name": "ch*", "secrets": ["card"]}])
    during = acme.agent.ask("charge", arguments | {"amount": 1})
    acme.apply(tools=later)

    for asked in (before, during):
        assert all(NUMBER not in text and "Corner" in text for text in everything_shown(acme, bo, asked))
        assert NUMBER.encode() not in body(acme.au, f"evidence/{asked.id}")
        assert "required" not in Html(bo.get(asked.url)).text
    assert before.id not in bo.get("/history/", params={"q": NUMBER}).text
    clock.advance(1)
    assert NUMBER in bo.get(acme.agent.ask("charge", arguments | {"amount": 2}).url).text


@once
def test_an_edit_exposes_nothing_that_was_masked_at_submission(acme):
    acme.apply(tools=[{"name": "swap", "secrets": ["number"]}], rules=[rule(tools=["swap"], editable=True)])
    asked = acme.agent.ask("swap", SWAP | {"number": NUMBER})
    acme.apply(tools=PUBLIC)
    edited = acme.bo.edit(asked, SWAP | {"number": NUMBER, "amount": 1})
    assert edited.preview["arguments"]["amount"] == 1
    assert not any(NUMBER in text or "PEPE" in text for text in everything_shown(acme, Visitor(acme, "bo"), asked))


def test_evidence_withholds_only_the_versions_that_show_a_later_secret_and_still_verifies(acme, tmp_path):
    acme.apply(rules=[rule(tools=["charge"], editable=True)])
    asked = acme.agent.ask("charge", {"number": NUMBER, "shop": "Corner"})
    acme.bo.approve(acme.bo.edit(asked, {"shop": "Kiosk"}))
    before = json.loads(body(acme.au, f"evidence/{asked.id}"))["previews"]
    acme.apply(tools=[{"name": "charge", "secrets": ["number"]}])

    file = body(acme.au, f"evidence/{asked.id}")
    assert NUMBER.encode() not in file
    assert json.loads(file)["previews"] == [before[0] | {"content": None, "erased": True}, before[1]]
    verified = verify(tmp_path, file=file, key=body(acme.au, "key")).stdout
    assert all(words in verified for words in ("Preview 1: withheld", "Kiosk", "vote.cast by bo@example.com"))
    page = Html(Visitor(acme, "au").get(f"/requests/{asked.id}/evidence/")).text
    assert (NUMBER in page, "Corner" in page, page.count("The sealed preview is withheld")) == (False, True, 1)


@once
def test_a_waiting_request_from_the_last_release_shows_and_gains_its_guess_warning(acme, monkeypatch):
    masks = {"from_token": "⟦masked token, 3 characters⟧", "to_token": "⟦masked token, 4 characters⟧"}
    shown = {"arguments": masks, "scope": {}, "prompt": None, "reason": None, "changes": [], "warnings": []}
    stored, freeze = {"salt": "00" * 16, "preview": shown}, calls.freeze
    old = {
        "preview": ContentBlob.of(stored, acme.workspace.id),
        "preview_hash": hashlib.sha256(strict_json.dumps(stored)).hexdigest(),
    }
    monkeypatch.setattr(calls, "freeze", lambda *arguments: replace(freeze(*arguments), **old))
    bo, asked = Visitor(acme, "bo"), acme.agent.ask("swap", SWAP)

    assert acme.vi.read(asked).preview == shown | {"warnings": ["masked_guess"]}
    assert "Open it to approve" in approve_from_the_inbox(bo, asked)
    assert acme.bo.approve(asked).status == "approved"
    assert json.loads(json.loads(body(acme.au, f"evidence/{asked.id}"))["previews"][0]["content"]) == stored


@once
def test_a_lookalike_letter_is_named_on_the_page(acme):
    page = Html(Visitor(acme, "bo").get(acme.agent.ask("fetch", {"url": "https://ex\u0430mple.com"}).url))
    assert "mixes letters of different alphabets" in page.text
    assert "CYRILLIC SMALL LETTER A" in page.values("title")


@once
def test_an_ordinary_crlf_file_gets_one_note_in_a_diff_and_in_an_argument(acme):
    bo, text = Visitor(acme, "bo"), "\ufeffone\r\ntwo\r\nthree\r\n"
    changed = acme.agent.ask("write", {}, changes=[{"path": "a", "before": text, "after": text.replace("two", "2")}])
    for asked in (changed, acme.agent.ask("write", {"content": text})):
        page = Html(bo.get(asked.url)).text
        assert (page.count("CRLF"), "U+000D" in page, "Look closely" in page) == (1, False, False)
        assert acme.bo.read(asked).preview["warnings"] == []


@once
def test_a_carriage_return_that_could_mislead_is_still_escaped(acme):
    for text in ("a\r\nb\nc\r\n", "a\rb\r\nc\r\n", "echo \\\r\nreboot\r\n", "Hello\r\nBcc: eve@example.com"):
        preview = acme.bo.read(acme.agent.ask("write", {"content": text})).preview
        assert ("⟨U+000D⟩" in preview["arguments"]["content"], preview["warnings"]) == (True, ["invisible_characters"])
