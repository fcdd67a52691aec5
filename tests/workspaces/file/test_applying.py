"""Making a workspace match its file."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from audit.events import COMMAND_LINE
from audit.models import Event
from tests.support import furnished
from tests.support.workspace import MEMBERS, workspace_file
from workspaces import changes, invitations
from workspaces.file import applying, exporting, reading
from workspaces.file.nodes import FileError
from workspaces.models import Channel, Rule, User, Workspace


def apply(name="acme", *, options=None, **keys):
    document = reading.read(workspace_file(name, **keys).encode())
    return applying.apply(document, by=COMMAND_LINE, environ=furnished.ENVIRON, **options or {})


def done(applied):
    return {(change.action, change.kind, change.name) for change in applied.changes}


def link_chat(acme, name, telegram_id):
    member = acme.member(name)
    member.telegram_id, member.linked = telegram_id, ["telegram_id"]
    changes.save(member, by=member.actor)


def test_a_file_with_only_a_name_gets_the_contracts_defaults(db):
    workspace = applying.apply(reading.read(b"workspace: acme"), by=COMMAND_LINE, environ={}).workspace
    expected = {
        "default": "review",
        "review_seconds": 600,
        "start_seconds": 60,
        "execution_seconds": 240,
        "repeat_seconds": 300,
        "max_pending_per_run": 100,
        "max_pending_per_runner": 10000,
    }
    assert {key: getattr(workspace, key) for key in expected} == expected


def test_each_change_is_audited_without_secrets_and_a_second_apply_changes_nothing(db):
    first = apply(**furnished.keys("acme"))
    events = list(Event.objects.order_by("position"))
    assert [(event.name, event.data["name"]) for event in events] == [
        (f"{change.kind}.{change.action}", change.name) for change in first.changes
    ]
    stored = json.dumps([event.data for event in events]) + str(list(Channel.objects.values_list("options")))
    assert not any(secret in stored for secret in furnished.ENVIRON.values())
    second = apply(**furnished.keys("acme"))
    assert (second.changes, second.workspace.revision) == ([], first.workspace.revision)


def test_what_the_file_no_longer_lists_is_removed_disabled_or_reset_at_once(acme, globex):
    acme.apply(furnished.ENVIRON, **furnished.keys("acme") | {"runners": [{"name": "agent", "tools": ["*"]}]})
    agent, bo, elsewhere = acme.agent, acme.bo, globex.events()
    applied = apply(members=[each for each in MEMBERS if each["email"] != "bo@example.com"], runners=[])
    assert done(applied) == {
        ("changed", "workspace", "acme"),
        ("removed", "member", "bo@example.com"),
        ("changed", "runner", "agent"),
        ("removed", "tool", "acme.refund"),
        ("removed", "example", "acme.refund 1"),
        *(("removed", "rule", f"acme-{name}") for name in ("small", "large")),
        *(("removed", "channel", f"acme-{name}") for name in ("mail", "chat", "hook")),
    }
    assert (applied.workspace.review_seconds, agent.open_run().http, bo.get("/approvals").http) == (600, 401, 401)
    assert globex.events() == elsewhere
    apply()
    assert (agent.open_run().http, bo.get("/approvals").http) == (201, 401)


def test_invited_members_stay_unless_pruned_or_once_listed(acme):
    for name in ("di", "ed"):
        _, link = invitations.create(acme.workspace, f"{name}@example.com", roles=["viewer"], by=COMMAND_LINE)
        invitations.accept_with_password(link.rstrip("/").rpartition("/")[2], "a long enough phrase")
    assert apply().changes == []
    apply(members=[*MEMBERS, {"email": "ed@example.com", "roles": ["viewer"]}])
    assert done(apply()) == {("removed", "member", "ed@example.com")}
    assert done(apply(options={"prune": True})) == {("removed", "member", "di@example.com")}


def test_a_linked_chat_id_stays_and_cannot_be_given_to_someone_else(acme):
    link_chat(acme, "bo", 7)
    assert apply().changes == []
    with pytest.raises(FileError, match=r"telegram_id: bo@example\.com has linked this id"):
        apply(members=[MEMBERS[0] | {"telegram_id": 7}, *MEMBERS[1:]])
    assert acme.member("bo").telegram_id == 7


def test_chat_ids_from_the_file_can_be_swapped_and_dropped(acme):
    for ids in ((1, 2), (2, 1), (None, None)):
        apply(members=[each | {"telegram_id": id} for each, id in zip(MEMBERS, ids, strict=False)])
        assert (acme.member("ana").telegram_id, acme.member("bo").telegram_id) == ids


def test_a_secret_stays_when_its_variable_is_left_out_but_not_for_another_kind(db):
    chat = {"name": "ops", "kind": "telegram", "chat_id": 1}
    apply(channels=[chat | {"token_env": "BOT_TOKEN"}])
    assert apply(channels=[chat]).changes == []
    assert Channel.objects.get().secrets["token"] == furnished.BOT_TOKEN
    with pytest.raises(FileError, match="token_env: is required"):
        apply(channels=[{"name": "ops", "kind": "slack", "channel": "C1"}])


CHAT = {"name": "ops", "kind": "telegram", "chat_id": 1}
BAD = [
    ({"review_seconds": 0}, "review_seconds: Ensure this value is greater than or equal to 1"),
    ({"review_seconds": 2_592_001}, "review_seconds: Ensure this value is less than or equal to 2592000"),
    ({"repeat_seconds": -1}, "repeat_seconds: Ensure"),
    ({"name": "a/b"}, "workspace: 'a/b' is not a name"),
    ({"runners": [{"name": "agent\ufe0f"}]}, "is not a name"),
    ({"runners": [{"name": "\u093fa"}]}, "is not a name"),
    ({"name": "Acme"}, "workspace: differs only by case from a workspace that exists. Did you mean `acme`?"),
    ({"members": [{"email": "ana"}]}, "members[0].email: 'ana' is not an email address"),
    ({"members": [{"email": "a@example.com", "slack_id": "U" * 33}]}, "members[0].slack_id: Ensure"),
    ({"runners": [{"name": "a", "tools": ["a b"]}]}, "runners[0].tools: 'a b' is not a tool name"),
    ({"runners": [{"name": "a", "owner": "ana"}]}, "runners[0].owner: Enter a valid email"),
    ({"tools": [{"name": "a", "schema": {"type": "nope"}}]}, "tools[0].schema: Not a valid JSON Schema"),
    ({"rules": [{"name": "a", "level": "deny", "when": "amount > 1"}]}, "rules[0].when: undeclared reference"),
    ({"rules": [{"name": "a", "level": "review", "quorum": 0}]}, "rules[0].quorum: Ensure"),
    ({"rules": [{"name": "a", "level": "allow", "team": "finance"}]}, "rules[0].team: Nobody is asked"),
    ({"channels": [CHAT | {"token_env": "UNSET"}]}, "channels[0].token_env: the environment variable UNSET is not"),
    ({"channels": [CHAT | {"token_env": furnished.BOT_TOKEN}]}, "the environment variable that it names is not set"),
    ({"channels": [{"name": "a", "kind": "webhook", "url": "x", "secret_env": "HOOK_SECRET"}]}, "channels[0].url:"),
    ({"examples": [{"tool": "a", "level": "allow"}]}, "examples[0].level: Example `a 1` expects allow, but gets deny"),
    ({"examples": [{"tool": "a", "level": "deny", "runner": "agnet"}]}, "the runner agnet, which does not exist"),
    ({"examples": [{"tool": "a", "level": "deny", "scope": {"id": 1}}]}, "examples[0].scope: Every value must be text"),
]


def test_a_bad_file_changes_nothing_and_names_the_key(acme):
    def state():
        return exporting.export(acme.workspace), Event.objects.count(), User.objects.count(), Workspace.objects.count()

    before = state()
    for keys, said in BAD:
        with pytest.raises(FileError) as caught:
            apply(**{"default": "deny", "members": [{"email": "new@example.com"}]} | keys)
        assert caught.value.detail.startswith("line ")
        assert said in caught.value.detail
        assert state() == before
    assert acme.agent.ask().status == "pending"


def test_examples_see_the_runner_the_scope_the_run_and_the_schema_and_all_failures_are_told(db):
    keys = {
        "runners": [{"name": "agent", "tools": ["refund"]}],
        "tools": [{"name": "refund", "schema": {"properties": {"amount": {"type": "number"}}}}],
        "rules": [
            {"name": "own", "runners": ["agent"], "level": "allow"},
            {"name": "groups", "when": "has(scope.kind) && run.attempt > 1", "level": "notify"},
        ],
    }
    examples = [
        {"tool": "refund", "level": "review"},
        {"tool": "refund", "runner": "agent", "level": "L1"},
        {"tool": "refund", "scope": {"kind": "group"}, "run": {"attempt": 2}, "level": "notify"},
        {"tool": "refund", "arguments": {"amount": "5"}, "level": "deny"},
        {"tool": "delete", "runner": "agent", "level": "deny", "name": "refund 1"},
    ]
    assert apply(**keys, examples=examples).workspace.examples.count() == 5
    with pytest.raises(FileError) as caught:
        apply(**keys | {"rules": []}, examples=examples)
    assert [line.split(": ")[1] for line in caught.value.detail.splitlines()] == [
        "examples[1].level",
        "examples[2].level",
    ]


def test_dropping_the_last_admin_is_warned_of_and_replacing_them_is_not(acme):
    def warns(*name, **keys):
        return any("last admin" in warning for warning in apply(*name, **keys).warnings)

    assert not warns(members=[{"email": "di@example.com", "roles": ["admin"]}])
    assert changes.admins(acme.workspace) == [acme.member("di")]
    assert warns(members=[{"email": "di@example.com", "roles": ["viewer"]}])
    assert not warns("never-had-one", members=[])


def test_settings_that_cannot_work_are_warned_of(db):
    assert apply().warnings == []
    applied = apply(
        runners=[{"name": "agent", "tools": ["refund"], "owner": "bo@example.com"}, {"name": "idle"}],
        rules=[
            {"name": "two", "level": "review", "team": "finance", "quorum": 2, "separate_duties": True},
            {"name": "typos", "level": "deny", "tools": ["Refund"], "runners": ["agnet"]},
        ],
    )
    assert applied.warnings == [
        "Runner idle lists no tools, so it can call nothing.",
        "Nobody can meet the quorum of rule two: it needs 2 from team finance, and 1 can approve.",
        "Rule typos names agnet, which is not an enabled runner.",
        "Rule typos covers Refund, which no runner may call.",
    ]


def test_a_dry_run_reports_what_the_real_one_does_and_leaves_no_trace(acme):
    before = acme.events()
    dry = apply(default="allow", members=[{"email": "new@example.com"}], options={"dry_run": True})
    assert (acme.events(), User.objects.filter(email="new@example.com").exists()) == (before, False)
    assert acme.agent.ask().status == "pending"
    assert apply(default="allow", members=[{"email": "new@example.com"}]).changes == dry.changes


@pytest.mark.postgresql
def test_two_files_applied_at_once_never_mix(acme):
    def apply_own(side):
        try:
            apply(rules=[{"name": f"{side}{number}", "level": "deny"} for number in range(5)])
        finally:
            connection.close()

    for _ in range(3):
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(apply_own, "ab"))
        assert "".join(rule.name[0] for rule in Rule.objects.all()) in ("aaaaa", "bbbbb")
