"""The work under a workspace's lock follows the change and not the workspace's size."""

from contextlib import contextmanager

import pytest
from django.db import connection

from tests.support.gate import rule
from tests.support.portal import Visitor
from tests.support.workspace import MEMBERS
from workspaces import changes
from workspaces.file import passes
from workspaces.file.nodes import FileError
from workspaces.policy import advice, snapshot, trials


def rules(count, first=0):
    return [rule(f"r{n}", "deny", [f"t{n}"], when=f"args.x > {n or first}") for n in range(count)]


@contextmanager
def locked_statements():
    seen = []

    def note(execute, sql, *rest):
        seen.extend([sql] if connection.in_atomic_block else [])
        return execute(sql, *rest)

    with connection.execute_wrapper(note):
        yield seen


@pytest.fixture
def slow_steps(monkeypatch):
    """For each step that goes through rules or examples, whether it ran in a transaction."""
    steps = []
    for module, name in ((advice, "warnings"), (trials, "broken_examples"), (changes, "check")):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, f=real: steps.append(connection.in_atomic_block) or f(*a))
    return steps


def test_apply_locks_only_to_write_what_differs(acme, slow_steps):
    members = [*MEMBERS, *({"email": f"u{n}@example.com", "roles": ["viewer"]} for n in range(30))]
    example = {"tool": "t1", "arguments": {"x": 5}, "level": "deny"}
    with locked_statements() as first:
        created = acme.apply(rules=rules(60), members=members, examples=[example]).changes
    assert len(created) == 91 <= len([name for name in acme.event_names() if name.endswith(".created")])
    assert len([sql for sql in first if 'INTO "workspaces_' in sql]) < 8
    assert acme.agent.ask("t59", {"x": 60}).status == "denied"
    with locked_statements() as unchanged:
        assert acme.apply().changes == []
        for faulty in ({"when": "args.x >"}, {"level": "allow"}):
            with pytest.raises(FileError):
                acme.apply(rules=[rules(2)[0], rules(2)[1] | faulty])
    assert unchanged == []
    with locked_statements() as one:
        assert [change.name for change in acme.apply(rules=rules(60, first=7)).changes] == ["r0"]
    assert len(one) < 25
    assert set(slow_steps) == {False}


def test_a_change_that_lands_between_the_survey_and_the_lock_is_not_missed(acme, monkeypatch):
    acme.apply(rules=rules(2))
    policy = passes.Survey.policy

    def then_someone_changes_a_rule(survey):
        changed = acme.workspace.rules.get(name="r1")
        changed.level = "allow"
        changes.save(changed, by=acme.member("ad").actor)
        return policy(survey)

    monkeypatch.setattr(passes.Survey, "policy", then_someone_changes_a_rule)
    assert [(change.name, change.after["level"]) for change in acme.apply().changes] == [("r1", "deny")]


def test_admin_looks_for_warnings_outside_the_lock(acme, slow_steps):
    acme.apply(rules=rules(2), examples=[{"tool": "t1", "arguments": {"x": 5}, "level": "deny"}])
    slow_steps.clear()
    path = f"/admin/workspaces/rule/{acme.workspace.rules.get(name='r1').pk}/delete/"
    assert "expects deny" in Visitor(acme, "ad").post(path, post="yes").text
    assert set(slow_steps) == {False}


def test_a_pause_leaves_the_judging_of_calls_alike_and_a_rule_does_not(acme):
    before = acme.apply(rules=rules(3)).policy
    acme.bo.post("/pauses", reason="Checking.")
    paused = snapshot.current(acme.workspace.id)
    assert (len(paused.pauses), paused.alike_revisions[0]) == (1, before.workspace.revision)
    assert acme.apply(rules=rules(3, first=7)).policy.alike_revisions == ()
