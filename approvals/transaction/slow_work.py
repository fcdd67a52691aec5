"""Keeps slow work out of the run's lock, which on SQLite is everyone's.

Conditions, and whatever grows with a call's size, go through `outside_lock`. If the lock is held and the result is not
at hand, the transaction is rolled back, the work is done, and the action starts again. So an action asks for a result
where it needs one, and what it checks under the lock is still true when it commits.
"""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar

from django.db import connection

from core.errors import DomainError, Unavailable

P = ParamSpec("P")
T = TypeVar("T")

# Each try gains a result, and an action needs a few. It takes more only while policy or the call keeps changing.
_TRIES = 30
_results: ContextVar[dict[Hashable, Any] | None] = ContextVar("slow_work", default=None)


class _Missing(Exception):
    """Ends the transaction, so that `work` can be done without the lock."""

    def __init__(self, work: Callable[[], object]) -> None:
        self.work = [work]


def retrying(action: Callable[P, T]) -> Callable[P, T]:
    """For an action with one transaction, which must change nothing outside it before its last `outside_lock`."""

    @wraps(action)
    def run(*arguments: P.args, **named: P.kwargs) -> T:
        token = _results.set({})
        try:
            for _ in range(_TRIES):
                try:
                    return action(*arguments, **named)
                except _Missing as missing:
                    work = missing.work
                _do(work)
        finally:
            _results.reset(token)
        raise Unavailable("The workspace's policy kept changing while the call was judged. Repeat the request.")

    return run


def _do(work: list[Callable[[], object]]) -> None:
    for each in work:
        try:
            with suppress(DomainError):  # it is raised again where the action asks for the result
                each()
        except _Missing as missing:  # it took a lock of its own, as settling another run does
            _do(missing.work)


def outside_lock(key: Hashable, compute: Callable[[], T]) -> T:
    """What `compute` returns or raises, worked out once for this action.

    `key` must hold every input that could change between two tries, such as a blob's id or `Policy.judging_key`.
    """
    if (results := _results.get()) is None:
        return compute()
    if key not in results:
        if connection.in_atomic_block:
            raise _Missing(partial(outside_lock, key, compute))
        try:
            results[key] = compute()
        except DomainError as error:
            results[key] = error
    if isinstance(result := results[key], DomainError):
        raise result
    return result  # type: ignore[no-any-return]


def is_active() -> bool:
    """Whether the caller is within a `retrying` action, rather than a page or a command."""
    return _results.get() is not None


@contextmanager
def along_with(more: list[Callable[[], object]]) -> Iterator[None]:
    """If the block has to start again, do `more` too before it does. A loop then starts again once, not once a turn."""
    try:
        yield
    except _Missing as missing:
        missing.work += more
        raise
