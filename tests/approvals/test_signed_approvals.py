"""Rules with `passkey`: which votes count, through each door, and which signatures are refused."""

import json

import pytest

from audit.events import COMMAND_LINE
from tests.support.gate import rule
from tests.support.passkeys import Device, Signer
from tests.support.portal import Html, Visitor
from tests.support.workspace import MEMBERS
from workspaces.passkeys import enrolment

SIGNED = rule("signed", team="finance", passkey=True, editable=True, standing=True)


@pytest.fixture
def acme_keys():
    return {"rules": [SIGNED]}


def status(acme, asked):
    return acme.agent.read(asked).status


def votes(acme, asked):
    return [each["data"] for each in acme.events(asked) if each["event"] == "vote.cast"]


@pytest.mark.once
def test_only_a_signed_approval_lets_the_call_run_and_any_door_can_deny(acme, tool):
    asked, bo = acme.agent.ask(), Signer(acme, "bo")
    refused = acme.bo.approve(asked)
    assert (refused.http, refused.code, "with a passkey" in refused.detail) == (403, "forbidden", True)
    assert bo.post(f"{asked.url}decide/", decision="approve", digest=asked.digest).status_code == 403
    assert "with a passkey" in bo.post("/decide/", decision="approve", pick=f"{asked.id}:{asked.digest}").text
    assert "no standing approval" in bo.post(f"{asked.url}standing/", digest=asked.digest, seconds=3600).text
    assert (status(acme, asked), votes(acme, asked)) == ("pending", [])

    assert "Your approval is recorded" in bo.approve(asked).text
    assert votes(acme, asked)[0]["assertion"]["passkey"] == bo.device.fingerprint
    assert acme.agent.execute(asked, tool).status == "succeeded"
    assert acme.cy.deny(acme.agent.ask()).status == "denied"


@pytest.mark.once
def test_a_signature_of_anything_else_or_made_any_other_way_is_refused(acme, clock):
    asked, other, bo, cy = acme.agent.ask(), acme.agent.ask(), Signer(acme, "bo"), Signer(acme, "cy")
    of_the_first_version = bo.signature(asked)
    asked = acme.cy.edit(asked, {"amount": 9000})
    unconfirmed, forged = Device(acme), Device(acme)
    unconfirmed.add(bo)
    forged.id = bo.device.id
    options = bo.get(f"{asked.url}passkey/", params={"digest": asked.digest}).json()
    late, good = bo.signature(asked), bo.signature(asked)
    cases = [
        (bo.signature(other), "signed something else"),
        (of_the_first_version, "signed something else"),
        (good | {"nonce": late["nonce"]}, "signed something else"),
        (good | {"nonce": "9" + good["nonce"]}, "did not issue"),
        (good | {"nonce": "é\0"}, "did not issue"),
        (bo.signature(asked, origin="http://localhost:1"), "on another site"),
        (bo.signature(asked, origin=bo.device.origin.replace("//", "//sub.")), "on another site"),
        (bo.signature(asked, crossOrigin=True), "on another site"),
        (bo.signature(asked, verified=False), "did not verify you"),
        (bo.signature(asked, type="webauthn.create"), "Incorrect type"),
        (cy.signature(asked), "not one that is confirmed for you"),
        (unconfirmed.get(options), "not one that is confirmed for you"),
        (forged.get(options), "Invalid signature"),
        (good | {"passkey": json.dumps({"id": 1})}, "not a WebAuthn assertion"),
    ]
    for signature, words in cases:
        page = Html(bo.approve(asked, signature)).text
        assert "That was not recorded" in page and words in page, words  # noqa: PT018
    clock.advance(301)
    assert "more than five minutes ago" in bo.approve(asked, late).text
    assert (status(acme, asked), votes(acme, asked)) == ("pending", [])
    bo.approve(asked)
    assert status(acme, asked) == "approved"


def test_a_signature_counts_once_and_cannot_bring_a_lost_vote_back(acme):
    acme.apply(rules=[SIGNED | {"quorum": 2}])
    asked, bo = acme.agent.ask(), Signer(acme, "bo")
    bo.approve(asked, signature := bo.signature(asked))
    assert "gave this signature before" in bo.approve(asked, signature).text
    acme.apply(members=[each | {"teams": []} if each["email"].startswith("bo") else each for each in MEMBERS])
    acme.apply(members=MEMBERS)
    assert "gave this signature before" in bo.approve(asked, signature).text
    Signer(acme, "cy").approve(asked)
    assert status(acme, asked) == "pending"
    bo.approve(asked)
    assert status(acme, asked) == "approved"


