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


def _tell_all(*, is_child: bool) -> None:
    for reference in _alive.valuerefs():
        if (each := reference()) is not None:
            each.after_fork() if is_child else each.before_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=lambda: _tell_all(is_child=False), after_in_child=lambda: _tell_all(is_child=True))
