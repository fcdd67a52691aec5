"""Remembers, across restarts, the calls whose outcome no caller has had yet.

MCP has no call id, and the server joins identical calls only while their request is open. Without this, the retry
of a call that finished after its caller left would be a second call.

Each entry is a file named `KEY.REQUEST_ID`, as identical calls can have a request each. A file named only by a key is
of a request that was submitted without a scope.
"""

import json
import os
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._base.errors import ConfigurationError
from .._http.settings import state_folder

KEEP_SECONDS = 3600
_PRUNE_SECONDS = 60


@dataclass
class Entry:
    file_name: str
    request_id: str
    finished_at: float | None = None
    #: Only an answer that the server does not hold is copied here.
    answer: dict[str, Any] | None = field(default=None, repr=False)
    #: How many callers were told to come back for the result.
    owed: int = 0

    @classmethod
    def new(cls, key: str, request_id: str) -> "Entry":
        return cls(f"{key}.{request_id}", request_id)

    @classmethod
    def unscoped(cls, key: str, request_id: str) -> "Entry":
        return cls(key, request_id)

    @property
    def is_scoped(self) -> bool:
        return "." in self.file_name


class Ledger:
    def __init__(self) -> None:
        self._folder = Path(state_folder("gateway"))
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._folder.chmod(0o700)
            tempfile.TemporaryFile(dir=self._folder).close()
        except OSError as error:
            raise self._unusable(error) from None
        self._prune()

    def find(self, *keys: str) -> list[Entry]:
        try:
            names = sorted(name for name in os.listdir(self._folder) if name.startswith(keys))
            return [entry for name in names if (entry := self._read(name))]
        except OSError as error:
            raise self._unusable(error) from None

    def keep(self, entry: Entry) -> None:
        try:
            # Made with mode 0600, and renamed so that no reader meets half a file.
            with tempfile.NamedTemporaryFile("w", dir=self._folder, delete=False) as file:
                json.dump({name: value for name, value in vars(entry).items() if name != "file_name"}, file)
            os.replace(file.name, self._folder / entry.file_name)
        except OSError as error:
            raise self._unusable(error) from None
        if time.monotonic() - self._pruned_at > _PRUNE_SECONDS:
            self._prune()

    def forget(self, entry: Entry) -> None:
        try:
            (self._folder / entry.file_name).unlink(missing_ok=True)
        except OSError as error:
            raise self._unusable(error) from None

    def _read(self, name: str) -> Entry | None:
        path = self._folder / name
        try:
            return None if _is_old(path) else Entry(name, **json.loads(path.read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return None

    def _prune(self) -> None:
        self._pruned_at = time.monotonic()
        for path in self._folder.iterdir():
            with suppress(OSError):
                if _is_old(path):
                    path.unlink()

    def _unusable(self, error: OSError) -> ConfigurationError:
        return ConfigurationError(
            f"The gateway cannot keep its state in {self._folder} ({error.strerror}). XDG_STATE_HOME chooses the place."
        )


def _is_old(path: Path) -> bool:
    return time.time() - path.stat().st_mtime > KEEP_SECONDS