@pytest.mark.once
def test_an_unsigned_vote_counts_only_for_the_other_rules(acme):
    acme.apply(rules=[SIGNED, rule("two", quorum=2)])
    asked, bo = acme.agent.ask(), Signer(acme, "bo")
    for voter in (acme.bo, acme.bo, acme.cy, acme.ana):
        assert voter.approve(asked).status == "pending"
    assert len(votes(acme, asked)) == 3
    assert "Sign and approve" in bo.get(asked.url).text
    assert "You have no passkey yet" in Visitor(acme, "cy").get(asked.url).text
    bo.approve(asked)
    assert status(acme, asked) == "approved"


@pytest.mark.once
def test_an_escalated_team_must_sign_too_and_a_later_unsigned_vote_keeps_a_signature(acme, clock):
    escalating = {"team": "owners", "escalate_to": "finance", "escalate_seconds": 60}
    acme.apply(rules=[SIGNED | escalating, rule("later", **escalating | {"escalate_seconds": 120})])
    asked, bo = acme.agent.ask(), Signer(acme, "bo")
    clock.advance(61)
    assert acme.bo.approve(asked).http == 403
    bo.approve(asked)
    assert status(acme, asked) == "pending"
    clock.advance(60)
    assert acme.bo.approve(asked).status == "approved"


@pytest.mark.once
def test_an_edit_cannot_shed_the_passkey_and_save_and_approve_only_saves(acme):
    acme.apply(
        rules=[
            SIGNED | {"when": "args.amount > 100"},
            rule("small", when="args.amount <= 100", team="finance", editable=True, standing=True),
        ]
    )
    bo = Signer(acme, "bo")
    for before, after in ((900, 5), (5, 900)):
        asked = acme.agent.ask(arguments={"amount": before})
        form = {"digest": asked.digest, "arguments": json.dumps({"amount": after})}
        assert "Save and approve" not in bo.post(f"{asked.url}edit/", step="compare", **form).text
        assert "sign it with your passkey" in bo.post(f"{asked.url}edit/", step="approve", **form).text
        asked = acme.bo.read(asked)
        bo.post(f"{asked.url}standing/", digest=asked.digest, seconds=3600)
        assert acme.bo.approve(asked).status == "pending"
        bo.approve(asked)
        assert status(acme, asked) == "approved"


@pytest.mark.parametrize("loss", ["removed", "revoked"])
def test_losing_a_passkey_voids_its_approvals_until_the_claim(acme, tool, loss):
    asked, started, bo = acme.agent.ask(), acme.agent.ask(arguments={"amount": 1}), Signer(acme, "bo")
    bo.approve(asked), bo.approve(started)
    acme.agent.claim(started)
    if loss == "removed":
        enrolment.remove(bo.device.stored, by=COMMAND_LINE)
    else:
        enrolment.revoke(bo.device.stored, acme.member("bo"), by=COMMAND_LINE)
        enrolment.confirm(bo.device.stored, acme.member("bo"), by=COMMAND_LINE)
    assert acme.agent.claim(asked).http == 409
    assert (status(acme, asked), acme.agent.receipt(started, "succeeded").status) == ("stale", "succeeded")


@pytest.mark.once
def test_asking_for_a_passkey_changes_the_verdict_and_ends_standing_approvals(acme):
    acme.apply(rules=[SIGNED | {"passkey": False}])
    asked = acme.agent.ask()
    Visitor(acme, "bo").post(f"{asked.url}standing/", digest=asked.digest, seconds=3600)
    assert acme.agent.ask().status == "approved"
    warnings = acme.apply(rules=[SIGNED]).warnings
    assert [words in " ".join(warnings) for words in ("0 of those whom it asks", "Remove its `standing`")] == [True] * 2
    assert (acme.agent.claim(asked).http, status(acme, asked), acme.agent.ask().status) == (409, "stale", "pending")
    with pytest.raises(Exception, match="Nobody is asked at level allow"):
        acme.apply(rules=[{"name": "open", "level": "allow", "passkey": True}])


@pytest.mark.once
def test_a_later_stage_is_signed_only_in_its_turn_and_by_someone_else(acme, tool):
    acme.apply(rules=[rule("first"), SIGNED | {"stage": 2}])
    asked, bo, cy = acme.agent.ask(), Signer(acme, "bo"), Signer(acme, "cy")
    assert "data-passkey=" not in bo.get(asked.url).text
    early = bo.signature(asked)
    assert acme.bo.approve(asked).status == "pending"
    bo.approve(asked, early)
    assert (acme.cy.approve(asked).http, status(acme, asked)) == (403, "pending")
    assert "Sign and approve" in cy.get(asked.url).text
    cy.approve(asked)
    assert acme.agent.execute(asked, tool).status == "succeeded"
