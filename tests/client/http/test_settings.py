import subprocess
import sys

import pytest

import secondkey_client
from secondkey_client import AsyncClient, Client, ConfigurationError, current_grant
from secondkey_client._http.settings import load_settings


@pytest.fixture(autouse=True)
def bare_environment(monkeypatch):
    monkeypatch.delenv("SECONDKEY_URL", raising=False)
    monkeypatch.delenv("SECONDKEY_TOKEN", raising=False)


@pytest.mark.parametrize("kind", [Client, AsyncClient])
def test_a_missing_token_says_how_to_get_one(kind):
    with pytest.raises(ConfigurationError, match=r"SECONDKEY_TOKEN.*secondkey token create"):
        kind()


@pytest.mark.parametrize("token", ["two words", "line\nbreak", "naïve"])
def test_a_malformed_token_is_named_and_not_quoted(token):
    with pytest.raises(ConfigurationError, match="SECONDKEY_TOKEN") as raised:
        Client(token=token)
    assert token not in str(raised.value)


@pytest.mark.parametrize(
    "url",
    [
        "localhost:8000",
        "ftp://localhost",
        "http://",
        "http://localhost:x",
        "http://a:pw@localhost",
        "http://[",
    ],
)
def test_a_malformed_address_is_named(url):
    with pytest.raises(ConfigurationError, match="SECONDKEY_URL"):
        Client(url, "token")


def test_the_address_defaults_to_this_machine_and_forgives_its_ending(monkeypatch):
    monkeypatch.setenv("SECONDKEY_TOKEN", "s3cret\n")
    settings = load_settings(None, None, 1)
    assert (settings.url, settings.token) == ("http://127.0.0.1:8000", "s3cret")
    assert "s3cret" not in repr(settings)
    assert load_settings("https://example.com/gate/api/v1/", None, 1).url == "https://example.com/gate"


def test_there_is_no_grant_outside_a_tool():
    with pytest.raises(ConfigurationError, match="inside a tool"):
        current_grant()


def test_every_public_name_loads():
    assert [getattr(secondkey_client, name).__name__ for name in secondkey_client.__all__] == dir(secondkey_client)


def test_importing_the_client_loads_no_heavy_library():
    script = (
        "import sys, secondkey_client\n"
        "print([name for name in sys.modules if name.startswith('secondkey_client.')])\n"
        "secondkey_client.Client(token='t')\n"
        "print([name for name in ('httpx2', 'anyio', 'asyncio', 'django') if name in sys.modules])"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert printed.stdout.split() == ["[]", "[]"]
