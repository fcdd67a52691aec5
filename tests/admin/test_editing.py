"""Changing a workspace in admin."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from audit.events import COMMAND_LINE
from tests.support import furnished
from tests.support.admin import Admin, Form, address, errors_of, text_of
from workspaces import changes
from workspaces.file import keys
from workspaces.models import Channel, Example, Member, Rule, Runner, Tool
from workspaces.policy import snapshot


def test_a_rule_saved_in_admin_applies_at_once_and_is_audited_with_before_and_after(acme, ana):
    ana.add(Rule, name="small", tools="refund\r\n\r\n crm.* ", when="args.amount <= 50", level="allow")
    assert Rule.objects.get().tools == ["refund", "crm.*"]
    assert acme.agent.ask(arguments={"amount": 20}).status == "approved"

    ana.change(Rule.objects.get(), name="tiny", when="args.amount <= 5")
    event = acme.events()[-1]
    assert (event["event"], event["actor"]) == ("rule.changed", {"type": "person", "name": "ana@example.com"})
    assert [event["data"][side]["when"] for side in ("before", "after")] == ["args.amount <= 50", "args.amount <= 5"]
    assert acme.agent.ask(arguments={"amount": 20}).status == "pending"
    history = text_of(ana.get(address(Rule, Rule.objects.get().pk, "history")))
    assert 'name "small" "tiny"' in history
    assert "rule.created by ana@example.com" in history

    ana.remove(Rule.objects.get())
    assert (Rule.objects.count(), acme.event_names()[-1]) == (0, "rule.removed")


def test_saving_any_form_untouched_is_no_change(acme, ana):
    acme.apply(furnished.ENVIRON, **furnished.keys("acme"))
    before = acme.events()
    for section in (keys.WORKSPACE, *keys.LISTS):
        for row in section.model.objects.all():
            saved = ana.change(row)
            assert saved.url.path == address(section.model), (row, errors_of(saved))
    assert acme.events() == before


BAD = [
    (Rule, {"when": "args.amount >"}, "when", "line 1"),
    (Rule, {"when": "arg.amount > 1"}, "when", "undeclared reference to 'arg.amount'"),
    (Rule, {"when": "1 + 1"}, "when", "true or false"),
    (Rule, {"tools": "refund, pay"}, "tools", "not a tool name"),
    (Rule, {"tools": " \r\n"}, "tools", "required"),
    (Rule, {"runners": "a\0b"}, "runners", "Null characters"),
    (Rule, {"quorum": "0"}, "quorum", "greater than or equal to 1"),
    (Rule, {"level": "allow", "team": "finance"}, "team", "Nobody is asked"),
    (Rule, {"review_seconds": "9" * 30}, "review_seconds", "2592000"),
    (Runner, {"name": "agent"}, "name", "taken"),
    (Runner, {"owner": "ana"}, "owner", "valid email"),
    (Tool, {"schema": '{"type": "nope"}'}, "schema", "Not a valid JSON Schema"),
    (Tool, {"schema": '{"type": '}, "schema", "not valid JSON"),
    (Tool, {"schema": '{"type": "object", "type": "string"}'}, "schema", "duplicate key"),
    (Tool, {"schema": "[]"}, "schema", "JSON object"),
    (Tool, {"secrets": "$.card"}, "secrets", "JSONPath"),
    (Example, {"tool": "crm.*"}, "tool", "Name one tool"),
    (Example, {"arguments": '{"a": "\\u0000"}'}, "arguments", "NUL"),
    (Example, {"scope": '{"id": 1}'}, "scope", "must be text"),
    (Example, {"run": '{"attempt": "1"}'}, "run", "whole number"),
    (Channel, {"kind": "slack", "channel": "C1"}, "token", "slack channel needs this"),
    (Channel, {"kind": "webhook", "url": "ftp://example.com", "secret": furnished.SIGNING_SECRET}, "url", "https://"),
]


def test_bad_input_gets_its_error_at_the_field_and_saves_nothing(acme, ana):
    before = acme.events()
    for model, given, field, said in BAD:
        errors = errors_of(ana.add(model, **{"name": "new", "level": "review", "tool": "refund", "tools": "*"} | given))
        assert list(errors) == [field], given
        assert said in errors[field]
    assert acme.events() == before


def test_a_form_opened_before_someone_elses_change_cannot_undo_it(acme, ana):
    acme.apply(rules=[{"name": "pay", "level": "review"}])
    path = address(Rule, Rule.objects.get().pk, "change")
    opened = Form(ana.get(path)).values
    acme.apply(rules=[{"name": "pay", "level": "deny"}])
    assert "Someone changed this" in errors_of(ana.post(path, **opened | {"quorum": 2}))[""]
    assert Rule.objects.get().level == "deny"


@pytest.mark.once
def test_a_change_that_breaks_an_example_or_a_quorum_says_so(acme, ana):
    acme.apply(rules=[{"name": "pay", "level": "deny"}], examples=[{"tool": "refund", "level": "deny"}])
    said = text_of(ana.change(Rule.objects.get(), level="review", team="finance", quorum=3))
    for page in (said, text_of(ana.get("/admin/"))):
        assert "Example `refund 1` expects deny, but gets review from rule pay." in page
        assert "Nobody can meet the quorum of rule pay" in page


@pytest.mark.once
def test_an_admin_cannot_change_an_account_a_chat_id_or_a_runners_name(acme, ana):
    ana.change(acme.member("bo"), email="x@example.com", user=1, telegram_id=7, slack_id="U1", teams="ops")
    ana.change(Runner.objects.get(name="agent"), name="renamed", tools="refund")
    assert acme.member("bo").teams == ["ops"]
    assert set(Member.objects.values_list("telegram_id", "slack_id")) == {(None, "")}
    assert Runner.objects.get(name="agent").tools == ["refund"]


@pytest.mark.once
def test_nobody_is_made_a_member_without_their_consent(acme, globex, ana):
    joining = {"workspace": acme.workspace.id, "email": "gil@example.com", "roles": "viewer"}
    for path, more in ((["add"], {}), ([acme.member("bo").pk, "change"], {"_saveasnew": "1"})):
        assert ana.post(address(Member, *path), **joining, **more).url.path == "/admin/workspaces/invitation/add/"
    assert globex.member("gil").user.memberships.count() == 1


def test_a_removed_member_loses_their_tokens_and_cannot_be_edited_back_in(acme, ana):
    bo, path = acme.bo, address(Member, acme.member("bo").pk, "change")
    opened = Form(ana.get(path)).values
    ana.remove(acme.member("bo"))
    assert acme.event_names()[-2:] == ["token.revoked", "member.removed"]
    assert (ana.post(path, **opened).status_code, bo.get("/approvals").http) == (404, 401)


def test_the_last_admin_can_be_neither_demoted_nor_removed(acme, ana):
    ana.remove(acme.member("ad"))
    assert "last admin" in errors_of(ana.change(acme.member("ana"), roles=["reviewer"]))["roles"]
    assert "last admin" in text_of(ana.get(address(Member, acme.member("ana").pk, "delete")))
    assert ana.remove(acme.member("ana")).status_code == 409
    assert changes.admins(acme.workspace) == [acme.member("ana")]


@pytest.mark.once
def test_an_admin_who_steps_down_lands_in_the_portal(acme, ana):
    assert ana.change(acme.member("ana"), roles=["reviewer"]).url.path == "/"
    assert changes.admins(acme.workspace) == [acme.member("ad")]


@pytest.mark.postgresql
def test_two_admins_who_step_down_at_once_leave_one(acme, ana):
    people = {"ana": ana, "ad": Admin(acme, "ad")}
    for _ in range(5):
        acme.apply()
        members = [acme.member(name) for name in people]
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(Admin.remove, people.values(), members))
        assert len(changes.admins(acme.workspace)) == 1


def test_a_channels_secret_is_write_only(acme, ana):
    pages = [ana.add(Channel, name="ops", kind="telegram", token=furnished.BOT_TOKEN)]
    assert list(errors_of(pages[0])) == ["chat_id"]
    pages += [ana.add(Channel, name="ops", kind="telegram", chat_id="-100", token=furnished.BOT_TOKEN, url="ignored")]
    pages += [ana.change(Channel.objects.get(), chat_id="-200")]
    channel = Channel.objects.get()
    assert (channel.options, channel.secrets["token"]) == ({"chat_id": "-200"}, furnished.BOT_TOKEN)
    pages += [ana.get(address(Channel, channel.pk, view)) for view in ("change", "history", "delete")]
    pages += [ana.get(f"/admin/workspaces/workspace/{acme.workspace.id}/export/")]
    assert 'chat_id: "-200"' in pages[-1].text
    assert not any(furnished.BOT_TOKEN in text for text in (json.dumps(acme.events()), *(page.text for page in pages)))

    ana.change(channel, token="654321:another-token")
    assert Channel.objects.get().secrets["token"] == "654321:another-token"
    assert acme.event_names()[-1] == "channel.changed"


@pytest.mark.once
def test_the_help_for_a_channels_secret_fits_its_kind(acme, ana):
    ana.add(Channel, name="ops", kind="telegram", chat_id="-100", token=furnished.BOT_TOKEN)
    new, saved = (text_of(ana.get(address(Channel, *rest))) for rest in (["add"], [Channel.objects.get().pk, "change"]))
    hints = ("For Telegram", "signing secret", "whsec_")
    assert [hint in new for hint in hints] == [True, True, True]
    assert [hint in saved for hint in hints] == [True, False, False]


def test_a_change_through_a_snapshots_workspace_does_not_leave_that_snapshot_current(acme):
    shared = snapshot.current(acme.workspace.id).workspace
    changes.save(Rule(workspace=shared, name="stop", level="deny"), by=COMMAND_LINE)
    assert acme.agent.ask().status == "denied"
