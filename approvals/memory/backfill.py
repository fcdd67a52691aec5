"""Entering the calls that were made before a rule was saved into the index. It happens once, and outside any lock."""

import time
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from approvals.content import calls
from approvals.memory import traces
from approvals.models import ApprovalRequest, Backfill, Trace
from approvals.states import UNCOUNTED
from approvals.transaction.lock import locked
from core import clock, django_internals
from core.errors import Unavailable
from core.statements import prepared
from runs.models import Run
from workspaces.models import Rule
from workspaces.policy import patterns, questions
from workspaces.policy.questions import Sighting
from workspaces.policy.remembering import Earlier
from workspaces.policy.snapshot import Policy

BATCH = 200
# After this long, the submission is told to try again, and the next try goes on from there.
MOST_SECONDS = 5.0


def key(rule: Rule, earlier: Earlier, run: Run) -> str:
    """With the rule's revision, as calls went unwatched if it was changed and then changed back."""
    return f"{rule.revision} {earlier.watch} {run.runner_id if earlier.across_runs else run.id}"


def skip_for_new_run(run: Run, policy: Policy) -> None:
    """A run that opens under a rule has no calls from before it."""
    watched = questions.watched(policy, policy.runners[run.runner_id].name)
    done = [Backfill(id=key(rule, each, run), is_done=True) for rule, each in watched if not each.across_runs]
    Backfill.objects.bulk_create(done, ignore_conflicts=True)


def ensure(rule: Rule, earlier: Earlier, run: Run, policy: Policy) -> None:
    progress_id = key(rule, earlier, run)
    progress = next(iter(_progress(progress_id)), None) or Backfill(id=progress_id)
    if progress.is_done:
        return
    _wait_for_calls_in_flight(earlier, run)
    stop_at = time.monotonic() + MOST_SECONDS
    while not progress.is_done:
        batch, rows = list(_untraced(earlier, run, progress.reached)[:BATCH]), []
        progress.is_done = len(batch) < BATCH
        for request in batch:
            rows += _trace(request, earlier, policy)
            progress.reached = request
            if is_late := time.monotonic() > stop_at:
                progress.is_done = False
                break
        with transaction.atomic():
            Trace.objects.bulk_create(rows, ignore_conflicts=True)
            Backfill.objects.bulk_create(
                [progress], update_conflicts=True, unique_fields=["id"], update_fields=["reached", "is_done"]
            )
        if batch and is_late:
            raise Unavailable(f"Rule {rule} is new, and is still reading the earlier calls. Repeat the request.")


@transaction.atomic
def _wait_for_calls_in_flight(earlier: Earlier, run: Run) -> None:
    """A call that is being stored under the old policy holds its run's lock. Any later one leaves its own trace."""
    runs = Run.objects.filter(Q(runner_id=run.runner_id, ended_at=None) if earlier.across_runs else Q(pk=run.id))
    list(runs.select_for_update(no_key=True).order_by("pk").values_list("pk"))


def _untraced(earlier: Earlier, run: Run, reached: ApprovalRequest | None) -> QuerySet[ApprovalRequest]:
    where = Q(workspace_id=run.workspace_id, runner_id=run.runner_id) if earlier.across_runs else Q(run_id=run.id)
    requests = ApprovalRequest.objects.filter(where).exclude(status__in=UNCOUNTED)
    # This only narrows the search. `_trace` matches the patterns in full.
    requests = requests.filter(
        Q(*(("tool__startswith", each.split("*")[0]) for each in earlier.tools), _connector="OR")
    )
    if earlier.seconds:
        requests = requests.exclude(claimed_at__lt=clock.now() - timedelta(seconds=earlier.seconds))
    if reached:
        requests = requests.filter(created_at__gte=reached.created_at)
        requests = requests.exclude(created_at=reached.created_at, id__lte=reached.id)
    traced = Trace.objects.filter(request=OuterRef("pk"), watch=earlier.watch)
    return requests.exclude(Exists(traced)).select_related("run").defer("rules").order_by("created_at", "id")


def _trace(request: ApprovalRequest, earlier: Earlier, policy: Policy) -> list[Trace]:
    """A claimed call's trace, yet to be stored. A waiting call can change, so its trace is stored under its lock."""
    if not (sighting := _sighting(request, earlier, policy)):
        return []
    if request.claimed_at:
        return [traces.of(request, request.run, sighting)]
    with locked(request) as (tx, current):
        # If it was edited meanwhile, the edit left the right trace.
        if current.version == request.version and current.status not in UNCOUNTED:
            Trace.objects.bulk_create([traces.of(current, tx.run, sighting)], ignore_conflicts=True)
            ApprovalRequest.objects.filter(pk=current.pk).update(is_counted=True)
    return []


def _sighting(request: ApprovalRequest, earlier: Earlier, policy: Policy) -> Sighting | None:
    if not patterns.any_matches(earlier.tools, request.tool):
        return None
    if not earlier.when and not earlier.same:
        return Sighting(earlier, [])
    try:
        call = calls.read(request)
    except Unavailable:  # erased or damaged
        return Sighting(earlier, None)
    finally:
        django_internals.forget_related(request, "content")
    request.run.attempt = request.attempt
    return questions.sighting(earlier, call.facts(policy, request.run, request.submitted_at))


@prepared
def _progress(progress_id: str) -> QuerySet[Backfill]:
    return Backfill.objects.filter(pk=progress_id)
