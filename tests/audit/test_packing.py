"""A call's events are stored packed, and nobody who reads the log can tell."""

import json
import re
from datetime import UTC, datetime
from uuid import UUID, uuid4

import pytest
from django.db import transaction

from audit import events, filters, leaves, packing
from audit.models import Event, SharedText
from tests.support.audit import body, export, fetch, without_triggers
from tests.support.gate import rule
from tests.support.portal import Visitor

A, B = "ab" * 32, "0c" * 32
POLICY = {"level": "allow", "rules": [{"name": "Zoë's", "when": 'args.x == "%s" && $#@?'}], "requirements": []}
REQUESTED = {"tool": "a.b", "call_id": "c", "attempt": 1, "digest": A, **POLICY, "repeats": None}
REQUESTED |= {"preview_hash": B, "expires_at": "2030-01-31T12:10:00Z"}
SUCCEEDED = {"tool": "a.b", "digest": A, "outcome": "succeeded", "result": B, "result_omitted": False}


def allowed(acme, **options):
    asked = acme.agent.ask("lookup", claim_id="claim", **options)
    assert acme.agent.receipt(asked, claim_id="claim", result="found").status == "succeeded"
    return asked


@pytest.fixture
def calls(acme):
    acme.apply(rules=[rule("Harmless", "allow", tools=["lookup"], when="!has(args.wipe)")])
    return [allowed(acme, call_id="First-Call"), allowed(acme)]


@pytest.mark.parametrize("microsecond", [0, 120_000])
def test_every_event_is_read_as_it_was_written_whether_or_not_it_fits_a_layout(db, microsecond):
    at, ids = datetime(2030, 1, 31, 12, 0, 0, microsecond, UTC), {"run_id": uuid4(), "approval_id": uuid4()}
    cases = [
        ("approval.requested", REQUESTED, "agent", "", 0),
        ("approval.requested", REQUESTED | {"call_id": None}, 'a"\\b', "zoë@example.com", 0),
        ("approval.requested", REQUESTED | {"call_id": 'line\n"%s\u2028'}, "agent", "", 0),
        ("approval.requested", REQUESTED | {"call_id": f'","attempt":1,"digest":"{B}",'}, "agent", "", None),
        ("approval.requested", REQUESTED | {"repeats": str(uuid4())}, "agent", "", None),
        ("approval.approved", {"tool": "a.b", "digest": A}, "policy", "bo@example.com", 1),
        ("approval.approved", {"tool": "a.b", "digest": A}, "zoë", "", None),
        ("approval.approved", {"tool": "a.b", "digest": A.upper()}, "policy", "", None),
        ("approval.approved", {"tool": "a.b", "digest": A, "approvers": ["bo"]}, "bo", "", None),
        ("approval.running", {"tool": "a.b", "digest": A, "finish_by": "2030"}, "agent", '"bo"@example.com', None),
        ("approval.running", {"tool": "a.b", "digest": A, "finish_by": "2030"}, "agent", "", 2),
        ("approval.succeeded", SUCCEEDED, "agent", "", 3),
        ("approval.succeeded", SUCCEEDED | {"result": None, "result_omitted": True}, "agent", "", 4),
    ]
    built, expected = [], []
    for name, data, actor, person, _ in cases:
        by = events.Actor("runner", actor)
        built.append(events.build(name, data, workspace_id=UUID(int=1), by=by, at=at, person=person, **ids))
        record = {"id": str(built[-1].id), "at": f"2030-01-31T12:00:00{'.120000' if microsecond else ''}Z"}
        record |= {"event": name, "actor": vars(by), "run": str(ids["run_id"]), "approval": str(ids["approval_id"])}
        record |= {"person": person} if person else {}
        expected.append(json.dumps(record | {"data": data}, separators=(",", ":")).encode())
    with transaction.atomic():
        events.store(built)
    stored = Event.objects.order_by("pk")
    assert [each.layout for each in stored] == [case[-1] for case in cases]
    assert [each.leaf for each in built] == [each.leaf for each in stored] == list(leaves.of(stored)) == expected
    assert {each.layout for each in stored} >= set(range(len(packing.LAYOUTS)))


def test_allowed_calls_store_packed_events_and_one_copy_of_their_rules(acme, calls, verify):
    assert [each.layout for each in Event.objects.exclude(approval_id=None).order_by("pk")] == [0, 1, 2, 3] * 2
    assert SharedText.objects.count() == 1
    assert acme.events(calls[1])[0]["data"]["rules"][0]["when"] == "!has(args.wipe)"
    assert verify(**export(acme.au)).returncode == 0
    assert verify(file=body(acme.au, f"evidence/{calls[0].id}"), key=body(acme.au, "key")).returncode == 0


def test_a_search_finds_a_packed_event_by_any_part_of_it_and_the_database_still_rules_others_out(acme, calls):
    def candidates(words):
        return set(filters.parse({"q": words}).candidates(acme.workspace.id).values_list("pk", flat=True))

    for event in Event.objects.filter(approval_id=calls[0].id):
        words = set(re.findall(r"[^\W_]+", event.leaf.decode()))
        for word in words | {each[1:-1] for each in words if len(each) > 4}:
            assert event.pk in candidates(word.upper()), word
    assert candidates("nowhere") == candidates("deadbeefdeadbeef") == set()
    _, found = body(acme.au, "events.csv", q=f"harmless first-call {calls[0].digest}").decode().splitlines()
    assert acme.events(calls[0])[0]["id"] in found


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows.update(actor_name="somebody"),
        lambda rows: rows.update(layout=99),
        lambda rows: rows.update(digests=None),
        lambda rows: rows.update(body=b"\xff\n"),
        lambda rows: rows.update(shared=uuid4()),
        lambda rows: SharedText.objects.update(text='"level":"deny"'),
    ],
)
def test_a_changed_part_of_a_packed_event_is_reported_and_breaks_no_page(acme, calls, refusal, change):
    kept = export(acme.au)
    with without_triggers():
        change(Event.objects.filter(name="approval.requested"))
    assert refusal(**export(acme.au), earlier=kept["checkpoint"])
    assert b"approval.succeeded" in body(acme.au, "events.csv")
    assert fetch(acme.au, f"evidence/{calls[0].id}").status_code == 503
    assert Visitor(acme, "au").get("/audit/").status_code == 200


def test_a_call_whose_shared_text_was_changed_earlier_is_reported_when_it_is_sealed(acme, calls, refusal, caplog):
    export(acme.au)
    with without_triggers():
        SharedText.objects.update(text='"level":"deny"')
    later = Event.objects.get(approval_id=allowed(acme).id, name="approval.requested")
    assert refusal(**export(acme.au))
    assert f"event at position {later.pk} is damaged" in caplog.text
