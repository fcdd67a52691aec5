from argparse import Namespace

import pytest
from allauth.mfa.models import Authenticator

from audit import events
from core import keys
from secondkey.cli.totp import reset_totp
from tests.support.accounts import ACTIVATE, CODE, TOKENS, code, enrol, is_signed_in, session_of, shown, try_password
from tests.support.portal import Visitor
from tests.support.workspace import PASSWORD
from workspaces.models import Token

BO, OFF = "bo@example.com", "/accounts/2fa/totp/deactivate/"


def with_code(acme, given):
    visitor, page = try_password(acme, BO, PASSWORD)
    assert (page.url.path, is_signed_in(visitor)) == (CODE, False)
    visitor.post(CODE, code=given)
    return is_signed_in(visitor)


def test_a_password_alone_no_longer_signs_in_and_each_code_works_once(acme):
    key, recovery = enrol(Visitor(acme, "bo"))
    current = code(key, 1)
    attempts = [code(key, 5), current, current, recovery[0], recovery[0]]
    assert [with_code(acme, each) for each in attempts] == [False, True, False, True, False]
    assert {"totp.enabled", "recovery_code.used", "account.sign_in_failed"} <= set(acme.event_names())


@pytest.mark.once
def test_codes_cannot_be_guessed_at_length(acme):
    key, _ = enrol(Visitor(acme, "bo"))
    assert not any(with_code(acme, f"00000{n}x") for n in range(5))
    assert not with_code(acme, code(key, 1))


@pytest.mark.once
def test_a_form_without_a_code_asks_for_one(acme):
    enrol(Visitor(acme, "bo"))
    assert "required" in try_password(acme, BO, PASSWORD)[0].post(CODE).text


def test_secrets_are_stored_encrypted_under_a_named_key(acme):
    key, _ = enrol(bo := Visitor(acme, "bo"))
    stored = [row.data.get("secret") or row.data["seed"] for row in Authenticator.objects.all()]
    assert [each.split(":")[0] for each in stored] == [keys.current(keys.Kind.ENCRYPTION).id] * 2
    assert key not in f"{stored}{acme.events()}{session_of(bo)}"


def test_recovery_codes_are_shown_once_and_new_ones_end_the_old(acme):
    bo = Visitor(acme, "bo")
    _, old = enrol(bo)
    assert old[0] not in bo.get("/accounts/2fa/recovery-codes/").text
    new = shown(bo.post("/accounts/2fa/recovery-codes/generate/"), "codes").split()
    assert acme.event_names()[-1] == "recovery_codes.replaced"
    assert (with_code(acme, old[0]), with_code(acme, new[0])) == (False, True)


@pytest.mark.once
def test_turning_it_on_signs_out_browsers_that_never_showed_a_code(acme):
    here, there = Visitor(acme, "bo"), Visitor(acme, "bo")
    enrol(here)
    assert (is_signed_in(here), is_signed_in(there)) == (True, False)


@pytest.mark.once
def test_an_older_session_must_confirm_before_turning_it_off(acme, clock):
    bo = Visitor(acme, "bo")
    enrol(bo)
    clock.advance(301)
    assert bo.post(OFF).url.path == "/accounts/reauthenticate/"
    assert Authenticator.objects.exists()
    bo.post("/accounts/reauthenticate/", password=PASSWORD, next=OFF)
    assert (Authenticator.objects.exists(), acme.event_names()[-1], is_signed_in(bo)) == (False, "totp.disabled", True)


@pytest.mark.once
def test_a_workspace_that_requires_it_closes_every_page_until_it_is_on(acme):
    ana, request = Visitor(acme, "ana"), acme.agent.ask()
    acme.apply(require_totp=True)
    pages = ["/", f"/requests/{request['id']}/", "/admin/", TOKENS]
    assert {ana.get(each).url.path for each in pages} == {ACTIVATE}
    assert ana.get("/", headers={"HX-Request": "true"}).status_code == 401
    ana.post(f"/requests/{request['id']}/decide/", decision="approve", digest=request["digest"])
    ana.post(TOKENS, name="laptop", days=7)
    assert acme.agent.read(request)["status"] == "pending"
    assert not Token.objects.filter(member__isnull=False).exists()

    enrol(ana)
    assert [ana.get(each).url.path for each in pages] == pages
    assert "requires an authenticator app" in ana.post(OFF).text
    assert Authenticator.objects.count() == 2


def test_a_second_factor_is_not_changed_off_the_record(acme, monkeypatch):
    bo = Visitor(acme, "bo")
    key = shown(bo.get(ACTIVATE), "key")
    monkeypatch.setattr(events, "store", lambda _: 1 / 0)
    assert bo.post(ACTIVATE, code=code(key)).status_code == 500
    assert not Authenticator.objects.exists()


def test_the_operator_can_remove_a_lost_one(acme, capsys):
    lost_phone = Visitor(acme, "bo")
    enrol(lost_phone)
    reset_totp(Namespace(email="BO@example.com"))
    assert "removed" in capsys.readouterr().out
    assert (acme.event_names()[-1], is_signed_in(lost_phone)) == ("totp.reset", False)
    assert is_signed_in(Visitor(acme, "bo"))
