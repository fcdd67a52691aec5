from datetime import datetime, timedelta

import pytest
from django.contrib.auth.tokens import PasswordResetTokenGenerator

from tests.support.accounts import (
    LOGIN,
    OTHER,
    RESET,
    invite,
    is_signed_in,
    join,
    new_token,
    reset_by_mail,
    try_password,
)
from tests.support.portal import Visitor
from tests.support.workspace import PASSWORD

BO = "bo@example.com"


def test_a_change_needs_the_old_password_and_signs_other_browsers_out(acme):
    here, there = Visitor(acme, "bo"), Visitor(acme, "bo")
    new = {"password1": OTHER, "password2": OTHER}
    assert "current password" in here.post("/accounts/password/change/", oldpassword="wrong", **new).text
    assert is_signed_in(there)
    assert here.post("/accounts/password/change/", oldpassword=PASSWORD, **new).url.path == "/accounts/"
    assert (acme.events()[-1]["event"], acme.events()[-1]["actor"]["name"]) == ("password.set", BO)
    assert (is_signed_in(here), is_signed_in(there)) == (True, False)


def test_a_reset_link_uses_the_public_address_and_works_once(acme, smtp):
    before = Visitor(acme, "bo")
    Visitor(acme).post(RESET, email="BO@example.com", headers={"Host": "localhost"})
    assert smtp.link().startswith(f"{acme.url}/accounts/")
    reset_by_mail(acme, smtp, BO)
    assert (smtp.messages[-1]["To"], smtp.messages[-1]["Subject"]) == (BO, "Reset your Secondkey password")
    assert "no longer works" in Visitor(acme).get(smtp.link()).text
    assert (is_signed_in(before), is_signed_in(try_password(acme, BO, OTHER)[0])) == (False, True)


@pytest.mark.once
def test_a_reset_link_lasts_an_hour(acme, smtp, monkeypatch):
    Visitor(acme).post(RESET, email=BO)
    assert "Choose a new password</h1>" in Visitor(acme).get(smtp.link()).text
    later = datetime.now() + timedelta(minutes=61)  # noqa: DTZ005
    monkeypatch.setattr(PasswordResetTokenGenerator, "_now", lambda _: later)
    assert "no longer works" in Visitor(acme).get(smtp.link()).text


@pytest.mark.once
def test_a_member_from_the_file_gets_a_first_password_by_mail(acme, smtp):
    reset_by_mail(acme, smtp, "vi@example.com")
    assert is_signed_in(try_password(acme, "vi@example.com", OTHER)[0])


@pytest.mark.once
def test_the_answer_never_shows_whether_an_address_has_an_account(acme, smtp):
    smtp.refused.add("cy@example.com")
    addresses = [BO, "cy@example.com", "nobody@example.com"]
    assert {Visitor(acme).post(RESET, email=each).url.path for each in addresses} == {f"{RESET}done/"}
    assert [message["To"] for message in smtp.messages] == [BO]
    smtp.stop()
    for page in (Visitor(acme).post(RESET, email=each) for each in addresses):
        assert (page.status_code, "No link was sent" in page.text) == (503, True)


@pytest.mark.once
def test_without_mail_the_page_says_how_to_get_a_reset(acme):
    visitor = Visitor(acme)
    assert RESET in visitor.get(LOGIN).text
    for page in (visitor.get(RESET), visitor.post(RESET, email=BO)):
        assert "secondkey password YOUR_EMAIL" in page.text


def test_a_mailbox_cannot_be_flooded(acme, smtp):
    answers = [Visitor(acme).post(RESET, email=BO).status_code for _ in range(6)]
    assert (answers, len(smtp.messages)) == ([200] * 5 + [429], 5)


def test_a_mangled_reset_link_is_no_fault(acme):
    for key in ("1-x", "zzzzzzzzzzzzzzzzzzzzzzzz-x", "ffffffffffffffffffffffff-x", "1-%00", "1-set-password"):
        assert "no longer works" in Visitor(acme).get(f"{RESET}key/{key}/").text


def test_an_invited_person_is_told_before_a_first_reset_revokes_their_tokens(acme, smtp):
    def reset_page(email):
        visitor = Visitor(acme)
        visitor.post(RESET, email=email)
        return visitor.get(smtp.link()).text

    new_token(join(acme, invite(acme)))
    assert "revokes your 1 API token" in reset_page("new@example.com")
    new_token(Visitor(acme, "bo"))
    assert "revokes" not in reset_page(BO)
