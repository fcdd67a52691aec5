"""Writing a rule that remembers, and what people are shown of it."""

import pytest
import yaml

from secondkey.cli import main
from tests.support.admin import Admin, address, errors_of, text_of
from tests.support.gate import rule
from tests.support.memory import call, cap, finished, refund
from tests.support.portal import Html, Visitor
from tests.support.workspace import workspace_file
from workspaces.file import exporting
from workspaces.file.nodes import FileError
from workspaces.models import Rule

pytestmark = pytest.mark.once
SENT = rule("sent", tools=["send"], after={"tools": ["export"]})


@pytest.fixture
def acme_keys():
    return {"default": "allow", "rules": [cap(), SENT]}


def test_a_faulty_rule_is_refused_with_its_cause(acme):
    faults = {
        "only with level review or deny": cap(level="allow"),
        "cannot remember": cap(otherwise=True),
        "`max` is required": rule(over={"sum": "1"}),
        "over: must be `key: value` pairs": rule(over=None),
        "over.max: must be a number from 0 up": cap(max=-1),
        "too many digits": cap(max="0.12345678901234567891"),
        "over.second: is not a known key. Did you mean `seconds`?": rule(over={"max": 1, "second": 5}),
        "over.per: is empty": rule(over={"max": 1, "per": None}),
        "over.per: must be a list": cap(per="args.customer"),
        "`seconds` must be a whole number from 1": cap(seconds=0),
        "over: `sum`: ": cap(sum="args.amount +"),
        "over: `per`: ": cap(per=["arg.customer"]),
        "after: `tools` is required": rule(after={}),
        "at least one tool": rule(after={"tools": []}),
        "is not a tool name": rule(unless_after={"tools": ["a b"]}),
        "unless_after: `when`: ": rule(unless_after={"tools": ["a"], "when": "1 +"}),
        "needs `seconds`": rule(after={"tools": ["a"], "across": "runner"}),
        "across: 'team' is not known": rule(after={"tools": ["a"], "across": "team"}),
    }
    for cause, faulty in faults.items():
        with pytest.raises(FileError) as refusal:
            acme.apply(rules=[faulty])
        assert cause in refusal.value.detail


def test_an_export_applies_with_no_change(acme):
    tested = {"tools": ["a"], "when": "args.b", "same": ["args.c"], "seconds": 5, "across": "runner"}
    acme.apply(rules=[cap(max=49.99), cap("huge", max=1e23, sum="1"), rule(unless_after=tested)])
    assert acme.apply(**yaml.safe_load(exporting.export(acme.workspace))).changes == []


def test_apply_says_when_a_total_starts_from_nothing_and_what_it_did_not_replay(acme, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("secondkey.startup.release_connections", lambda: None)  # the suite's server shares the pool

    def apply(changed, *flags):
        (file := tmp_path / "acme.yaml").write_text(workspace_file(default="allow", rules=[changed]))
        main(["apply", str(file), *flags])
        return capsys.readouterr().out

    refund(acme, 400), refund(acme, 400)
    assert "starts from nothing" not in apply(cap("renamed", max=900, seconds=60))
    dry = apply(cap(sum="args.amuont"), "--dry-run")
    assert "Rule daily counts something new, so its total starts from nothing." in dry
    assert "Rule daily remembers earlier calls, and was not replayed" in dry
    assert "could not be evaluated on any call of the 2 that it covers: in `sum`, `amuont` is missing" in dry
    assert "starts from nothing" in apply(cap(sum="args.cents"))
    assert "takes up the total of an earlier rule" in apply(cap())


def test_examples_and_try_a_call_take_the_call_for_the_first(acme):
    refund(acme, 500)
    calls = [("refund", 500, "allow"), ("refund", 501, "review"), ("send", 1, "allow"), ("deploy", 1, "deny")]
    acme.apply(
        rules=[cap(), SENT, rule("tested", "deny", ["deploy"], unless_after={"tools": ["test"]})],
        examples=[{"tool": t, "arguments": {"amount": n, "customer": "dana"}, "level": level} for t, n, level in calls],
    )
    page = text_of(Admin(acme, "ana").submit("/admin/try/", tool="refund", arguments='{"amount": 5, "customer": 1}'))
    assert "daily review skipped It does not match a first call like this" in page
    assert "Earlier calls are left out" in page
    with pytest.raises(FileError, match=r"gets deny from rule tested\. An example is judged as the first call"):
        acme.apply(examples=[{"tool": "deploy", "level": "allow"}])


def test_the_reviewer_sees_the_total_or_a_link_to_the_earlier_call(acme):
    refund(acme, 460)
    bo, run = Visitor(acme, "bo"), acme.agent.open_run()
    assert "Rule daily: 460 of 500 used today, and this adds 49.99." in Html(bo.get(refund(acme, 49.99).url)).text
    export = finished(acme.agent, "export", run)
    page = Html(bo.get(call(acme.agent, "send", run).url))
    assert ("It follows a call of export in this run." in page.text, export.url in page.values("href")) == (True, True)


def test_admin_shows_its_own_workspaces_totals_and_checks_a_rule_as_the_file_does(acme, globex):
    globex.apply(default="allow", rules=[cap()])
    refund(globex, 77), refund(acme, 49.99, claim=True)
    latest, ana = refund(acme, 10), Admin(acme, "ana")
    page = ana.get("/admin/totals/")
    assert ("59.99 of 500" in text_of(page), "77 of" in text_of(page), latest.url in page.text) == (True, False, True)
    daily = Rule.objects.get(workspace=acme.workspace, name="daily")
    faults = {
        "{}": "empty",
        '{"max": "5"}': "`max` must be",
        '{"max": 5, "per": "a"}': "`per` must be",
        "[1]": "object",
    }
    for typed, cause in faults.items():
        assert cause in errors_of(ana.change(daily, over=typed))["over"]
    assert "starts from nothing" not in text_of(ana.change(daily, name="renamed"))
    assert "59.99 of 500" in text_of(ana.get("/admin/totals/"))
    assert "starts from nothing" in text_of(ana.change(daily, over='{"max": 5}'))
    assert 'over: {"max": 5}' in text_of(ana.get(address(Rule)))
