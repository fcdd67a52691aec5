"""Private folders under XDG_STATE_HOME, for JSON files that must outlive the process."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .errors import ConfigurationError


class StateFolder:
    def __init__(self, name: str) -> None:
        home = os.environ.get("XDG_STATE_HOME", "")
        home = home if os.path.isabs(home) else os.path.expanduser("~/.local/state")
        self.name, self.path = name, os.path.join(home, "secondkey", name)

    def __truediv__(self, name: str) -> str:
        return os.path.join(self.path, name)

    def create(self) -> None:
        os.makedirs(self.path, 0o700, exist_ok=True)
        if not os.access(self.path, os.W_OK | os.X_OK):
            raise PermissionError("it is not writable")

    def write(self, name: str, document: object, *, fsync: bool = False) -> None:
        """Atomic, so that no reader meets half a file. Only the owner may read it."""
        temporary = f"partial-{os.urandom(8).hex()}"
        try:
            with open(os.open(self / temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
                json.dump(document, file)
                if fsync:
                    file.flush()
                    os.fsync(file.fileno())
            os.replace(self / temporary, self / name)
        finally:
            self.remove(temporary)

    def remove(self, name: str) -> None:
        with suppress(OSError):
            os.unlink(self / name)

    def is_older(self, name: str, seconds: float) -> bool:
        with suppress(OSError):
            return time.time() - os.path.getmtime(self / name) > seconds
        return False

    def remove_older(self, seconds: float) -> None:
        for name in os.listdir(self.path):
            if self.is_older(name, seconds):
                self.remove(name)

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ConfigurationError(
                f"The {self.name} cannot keep its state in {self.path} ({error.strerror or error}). "
                "XDG_STATE_HOME can name another folder."
            ) from None
