import copy
import json

import pytest

from approvals.models import ApprovalRequest, ContentBlob
from audit.models import Event
from core import clock
from tests.support.audit import body, fetch, without_triggers
from tests.support.gate import damage, rule
from tests.support.portal import Visitor


@pytest.fixture
def call(acme, tool):
    """A call that was edited, approved by two people and run, under a rule that is gone by now."""
    acme.apply(rules=[rule("large", when="args.amount > 100", quorum=2, editable=True)])
    request = acme.bo.edit(acme.agent.ask(arguments={"amount": 900, "to": "Zoë"}), {"amount": 450, "to": "Zoë"})
    acme.bo.approve(request, reason="Half is fair.")
    assert acme.agent.execute(acme.cy.approve(request), tool).status == "succeeded"
    acme.apply(rules=[])
    return request


def evidence(acme, request):
    return {"file": body(acme.au, f"evidence/{request.id}"), "key": body(acme.au, "key")}


def alterations(value):
    """The value with one part changed, removed, repeated, moved or added, for every part."""
    yield from (other for other in (None, [], {}, "", 0, True) if other != value or type(other) is not type(value))
    if isinstance(value, str):
        for at in (0, len(value) // 2, len(value) - 2):
            yield value[:at] + chr(ord(value[at]) ^ 1) + value[at + 1 :]
        yield f"{value} "
        yield "\ud800"
    elif isinstance(value, int) and not isinstance(value, bool):
        yield from (value + 1, value - 1, float(value), 2**70)
    elif isinstance(value, dict):
        yield value | {"verdict": "fine"}
        for key, child in value.items():
            yield {name: each for name, each in value.items() if name != key}
            yield from (value | {key: altered} for altered in alterations(child))
    elif isinstance(value, list):
        if len(value) > 1:
            yield [value[1], value[0], *value[2:]]
        for at, child in enumerate(value):
            yield value[:at] + value[at + 1 :]
            yield value[: at + 1] + value[at:]
            if at in (0, len(value) - 1) or isinstance(child, dict):
                yield from ([*value[:at], altered, *value[at + 1 :]] for altered in alterations(child))


def test_evidence_holds_the_whole_story_and_verifies(acme, call, verify):
    evidence(acme, call)
    files = evidence(acme, call)
    document = json.loads(files["file"])
    events = [json.loads(each["leaf"]) for each in document["events"]]
    assert [each["event"] for each in events] == [
        *("run.opened", "approval.requested", "call.edited", "vote.cast", "vote.cast"),
        *("approval.approved", "approval.running", "approval.succeeded", "evidence.exported"),
    ]
    assert events[-1]["actor"]["name"] == "au@example.com"
    assert [json.loads(each["content"])["preview"]["arguments"]["amount"] for each in document["previews"]] == [
        900,
        450,
    ]
    done = verify(**files)
    assert done.returncode == 0
    for words in ("rule large: review when args.amount > 100", "Half is fair.", '"amount": 450, "to": "Zoë"'):
        assert words in done.stdout


@pytest.mark.once
def test_no_part_of_an_evidence_file_can_be_altered(acme, call, verify, refusal):
    files = evidence(acme, call)
    document = json.loads(files["file"])
    assert verify(**files | {"file": json.dumps(document, sort_keys=True).encode("utf-16")}).returncode == 0
    altered = list(alterations(document))
    assert len(altered) > 500
    for each in altered:
        assert "NOT VERIFIED" in refusal(**files | {"file": json.dumps(each).encode()})

    hidden, other = copy.deepcopy(document), json.loads(evidence(acme, acme.agent.ask())["file"])
    hidden["previews"][0] |= {"erased": True, "content": None}
    for changed, words in [
        (json.dumps(hidden), "it was not erased"),
        (json.dumps(document | {"previews": [other["previews"][0], document["previews"][1]]}), "preview 1 was changed"),
        (json.dumps(document | {"events": document["events"][:3] + document["events"][4:]}), "was left out"),
        (json.dumps(document).replace("Half is fair", "All is fair"), "event 4 is not in the signed log"),
        ('{"previews": [], ' + json.dumps(document)[1:], "a key twice"),
        ("[" * 100_000, "not an evidence file"),
    ]:
        assert words in refusal(**files | {"file": changed.encode()})


def test_evidence_for_an_erased_call_verifies_and_says_so(acme, call, verify):
    earlier = evidence(acme, call)
    ContentBlob.objects.update(ciphertext=None, erased_at=clock.now())
    files = evidence(acme, call)
    assert [(each["erased"], each["content"]) for each in json.loads(files["file"])["previews"]] == [(True, None)] * 2
    assert verify(**files).stdout.count("erased before this evidence was taken") == 2
    assert verify(**earlier).returncode == 0
    assert Visitor(acme, "au").get(f"/requests/{call.id}/evidence/").text.count("This preview was erased") == 2


def test_evidence_applies_a_deadline_that_no_sweep_has(acme, clock, verify):
    request = acme.agent.ask()
    clock.advance(601)
    assert "approval.expired" in verify(**evidence(acme, request)).stdout


def test_no_evidence_is_given_from_a_store_that_was_changed(acme):
    altered, damaged, swapped = (acme.agent.ask() for _ in range(3))
    body(acme.au, "checkpoint")
    damage(damaged, "preview")
    with without_triggers():
        event = Event.objects.get(approval_id=altered.id)
        Event.objects.filter(pk=event.pk).update(body=bytes(event.body).replace(b"refund", b"lookup"))
        ApprovalRequest.objects.filter(pk=swapped.id).update(preview=ApprovalRequest.objects.get(pk=altered.id).preview)
    for request in (altered, damaged, swapped):
        answer = fetch(acme.au, f"evidence/{request.id}")
        assert (answer.status_code, "damaged" in answer.json()["detail"]) == (503, True)


@pytest.mark.once
def test_a_vote_on_another_call_cannot_be_passed_off_as_this_ones(acme, refusal, monkeypatch):
    run = acme.agent.open_run()
    wanted, approved = (acme.agent.submit(run, arguments={"amount": amount}) for amount in (900, 1))
    acme.bo.approve(approved)
    body(acme.au, "checkpoint")
    with without_triggers():
        Event.objects.filter(name="vote.cast").update(approval_id=wanted.id)
    answer = fetch(acme.au, f"evidence/{wanted.id}")
    assert (answer.status_code, "not about this call" in answer.json()["detail"]) == (503, True)
    monkeypatch.setattr("approvals.queries.evidence.require_own_events", lambda *_: None)
    assert "event 3 is in the signed log, but is not about this call" in refusal(**evidence(acme, wanted))
