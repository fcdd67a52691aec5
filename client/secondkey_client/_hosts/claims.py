"""Carries a claim from the pre hook's process to the post hook's, in a private file for each tool call."""

import json
import os
from contextlib import suppress

from .._base.json import digest
from .._base.record import Record
from .._base.state import StateFolder

# A host that is killed sends no more events, so its files stay behind.
_KEPT_SECONDS = 7 * 24 * 3600


class Claim(Record):
    run: str
    attempt: int
    request: str
    claim_id: str
    #: If a reviewer edited the call, the `digest` of the arguments that they replaced.
    replaced: str | None
    session: str = ""
    call_id: str = ""
    tool: str = ""
    prompt: str | None = None
    subagent: str | None = None
    #: The `digest` of the arguments that were released.
    arguments: str | None = None
    #: If people approved the call, the `digest` of each argument that they approved.
    approved: dict[str, str] | None = None
    #: The fingerprints of the files that the call's diff shows as the result.
    expected: str | None = None
    #: For a skill's inline shell command, the `digest` of the command.
    inline_command: str | None = None
    #: Where the host logs the call's result, and how long that file was at the claim.
    transcript: str | None = None
    transcript_size: int = 0
    #: The host's id for the call, if it stopped waiting for it and left it running.
    background_task: str | None = None
    #: The outcome in its receipt, once there is one. The file then stays only if that is unsent or `unknown`.
    reported: str | None = None


def unreported(session: str) -> list[Claim]:
    """The session's calls that were released, and of whose end the host has said nothing."""
    return [claim for claim in _of_session(session) if not claim.reported]


def doubtful(session: str) -> list[str]:
    """The ids of the session's calls that ended as `unknown`, or that the host has stopped waiting for."""
    return sorted(each.call_id for each in _of_session(session) if each.reported == "unknown" or each.background_task)


def update(claim: Claim) -> None:
    # A full disk must not cost the receipt. The transcript then still shows that the tool ran.
    with suppress(OSError):
        ClaimFile(claim.session, claim.call_id).overwrite(claim)


def _of_session(session: str) -> list[Claim]:
    claims = []
    with suppress(FileNotFoundError), os.scandir(StateFolder("hook").path) as entries:
        for entry in entries:
            if not entry.name.endswith(".json"):
                continue
            # Other hooks are writing and removing their files at the same time.
            with suppress(OSError, ValueError, TypeError), open(entry) as file:
                claims.append(Claim(**json.load(file)))
    return [claim for claim in claims if claim.session == session]


class ClaimFile:
    def __init__(self, session: str, call_id: str) -> None:
        self._folder, self._name = StateFolder("hook"), f"{digest([session, call_id])}.json"
        self._ticket = self._name.replace(".json", ".ticket")

    def prepare(self) -> None:
        """Fail before anyone is asked, if the claim could not be kept."""
        with self._folder.explaining_errors():
            self._folder.create()
            self._folder.remove_older(_KEPT_SECONDS)

    def keep(self, claim: Claim) -> None:
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with self._folder.explaining_errors(), open(os.open(self._folder / self._name, flags, 0o600), "w") as file:
            json.dump(vars(claim), file)

    def leave_ticket(self) -> None:
        """For a host with no call ids: an empty file that the hook after the call must take, to report on it."""
        with self._folder.explaining_errors():
            self._folder.write(self._ticket, None)

    def take_ticket(self) -> bool:
        """True for one process only, so that the hooks after identical parallel calls report on different claims."""
        with self._folder.explaining_errors(), suppress(FileNotFoundError):
            os.unlink(self._folder / self._ticket)
            return True
        return False

    def overwrite(self, claim: Claim) -> None:
        self._folder.write(self._name, vars(claim))

    def read(self) -> Claim | None:
        with self._folder.explaining_errors(), suppress(FileNotFoundError), open(self._folder / self._name) as file:
            return Claim(**json.load(file))
        return None

    def remove(self) -> None:
        self._folder.remove(self._name)
        self._folder.remove(self._ticket)
