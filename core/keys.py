"""Secret keys. Each kind comes from its variable, or else from its file in the data folder."""

import base64
import hashlib
import os
import re
import secrets
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from pathlib import Path

from django.conf import settings

from core.errors import SetupError
from core.files import atomic_write

KEY_BYTES = 32
REREAD_SECONDS = 1.0


class Kind(Enum):
    """A use for keys. Where there are several of one kind, the first is current."""

    ENCRYPTION = "SECONDKEY_ENCRYPTION_KEYS"
    DIGEST = "SECONDKEY_DIGEST_KEY"
    SIGNING = "SECONDKEY_SIGNING_KEYS"

    @property
    def label(self) -> str:
        return self.name.lower()

    @property
    def file(self) -> Path:
        return Path(settings.DATA_DIR) / f"{self.label}.key"


@dataclass(frozen=True)
class Key:
    secret: bytes = field(repr=False)

    @classmethod
    def new(cls) -> "Key":
        return cls(secrets.token_bytes(KEY_BYTES))

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(b"secondkey key id\0" + self.secret).hexdigest()[:16]


_read_at: dict[Kind, tuple[float, tuple[Key, ...]]] = {}


def ring(kind: Kind, *, fresh: bool = False) -> tuple[Key, ...]:
    """Every key of this kind. It never makes one: see `generate`."""
    at, found = _read_at.get(kind, (0.0, ()))
    if fresh or not found:
        found = _load(kind)
    elif time.monotonic() - at > REREAD_SECONDS and kind is not Kind.DIGEST:
        # This is how a rotation reaches running processes. A file that went missing does not stop them.
        with suppress(SetupError, OSError):
            found = _load(kind)
    else:
        return found
    _read_at[kind] = time.monotonic(), found
    return found


def find(kind: Kind, key_id: str) -> Key | None:
    """Another process may have begun to use a new key within the last moment, so a miss looks again."""
    with suppress(SetupError, OSError):
        for fresh in (False, True):
            if key := next((key for key in ring(kind, fresh=fresh) if key.id == key_id), None):
                return key
    return None


def forget() -> None:
    _read_at.clear()


def current(kind: Kind) -> Key:
    return ring(kind)[0]


def exists(kind: Kind) -> bool:
    return bool(os.environ.get(kind.value)) or kind.file.exists()


def source(kind: Kind) -> str:
    """Where the keys of this kind are read from, for messages."""
    return kind.value if os.environ.get(kind.value) else str(kind.file)


def read(path: Path) -> tuple[Key, ...]:
    return _parse_all(path.read_text(errors="replace"), str(path))


def generate(path: Path) -> None:
    """Write a new key unless the file exists. Of two that start at once, one wins whole."""
    with suppress(FileExistsError):
        write(path, [Key.new()], replace=False)


def write(path: Path, ring: Iterable[Key], *, replace: bool = True) -> None:
    """All or nothing, with mode 0600."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with atomic_write(path, replace=replace) as file:
        file.writelines(base64.urlsafe_b64encode(key.secret) + b"\n" for key in ring)
        if replace and path.exists() and os.geteuid() == 0:  # or the server, as another user, could not read it
            os.fchown(file.fileno(), path.stat().st_uid, path.stat().st_gid)


def _load(kind: Kind) -> tuple[Key, ...]:
    if not exists(kind):
        raise SetupError(f"The {kind.label} key is missing: set {kind.value}, or restore {kind.file}.")
    given = os.environ.get(kind.value)
    return _parse_all(given, kind.value) if given else read(kind.file)


def _parse_all(text: str, source: str) -> tuple[Key, ...]:
    return tuple(_parse(word, source) for word in re.split(r"[\s,]+", text.strip()))


def _parse(word: str, source: str) -> Key:
    try:
        secret = base64.b64decode(word.rstrip("=") + "=", altchars=b"-_", validate=True)
    except ValueError:
        secret = b""
    if len(secret) != KEY_BYTES:
        raise SetupError(f"{source}: a key is {KEY_BYTES} bytes in base64, as from `openssl rand -base64 32`.")
    return Key(secret)
