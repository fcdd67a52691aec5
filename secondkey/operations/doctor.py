"""Looks an installation over. It changes nothing, and talks to nothing but its own database and Redis."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import psycopg
import redis
from django.apps import apps
from django.conf import settings
from django.db import Error, connection

from approvals.models import ContentBlob
from approvals.transaction import rewinds
from audit.models import Unsealed
from core import clock, keys, limits
from core.errors import SetupError, Unavailable
from core.triggers import Trigger
from secondkey import schema, startup
from secondkey.channels import health
from secondkey.channels.models import CourierLease, Progress
from secondkey.models import KeyRecord
from secondkey.operations import tables, vitals
from secondkey.operations.models import require_in_service
from workspaces.models import Channel, Runner
from workspaces.policy import advice

_LOW_DISK = 200 * limits.MIB


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "problem"]
    text: str
    fix: str = ""


def examine() -> Iterator[tuple[str, Finding]]:
    """Each finding with its subject. One check's failure does not stop the others."""
    reach = list(_guarded(_reach))
    yield from (("store", finding) for finding in reach)
    usable = all(finding.level == "ok" for finding in reach)
    checks: list[tuple[str, Callable[[], Iterator[Finding]]]] = [
        *([("store", _store), ("store", _rewind)] if usable else []),
        ("keys", lambda: _keys(usable)),
        ("redis", _redis),
        *([("sweeps", _sweeps), ("channels", _channels), ("policy", _observed_runners)] if usable else []),
        ("settings", _settings),
    ]
    for subject, check in checks:
        yield from ((subject, finding) for finding in _guarded(check))


def _guarded(check: Callable[[], Iterator[Finding]]) -> Iterator[Finding]:
    try:
        yield from check()
    except SetupError as error:
        yield Finding("problem", str(error))
    except (Error, psycopg.Error, OSError) as error:
        fix = "Check that the database is running and reachable, and SECONDKEY_DATABASE_URL and SECONDKEY_DATA_DIR."
        yield Finding("problem", " ".join(str(error).split()), fix)


def _reach() -> Iterator[Finding]:
    if connection.vendor == "postgresql":
        psycopg.connect(**connection.get_connection_params()).close()  # the pool would only say that it timed out
    applied = tables.applied()
    tables.models_at(applied)  # refuses a newer version's database
    if schema.known() - applied:
        yield Finding(
            "problem", f"The database is {'out of date' if applied else 'empty'}.", "Run `secondkey migrate`."
        )
    else:
        yield Finding("ok", f"{connection.display_name} answers, and is up to date.")


def _store() -> Iterator[Finding]:
    if connection.vendor == "sqlite":
        present = _column("SELECT name FROM sqlite_master WHERE type = 'trigger'")
        if (verdict := _column("PRAGMA quick_check(1)")) != ["ok"]:
            yield Finding("problem", f"The file is damaged: {verdict[0]}", "Restore a backup.")
        if (free := shutil.disk_usage(Path(connection.settings_dict["NAME"]).parent).free) < _LOW_DISK:
            yield Finding(
                "warning", f"Its disk has {free // limits.MIB} MiB left.", "Make room, or calls will get 503."
            )
    else:
        present = _column("SELECT tgname FROM pg_trigger WHERE tgenabled IN ('O', 'A')")
        if _column("SHOW fsync") == ["off"]:
            yield Finding("warning", "fsync is off, so a crash can forget a claim.", "Turn it on in PostgreSQL.")
        if _column("SHOW transaction_read_only") == ["on"]:
            yield Finding("problem", "The database is read-only.", "Point SECONDKEY_DATABASE_URL at the primary.")
    for guard in (each for model in apps.get_models() for each in model._meta.constraints):
        exists_here = connection.vendor == "postgresql" or getattr(guard, "on", "") != "TRUNCATE"
        if isinstance(guard, Trigger) and exists_here and guard.name not in present:
            fix = "Find out who removed it, then back up and restore into a new database."
            yield Finding("problem", f"The trigger {guard.name} is missing or disabled.", fix)
    require_in_service()


def _rewind() -> Iterator[Finding]:
    lost = "Later revocations of tokens, members and passwords, and changes of policy, may be lost."
    if sign := rewinds.inspect(rewinds.marks()).rewind:
        fix = "Start the server, which voids the approvals that may have been used since, and run this again."
        yield Finding("problem", f"The database went back in time, or is a copy: {sign}. {lost}", fix)
    elif found := rewinds.warning():
        text = f"On {found.voided_at:%Y-%m-%d at %H:%M} UTC the database went back in time, or became a copy"
        fix = "Repeat those, settle the unknown outcomes in the portal, and run `secondkey doctor --dismiss-rewind`."
        yield Finding("problem", f"{text}: {found.warning}. {lost}", fix)


