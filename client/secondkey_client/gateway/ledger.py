"""Remembers, across restarts, the calls whose outcome no caller has had yet.

MCP has no call id, and the server joins identical calls only while their request is open. Without this, the retry
of a call that finished after its caller left would be a second call.

Each entry is a file named `KEY.REQUEST_ID`, as identical calls can have a request each. A file named only by a key is
of a request that was submitted without a scope.
"""

import json
import os
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from .._base.state import StateFolder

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

    @property
    def is_scoped(self) -> bool:
        return "." in self.file_name


class Ledger:
    def __init__(self) -> None:
        self._folder = StateFolder("gateway")
        with self._folder.explaining_errors():
            self._folder.create()
            os.chmod(self._folder.path, 0o700)
            self._prune()

    def find(self, *keys: str) -> list[Entry]:
        with self._folder.explaining_errors():
            names = sorted(name for name in os.listdir(self._folder.path) if name.startswith(keys))
            return [entry for name in names if (entry := self._read(name))]

    def keep(self, entry: Entry) -> None:
        fields = {name: value for name, value in vars(entry).items() if name != "file_name"}
        with self._folder.explaining_errors():
            self._folder.write(entry.file_name, fields)
            if time.monotonic() - self._pruned_at > _PRUNE_SECONDS:
                self._prune()

    def forget(self, entry: Entry) -> None:
        with self._folder.explaining_errors(), suppress(FileNotFoundError):
            os.unlink(self._folder / entry.file_name)

    def _read(self, name: str) -> Entry | None:
        with suppress(FileNotFoundError, ValueError, TypeError), open(self._folder / name, "rb") as file:
            return None if self._folder.is_older(name, KEEP_SECONDS) else Entry(name, **json.load(file))
        return None

    def _prune(self) -> None:
        self._pruned_at = time.monotonic()
        self._folder.remove_older(KEEP_SECONDS)
