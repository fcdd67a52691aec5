import os
import re
import runpy
from pathlib import Path

import pytest

from core.errors import SetupError
from secondkey import environment
from secondkey.cli.parser import build_parser

ROOT = Path(__file__).parents[2]


@pytest.fixture
def load(monkeypatch, tmp_path):
    """Evaluates the real settings afresh, with only these SECONDKEY_* variables."""
    others = {name: value for name, value in os.environ.items() if not name.startswith("SECONDKEY_")}
    monkeypatch.setattr(os, "environ", others | {"XDG_DATA_HOME": str(tmp_path)})

    def settings(**variables):
        os.environ.update({f"SECONDKEY_{name}": value for name, value in variables.items()})
        return runpy.run_path(str(ROOT / "secondkey/settings.py"))

    return settings


def test_by_default_it_is_on_loopback_without_debug_and_on_sqlite(load, tmp_path):
    arguments = build_parser().parse_args(["serve"])
    arguments.configure(arguments)
    settings = load()
    assert (arguments.host, arguments.port, settings["PUBLIC_URL"]) == ("127.0.0.1", 8000, "http://127.0.0.1:8000")
    assert settings["DEBUG"] is False
    assert set(settings["ALLOWED_HOSTS"]) == {"127.0.0.1", "localhost", "[::1]"}
    assert settings["DATABASES"]["default"]["NAME"] == str(tmp_path / "secondkey/secondkey.sqlite3")


@pytest.mark.parametrize(
    ("host", "url"),
    [("0.0.0.0", "http://127.0.0.1:81"), ("::", "http://[::1]:81"), ("localhost", "http://localhost:81")],
)
def test_links_point_to_where_the_server_listens(load, host, url):
    arguments = build_parser().parse_args(["serve", "--host", host, "--port", "81"])
    arguments.configure(arguments)
    assert load()["PUBLIC_URL"] == url


def test_an_https_address_is_allowed_as_a_host_and_makes_cookies_secure(load):
    settings = load(PUBLIC_URL="https://gate.example.com/", ALLOWED_HOSTS="web, .example.org")
    assert {"gate.example.com", "web", ".example.org"} < set(settings["ALLOWED_HOSTS"])
    assert (settings["SESSION_COOKIE_SECURE"], settings["CSRF_COOKIE_SECURE"]) == (True, True)


@pytest.mark.parametrize(
    ("variable", "hint"),
    [
        ("SECONDKEY_DATABSE_URL", "SECONDKEY_DATABASE_URL"),
        ("SECONDKEY_ENCRYPTION_KEY", "SECONDKEY_ENCRYPTION_KEYS"),
        ("secondkey_debug", "SECONDKEY_DEBUG"),
        ("SECONDKEY_PORT", "docs/reference/settings.md"),
    ],
)
def test_a_misspelt_setting_is_named_with_a_hint(load, variable, hint):
    os.environ[variable] = "1"
    with pytest.raises(SetupError, match=f"{variable} is not a setting.*{hint}"):
        load()


def test_the_clients_variables_and_kubernetes_service_links_are_no_mistake(load):
    settings = load(URL="http://a", TOKEN="b", SERVICE_HOST="c", PORT="tcp://d:1", WEB_PORT_8000_TCP_ADDR="e")
    assert settings["PUBLIC_URL"] == "http://127.0.0.1:8000"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DEBUG", "ture"),
        ("THREADS", "0"),
        ("THREADS", "eight"),
        ("LOG_LEVEL", "loud"),
        ("PUBLIC_URL", "gate.example.com"),
        ("PUBLIC_URL", "https://gate.example.com/portal"),
        ("PUBLIC_URL", "https://:hunter2@gate.example.com"),
        ("PUBLIC_URL", "https://gate example.com"),
        ("PUBLIC_URL", "http://gate.example.com:99999"),
        ("ALLOWED_HOSTS", "https://gate.example.com"),
        ("TRUSTED_PROXIES", "nginx"),
        ("TRUSTED_PROXIES", "127.0.0.1/8"),
        ("REDIS_URL", "localhost:6379"),
        ("DATA_DIR", "~no-such-user/data"),
        ("DATA_DIR", "/dev/null/data"),
        ("DATABASE_URL", "mysql://user:hunter2@localhost/secondkey"),
        ("DATABASE_URL", "postgresql://user:hunter2@localhost"),
        ("DATABASE_URL", "postgresql://user:hunter2/@localhost/secondkey"),
        ("DATABASE_URL", "sqlite://"),
        ("DATABASE_URL", "sqlite:///:memory:"),
    ],
)
def test_a_bad_value_is_refused_by_name_and_no_password_is_quoted(load, name, value):
    with pytest.raises(SetupError, match=f"SECONDKEY_{name}") as refusal:
        load(**{name: value})
    assert "hunter2" not in str(refusal.value)


def test_a_database_url_gives_a_pool_and_keeps_its_options(load):
    database = load(DATABASE_URL="postgres://me:p%40ss@db/gate?sslmode=require", THREADS="4")["DATABASES"]["default"]
    assert (database["NAME"], database["PASSWORD"], database["OPTIONS"]["sslmode"]) == ("gate", "p@ss", "require")
    assert database["OPTIONS"]["pool"]["max_size"] == 8


def test_the_settings_page_lists_exactly_the_settings():
    documented = set(re.findall(r"SECONDKEY_([A-Z_]+)", (ROOT / "docs/reference/settings.md").read_text()))
    assert documented == environment.NAMES


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("rediss://host?ssl_cert_reqs=requird", "ssl_cert_reqs must be one of"),
        ("rediss://host?ssl_check_hostname=maybe", "ssl_check_hostname must be one of"),
        ("redis://host?ssl_ca_certs=/ca.pem", "must start with rediss://"),
    ],
)
def test_a_redis_url_whose_tls_options_could_be_misread_is_refused(load, url, cause):
    with pytest.raises(SetupError, match=cause):
        load(REDIS_URL=url)
