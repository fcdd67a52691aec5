"""Decides whose request runs next: callers take turns, and urgent requests go first."""

from collections import deque
from collections.abc import Hashable, Iterable
from itertools import islice
from typing import Generic, Protocol, TypeVar

# Or a flood of receipts would stop everything else.
URGENT_IN_A_ROW = 3
# A caller with more than this waiting in a lane is flooding it. With requests that are CPU-bound, two are enough.
FLOOD = 16


class Item(Protocol):
    caller: Hashable
    #: It is expected to compute for longer than an ordinary request takes in all.
    is_cpu_bound: bool


T = TypeVar("T", bound=Item)


class FairQueue(Generic[T]):
    """Round robin, in two lanes. It is not thread-safe."""

    def __init__(self, threads: int) -> None:
        # In each lane, every caller's items. The caller whose turn is next comes first.
        self._lanes: dict[bool, dict[Hashable, deque[T]]] = {True: {}, False: {}}
        self._running: dict[Hashable, int] = {}
        # Of 8 threads, a caller's ordinary requests hold 5. One more is for its urgent ones, and 2 are for others.
        self._most_running = {True: max(1, threads * 3 // 4), False: max(1, threads * 5 // 8)}
        self._urgent_in_a_row = 0

    def put(self, item: T, *, urgent: bool) -> int:
        """Returns how many items its caller now has waiting in that lane."""
        lane = self._lanes[urgent]
        if (items := lane.get(item.caller)) is None:
            items = lane[item.caller] = deque()
        items.append(item)
        return len(items)

    def take(self, working: list[Hashable], in_slots: Iterable[T]) -> T | None:
        """The next item to run, if any may. Call `done` when it has. `working` has the caller of each item at work."""
        for urgent in (True, False) if self._urgent_in_a_row < URGENT_IN_A_ROW else (False, True):
            if not (lane := self._lanes[urgent]):
                continue
            ready = (caller for caller in lane if self._may_run(caller, urgent, working, in_slots))
            # Whoever has least at work goes first. One more caller than `working` holds is enough to find them.
            if nearest := list(islice(ready, len(working) + 1)):
                caller = min(nearest, key=working.count)
                self._running[caller] = self._running.get(caller, 0) + 1
                self._urgent_in_a_row = self._urgent_in_a_row + 1 if urgent else 0
                if len(items := lane.pop(caller)) > 1:
                    lane[caller] = items
                return items.popleft()
        return None

    def done(self, caller: Hashable) -> None:
        if running := self._running.pop(caller) - 1:
            self._running[caller] = running

    def last_urgent(self) -> list[T]:
        """Each caller's newest urgent item that still waits."""
        return [items[-1] for items in self._lanes[True].values()]

    def _may_run(self, caller: Hashable, urgent: bool, working: list[Hashable], in_slots: Iterable[T]) -> bool:
        items = self._lanes[urgent][caller]
        # Two that compute at once end no sooner, and others would wait for the interpreter behind both.
        if items[0].is_cpu_bound and any(each.is_cpu_bound and each.caller == caller for each in in_slots):
            return False
        own, is_flood = working.count(caller), len(items) > (1 if items[0].is_cpu_bound else FLOOD)
        # Beside someone else's lone request, a caller runs one of its own, and a flood none. Giving way to several, or
        # to one that others are queued behind, it could wait for ever.
        is_lone = len(working) - own == 1 and all(lane.keys() <= {caller} for lane in self._lanes.values())
        gives_way = is_lone and (own > 0 or is_flood)
        return not gives_way and self._running.get(caller, 0) < self._most_running[urgent]
