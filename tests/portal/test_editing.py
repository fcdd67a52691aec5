from unittest.mock import Mock

import pytest

from approvals import previews
from approvals.actions.decide import decide
from core.errors import Unavailable
from tests.portal.scene import RULES
from tests.support.portal import Html, Visitor

ARGUMENTS = {"amount": 10, "password": "hunter2", "id": 2**53 + 1}
FORM = previews.editable_json(ARGUMENTS)


@pytest.fixture
def asked(acme):
    schema = {"type": "object", "properties": {"amount": {"type": "integer", "minimum": 1}}}
    forbidden = {"name": "huge", "when": "args.amount > 50000", "level": "deny"}
    acme.apply(rules=[*RULES, forbidden], tools=[{"name": "refund", "schema": schema}])
    return acme.agent.ask(arguments=ARGUMENTS)


def edit(visitor, asked, text, step):
    return visitor.post(f"{asked.url}edit/", digest=asked.digest, arguments=text, step=step)


def test_an_edit_past_a_two_person_threshold_needs_two_people(acme, asked, tool):
    bo, text = Visitor(acme, "bo"), FORM.replace(": 10,", ": 10000,")
    compared = edit(bo, asked, text, "compare")
    assert "also 2 from team finance" in compared.text
    assert "hunter2" not in compared.text
    assert acme.agent.read(asked).edited is False
    assert "It still needs other votes" in edit(bo, asked, text, "approve").text
    assert acme.agent.claim(asked).http == 409
    acme.agent.execute(acme.cy.approve(acme.cy.read(asked)), tool)
    assert tool.calls == [ARGUMENTS | {"amount": 10000}]


@pytest.mark.once
def test_an_edit_clears_the_votes_so_far(acme, asked):
    large = acme.cy.approve(acme.agent.ask(arguments={"amount": 2000}))
    page = Html(edit(Visitor(acme, "bo"), large, '{"amount": 3000}', "save")).text
    assert "0 of 2" in page
    assert "cy@example.com approved" not in page


@pytest.mark.once
@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("{", "is not valid JSON"),
        ("[1]", "must be a JSON object"),
        ('{"amount": 1, "amount": 2}', "is a duplicate key"),
        ('{"amount": 0}', "do not fit the tool's schema"),
        ('{"amount": 60000}', "would be denied by rule huge"),
        (FORM.replace('"password"', '"note"'), "Mask #1 was moved"),
        ('{"amount": 1, "x": "%s"}' % ("x" * 2**20), "larger than the limit"),
    ],
    ids=lambda value: value[:24],
)
def test_a_faulty_edit_says_why_and_keeps_what_was_typed(acme, asked, text, words):
    bo = Visitor(acme, "bo")
    for step in ("compare", "approve"):
        answer = edit(bo, asked, text, step)
        page = Html(answer).text
        assert (answer.status_code, words in page, text in page) == (400, True, True)
    assert acme.event_names(asked) == ["approval.requested"]


@pytest.mark.once
def test_an_edit_whose_approval_must_be_repeated_is_not_called_unsaved(acme, asked, monkeypatch):
    monkeypatch.setattr("secondkey.portal.views.editing.decide", Mock(side_effect=Unavailable("Try again.")))
    answer = edit(Visitor(acme, "bo"), asked, '{"amount": 11}', "approve")
    assert "Your edit is saved. It approves nothing. Try again." in Html(answer).text
    assert acme.event_names(asked) == ["approval.requested", "call.edited"]


@pytest.mark.once
def test_an_edit_that_is_denied_before_its_approval_is_not_called_unsaved(acme, asked, monkeypatch):
    def after_a_denial(*arguments, **named):
        acme.cy.deny(acme.cy.read(asked))
        return decide(*arguments, **named)

    monkeypatch.setattr("secondkey.portal.views.editing.decide", after_a_denial)
    text = Html(edit(Visitor(acme, "bo"), asked, '{"amount": 11}', "approve")).text
    assert "Your edit is saved. It approves nothing. This request had already moved on." in text
    assert acme.agent.read(asked).status == "denied"


@pytest.mark.once
def test_comparing_cannot_confirm_a_guess_at_a_masked_value(acme, asked):
    bo = Visitor(acme, "bo")
    right, wrong = (
        Html(edit(bo, asked, f'{{"amount": 10, "password": "{guess}", "id": {2**53 + 1}}}', "compare")).text
        for guess in ("hunter2", "hunter3")
    )
    assert "Your changes" in right
    assert right.replace("hunter2", "hunter3") == wrong


def test_an_edit_of_a_version_that_was_replaced_saves_and_approves_nothing(acme, asked):
    theirs = acme.cy.edit(asked, {"amount": 999})
    answer = edit(Visitor(acme, "bo"), asked, '{"amount": 11}', "approve")
    assert (answer.status_code, "not the call that you reviewed" in answer.text) == (409, True)
    now = acme.agent.read(asked)
    assert (now.status, now.digest) == ("pending", theirs.digest)


@pytest.mark.once
def test_a_call_that_no_rule_lets_people_edit_offers_no_editor(acme):
    asked, bo = acme.agent.ask(), Visitor(acme, "bo")
    assert "edit" not in Html(bo.get(asked.url)).values("id")
    assert "can be edited only if" in bo.get(f"{asked.url}edit/").text


def test_a_path_declared_secret_after_an_edit_is_masked_in_the_difference(acme):
    acme.apply(rules=RULES)
    edited = acme.cy.edit(
        acme.agent.ask(arguments={"amount": 1, "door": "plum-tree"}), {"amount": 2, "door": "fig-tree"}
    )
    acme.apply(rules=RULES, tools=[{"name": "refund", "secrets": ["door"]}])
    text = Html(Visitor(acme, "vi").get(edited.url)).text
    assert ("Was 1" in text, "plum-tree" in text, "fig-tree" in text) == (True, False, False)


@pytest.mark.once
def test_a_change_behind_a_mask_is_told_also_beside_a_visible_one(acme):
    acme.apply(rules=RULES)
    asked, bo = acme.agent.ask(arguments={"amount": 1, "logins": [{"password": "hunter2"}]}), Visitor(acme, "bo")
    for password, is_told in (("hunter2", False), ("hunter3", True)):
        asked = acme.cy.edit(asked, {"logins": [{"password": password}], "amount": 2})
        page = bo.get(asked.url).text
        assert ("A masked value was changed" in page, "hunter" in page) == (is_told, False)
