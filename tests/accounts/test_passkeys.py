"""Adding, confirming and removing passkeys, and signing in with one."""

import copy
import json

import pytest
from django.utils.module_loading import import_string

from audit.events import COMMAND_LINE
from secondkey.accounts import totp
from secondkey.cli.parser import build_parser
from tests.support.accounts import CODE, enrol, invite, is_signed_in, join, try_password
from tests.support.passkeys import PASSKEYS, SIGN_IN, Device, Signer
from tests.support.portal import Html, Visitor
from tests.support.workspace import PASSWORD
from workspaces import accounts
from workspaces.models import Passkey
from workspaces.passkeys import webauthn

ADMIN = "/admin/passkeys/"


def confirmed_in(device):
    return sorted(device.stored.confirmed_for.values_list("workspace__name", flat=True))


def in_admin(visitor, action, member, device):
    return visitor.post(ADMIN, action=action, member=member.pk, passkey=device.fingerprint)


def command(*words):
    arguments = build_parser().parse_args(["passkey", *words])
    import_string(arguments.function)(arguments)


def vouch(visitor, new, old):
    address = f"{PASSKEYS}{new.stored.pk}/confirm/"
    return visitor.post(address, **old.get(visitor.get(f"{address}options/").json()))


def test_a_passkey_is_audited_signs_in_and_when_removed_ends_its_sign_ins(acme):
    bo, device = Visitor(acme, "bo"), Device(acme)
    page = Html(device.add(bo, name="<b>Phone\n")).text
    assert all(words in page for words in ("<b>Phone", device.fingerprint, "Not confirmed"))
    event = acme.events()[-1]
    assert (event["event"], event["actor"]["name"]) == ("passkey.enrolled", "bo@example.com")
    assert (event["data"]["passkey"], event["data"]["origin"]) == (device.fingerprint, device.origin)
    assert "added already" in device.add(bo).text
    assert "added already" in copy.copy(device).add(Visitor(acme, "cy")).text

    elsewhere = Visitor(acme)
    answer = device.get(elsewhere.get(SIGN_IN).json())
    assert elsewhere.post(SIGN_IN, next="/history/", **answer).url.path == "/history/"
    assert acme.events()[-1]["data"]["method"] == "passkey"
    replayer = Visitor(acme)
    replayer.get(SIGN_IN)
    assert "did not sign you in" in replayer.post(SIGN_IN, **answer).text

    remove = f"{PASSKEYS}{device.stored.pk}/remove/"
    assert Visitor(acme, "cy").post(remove).status_code == 404
    assert "is removed" in bo.post(remove).text
    assert acme.event_names()[-1] == "passkey.removed"
    assert (is_signed_in(bo), is_signed_in(elsewhere), is_signed_in(device.sign_in(acme)[0])) == (True, False, False)


@pytest.mark.once
def test_another_origin_no_verification_or_a_malformed_answer_neither_adds_nor_signs_in(acme):
    bo, device = Visitor(acme, "bo"), Device(acme)
    quirks = [{"origin": "http://localhost:1"}, {"verified": False}, {"crossOrigin": True}, {"challenge": "AAAA"}]
    for each in quirks:
        assert device.add(bo, **each).status_code == 400, each
    made = json.loads(device.create(bo.get(f"{PASSKEYS}options/").json())["passkey"])
    broken = ["", "x", "[]", "{}", "[" * 9000, json.dumps(made | {"response": 1}), json.dumps(made | {"rawId": None})]
    broken += [json.dumps(made | {"response": made["response"] | {name: "oQ"}}) for name in made["response"]]
    for each in broken:
        bo.get(f"{PASSKEYS}options/")
        assert bo.post(PASSKEYS, passkey=each).status_code == 400, each
    assert not Passkey.objects.exists()

    device.add(bo)
    stranger = Visitor(acme)
    for fields in [
        *(device.get(stranger.get(SIGN_IN).json(), **each) for each in quirks),
        *({"passkey": each} for each in broken[:3]),
    ]:
        assert stranger.post(SIGN_IN, **fields).status_code in (200, 400)
        assert not is_signed_in(stranger)
    for device.user in (b"\xff", b"f" * 40, b""):
        assert device.sign_in(acme)[1].status_code in (200, 400)
    assert acme.event_names()[-1] == "passkey.enrolled"


@pytest.mark.once
def test_require_sso_treats_a_passkey_like_a_password(acme):
    device = Signer(acme, "bo").device
    earlier = device.sign_in(acme)[0]
    acme.apply(require_sso=True)
    later, page = device.sign_in(acme)
    assert (is_signed_in(earlier), is_signed_in(later), page.status_code) == (False, False, 403)


@pytest.mark.once
def test_adding_and_removing_take_a_fresh_sign_in_also_without_a_password(acme, clock):
    bo, cy, device = Signer(acme, "bo"), Signer(acme, "cy"), Device(acme)
    user = acme.member("cy").user
    user.set_unusable_password()
    user.save()
    passwordless = cy.device.sign_in(acme)[0]
    begun = {visitor: device.create(visitor.get(f"{PASSKEYS}options/").json()) for visitor in (bo, passwordless)}
    clock.advance(301)
    for visitor, own in ((bo, bo.device), (passwordless, cy.device)):
        assert visitor.get(f"{PASSKEYS}options/").status_code == 403
        assert visitor.post(PASSKEYS, **begun[visitor]).status_code == 403
        assert visitor.post(f"{PASSKEYS}{own.stored.pk}/remove/").status_code == 403
    assert "Confirm that it is you" in bo.get(PASSKEYS).text
    bo.post("/accounts/reauthenticate/", password=PASSWORD)
    assert "is added" in device.add(bo).text


