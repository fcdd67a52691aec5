"""The batched recheck behind the wake-up hints: the present state of many topics in a few queries."""

from collections.abc import Collection, Iterator

from approvals.models import ApprovalRequest, ResumeCommand
from approvals.transaction import wakeups

NOTHING_OWED = "nothing owed"
_CHUNK = 900  # within every SQLite's limit on parameters


def states(topics: Collection[str]) -> dict[str, str]:
    found = dict.fromkeys((topic for topic in topics if topic.startswith("resumes:")), NOTHING_OWED)
    for ids in _ids(topics, "request:"):
        for request_id, status in ApprovalRequest.objects.filter(pk__in=ids).values_list("pk", "status"):
            found[wakeups.request_topic(request_id)] = status
    for ids in _ids(topics, "resumes:"):
        owed = ResumeCommand.objects.filter(runner_id__in=map(int, ids), acknowledged_at=None)
        for runner_id, person in owed.values_list("runner_id", "request__person").distinct():
            if (topic := wakeups.resumes_topic(runner_id, person)) in found:
                found[topic] = "owed"
    return found


def _ids(topics: Collection[str], prefix: str) -> Iterator[list[str]]:
    ids = list({topic.split(":")[1] for topic in topics if topic.startswith(prefix)})
    return (ids[start : start + _CHUNK] for start in range(0, len(ids), _CHUNK))
