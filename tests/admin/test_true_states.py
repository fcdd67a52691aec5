"""Admin's lists and forms say what is so, and what admin saves can be exported and applied again."""

import unicodedata

import pytest

from audit.events import COMMAND_LINE
from tests.support.admin import Form, address, errors_of, text_of
from tests.support.gate import rule
from workspaces import invitations
from workspaces.file import applying, exporting, reading
from workspaces.models import Invitation, Member, Rule, Runner, Token


def apply(text):
    return applying.apply(reading.read(text.encode()), by=COMMAND_LINE, environ={})


def decomposed(text):
    return unicodedata.normalize("NFD", text)


@pytest.mark.once
def test_a_new_rule_covers_no_tool_until_some_are_named(ana):
    assert Form(ana.get(address(Rule, "add"))).values.get("tools", "").strip() == ""
    assert "required" in errors_of(ana.add(Rule, name="small", level="allow"))["tools"]


@pytest.mark.once
def test_the_list_of_rules_names_their_runners(acme, ana):
    acme.apply(rules=[rule("narrow", runners=["other"]), rule("wide")])
    listed = text_of(ana.get(address(Rule)))
    assert "narrow review enforced refund other" in listed
    assert "wide review enforced refund all" in listed


def test_a_disabled_runners_token_is_suspended_and_can_still_be_revoked(acme, ana):
    _ = acme.agent
    acme.apply(runners=[{"name": "agent", "enabled": False}])
    token = Token.objects.get()
    assert "agent - suspended" in text_of(ana.get(address(Token)))
    assert "Revoke" in text_of(ana.get(address(Token, token.pk, "change")))


def test_an_invitation_whose_maker_is_no_admin_is_not_open(acme, ana):
    invitations.create(acme.workspace, "new@example.com", roles=["viewer"], by=acme.member("ad").actor)
    Member.objects.filter(pk=acme.member("ad").pk).update(roles=["viewer"])  # as 0.1.0 left it: with no revocation
    assert "new@example.com void" in text_of(ana.get(address(Invitation)))


@pytest.mark.once
def test_an_export_with_a_failing_example_applies_here_and_elsewhere(acme, ana):
    acme.apply(examples=[{"tool": "refund", "level": "review"}, {"tool": "wire", "level": "review"}])
    ana.add(Rule, name="never", tools="refund", level="deny")
    exported = exporting.export(acme.workspace)
    again = apply(exported)
    assert (again.changes, again.warnings) == (
        [],
        ["Example `refund 1` expects review, but gets deny from rule never."],
    )
    assert apply(exported.replace("workspace: acme", "workspace: copy")).workspace.examples.count() == 2
    assert "remove its `failing`" in apply(exported.replace("level: deny", "level: review")).warnings[0]


def test_names_that_are_typed_decomposed_are_stored_as_the_file_reads_them(acme, ana):
    ana.add(Runner, name=decomposed("결제"), tools="*")
    ana.add(Rule, name=decomposed("größe"), tools="*", runners=decomposed("결제"), team=decomposed("é"), level="review")
    assert list(Rule.objects.values_list("name", "runners", "team")) == [("größe", ["결제"], "é")]
    assert apply(exporting.export(acme.workspace)).changes == []


def test_a_name_that_is_stored_decomposed_keeps_its_row_and_its_tokens(acme):
    agent = acme.agent
    Runner.objects.filter(name="agent").update(name=decomposed("결제"))
    changes = apply(exporting.export(acme.workspace)).changes
    assert ([(each.action, each.name) for each in changes], agent.ask().status) == ([("changed", "결제")], "pending")
