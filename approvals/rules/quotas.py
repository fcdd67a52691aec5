"""The caps on pending requests: `max_pending_per_runner` and `max_pending_per_run`."""

from approvals.transaction import prepared_queries
from approvals.transaction.lock import Locked
from core.errors import TooManyPending
from workspaces.models import Runner

# An upper bound on concurrent submissions, as each one needs a database connection.
_IN_FLIGHT = 1000


def require_room(tx: Locked) -> None:
    """Raise unless the runner and the run may each have one more pending request. Each person has their own count."""
    workspace, run = tx.policy.workspace, tx.run
    (count,) = prepared_queries.count_pending_of_runner(run.runner_id, run.person, tx.now)
    if count + _IN_FLIGHT >= workspace.max_pending_per_runner:
        # Near the cap, the run's lock is not enough: the runner's other runs submit at the same time.
        list(Runner.objects.select_for_update(no_key=True).filter(pk=run.runner_id).values_list("pk"))
        (count,) = prepared_queries.count_pending_of_runner(run.runner_id, run.person, tx.now)
    if count >= workspace.max_pending_per_runner:
        whose = f" for {run.person}" if run.person else ""
        raise TooManyPending(f"This runner has {count} pending requests{whose}, which is max_pending_per_runner.")
    cap = workspace.max_pending_per_run
    if count >= cap and prepared_queries.count_pending_in_run(run.id, tx.now)[0] >= cap:
        raise TooManyPending(f"This run has {cap} pending requests, which is max_pending_per_run.")
