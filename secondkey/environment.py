"""Reads the SECONDKEY_* variables. A wrong name or value stops start-up, and is never guessed at."""

import difflib
import ipaddress
import os
import re
import sqlite3
from collections.abc import Collection
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import dj_database_url

from core.errors import SetupError
from core.keys import Kind

PREFIX = "SECONDKEY_"
DEFAULT_PUBLIC_URL = "http://127.0.0.1:8000"
NAMES = {
    "ALLOWED_HOSTS",
    "DATABASE_URL",
    "DATA_DIR",
    "DEBUG",
    "EMAIL_FROM",
    "EMAIL_URL",
    "LOG_LEVEL",
    "METRICS_TOKEN",
    "OIDC_CLIENT_ID",
    "OIDC_CLIENT_SECRET",
    "OIDC_ISSUER",
    "PRIVATE_HOSTS",
    "PUBLIC_URL",
    "REDIS_URL",
    "SLACK_API",
    "TELEGRAM_API",
    "THREADS",
    "TRUSTED_PROXIES",
    "WAITERS_PER_TOKEN",
    # The client's, which often share a shell with the server's.
    "IDEMPOTENCY_KEY",
    "SECONDS_LEFT",
    "TOKEN",
    "URL",
    *(kind.value.removeprefix(PREFIX) for kind in Kind),
}
# Kubernetes gives every pod variables like these for each service whose name starts with `secondkey`.
_SERVICE_LINK = re.compile(r"(^|_)(SERVICE_(HOST|PORT(_\w+)?)|PORT_\d+_(TCP|UDP)\w*)$")
# Options of a rediss:// URL, each with its default first.
_TLS_CHECKS = {"ssl_cert_reqs": ("required", "optional", "none"), "ssl_check_hostname": ("true", "false")}


def check_names() -> None:
    for variable, value in sorted(os.environ.items()):
        name = variable.upper().removeprefix(PREFIX)
        if not variable.upper().startswith(PREFIX) or variable.removeprefix(PREFIX) in NAMES:
            continue
        if _SERVICE_LINK.search(name) or (name.endswith("PORT") and value.startswith("tcp://")):
            continue
        close = difflib.get_close_matches(name, NAMES, n=1)
        hint = f"Did you mean {PREFIX}{close[0]}?" if close else "See docs/reference/settings.md."
        raise SetupError(f"{variable} is not a setting. {hint}")


def text(name: str, default: str = "") -> str:
    assert name in NAMES, name
    return os.environ.get(PREFIX + name, "").strip() or default


def words(name: str, default: str = "") -> list[str]:
    return [word.strip() for word in text(name, default).split(",") if word.strip()]


def hosts(name: str) -> list[str]:
    for word in (found := words(name)):
        if not re.fullmatch(r"\*|[A-Za-z0-9.-]+|\[[0-9A-Fa-f:.]+\]", word):
            raise SetupError(f"{PREFIX}{name} holds {word!r}. Use host names, with no scheme or port.")
    return found


def networks(name: str, default: str) -> list[str]:
    if (found := words(name, default)) != ["*"]:
        for word in found:
            try:
                ipaddress.ip_network(word)
            except ValueError:
                raise SetupError(f"{PREFIX}{name} holds {word!r}. Use addresses or networks, or only *.") from None
    return found


def choice(name: str, choices: Collection[str], default: str) -> str:
    if (value := text(name, default).lower()) not in choices:
        raise SetupError(f"{PREFIX}{name} is {value!r}. Use one of: {', '.join(choices)}.")
    return value


def flag(name: str) -> bool:
    return choice(name, ("true", "false", "1", "0"), "false") in ("true", "1")


def number(name: str, default: int, *, most: int) -> int:
    value = text(name, str(default))
    if not re.fullmatch(r"[0-9]{1,9}", value) or not 1 <= int(value) <= most:
        raise SetupError(f"{PREFIX}{name} is {value!r}. Use a whole number from 1 to {most}.")
    return int(value)


def token(name: str) -> str:
    if (value := text(name)) and not re.fullmatch(r"[!-~]{16,}", value):
        raise SetupError(f"{PREFIX}{name} needs 16 or more ASCII characters and no space: try `openssl rand -hex 24`.")
    return value


