"""The index of earlier calls. A call is entered as it is submitted, so a lookup neither scans nor decrypts any."""

from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import QuerySet

from approvals.models import ApprovalRequest, Trace
from approvals.states import Status
from core import crypto, statements, strict_json
from core.statements import prepared
from runs.models import Run
from workspaces.policy.questions import Sighting
from workspaces.policy.remembering import Earlier


class Found(NamedTuple):
    """Its fields are in the order that says which call is later."""

    at: datetime
    trace_id: int
    request_id: UUID
    status: str
    is_claimed: bool
    #: The rule could not be evaluated on it, so it may or may not be a call that the rule means.
    is_doubtful: bool


def of(request: ApprovalRequest, run: Run, sighting: Sighting) -> Trace:
    return Trace(
        request_id=request.id,
        watch=sighting.earlier.watch,
        key="" if sighting.is_miss else _key(sighting.earlier, run, sighting.same),
        is_claimed=bool(request.claimed_at),
        at=request.claimed_at or request.created_at,
    )


def latest(earlier: Earlier, run: Run, same: list[Any], *, now: datetime, besides: UUID) -> list[Found]:
    """In the window, the latest claimed call and the latest waiting one, among both the sure and the doubtful."""
    keys = {False: _key(earlier, run, same), True: _key(earlier, run, None)}
    lookups = [(query, is_doubtful) for query in (_latest_claimed, _latest_waiting) for is_doubtful in keys]
    results = statements.together([(query, (keys[is_doubtful], besides)) for query, is_doubtful in lookups])
    found = [Found(*row, is_doubtful) for (_, is_doubtful), rows in zip(lookups, results, strict=True) for row in rows]
    since = now - timedelta(seconds=earlier.seconds) if earlier.seconds else None
    return sorted(each for each in found if not (since and each.is_claimed and each.at < since))


def in_the_way(found: list[Found]) -> tuple[bool, Found | None]:
    """Whether `unless_after` matches, and the call that makes it, unless one is simply missing.

    A doubtful call never satisfies the rule. But it may be the latest such call, so it too must have succeeded.
    """
    for each in reversed(found):
        if each.status != Status.SUCCEEDED:
            return True, each
        if not each.is_doubtful:
            return False, None
    return True, None


def _key(earlier: Earlier, run: Run, same: list[Any] | None) -> str:
    where = [run.runner_id, run.facts()["person"]] if earlier.across_runs else str(run.id)
    return crypto.digest("trace", strict_json.canonical([earlier.watch, where, same]))


_Row = tuple[datetime, int, UUID, str, bool]


def _latest(traces: QuerySet[Trace], key: str, besides: UUID) -> QuerySet[Trace, _Row]:
    others = traces.filter(key=key).exclude(request_id=besides).order_by("-at", "-id")
    return others.values_list("at", "id", "request_id", "request__status", "is_claimed")[:1]


@prepared
def _latest_claimed(key: str, besides: UUID) -> QuerySet[Trace, _Row]:
    return _latest(Trace.objects.filter(is_claimed=True), key, besides)


@prepared
def _latest_waiting(key: str, besides: UUID) -> QuerySet[Trace, _Row]:
    return _latest(Trace.objects.filter(is_claimed=False), key, besides)
