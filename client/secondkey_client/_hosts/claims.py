"""Carries a claim from the pre hook's process to the post hook's, in a private file for each tool call."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

from .._base.errors import ConfigurationError
from .._base.json import digest
from .._http.settings import state_folder

# A Claude Code that is killed sends no more events, so its files stay behind.
_KEPT_SECONDS = 7 * 24 * 3600


@dataclass(frozen=True)
class Claim:
    run: str
    attempt: int
    request: str
    claim_id: str = field(repr=False)
    #: If a reviewer edited the call, the `digest` of the arguments that they replaced.
    replaced: str | None
    session: str = ""
    call_id: str = ""
    tool: str = ""
    prompt: str | None = None
    subagent: str | None = None
    #: If people approved the call, the `digest` of each argument that they approved.
    approved: dict[str, str] | None = None
    #: The fingerprint of the file that the call's diff shows as the result.
    expected: str | None = None
    #: For a skill's inline shell command, the `digest` of the command.
    inline_command: str | None = None
    #: Where Claude Code logs the call's result, and how long that file was at the claim.
    transcript: str | None = None
    transcript_size: int = 0
    #: The outcome in its receipt, once there is one. The file then stays only if that is unsent or `unknown`.
    reported: str | None = None


def unreported(session: str) -> list[Claim]:
    """The session's calls that were released, and of whose end Claude Code has said nothing."""
    return [claim for claim in _of_session(session) if not claim.reported]


def doubtful(session: str) -> list[str]:
    """The ids of the session's calls that ended as `unknown`."""
    return sorted(claim.call_id for claim in _of_session(session) if claim.reported == "unknown")


def _of_session(session: str) -> list[Claim]:
    claims = []
    with suppress(FileNotFoundError), os.scandir(state_folder("hook")) as entries:
        for entry in entries:
            if not entry.name.endswith(".json"):
                continue
            # Other hooks are writing and removing their files at the same time.
            with suppress(OSError, ValueError, TypeError), open(entry) as file:
                claims.append(Claim(**json.load(file)))
    return [claim for claim in claims if claim.session == session]


class ClaimFile:
    def __init__(self, session: str, call_id: str) -> None:
        self._folder = state_folder("hook")
        self._path = os.path.join(self._folder, f"{digest([session, call_id])}.json")

    def prepare(self) -> None:
        """Fail before anyone is asked, if the claim could not be kept."""
        with self._explained():
            os.makedirs(self._folder, 0o700, exist_ok=True)
            if not os.access(self._folder, os.W_OK | os.X_OK):
                raise PermissionError("it is not writable")
        with suppress(OSError), os.scandir(self._folder) as entries:
            for entry in entries:
                if entry.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    os.unlink(entry)

    def keep(self, claim: Claim) -> None:
        with self._explained(), open(os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            json.dump(vars(claim), file)

    def mark_reported(self, claim: Claim, outcome: str) -> None:
        # A full disk must not cost the receipt. The transcript then still shows that the tool ran.
        with suppress(OSError):
            draft = f"{self._path}.{os.getpid()}"
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
                json.dump(vars(replace(claim, reported=outcome)), file)
            os.replace(draft, self._path)

    def read(self) -> Claim | None:
        with self._explained(), suppress(FileNotFoundError), open(self._path) as file:
            return Claim(**json.load(file))
        return None

    def remove(self) -> None:
        with suppress(OSError):
            os.unlink(self._path)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ConfigurationError(
                f"The hook cannot keep its state in {self._folder} ({error.strerror or error}). "
                "XDG_STATE_HOME can name another folder."
            ) from None
