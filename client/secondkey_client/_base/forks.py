"""Lets objects that hold connections, locks or counters prepare for `os.fork`, as in a multiprocessing pool."""

import os
from weakref import WeakValueDictionary


class ForkAware:
    def __init__(self) -> None:
        _alive[id(self)] = self

    def before_fork(self) -> None:
        """Runs in the parent."""

    def after_fork(self) -> None:
        """Runs in the child, where no other thread has survived to release a lock."""


# Unlike a WeakSet, it can be listed while other threads add to it.
_alive: WeakValueDictionary[int, ForkAware] = WeakValueDictionary()


def _listed() -> list[ForkAware]:
    return [each for reference in _alive.valuerefs() if (each := reference()) is not None]


def _before() -> None:
    for each in _listed():
        each.before_fork()


def _after() -> None:
    for each in _listed():
        each.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_child=_after)
