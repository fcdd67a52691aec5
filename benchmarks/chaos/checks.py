"""Holds what Secondkey stored against what the tool, the runners and the reviewers wrote down."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from benchmarks.chaos import plan
from benchmarks.chaos.journal import Entry
from benchmarks.chaos.losses import Failover
from benchmarks.chaos.plan import Fate

LEAST_SUCCESS = 0.9
_FINAL = ("succeeded", "failed", "denied", "expired", "cancelled", "stale")


@dataclass(frozen=True)
class Kill:
    kind: str
    # The call whose tool had made its effect, and had not yet returned.
    held: str | None


@dataclass
class Record:
    calls_wanted: int
    kills: list[Kill]
    failovers: list[Failover]
    # Written down outside Secondkey.
    effects: list[Entry]
    answers: list[Entry]
    decisions: list[Entry]
    errors: list[Entry]
    ended_runs: set[str]
    replies: Counter[int]
    replies_lost: int
    # Read from Secondkey afterwards.
    runs: dict[str, str]
    requests: list[Entry]
    left_open: list[str]
    # The total that every call adds to, as a reviewer is told it.
    total: int
    events: list[Entry]
    verifier_complaint: str
    seconds: float

    def by_call(self) -> dict[str, Entry]:
        return defaultdict(dict, {request["call_id"]: request for request in self.requests})

    def decided(self, decision: str) -> dict[str, Entry]:
        """Less the decisions that a failover lost."""
        made = (entry for entry in self.decisions if entry["decision"] == decision)
        return {entry["call"]: entry for entry in made if not any(each.lost_decision(entry) for each in self.failovers)}

    def approved(self) -> list[Entry]:
        """By a person or by policy, and not denied afterwards."""
        return [each for each in self.requests if (each["decision"] or {}).get("verdict") == "approve"]

    def effects_by_call(self) -> dict[str, list[Entry]]:
        found = defaultdict(list)
        for effect in self.effects:
            found[effect["call"]].append(effect)
        return found

    def lost_grants(self, call: str) -> int:
        """How often the call may run again."""
        return sum(failover.may_repeat(call) for failover in self.failovers)

    def rewound(self, known_as: str) -> list[str]:
        """The calls that a failover took back to this state."""
        return sorted(call for each in self.failovers for call in each.rewound_calls if each.known_as(call) == known_as)

    def success(self) -> float:
        in_doubt = {*self.rewound("approved"), *self.rewound("claimed")}  # a failover must leave these unknown
        approved = [request for request in self.approved() if request["call_id"] not in in_doubt]
        return sum(request["status"] == "succeeded" for request in approved) / max(len(approved), 1)

    def kills_before_receipt(self, kind: str | None = None) -> int:
        return sum(kill.held is not None and kind in (None, kill.kind) for kill in self.kills)


def no_effect_twice(record: Record) -> Iterator[str]:
    for call, effects in record.effects_by_call().items():
        if len(effects) > 1 + record.lost_grants(call):
            yield f"{call} ran {len(effects)} times"


def a_repeat_has_its_first_idempotency_key(record: Record) -> Iterator[str]:
    owners: dict[str, str] = {}
    for call, effects in record.effects_by_call().items():
        if len(keys := {effect["key"] for effect in effects}) > 1:
            yield f"{call} ran under {len(keys)} keys"
        if (owner := owners.setdefault(effects[0]["key"], call)) != call:
            yield f"{call} has the key of {owner}"


def every_failover_is_noticed_once(record: Record) -> Iterator[str]:
    stored, noticed = record.by_call(), sum(event["event"] == "store.rewound" for event in record.events)
    if noticed != len(record.failovers):
        yield f"the log has {noticed} rewinds, after {len(record.failovers)} failovers"
    for failover in record.failovers:
        for call, known in failover.survivor.requests.items():
            if known.status == "approved" and (status := stored[call].get("status")) != "unknown":
                yield f"{call} was approved on the survivor, and is {status}"


def no_effect_without_its_approval(record: Record) -> Iterator[str]:
    approvals, denials, stored = record.decided("approve"), record.decided("deny"), record.by_call()
    seen = Counter[str]()
    for effect in record.effects:
        call = effect["call"]
        seen[call] += 1
        if seen[call] <= record.lost_grants(call):  # its approval was lost with the grant, so the plan must tell
            if effect["arguments"] != plan.approved_arguments(call):
                yield f"{call} ran with {effect['arguments']}, which nobody approves"
            continue
        by_policy = {"arguments": plan.arguments(call), "sent_at": 0} if plan.fate(call) == Fate.ALLOW else None
        approval = approvals.get(call, by_policy)
        if call in denials:
            yield f"{call} ran, and was denied"
        elif not approval or approval["sent_at"] > effect["at"]:
            yield f"{call} ran before any approval"
        elif approval["arguments"] != effect["arguments"]:
            yield f"{call} ran with {effect['arguments']}, not the approved {approval['arguments']}"
        elif stored[call].get("status") not in ("succeeded", "unknown"):
            yield f"{call} ran, and is stored as {stored[call].get('status')}"


def no_acknowledged_write_lost(record: Record) -> Iterator[str]:
    stored, denials = record.by_call(), record.decided("deny")
    for answer in record.answers:
        call, request = answer["call"], stored[answer["call"]]
        if any(each.lost_answer(answer) for each in record.failovers):
            continue
        if request.get("id") != answer["id"]:
            yield f"the request {answer['id']} for {call} is gone"
        elif answer["status"] in _FINAL and _outcome(answer) != _outcome(request):
            yield f"{call} was {answer['status']} {answer['result']}, and is {request['status']} {request['result']}"
    for call, entry in (record.decided("approve") | denials).items():
        verdict = (stored[call].get("decision") or {}).get("verdict")
        if (verdict, stored[call].get("digest")) != (entry["decision"], entry["digest"]):
            yield f"the decision to {entry['decision']} {call} is gone"
    for key in record.ended_runs:
        if record.runs.get(key) != "completed":
            yield f"the run {key} was completed, and is {record.runs.get(key)}"


def _outcome(entry: Entry) -> tuple[str, object]:
    return entry["status"], entry["result"] if entry["status"] == "succeeded" else None


def every_outcome_is_true(record: Record) -> Iterator[str]:
    stored, results = record.by_call(), {effect["call"]: effect["result"] for effect in record.effects}
    for request in record.requests:
        if request["status"] == "succeeded" and results.get(request["call_id"], "none") != request["result"]:
            yield f"{request['call_id']} succeeded with a result that the tool did not give"
    for kill in record.kills:
        if kill.held and kill.kind == "runner" and (status := stored[kill.held].get("status")) != "unknown":
            yield f"{kill.held} lost its runner before the receipt, and is {status}"


def totals_are_exact_and_caps_hold(record: Record) -> Iterator[str]:
    counting = [each for each in record.requests if each["status"] in ("succeeded", "failed", "unknown")]
    owed = sum(plan.arguments(each["call_id"])["amount"] - plan.EDITED_BY * each["edited"] for each in counting)
    if record.total != owed:
        yield f"the total is {record.total}, and the calls that count add up to {owed}"
    small = [each["call_id"] for each in counting if plan.fate(each["call_id"]) == Fate.ALLOW]
    by_run = Counter(call.rpartition(".")[0] for call in small)
    yield from (f"the run {key} passed its cap" for key, count in by_run.items() if count > plan.ALLOWED_IN_A_RUN)
    for request in record.requests:
        key = request["call_id"].rpartition(".")[0]
        is_capped = plan.fate(request["call_id"]) == Fate.ALLOW and request["status"] == "denied"
        if is_capped and by_run[key] < plan.ALLOWED_IN_A_RUN:
            yield f"{request['call_id']} was denied under its cap"


def nothing_left_open(record: Record) -> Iterator[str]:
    yield from record.left_open


def the_audit_log_verifies_and_is_complete(record: Record) -> Iterator[str]:
    if record.verifier_complaint:
        yield record.verifier_complaint
    logged = defaultdict(list)
    for event in record.events:
        if event["event"].startswith("approval."):
            logged[event["approval"]].append(event["event"].removeprefix("approval."))
    for request in record.requests:
        names, status = logged.pop(request["id"], []), request["status"]
        owed = {"requested", status, *(["approved", "running"] if status in ("succeeded", "unknown") else [])}
        if not owed <= set(names) or len(names) != len(set(names)) or names[-1] != status:
            yield f"{request['call_id']} is {status}, and its events are {names}"
    for request_id in logged:
        yield f"{request_id} has events, and is not stored"


def no_error_but_an_outage(record: Record) -> Iterator[str]:
    for entry in record.errors:
        if not any(failover.explains_error(entry) for failover in record.failovers):
            yield entry["error"]
    for answer in record.answers:
        if not answer["recorded"] and not any(each.explains_unrecorded(answer) for each in record.failovers):
            yield f"{answer['call']}: no receipt was stored"
    for status, count in record.replies.items():
        if status >= 500 and status != 503:
            yield f"{count} replies were HTTP {status}"


def most_approved_calls_succeed(record: Record) -> Iterator[str]:
    if record.success() < LEAST_SUCCESS:
        yield f"only {record.success():.1%} did"


def the_storm_was_hard_enough(record: Record) -> Iterator[str]:
    if len(record.requests) < record.calls_wanted:
        yield f"only {len(record.requests)} calls were made"
    if record.kills_before_receipt("runner") < len(record.kills) // 5:
        yield "under a fifth of the kills took a runner between an effect and its receipt"
    if not record.replies_lost:
        yield "no reply was lost"
    if not record.decided("approve") or not record.decided("deny"):
        yield "the reviewers did not both approve and deny"
    for failover in record.failovers:
        granted = {
            failover.known_as(call) for call in failover.rewound_calls if failover.primary.requests[call].is_claimed
        }
        for state in sorted({"claimed", "approved", "pending", "nothing"} - granted):
            yield f"a failover took back no granted call that the survivor knew as {state}"
    if record.failovers and all(len(each) == 1 for each in record.effects_by_call().values()):
        yield "no call was repeated after a failover"


CHECKS: list[Callable[[Record], Iterator[str]]] = [
    no_effect_twice,
    a_repeat_has_its_first_idempotency_key,
    every_failover_is_noticed_once,
    no_effect_without_its_approval,
    no_acknowledged_write_lost,
    every_outcome_is_true,
    totals_are_exact_and_caps_hold,
    nothing_left_open,
    the_audit_log_verifies_and_is_complete,
    no_error_but_an_outage,
    most_approved_calls_succeed,
    the_storm_was_hard_enough,
]


def failures(record: Record) -> dict[str, list[str]]:
    """By the name of each check that does not hold."""
    return {check.__name__: found for check in CHECKS if (found := list(check(record)))}
