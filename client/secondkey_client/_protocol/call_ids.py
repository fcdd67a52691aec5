"""Default call ids. They are deterministic, so a script that is run again finds its earlier requests.

Any change to the derivation would make the rerun of an existing run repeat its calls.
"""

import os
import secrets
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import IO, Any

from .._base import json
from .._base.errors import InvalidCall
from .._base.forks import ForkAware
from .._base.redaction import MASK, is_secret_key, masked
from .._execution.grant import active_grant
from .._http.responses import RunState


class CallIds(ForkAware):
    """Numbers the identical calls of one run object in the order in which they are made."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts: dict[str, int] = {}
        #: The numbers that were given back, by stem and exact call.
        self._unfinished: dict[tuple[str, str], set[int]] = {}
        self._exact_calls: dict[str, str] = {}
        self._shared_ids: _SharedIds | None = None
        self._is_forked = False
        super().__init__()

    def take(self, run: RunState, tool: str, arguments: Mapping[str, Any], scope: Mapping[str, str]) -> str:
        stem = _stem(run, tool, arguments, scope)
        # Calls that differ only in their secrets share a stem.
        exact = json.digest(json.comparable([arguments, scope]))
        with self._lock:
            unfinished = self._unfinished.get((stem, exact), set())
            number = min(unfinished, default=self._counts.get(stem, 0) + 1)
            while not self._is_ours(f"{stem}:{number}", tool, exact):
                number += 1
            unfinished.discard(number)
            self._counts[stem] = max(number, self._counts.get(stem, 0))
            self._exact_calls[f"{stem}:{number}"] = exact
        return f"{stem}:{number}"

    def give_back(self, call_id: str) -> None:
        """The caller never learned how this call ended, so the next identical call is a retry of it."""
        stem, _, number = call_id.rpartition(":")
        with self._lock:
            self._unfinished.setdefault((stem, self._exact_calls[call_id]), set()).add(int(number))

    def before_fork(self) -> None:
        with self._lock, suppress(OSError):
            self._shared_ids = self._shared_ids or _SharedIds()

    def after_fork(self) -> None:
        self._lock, self._is_forked = threading.Lock(), True
        if self._shared_ids:
            self._shared_ids.member = secrets.token_hex(8)

    def _is_ours(self, call_id: str, tool: str, exact: str) -> bool:
        """False if another forked process uses this id for a different call. Raises if for an identical one."""
        if self._shared_ids:
            member, its_call = self._shared_ids.first_to_take(call_id, exact)
            if member == self._shared_ids.member or its_call != exact:
                return its_call == exact
        elif not self._is_forked:
            return True
        # Forked processes count apart, so both would get the same request, and the tool would run only once.
        raise InvalidCall(
            f"{tool} was not run: this run is shared with a forked process, whose identical call cannot be told from "
            "a retry of this one. Give each call its own call_id."
        )


class _SharedIds:
    """The ids that a process and its forks have taken since the first fork, in a temporary file that they share."""

    def __init__(self) -> None:
        import fcntl
        import tempfile
        import weakref

        self.member = secrets.token_hex(8)
        self._file: IO[bytes] = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115 (closed with this object)
        fcntl.fcntl(self._file, fcntl.F_SETFL, os.O_APPEND)
        weakref.finalize(self, self._file.close)
        self._read_to = 0
        self._takers: dict[str, tuple[str, str]] = {}

    def first_to_take(self, call_id: str, exact: str) -> tuple[str, str]:
        """Appends are atomic, so all processes agree on who was first without a lock that one could die holding."""
        key, descriptor = json.digest(call_id), self._file.fileno()
        self._file.write(f"{key} {self.member} {exact}\n".encode())
        unread = os.pread(descriptor, os.fstat(descriptor).st_size - self._read_to, self._read_to)
        whole_lines = unread[: unread.rfind(b"\n") + 1]
        for line in whole_lines.decode().splitlines():
            taken, member, call = line.split()
            self._takers.setdefault(taken, (member, call))
        self._read_to += len(whole_lines)
        return self._takers[key]


def _stem(run: RunState, tool: str, arguments: Mapping[str, Any], scope: Mapping[str, str]) -> str:
    """The part of a call id before its number, as in `refund:auto-<digest>`."""
    # A replayed tool does not repeat the calls nested in it, so their ids depend on the outer call's key.
    outer = active_grant.get()
    digest = run.derived_id(outer and outer.idempotency_key, _without_secrets(arguments), _without_secrets(scope))
    return f"{tool}:{digest}"


def _without_secrets(value: Any) -> Any:
    """Masks secrets, so that a rerun with a renewed token or one-time code gets the same call id."""
    if isinstance(value, Mapping):
        return {key: MASK if is_secret_key(key) else _without_secrets(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_secrets(item) for item in value]
    return masked(value) if isinstance(value, str) else json.comparable(value)
