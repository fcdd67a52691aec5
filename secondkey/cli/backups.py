"""`secondkey backup`, `restore` and `move`."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import IO

from django.conf import settings
from django.db import DatabaseError

from core.errors import SetupError
from core.files import atomic_write
from secondkey.operations import archive, restoring


def backup(arguments: Namespace) -> None:
    piped = arguments.file == "-"
    if piped and sys.stdout.isatty():
        raise SetupError("A backup is binary. Name a file, or redirect the output.")
    with _explained(), nullcontext(sys.stdout.buffer) if piped else _new_file(Path(arguments.file)) as file:
        rows = archive.write(file, with_keys=not arguments.without_keys)
        file.flush()
    keys = "Keep the keys too: it is useless without them" if arguments.without_keys else "It holds the keys: guard it"
    print(f"Backed up {rows:,} rows. {keys}.", file=sys.stderr)


def restore(arguments: Namespace) -> None:
    if arguments.void_only:
        voided = restoring.void_only()
    else:
        with (
            _explained(),
            nullcontext(sys.stdin.buffer) if arguments.file == "-" else open(arguments.file, "rb") as file,
        ):
            manifest, rows, voided = restoring.restore(file)
        print(f"Restored {rows:,} rows, as they were at {manifest.taken_at}.")
    print(
        f"Runs ended for good: {voided['runs']}. Pending calls cancelled: {voided['cancelled']}. "
        f"Approved or running calls now unknown: {voided['unknown']}. Standing approvals ended: {voided['standing']}.\n"
        "Before you start the agents, repeat any later revocation of a token, member or password, and check what "
        "their newer runs did: see docs/guides/operations.md."
    )


def move(arguments: Namespace) -> None:
    source = arguments.source or settings.DATA_DIR / "secondkey.sqlite3"
    with _explained():
        rows = restoring.move(source)
    print(f"Moved {rows:,} rows to PostgreSQL. No server will start on {source} again. Keep the key files.")


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SetupError(f"Cannot use {error.filename or 'the file'}: {error.strerror}.") from None
    except DatabaseError as error:
        raise SetupError(f"Cannot use the database: {error}. `secondkey doctor` may say why.") from None


def _new_file(path: Path) -> AbstractContextManager[IO[bytes]]:
    if path.exists():
        raise SetupError(f"{path} exists. Keep it, and choose another name.")
    if not path.parent.is_dir():
        raise SetupError(f"There is no folder {path.parent}.")
    return atomic_write(path)