def _keys(store_usable: bool) -> Iterator[Finding]:
    for kind in keys.Kind:
        source = keys.source(kind)
        recorded = KeyRecord.ids(kind) if store_usable else set()
        fix = f"Put the key back in {kind.file} from a backup, or set {kind.value}. A new database makes its own."
        try:
            held = keys.ring(kind, fresh=True)
        except (SetupError, OSError) as error:
            yield Finding("problem", str(error), fix)
            continue
        if problem := startup.missing_key(kind, recorded, held):
            yield Finding("problem", problem, fix)
        elif kind is keys.Kind.DIGEST and len(held) > 1:
            yield Finding(
                "problem", f"{source} holds several keys.", "Keep only the one that the data was written with."
            )
        elif source != kind.value and kind.file.stat().st_mode & 0o077:
            yield Finding("warning", f"Other users have access to {source}.", f"Run `chmod 600 {source}`.")
        else:
            yield Finding("ok", f"The {kind.label} key is {held[0].id}, from {source}.")
    if store_usable and (blob := ContentBlob.objects.filter(erased_at=None).first()):
        try:
            blob.read_bytes()
        except (Unavailable, SetupError) as error:
            yield Finding("problem", f"A stored call cannot be read: {error}", "Mend the keys, or restore a backup.")


def _redis() -> Iterator[Finding]:
    if not settings.REDIS_URL:
        yield Finding("ok", "None is set, so the server sweeps and delivers by itself.")
        return
    try:
        with redis.Redis.from_url(settings.REDIS_URL, socket_connect_timeout=2, socket_timeout=2) as client:
            client.ping()
        yield Finding("ok", "Redis answers.")
    except (redis.RedisError, ValueError) as error:
        yield Finding("problem", f"Redis does not answer: {error}", "Start it, or correct SECONDKEY_REDIS_URL.")


def _sweeps() -> Iterator[Finding]:
    lag = vitals.sweep_lag()
    if lag is None or lag > vitals.PATIENCE:
        text = "They have never run." if lag is None else f"They last passed {lag.total_seconds():,.0f} s ago."
        yield Finding("problem", text, _start_background())
        return
    yield Finding("ok", f"They passed {lag.total_seconds():.0f} s ago.")
    if late := Unsealed.objects.filter(event__at__lt=clock.now() - vitals.PATIENCE).count():
        fix = "Run `secondkey audit checkpoint`, which seals them or says why it cannot."
        yield Finding("warning", f"{late:,} audit events have waited over a minute to be sealed.", fix)


def _channels() -> Iterator[Finding]:
    channels = list(Channel.objects.select_related("workspace").order_by("workspace__name", "name"))
    if not channels:
        yield Finding("ok", "There are none: people see requests in the portal alone.")
    elif not CourierLease.objects.filter(until__gt=clock.now()).exists():
        yield Finding("problem", "No process is delivering messages.", _start_background())
    for channel in channels:
        name = f"{channel.workspace.name}/{channel.name}"
        trouble = _trouble(channel)
        yield (
            Finding("problem", f"{name}: {trouble[0]}", trouble[1])
            if trouble
            else Finding("ok", f"{name}: no failure.")
        )
        if channel.secret_problem:
            yield Finding("warning", f"{name}: {channel.secret_problem}")


def _trouble(channel: Channel) -> tuple[str, str] | None:
    retry = "Correct the channel, then send it a test from admin."
    try:
        _ = channel.secrets
    except Unavailable as error:
        return f"its credentials cannot be read. {error}", "Mend the keys, or enter the credentials again."
    if channel.kind == "email" and not settings.EMAIL_HOST:
        return "there is no mail server.", "Set SECONDKEY_EMAIL_URL."
    if obstacle := health.obstacle(channel):
        return obstacle, retry
    if progress := Progress.objects.filter(channel=channel).exclude(listener_error="").first():
        return f"it cannot receive decisions. {progress.listener_error}", retry
    if latest := health.latest_failure(channel):
        return f"its latest message failed. {latest.error}", retry
    return None


def _observed_runners() -> Iterator[Finding]:
    observed = Runner.objects.filter(observe=True, enabled=True).select_related("workspace")
    for runner in observed.order_by("workspace__name", "name"):
        fix = "Read the results under Insights, then remove its `observe`."
        yield Finding("warning", f"{runner.workspace}: {advice.observed_runner(runner)}", fix)


def _settings() -> Iterator[Finding]:
    if settings.DEBUG:
        yield Finding("warning", "Error pages show arguments and settings.", "Unset SECONDKEY_DEBUG.")
    if settings.PUBLIC_URL.startswith(("https:", "http://127.0.0.1:", "http://localhost:", "http://[::1]:")):
        yield Finding("ok", f"Links point to {settings.PUBLIC_URL}.")
    else:
        fix = "Put an HTTPS proxy in front, and set SECONDKEY_PUBLIC_URL to it."
        yield Finding("warning", f"Passwords and tokens reach {settings.PUBLIC_URL} in the clear.", fix)


def _start_background() -> str:
    if settings.REDIS_URL:
        return "Start `celery -A secondkey beat` and `celery -A secondkey worker`, or read their logs."
    return "Start `secondkey serve`, or read its log."


def _column(query: str) -> list[str]:
    with connection.cursor() as cursor:
        cursor.execute(query)
        return [row[0] for row in cursor.fetchall()]
