import ast
import re
from pathlib import Path
from typing import get_args

from approvals.states import Status
from audit.sentences import SENTENCES, parse, sentence
from runs.models import RunStatus
from tests.support.gate import on_run, rule, running
from workspaces import changes

ROOT = Path(__file__).parents[2]
NAME = re.compile(r"[a-z_]+\.[a-z_]+")
# What each name that is put together at run time can be.
COMPOSED = {
    "f'approval.{to}'": {f"approval.{each}" for each in Status if each != Status.PENDING},
    "f'run.{status}'": {f"run.{each}" for each in RunStatus if each != RunStatus.RUNNING},
    "f'{change.kind}.{change.action}'": {
        f"{part._meta.model_name}.{action}"
        for part in get_args(changes.Part)
        for action in ("created", "changed", "removed")
    },
}


def calls(tree, names):
    found = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    return [call for call in found if getattr(call.func, "attr", getattr(call.func, "id", "")) in names]


def recorders(trees):
    """`record`, `build`, and every function that hands its parameter `name` or `event` on to one of these."""
    functions = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    takes_one = [(each, {arg.arg for arg in each.args.args} & {"name", "event"}) for each in functions]
    known, found = set(), {"record", "build"}
    while found != known:
        known = set(found)
        for function, parameters in takes_one:
            given = (argument for call in calls(function, known) for argument in call.args) if parameters else ()
            if any(getattr(argument, "id", None) in parameters for argument in given):
                found.add(function.name)
    return known


def names_in(tree, functions):
    assignments = (node for node in tree.body if isinstance(node, ast.Assign))
    constants = {node.targets[0].id: node.value for node in assignments if isinstance(node.targets[0], ast.Name)}
    for argument in (argument for call in calls(tree, functions) for argument in call.args):
        for node in ast.walk(constants.get(getattr(argument, "id", None), argument)):
            if isinstance(node, ast.Constant) and NAME.fullmatch(str(node.value)):
                yield node.value
            elif isinstance(node, ast.JoinedStr) and re.fullmatch(r"f'\S+\.\S+'", text := ast.unparse(node)):
                yield from COMPOSED.get(text, [text])


def test_every_event_name_in_the_source_has_a_sentence():
    packages = ("secondkey", "approvals", "runs", "workspaces", "audit")
    trees = [ast.parse(path.read_text()) for package in packages for path in (ROOT / package).rglob("*.py")]
    functions = recorders(trees)
    assert {name for tree in trees for name in names_in(tree, functions)} == set(SENTENCES)


def test_events_read_as_sentences(acme):
    acme.apply(rules=[rule("large", quorum=1)])
    acme.apply(rules=[rule("large", quorum=1, editable=True)])
    run = acme.agent.open_run("invoice-42")
    acme.bo.act(acme.agent.receipt(running(acme, run), "unknown"), "reconcile", outcome="failed", note="Not paid.")
    on_run(acme.agent, run, "end", status="completed")
    said = [sentence(each) for each in acme.events()]
    assert [each for each in said if re.match(r"[^:]+: \w+ \w+\.$", each)] == []  # none fell back
    assert {
        "Someone at the command line changed the rule large (editable).",
        "Someone at the command line created a token for agent.",
        "agent opened the run invoice-42.",
        "agent asked to run refund, and policy said review.",
        "bo@example.com voted to approve.",
        "bo@example.com settled the unknown outcome, and found that the call to refund failed: “Not paid.”",
    } <= set(said)


def test_an_event_that_is_unknown_incomplete_or_damaged_is_still_readable():
    event = {"actor": {"type": "person", "name": "bo\u202e"}, "data": {}}
    assert sentence(event | {"event": "fax.sent_twice"}) == "bo\\u202e: fax sent twice."
    assert sentence(event | {"event": "vote.cast"}) == "bo\\u202e: vote cast."
    for leaf in (b"\xff", b"[]", b'{"event": "vote.cast"}'):
        assert sentence(parse(leaf)) == "Secondkey (store): event damaged."
