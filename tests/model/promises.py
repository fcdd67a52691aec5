"""The seven promises and the rules of a review, as checks of the effects, the tables and the log against the model.

They read the tables, because a read through the API would apply the deadlines that the next step may forget.
"""

from collections import Counter, defaultdict

from approvals.memory.totals import Tally
from approvals.models import ApprovalRequest, StandingApproval, Total
from approvals.rules.permissions import Permissions
from audit.models import Event
from runs.models import Run
from tests.model.policy import CAP_SECONDS
from tests.model.world import EPOCH
from workspaces.policy import snapshot


def check(world):
    rows = ApprovalRequest.objects.values_list("id", "status", "digest", "due_at", named=True)
    stored = {str(row.id): row for row in rows}
    assert stored.keys() == {handle.id for handle in world.handles}
    for promise in PROMISES:
        promise(world, [stored[handle.id] for handle in world.handles])


def what_was_reviewed_is_what_runs(world, rows):
    assert [row.digest for row in rows] == [handle.digests[-1] for handle in world.handles]
    for number, executions in world.effects.items():
        request = world.model.requests[number]
        assert all(arguments == request.arguments for arguments in executions.values())
        for need in request.needs:
            assert sum(need in met for met in request.approvals.values()) >= need.quorum


def at_most_once(world, rows):
    counts = Counter()
    for number, executions in world.effects.items():
        counts[world.model.requests[number].run, world.model.requests[number].call_id] += len(executions)
    assert max(counts.values(), default=0) <= 1


def deny_denies(world, rows):
    for number, request in enumerate(world.model.requests):
        if request.refusal:
            assert rows[number].status == "denied"
            assert number not in world.effects


def deadlines_are_real(world, rows):
    dues = [row.due_at and (row.due_at - EPOCH).total_seconds() for row in rows]
    assert dues == [request.due for request in world.model.requests]


def fail_closed(world, rows):
    """Nothing is further on than the model let it get, whatever failed on the way."""
    assert [row.status for row in rows] == [request.status for request in world.model.requests]


def the_same_run_goes_on(world, rows):
    """The other half, that a call meets its own request and result again, is checked in every answer."""
    stored = {str(id): rest for id, *rest in Run.objects.values_list("id", "status", "attempt")}
    assert stored == {id: [run.status, run.attempt] for id, run in zip(world.run_ids, world.model.runs, strict=True)}


def nothing_off_the_record(world, rows):
    logged = defaultdict(list)
    for request_id, name in (
        Event.objects.exclude(approval_id=None).order_by("position").values_list("approval_id", "name")
    ):
        logged[request_id].append(name)
    assert logged == {row.id: request.events for row, request in zip(rows, world.model.requests, strict=True)}


def a_standing_approval_reaches_no_further_than_it_was_given(world, rows):
    stored = StandingApproval.objects.order_by("created_at").values_list("source_id", "uses", "ended_at")
    expected = [(rows[each.source].id, each.uses, each.ended) for each in world.model.standings]
    assert [(source, uses, bool(ended_at)) for source, uses, ended_at in stored] == expected


def the_total_is_what_the_counting_calls_add_up_to(world, rows):
    stored = [Tally.read(pk).used(CAP_SECONDS, world.now()) for pk in Total.objects.values_list("pk", flat=True)]
    assert sum(stored) == world.model.total()
    if any(each.is_over_cap and each.status != "denied" for each in world.model.requests):
        world.seen.add("a call over the cap")


def a_review_cannot_get_stuck(world, rows):
    """While enough people qualify, someone is asked. `Gate.finish` checks that their votes then approve it."""
    numbers = {row.id: number for number, row in enumerate(rows) if row.status == "pending"}
    policy = snapshot.current(world.acme.workspace.id)
    for stored in ApprovalRequest.objects.filter(pk__in=numbers).select_related("run").prefetch_related("votes"):
        request = world.model.requests[numbers[stored.id]]
        asked = {
            member.email.partition("@")[0]
            for member in policy.members.values()
            if Permissions.of(member, stored, policy).given(stored.votes.all()).is_needed
        }
        assert asked or not world.model.has_enough_people(request)
        assert asked == world.model.still_needed(request)


PROMISES = (
    what_was_reviewed_is_what_runs,
    at_most_once,
    deny_denies,
    deadlines_are_real,
    fail_closed,
    the_same_run_goes_on,
    nothing_off_the_record,
    a_standing_approval_reaches_no_further_than_it_was_given,
    the_total_is_what_the_counting_calls_add_up_to,
    a_review_cannot_get_stuck,
)