def url(name: str, *schemes: str, default: str = "") -> str:
    """The message never quotes the value, which may hold a password."""
    value = text(name, default)
    try:
        parts = urlsplit(value)
        valid = parts.scheme in schemes and parts.port != 0 and (parts.hostname or not parts.scheme.startswith("http"))
    except ValueError:
        valid = False
    if value and not valid:
        raise SetupError(f"{PREFIX}{name} must be a URL such as {schemes[0]}://host:port.")
    return value


def redis_url() -> str:
    """With its certificate checks spelt out: Celery makes none by default, nor if it cannot read what is asked."""
    address = url("REDIS_URL", "redis", "rediss")
    parts = urlsplit(address)
    options = dict(parse_qsl(parts.query))
    if parts.scheme != "rediss":
        if any(name.startswith("ssl_") for name in options):
            raise SetupError(f"{PREFIX}REDIS_URL has TLS options, so it must start with rediss://.")
        return address
    for name, choices in _TLS_CHECKS.items():
        options[name] = options.get(name, choices[0]).lower().removeprefix("cert_")
        if options[name] not in choices:
            raise SetupError(f"In {PREFIX}REDIS_URL, {name} must be one of: {', '.join(choices)}.")
    return f"rediss://{parts.netloc}{parts.path}?{urlencode(options)}"


def public_url() -> str:
    parts = urlsplit(url("PUBLIC_URL", "https", "http", default=DEFAULT_PUBLIC_URL))
    if parts.path.strip("/") or parts.query or parts.fragment or re.search(r"[@\s]", parts.netloc):
        raise SetupError(f"{PREFIX}PUBLIC_URL must be a scheme and a host, with no path.")
    return f"{parts.scheme}://{parts.netloc}"


def data_dir() -> Path:
    shared = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share")
    try:
        return Path(text("DATA_DIR") or shared / "secondkey").expanduser().absolute()
    except RuntimeError:
        raise SetupError(f"The data folder's ~ names no home folder. Set {PREFIX}DATA_DIR to a full path.") from None


def database(*, pool_size: int) -> dict[str, Any]:
    address = url("DATABASE_URL", "postgresql", "postgres", "sqlite")
    try:
        given: dict[str, Any] = dict(dj_database_url.parse(address)) if address else {}
    except ValueError:
        raise SetupError(f"{PREFIX}DATABASE_URL cannot be read. Percent-encode its password.") from None
    if not address:
        return _sqlite(data_dir() / "secondkey.sqlite3")
    if given["ENGINE"].endswith("sqlite3"):
        if given["NAME"] in ("", ":memory:"):  # every thread would get an empty database of its own
            raise SetupError(f"{PREFIX}DATABASE_URL names no file, as in sqlite:////srv/secondkey.sqlite3.")
        return _sqlite(Path(given["NAME"]).absolute())
    if not given["NAME"]:
        raise SetupError(f"{PREFIX}DATABASE_URL names no database, as in postgresql://user@host/secondkey.")
    # By default the pool's pauses between attempts to reconnect grow to minutes, and would outlast the outage.
    # A caller waits for several of its time-outs: see `core.postgres.base`.
    pool = {"min_size": 1, "max_size": pool_size, "timeout": 1, "reconnect_timeout": 5}
    # Without these, a server that vanishes from the network holds a thread for a quarter of an hour or more.
    network = {"connect_timeout": 5, "tcp_user_timeout": 15_000, "keepalives_idle": 10, "keepalives_interval": 2}
    options = {**network, **given.get("OPTIONS", {}), "pool": pool}
    return {**given, "ENGINE": "core.postgres", "OPTIONS": options}


def _sqlite(path: Path) -> dict[str, Any]:
    if sqlite3.sqlite_version_info < (3, 35):  # for INSERT ... RETURNING
        raise SetupError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and Secondkey needs 3.35 or later. "
            f"Use a Python with a newer SQLite, or set {PREFIX}DATABASE_URL to a PostgreSQL database."
        )
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # SQLite gives its journals the mode of this file. One that exists is left unopened, as closing
        # a file drops every lock that this process holds on it.
        if not path.exists():
            path.touch(mode=0o600)
    except OSError as error:
        raise SetupError(f"Cannot write to {path.parent} ({error.strerror}). Set {PREFIX}DATA_DIR.") from None
    return {
        "ENGINE": "core.sqlite",
        "NAME": str(path),
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 20,
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
        },
    }
