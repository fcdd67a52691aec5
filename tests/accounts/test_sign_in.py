from types import SimpleNamespace

import pytest

from tests.support.accounts import LOGIN, is_signed_in, try_password
from tests.support.portal import Visitor
from tests.support.ports import free_port
from tests.support.workspace import PASSWORD

BO, LIMITED = "bo@example.com", "Too many failed login attempts"


def test_sign_ins_failures_and_sign_outs_are_audited_with_the_address(acme):
    acme.credentials("bo")
    try_password(acme, BO, "wrong")
    visitor, _ = try_password(acme, BO, PASSWORD, headers={"X-Forwarded-For": "192.0.2.7"})
    visitor.post("/accounts/logout/")
    assert [(each["event"], each["data"]) for each in acme.events()[-3:]] == [
        ("account.sign_in_failed", {"email": BO, "cause": "wrong password", "address": "127.0.0.1"}),
        ("account.signed_in", {"email": BO, "method": "password", "address": "192.0.2.7"}),
        ("account.signed_out", {"email": BO}),
    ]


def test_an_accounts_limit_holds_whatever_address_host_or_case_is_used(acme):
    acme.credentials("bo")
    for n in range(5):
        headers = {"X-Forwarded-For": f"192.0.2.{n}", "Host": f"localhost:{n + 1}"}
        assert LIMITED not in try_password(acme, BO.upper() if n % 2 else BO, "wrong", headers=headers)[1].text
    assert LIMITED in try_password(acme, BO, PASSWORD)[1].text
    assert is_signed_in(Visitor(acme, "cy"))


@pytest.mark.once
def test_behind_a_proxy_one_clients_failures_do_not_lock_out_another(acme):
    email, password = acme.credentials("bo")
    for n in range(10):
        try_password(acme, f"guess{n}@example.com", "wrong", headers={"X-Forwarded-For": f"192.0.2.{n}, 198.51.100.1"})
    assert LIMITED in try_password(acme, email, password, headers={"X-Forwarded-For": "198.51.100.1"})[1].text
    assert try_password(acme, email, password, headers={"X-Forwarded-For": "198.51.100.2"})[1].url.path == "/"


@pytest.mark.usefixtures("migrated")
def test_limits_hold_across_processes_with_redis_down_and_ignore_an_untrusted_proxy(installation):
    installation.environ |= {
        "SECONDKEY_REDIS_URL": f"redis://127.0.0.1:{free_port()}",
        "SECONDKEY_TRUSTED_PROXIES": "192.0.2.1",
    }
    ports = [installation.port, free_port()]
    for port in ports:
        installation.serve(port=port)
    servers = [SimpleNamespace(url=f"http://127.0.0.1:{port}") for port in ports]
    pages = [
        try_password(servers[n % 2], f"guess{n}@example.com", "wrong", headers={"X-Forwarded-For": f"192.0.2.{n}"})[1]
        for n in range(11)
    ]
    assert [LIMITED in page.text for page in pages] == [False] * 10 + [True]


@pytest.mark.once
@pytest.mark.parametrize("path", ["/admin/", "/admin/login/"])
def test_admin_has_no_sign_in_of_its_own(acme, path):
    email, password = acme.credentials("ana")
    visitor = Visitor(acme)
    page = visitor.post(path, username=email, password=password)
    assert (page.url.path, is_signed_in(visitor)) == (LOGIN, False)
    assert visitor.post(LOGIN, login=email, password=password, next=page.url.params["next"]).url.path == "/admin/"


@pytest.mark.parametrize("login", ["", "a\0@example.com", "x" * 5000 + "@example.com", "<b>@example.com"])
def test_a_malformed_sign_in_is_refused_on_the_form(acme, login):
    _, page = try_password(acme, login, "wrong")
    assert (page.status_code, "errorlist" in page.text, "<b>" in page.text) == (200, True, False)
