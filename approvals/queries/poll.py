"""The batched recheck behind the wake-up hints: which of many topics have changed, in a few queries."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator

from django.db import connection

from approvals.models import ApprovalRequest, ResumeCommand
from approvals.transaction import wakeups

NOTHING_OWED = "nothing owed"
_CHUNK = 900  # within every SQLite's limit on parameters
# The ids travel as one JSON array. Through the ORM, 20,000 of them would keep the interpreter busy for half a second.
_LISTED_IDS = {
    "postgresql": ("json_array_elements_text(%s::json)", "listed.value::uuid"),
    "sqlite": ("json_each(%s)", "replace(listed.value, '-', '')"),
}


def changed(seen: Iterable[tuple[str, str]]) -> set[str]:
    """Takes each topic with the state that its waiter saw: a request's status, or `NOTHING_OWED`."""
    by_state: defaultdict[str, set[str]] = defaultdict(set)
    for topic, state in seen:
        by_state[state].add(topic)
    found = set(_owed(by_state.pop(NOTHING_OWED, set())))
    for status, topics in by_state.items():
        found.update(_without_status(topics, status))
    return found


def _without_status(topics: set[str], status: str) -> list[str]:
    ids, as_stored = _LISTED_IDS[connection.vendor]
    stored = f"SELECT status FROM {ApprovalRequest._meta.db_table} WHERE id = {as_stored}"
    with connection.cursor() as cursor:
        cursor.execute(
            f"SELECT listed.value FROM {ids} AS listed WHERE coalesce(({stored}), '') <> %s",
            [json.dumps([topic.partition(":")[2] for topic in topics]), status],
        )
        return [wakeups.request_topic(request_id) for (request_id,) in cursor.fetchall()]


def _owed(topics: set[str]) -> Iterator[str]:
    runners = list({int(topic.split(":")[1]) for topic in topics})
    for start in range(0, len(runners), _CHUNK):
        owed = ResumeCommand.objects.filter(runner_id__in=runners[start : start + _CHUNK], acknowledged_at=None)
        for runner_id, person in owed.values_list("runner_id", "request__person").distinct():
            if (topic := wakeups.resumes_topic(runner_id, person)) in topics:
                yield topic
