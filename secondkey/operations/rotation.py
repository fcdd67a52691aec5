"""Moving stored secrets to the current encryption key, beside a running server.

Each batch commits alone, and a row says which key it is under. So an interrupted rotation is simply run again.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from allauth.mfa.adapter import get_adapter
from allauth.mfa.models import Authenticator
from django.db import transaction
from django.db.models import Q, QuerySet

from approvals.models import ContentBlob
from audit import events
from audit.events import Actor
from audit.names import EventName
from core import clock, keys
from core.errors import SetupError, Unavailable
from secondkey import startup
from secondkey.models import KeyRecord
from workspaces.models import Channel, Workspace

# A request that began under the old key is long over by then.
GRACE = timedelta(minutes=10)
BATCH_ROWS = 200
_BATCH_BYTES = 8 * 2**20
_ENCRYPTION = keys.Kind.ENCRYPTION
_TOTP_FIELDS = ("secret", "seed")


def add_key(kind: keys.Kind, *, by: Actor) -> keys.Key:
    """Make a new current key in the kind's file. Running processes notice it by themselves."""
    if keys.source(kind) == kind.value:
        raise SetupError(f"These keys come from {kind.value}, so add the new one there. See docs/guides/keys.md.")
    # The file comes late, as it cannot be taken back: a running process may use the new key at once.
    with _changing_files(kind), transaction.atomic():
        key = keys.Key.new()
        _record(EventName.KEY_ADDED, kind, key.id, by)
        keys.write(kind.file, [key, *keys.ring(kind, fresh=True)])
        startup.ensure_keys()
    return key


def reencrypt() -> Iterator[tuple[int, list[str]]]:
    """For each batch: how many rows were moved, and which could not be read."""
    current = keys.current(_ENCRYPTION).id
    yield _channels(current)
    yield _authenticators(current)
    stale = _blobs().exclude(key_id=current).order_by("pk")
    sizes = list(stale.values_list("pk", "size")[:BATCH_ROWS])
    while sizes:
        batch, room = [], _BATCH_BYTES
        for pk, size in sizes:
            if room > 0:
                batch.append(pk)
                room -= size
        yield _move(stale.filter(pk__in=batch), ContentBlob.reencrypt)
        sizes = list(stale.filter(pk__gt=batch[-1]).values_list("pk", "size")[:BATCH_ROWS])


def rows_under(key_id: str) -> int:
    stores = (_blobs().filter(key_id=key_id), Channel.objects.filter(key_id=key_id), _authenticators_under(key_id))
    return sum(rows.count() for rows in stores)


def retire(*, by: Actor, at_once: bool = False) -> list[keys.Key]:
    """Stop needing the old encryption keys. From a file they move to `encryption.retired`, for old backups."""
    current, *old = keys.ring(_ENCRYPTION, fresh=True)
    ready_at = KeyRecord.objects.get(kind=_ENCRYPTION.label, key_id=current.id).created_at + GRACE
    if old and not at_once and clock.now() < ready_at:
        raise SetupError(f"A process may still be writing with an old key. Try again after {ready_at:%H:%M} UTC.")
    for key in old:
        if count := rows_under(key.id):
            raise SetupError(f"{count} rows are still under key {key.id}. Run `secondkey keys reencrypt`.")
    if not old or keys.source(_ENCRYPTION) == _ENCRYPTION.value:
        _stop_needing(old, by)
        return old
    with _changing_files(_ENCRYPTION):
        ring, retired = keys.ring(_ENCRYPTION, fresh=True), _ENCRYPTION.file.with_suffix(".retired")
        keys.write(_ENCRYPTION.file, ring)  # unchanged, to learn that it can be replaced before anything else is
        keys.write(retired, dict.fromkeys([*old, *(keys.read(retired) if retired.exists() else ())]))
        # No process starts without a key that the database records, so the record goes before the key does.
        # A crash between the two leaves a spare key in the file, which the next `retire` removes.
        _stop_needing(old, by)
        keys.write(_ENCRYPTION.file, [key for key in ring if key not in old])
    return old


@contextmanager
def _changing_files(kind: keys.Kind) -> Iterator[None]:
    folder = kind.file.parent
    try:
        with startup.folder_lock(folder):
            yield
    except OSError as error:
        raise SetupError(
            f"Cannot change the key files in {folder} ({error.strerror}). "
            "No key was lost. Fix that, and run this command again."
        ) from None


@transaction.atomic
def _stop_needing(old: list[keys.Key], by: Actor) -> None:
    for key in old:
        if KeyRecord.objects.filter(kind=_ENCRYPTION.label, key_id=key.id).delete()[0]:
            _record(EventName.KEY_RETIRED, _ENCRYPTION, key.id, by)


def _blobs() -> QuerySet[ContentBlob]:
    return ContentBlob.objects.filter(erased_at=None)


@transaction.atomic
def _move(rows: QuerySet[Any], reencrypt: Callable[[Any], None]) -> tuple[int, list[str]]:
    moved, damaged = 0, []
    # Locked, so that an erasure or another change either comes first and is seen, or waits.
    for row in rows.select_for_update(no_key=True):
        try:
            reencrypt(row)
            moved += 1
        except Unavailable:
            damaged.append(f"{row._meta.verbose_name} {row.pk}")
    return moved, damaged


def _channels(current: str) -> tuple[int, list[str]]:
    def reencrypt(channel: Channel) -> None:
        channel.secrets = channel.secrets
        channel.save(update_fields=["key_id", "ciphertext"])

    return _move(Channel.objects.exclude(key_id__in=["", current]), reencrypt)


def _authenticators(current: str) -> tuple[int, list[str]]:
    def reencrypt(row: Authenticator) -> None:
        for name in _TOTP_FIELDS & row.data.keys():
            row.data[name] = adapter.encrypt(adapter.decrypt(row.data[name]))
        row.save(update_fields=["data"])

    adapter = get_adapter()
    with_secrets = Authenticator.objects.exclude(type=Authenticator.Type.WEBAUTHN)
    return _move(with_secrets.exclude(pk__in=_authenticators_under(current).values("pk")), reencrypt)


def _authenticators_under(key_id: str) -> QuerySet[Authenticator]:
    under = Q(*((f"data__{name}__startswith", f"{key_id}:") for name in _TOTP_FIELDS), _connector=Q.OR)
    rows: QuerySet[Authenticator] = Authenticator.objects.filter(under)
    return rows


def _record(event: EventName, kind: keys.Kind, key_id: str, by: Actor) -> None:
    for workspace_id in Workspace.objects.values_list("pk", flat=True):
        events.record(event, {"kind": kind.label, "key": key_id}, workspace_id=workspace_id, by=by)
