"""Tells parallel identical calls ("twins") from retries.

The server holds a call for review while an identical one is running, because a model that gave up waiting tends to
ask again. Identical calls in this process share a random group name for as long as none of their callers has given up,
and the server does not hold a call on account of one in its own group.
"""

import os
import secrets
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import TYPE_CHECKING

from .._base.json import comparable, digest
from .._http.effects import Sleep, Steps
from .request import Proposal

if TYPE_CHECKING:
    from asyncio import Task

# anyio cancels a task for a few turns of the event loop whenever it ends a task group early, as on each new
# connection. A cancellation that lasts this many turns is taken to be the caller's own.
_TURNS_TO_UNCANCEL = 100


class Twin:
    """One caller's membership of a group of identical calls."""

    def __init__(self, group: str) -> None:
        self.group = group
        #: Set once the caller has an answer that leaves no doubt. Leaving the block without one ends the group.
        self.is_settled = False
        self.has_given_up = False
        self._task = _current_task()
        self._cancellations = self._task.cancelling() if self._task else 0

    def give_up(self) -> None:
        """The call is in doubt, so the next identical one may be a retry."""
        self.has_given_up = True

    @property
    def is_cancelled(self) -> bool:
        return self._task is not None and self._task.cancelling() > self._cancellations


_lock = threading.Lock()
#: For each call that is in progress, the members of its current group.
_groups: dict[str, list[Twin]] = {}


def waiting(proposal: Proposal) -> Steps[AbstractContextManager[Twin]]:
    """Gives a block that keeps the caller in the call's twin group while it waits."""
    key = digest([proposal.tool, comparable(proposal.arguments), dict(proposal.scope or {})])
    # A cancelled task can take long to unwind, and its retry may start meanwhile.
    with _lock:
        cancelled = [each for each in _groups.get(key, ()) if each.is_cancelled]
    for _ in range(_TURNS_TO_UNCANCEL):
        if not cancelled:
            break
        yield Sleep(0)
        cancelled = [each for each in cancelled if each.is_cancelled]
    for each in cancelled:
        each.give_up()
    return _in_group(key)


@contextmanager
def _in_group(key: str) -> Iterator[Twin]:
    with _lock:
        members = _groups.get(key)
        if not members or any(each.has_given_up for each in members):
            members = _groups[key] = []
        twin = Twin(members[0].group if members else secrets.token_urlsafe(16))
        members.append(twin)
    try:
        yield twin
    finally:
        with _lock:
            members.remove(twin)
            if _groups.get(key) is members and not (members and twin.is_settled):
                del _groups[key]


def _current_task() -> "Task[object] | None":
    task: Task[object] | None = None
    if asyncio := sys.modules.get("asyncio"):
        with suppress(RuntimeError):
            task = asyncio.current_task()
    return task


def _reset_after_fork() -> None:
    global _lock
    _lock = threading.Lock()
    _groups.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
