"""`secondkey-client verify` on approvals that were signed with a passkey."""

import json
from base64 import b64decode, b64encode

import pytest

from approvals.rules import signing
from audit.events import COMMAND_LINE
from tests.support.audit import body, export
from tests.support.gate import rule
from tests.support.passkeys import ALGORITHMS, PASSKEYS, Device, Signer
from tests.support.portal import Visitor
from workspaces.passkeys import enrolment, signatures


@pytest.fixture(autouse=True)
def signed_rule(acme):
    acme.apply(rules=[rule("signed", passkey=True, editable=True)])


def evidence(acme, request):
    return {"file": body(acme.au, f"evidence/{request.id}"), "key": body(acme.au, "key")}


@pytest.mark.once
def test_each_kind_of_key_verifies_against_its_enrolment_also_once_it_is_removed(acme, verify, refusal):
    acme.apply(rules=[rule("signed", passkey=True, editable=True, quorum=3)])
    signers = [Signer(acme, name, algorithm) for name, algorithm in zip(("ana", "bo", "cy"), ALGORITHMS, strict=True)]
    ana, first, second = signers[0], signers[0].device, Device(acme)
    second.add(ana)
    vouch = f"{PASSKEYS}{second.stored.pk}/confirm/"
    ana.post(vouch, **first.get(ana.get(f"{vouch}options/").json()))
    ana.approve(asked := acme.agent.ask())
    ana.device, asked = second, acme.bo.edit(asked, {"amount": 7})
    for each in signers:
        each.approve(asked)
    assert acme.agent.claim(asked).status == "running"
    enrolment.remove(first.stored, by=COMMAND_LINE)

    files = evidence(acme, asked)
    said = verify(**files)
    assert said.returncode == 0, said.stderr
    assert (
        f"bo@example.com signed with the passkey {signers[1].device.fingerprint}, confirmed by the operator"
        in said.stdout
    )
    assert f"{second.fingerprint}, confirmed by their passkey {first.fingerprint}" in said.stdout
    assert "passkey.removed" in said.stdout
    assert "checked against its enrolled passkey: 4." in verify(**export(acme.au)).stdout
    assert second.fingerprint in Visitor(acme, "au").get(f"{asked.url}evidence/").text

    document = json.loads(files["file"])
    vote = next(each for each in document["events"] if "assertion" in each["leaf"])
    signature = json.loads(vote["leaf"])["data"]["assertion"]["signature"]
    stripped = {name: value for name, value in document.items() if name != "passkeys"}
    for altered, words in [
        (json.dumps(document).replace(signature, flipped(signature)), "is not in the signed log"),
        (json.dumps(document | {"passkeys": document["passkeys"][:-1]}), "a passkey event was left out"),
        (json.dumps(stripped | {"format": "secondkey-evidence-1"}), "a passkey event was left out"),
        (json.dumps(stripped), "must have exactly these fields"),
    ]:
        assert words in refusal(**files | {"file": altered.encode()})


def flipped(text):
    data = bytearray(b64decode(text))
    data[-1] ^= 1
    return b64encode(data).decode()


def as_logged(fields, device):
    """What a server that checked nothing would put in the log."""
    response = json.loads(fields["passkey"])["response"]
    names = {"authenticator_data": "authenticatorData", "client_data": "clientDataJSON", "signature": "signature"}
    parts = {ours: b64encode(b64decode(response[theirs] + "==", b"-_")).decode() for ours, theirs in names.items()}
    return parts | {"passkey": device.fingerprint, "nonce": fields["nonce"]}


@pytest.mark.once
def test_a_server_that_seals_a_false_assertion_is_found_out(acme, refusal, monkeypatch):
    bo, cy, unconfirmed = Signer(acme, "bo"), Signer(acme, "cy"), Device(acme)
    unconfirmed.add(bo)
    other = acme.agent.ask()

    def made(asked, device=bo.device, **quirks):
        return as_logged(device.get(bo.get(f"{asked.url}passkey/?digest={asked.digest}").json(), **quirks), device)

    def altered(asked, part):
        return (good := made(asked)) | {part: flipped(good[part])}

    forgeries = [
        (lambda asked: altered(asked, "signature"), "its assertion was changed"),
        (lambda asked: altered(asked, "authenticator_data"), "its assertion was changed"),
        (lambda asked: altered(asked, "client_data"), "its assertion was changed"),
        (lambda asked: made(other), "signed something else"),
        (lambda asked: made(asked, origin="https://example.com"), "on another site"),
        (lambda asked: made(asked, verified=False), "without verifying its user"),
        (lambda asked: made(asked, unconfirmed), "had not been confirmed"),
        (lambda asked: made(asked, cy.device), "no earlier event enrols"),
        (lambda asked: {"passkey": bo.device.fingerprint}, "missing or malformed"),
    ]
    for forge, words in forgeries:
        asked = acme.agent.ask()
        monkeypatch.setattr(signatures, "verify", lambda *_, forged=forge(asked): forged)  # noqa: B008
        bo.approve(asked)
        assert words in refusal(**evidence(acme, asked))
    assert "its assertion was changed" in refusal(**export(acme.au))

    monkeypatch.setattr(signing, "verify", lambda *_: None)
    bo.approve(asked := acme.agent.ask())
    assert "approved with 0 of the 1 signatures needed" in refusal(**evidence(acme, asked))
