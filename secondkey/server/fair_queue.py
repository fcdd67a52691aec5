"""Decides whose request runs next: callers take turns, and urgent requests go first."""

from collections import deque
from collections.abc import Hashable
from typing import Generic, TypeVar

# Or a flood of receipts would stop everything else.
URGENT_IN_A_ROW = 3

T = TypeVar("T")


class FairQueue(Generic[T]):
    """Round robin, in two lanes. It is not thread-safe."""

    def __init__(self, threads: int) -> None:
        # In each lane, every caller's items. The caller whose turn is next comes first.
        self._lanes: dict[bool, dict[Hashable, deque[T]]] = {True: {}, False: {}}
        self._running: dict[Hashable, int] = {}
        # Of 8 threads, a caller's ordinary requests hold 5. One more is for its urgent ones, and 2 are for others.
        self._most_running = {True: max(1, threads * 3 // 4), False: max(1, threads * 5 // 8)}
        self._urgent_in_a_row = 0

    def put(self, item: T, caller: Hashable, *, urgent: bool) -> int:
        """Returns how many items the caller now has waiting in that lane."""
        lane = self._lanes[urgent]
        if (items := lane.get(caller)) is None:
            items = lane[caller] = deque()
        items.append(item)
        return len(items)

    def take(self) -> T | None:
        """The next item that may run, if any. Call `done` when it has."""
        for urgent in (True, False) if self._urgent_in_a_row < URGENT_IN_A_ROW else (False, True):
            lane = self._lanes[urgent]
            for caller, items in lane.items():
                if (running := self._running.get(caller, 0)) < self._most_running[urgent]:
                    self._running[caller] = running + 1
                    self._urgent_in_a_row = self._urgent_in_a_row + 1 if urgent else 0
                    del lane[caller]
                    if len(items) > 1:
                        lane[caller] = items
                    return items.popleft()
        return None

    def done(self, caller: Hashable) -> None:
        if running := self._running.pop(caller) - 1:
            self._running[caller] = running

    def last_urgent(self) -> list[T]:
        """Each caller's newest urgent item that still waits."""
        return [items[-1] for items in self._lanes[True].values()]
