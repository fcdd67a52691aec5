"""A backup's file: gzipped JSON lines. The first describes it, and the tables follow."""

import gzip
import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import IO, Any, Self

from core import clock, keys
from core.errors import SetupError
from secondkey import startup
from secondkey.models import KeyRecord
from secondkey.operations import tables
from secondkey.operations.tables import Record
from secondkey.schema import Migration

FORMAT = "secondkey backup 1"
_END = {"end": True}


@dataclass(frozen=True)
class Manifest:
    taken_at: str
    migrations: set[Migration]
    # The ids of the keys that the data needs, and the keys themselves if they came along.
    needed: dict[keys.Kind, set[str]]
    rings: dict[keys.Kind, list[keys.Key]]

    @classmethod
    def of(cls, database: str = "default", *, with_keys: bool) -> Self:
        if not (migrations := tables.applied(database)):
            raise SetupError("The database is empty. Check SECONDKEY_DATA_DIR and SECONDKEY_DATABASE_URL.")
        needed = {kind: KeyRecord.ids(kind, database) for kind in keys.Kind}
        rings = {kind: list(keys.ring(kind, fresh=True)) for kind in keys.Kind if with_keys}
        for kind, ring in rings.items():
            if problem := startup.missing_key(kind, needed[kind], ring):
                raise SetupError(problem)
        return cls(str(clock.rfc3339(clock.now())), migrations, needed, rings)

    def as_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "taken_at": self.taken_at,
            "migrations": sorted(self.migrations),
            "needed": {kind.label: sorted(ids) for kind, ids in self.needed.items()},
            "keys": {kind.label: [b64encode(key.secret).decode() for key in ring] for kind, ring in self.rings.items()},
        }

    @classmethod
    def from_json(cls, given: dict[str, Any]) -> Self:
        kinds = {kind.label: kind for kind in keys.Kind}
        return cls(
            given["taken_at"],
            {(app, name) for app, name in given["migrations"]},
            {kinds[label]: set(ids) for label, ids in given["needed"].items()},
            {kinds[label]: [keys.Key(b64decode(each)) for each in ring] for label, ring in given["keys"].items()},
        )


def write(file: IO[bytes], *, with_keys: bool) -> int:
    """Returns the number of rows."""
    rows = 0
    # Most of the bulk is ciphertext, on which a higher level would be wasted.
    with tables.snapshot(), gzip.GzipFile("", "wb", compresslevel=1, fileobj=file) as packed:
        manifest = Manifest.of(with_keys=with_keys)
        for record in chain([manifest.as_json()], tables.dump(manifest.migrations), [_END]):
            packed.write(json.dumps(record, separators=(",", ":")).encode() + b"\n")
            rows += isinstance(record, list)
    return rows


def read(file: IO[bytes]) -> tuple[Manifest, Iterator[Record]]:
    """Damage shows while the records are read, at the latest after the last one."""
    records = _records(file)
    first = next(records, None)
    if not isinstance(first, dict) or first.get("format") != FORMAT:
        raise SetupError("This is not a backup that this version of Secondkey can read.")
    return Manifest.from_json(first), records


def _records(file: IO[bytes]) -> Iterator[Record]:
    record = None
    try:
        with gzip.GzipFile(mode="rb", fileobj=file) as packed:
            for line in packed:
                if (record := json.loads(line)) != _END:
                    yield record
    except (gzip.BadGzipFile, EOFError, zlib.error, ValueError):
        record = None
    if record != _END:
        raise SetupError("The file is damaged, cut short, or not a backup. Nothing was restored.")
