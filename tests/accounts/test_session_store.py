"""What someone who reads the session and cache tables, as in a backup, can learn."""

import base64
import pickle
from contextlib import suppress
from importlib import import_module

from django.apps import apps
from django.conf import settings
from django.contrib.sessions.backends import db as plain
from django.contrib.sessions.models import Session
from django.core import signing
from django.db import connection

from tests.support.accounts import ACTIVATE, RESET, code, is_signed_in, session_of, shown
from tests.support.portal import Visitor

COOKIE = settings.SESSION_COOKIE_NAME


def readable():
    """Both tables, decoded as far as the server's own keys allow."""
    found = []
    for row in Session.objects.all():
        found += [row.session_key, row.session_data]
        with suppress(signing.BadSignature):
            found.append(signing.loads(row.session_data, salt=plain.SessionStore().key_salt))
    with connection.cursor() as cursor:
        cursor.execute("SELECT cache_key, value FROM secondkey_cache")
        found += [(key, pickle.loads(base64.b64decode(value))) for key, value in cursor.fetchall()]
    return str(found)


def test_the_tables_hold_no_authenticator_secret_reset_link_or_cookie(acme, smtp):
    bo, cy = Visitor(acme, "bo"), Visitor(acme)
    key = shown(bo.get(ACTIVATE), "key")
    cy.post(RESET, email="cy@example.com")
    cy.get(smtp.link())
    reset_key = session_of(cy)["_password_reset_key"]

    stored = readable()
    assert [each for each in (key, reset_key, bo.http.cookies[COOKIE], cy.http.cookies[COOKIE]) if each in stored] == []
    assert shown(bo.post(ACTIVATE, code=code(key)), "codes")


def test_a_stored_key_is_no_cookie_and_signing_out_deletes_the_row(acme):
    bo, reader = Visitor(acme, "bo"), Visitor(acme)
    (row,) = Session.objects.all()
    assert reader.get("/accounts/", headers={"Cookie": f"{COOKIE}={row.pk}"}, follow_redirects=False).is_redirect
    bo.post("/accounts/logout/")
    assert not Session.objects.filter(pk=row.pk).exists()


def test_a_damaged_row_only_signs_its_browser_out(acme):
    bo = Visitor(acme, "bo")
    Session.objects.update(session_data="damaged é")
    assert bo.get("/accounts/").url.path == "/accounts/login/"


def test_an_upgrade_encrypts_open_sessions_and_signs_nobody_out(acme):
    bo = Visitor(acme, "bo")
    key, cookie = shown(bo.get(ACTIVATE), "key"), bo.http.cookies[COOKIE]
    data, expiry = plain.SessionStore().encode(session_of(bo)), Session.objects.get().expire_date
    Session.objects.all().delete()
    Session.objects.create(session_key=cookie, session_data=data, expire_date=expiry)
    assert key in readable()

    import_module("secondkey.accounts.migrations.0002_encrypt_sessions").encrypt(apps, connection.schema_editor())
    assert (key in readable(), cookie in readable(), is_signed_in(bo)) == (False, False, True)
    assert shown(bo.post(ACTIVATE, code=code(key)), "codes")