def test_only_another_admin_of_the_workspace_or_the_operator_confirms_a_first_passkey(acme, globex, capsys):
    ana, ad, device, member = Visitor(acme, "ana"), Visitor(acme, "ad"), Device(acme), acme.member("ana")
    device.add(ana)
    refused = {"ana": ana, "bo": Visitor(acme, "bo"), "au": Visitor(acme, "au"), "gil": Visitor(globex, "gil")}
    for name, visitor in refused.items():
        assert in_admin(visitor, "confirm", member, device).status_code == (404 if name == "gil" else 403), name
    assert device.fingerprint not in refused["gil"].get(ADMIN).text
    assert ana.get(f"{PASSKEYS}{device.stored.pk}/confirm/options/").status_code == 403
    assert confirmed_in(device) == []

    globex.apply(members=[{"email": "ana@example.com", "roles": ["reviewer"]}])
    assert "can now approve" in in_admin(ad, "confirm", member, device).text
    assert (confirmed_in(device), acme.events()[-1]["actor"]["name"]) == (["acme"], "ad@example.com")
    command("confirm", "Ana@example.com", device.fingerprint.upper())
    assert confirmed_in(device) == ["acme", "globex"]
    assert globex.event_names()[-2:] == ["passkey.enrolled", "passkey.confirmed"]
    in_admin(ad, "revoke", member, device)
    command("list")
    assert "confirmed in globex  Phone" in capsys.readouterr().out
    command("remove", "ana@example.com", device.fingerprint)
    assert acme.event_names()[-2:] == ["passkey.revoked", "passkey.removed"]
    assert not Passkey.objects.exists()


@pytest.mark.once
def test_a_confirmed_passkey_confirms_a_new_one_only_soon_and_where_it_is_confirmed(acme, globex, clock):
    bo, new, other = Signer(acme, "bo"), Device(acme), Device(acme)
    globex.apply(members=[{"email": "bo@example.com", "roles": ["reviewer"]}])
    new.add(bo), other.add(bo)
    for signer in (new, other, Signer(acme, "cy").device):
        assert vouch(bo, new, signer).status_code == 400
    for_other = bo.device.get(bo.get(f"{PASSKEYS}{other.stored.pk}/confirm/options/").json())
    assert "signed something else" in bo.post(f"{PASSKEYS}{new.stored.pk}/confirm/", **for_other).text
    assert "is confirmed" in vouch(bo, new, bo.device).text
    assert (confirmed_in(new), acme.events()[-1]["data"]["assertion"]["passkey"]) == (["acme"], bo.device.fingerprint)

    in_admin(Visitor(acme, "ad"), "revoke", acme.member("bo"), new)
    assert vouch(bo, new, bo.device).status_code == 403
    clock.advance(901)
    assert bo.get(f"{PASSKEYS}{other.stored.pk}/confirm/options/").status_code == 403
    assert confirmed_in(new) == confirmed_in(other) == []


@pytest.mark.once
def test_a_passkey_and_an_authenticator_app_leave_each_other_alone(acme):
    bo = Signer(acme, "bo")
    user = acme.member("bo").user
    assert is_signed_in(try_password(acme, user.email, PASSWORD)[0])
    bo.post("/accounts/2fa/recovery-codes/generate/")
    enrol(bo)
    assert try_password(acme, user.email, PASSWORD)[1].url.path == CODE
    assert is_signed_in(bo.device.sign_in(acme)[0])
    bo.post("/accounts/2fa/totp/deactivate/")
    assert list(user.authenticator_set.values_list("type", flat=True)) == ["webauthn"]
    enrol(bo)
    assert totp.reset(user, by=COMMAND_LINE)
    assert is_signed_in(bo.device.sign_in(acme)[0])


def test_proving_an_address_removes_the_earlier_holder_s_passkeys(acme):
    device = Device(acme)
    device.add(join(acme, invite(acme)))
    accounts.set_password(acme.member("new").user, PASSWORD, by=COMMAND_LINE)
    assert "passkey.removed" in acme.event_names()
    assert not is_signed_in(device.sign_in(acme)[0])


@pytest.mark.parametrize(
    ("public_url", "origin"),
    [
        ("https://Approvals.Example.com:443", "https://approvals.example.com"),
        ("https://bücher.example:8443", "https://xn--bcher-kva.example:8443"),
        ("http://127.0.0.1:8000", "http://localhost:8000"),
        ("http://[::1]", "http://localhost"),
        ("http://approvals.example.com", None),
        ("https://192.0.2.7", None),
    ],
)
def test_passkeys_work_at_the_public_address_if_it_has_a_name_and_is_secure(settings, public_url, origin):
    settings.PUBLIC_URL = public_url
    assert webauthn.origin() == origin
