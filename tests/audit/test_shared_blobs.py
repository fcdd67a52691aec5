"""A preview that masks nothing is not stored a second time."""

import json

import pytest

from approvals.content import calls
from approvals.models import ApprovalRequest, ContentBlob
from tests.support.audit import body
from tests.support.gate import rule

pytestmark = pytest.mark.once

SECRET = "ghp_" + "a1B2" * 9
PLAIN = {"to": "Zoë", "amount": 1e22, "items": [1.0, True, None, 10**30], "salt": "x", "preview": {}}


@pytest.mark.parametrize(
    ("arguments", "context", "blobs"),
    [
        (PLAIN, {}, 1),
        (PLAIN | {"note": SECRET}, {}, 2),
        (PLAIN, {"prompt": "Refund it."}, 1),
        (PLAIN, {"prompt": "Refund it. " * 400}, 2),
        (PLAIN, {"prompt": ""}, 2),
        (PLAIN | {"note": SECRET}, {"reason": "It was asked for."}, 2),
        (PLAIN, {"prompt": f"Use {SECRET}"}, 3),
    ],
)
def test_a_call_is_shown_edited_proven_and_run_alike_however_many_blobs_hold_it(
    acme, verify, arguments, context, blobs
):
    acme.apply(rules=[rule(editable=True)])
    asked = acme.agent.submit(acme.agent.open_run(), arguments=arguments, **context)
    assert ContentBlob.objects.count() == blobs
    shown = acme.bo.read(asked).preview
    assert SECRET not in json.dumps(shown)
    assert shown["arguments"].items() >= PLAIN.items()

    edited = acme.bo.edit(asked, {"amount": 2})
    assert edited.preview["prompt"] == shown["prompt"]
    assert calls.read_context(ApprovalRequest.objects.get()) == calls.Context(**context)
    assert calls.read(ApprovalRequest.objects.get(), original=True).arguments == arguments
    acme.bo.approve(edited)
    assert acme.agent.claim(asked).grant["arguments"] == {"amount": 2}

    evidence = body(acme.au, f"evidence/{asked.id}")
    assert verify(file=evidence, key=body(acme.au, "key")).returncode == 0
    assert json.loads(json.loads(evidence)["previews"][0]["content"])["preview"] == shown
    assert SECRET.encode() not in evidence


@pytest.mark.parametrize(
    ("after", "blobs"), [("new\r\n", 1), ("new\r\n" * 1000, 2), (SECRET, 3), ({"base64": "AAEC"}, 3)]
)
def test_a_changed_file_is_stored_once_unless_its_preview_differs(acme, after, blobs):
    changes = [{"path": "a.txt", "before": "old\r\n", "after": after}]
    acme.agent.ask(changes=changes)
    assert (ContentBlob.objects.count(), calls.read_context(ApprovalRequest.objects.get()).changes) == (blobs, changes)
