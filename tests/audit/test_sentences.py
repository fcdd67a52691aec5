import re
from typing import get_args

from approvals.states import Status
from audit.names import EventName
from audit.sentences import parse, sentence
from runs.models import RunStatus
from tests.support.gate import on_run, rule, running
from workspaces import changes


def test_every_event_name_has_a_sentence():
    assert [name for name in EventName if not name.sentence] == []


def test_every_name_that_is_put_together_at_run_time_is_an_event_name():
    parts = [part._meta.model_name for part in get_args(changes.Part)]
    composed = {
        *(f"approval.{each}" for each in Status if each != Status.PENDING),
        *(f"run.{each}" for each in RunStatus if each != RunStatus.RUNNING),
        *(f"{part}.{action}" for part in parts for action in ("created", "changed", "removed")),
    }
    assert composed <= set(EventName)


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
