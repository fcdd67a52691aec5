"""Writing a file so that a crash cannot leave a part of it."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def atomic_write(path: Path, *, replace: bool = True) -> Iterator[IO[bytes]]:
    """The file appears whole or not at all, with mode 0600. Without `replace`, it raises FileExistsError."""
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.", delete=False) as draft:
        try:
            yield draft
            draft.flush()
            os.fsync(draft.fileno())
            (os.replace if replace else os.link)(draft.name, path)
        finally:
            Path(draft.name).unlink(missing_ok=True)
    # Or a power cut could lose the directory entry: a key, say, that stored data already needs.
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
