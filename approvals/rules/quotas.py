"""The caps on pending requests: `max_pending_per_runner` and `max_pending_per_run`.

While few are pending, a submission counts them. Beyond that it adds itself to a `PendingCount`, which is an upper
bound, and counts only when that comes near the cap. Only a true count ever refuses a call.
"""

from collections.abc import Callable
from functools import partial

from approvals.models import PendingCount
from approvals.transaction import prepared_queries
from approvals.transaction.lock import Locked
from approvals.transaction.prepared_queries import FEW
from core import statements
from core.errors import TooManyPending

# An upper bound on concurrent submissions, as each one needs a database connection.
_IN_FLIGHT = 1000
# Near the cap, a bound that has grown by this much is replaced by a count.
_RECOUNT_AFTER = 100


def require_room(tx: Locked) -> None:
    """Raise unless the runner and the run may each have one more pending request. Each person has their own count."""
    workspace, run = tx.policy.workspace, tx.run
    few = len(prepared_queries.few_pending_of_runner(run.runner_id, run.person, prepared_queries.whole_second(tx.now)))
    cap = workspace.max_pending_per_runner
    # The run's lock is not enough here: the runner's other runs submit at the same time.
    margin = _IN_FLIGHT + _RECOUNT_AFTER
    if few == FEW or FEW + margin >= cap:
        count = partial(prepared_queries.count_pending_of_runner, run.runner_id, run.person, tx.now)
        if full := _add_one(f"runner {run.runner_id} {run.person}", count, cap, margin):
            whose = f" for {run.person}" if run.person else ""
            raise TooManyPending(f"This runner has {full} pending requests{whose}, which is max_pending_per_runner.")
    cap = workspace.max_pending_per_run
    if few >= min(FEW, cap) and len(prepared_queries.few_pending_in_run(run.id, tx.now)) >= min(FEW, cap):
        count = partial(prepared_queries.count_pending_in_run, run.id, tx.now)
        if _add_one(f"run {run.id}", count, cap, 0):
            raise TooManyPending(f"This run has {cap} pending requests, which is max_pending_per_run.")


def _add_one(owner: str, count: Callable[[], list[int]], cap: int, margin: int) -> int | None:
    """Returns how many are pending if that leaves no room. Within `margin` of the cap, submissions take turns."""
    found = prepared_queries.pending_count(owner)
    if not found:
        statements.insert([PendingCount(owner, counted=0, added=_RECOUNT_AFTER)], unless_stored=True)
    if not found or _at_most(found[0]) + margin >= cap:
        found = [row] = prepared_queries.lock_pending_count(owner)
        # A low count may have missed submissions in flight that found only few, and so did not add themselves.
        if _at_most(row) >= cap or row.added >= _RECOUNT_AFTER or row.counted < margin:
            [row.counted], row.added = count(), 0
            if row.counted >= cap:
                return row.counted
            statements.update(row, ["counted", "added"])
    statements.increment(found[0], "added")
    return None


def _at_most(row: PendingCount) -> int:
    """Submissions that found fewer than `FEW` pending did not add themselves."""
    return max(row.counted, FEW) + row.added
