"""What a failover lost: the difference between the dead primary and the survivor, as read from each."""

from dataclasses import dataclass
from functools import cached_property

from benchmarks.chaos import plan
from benchmarks.chaos.journal import Entry

# How the API refuses a caller who goes on from a state that the database no longer has.
_REFUSALS = ("not_found", "run_ended", "not_pending", "digest_mismatch")


@dataclass(frozen=True)
class Request:
    id: str
    status: str
    verdict: str
    digest: str

    @property
    def is_claimed(self) -> bool:
        return self.status in ("running", "succeeded", "failed", "unknown")


@dataclass(frozen=True)
class State:
    # By call id.
    requests: dict[str, Request]
    # Each run's status, by its key.
    runs: dict[str, str]


@dataclass
class Failover:
    at: float
    primary: State
    survivor: State

    @cached_property
    def rewound_calls(self) -> set[str]:
        return {call for call, lost in self.primary.requests.items() if lost != self.survivor.requests.get(call)}

    @cached_property
    def rewound_runs(self) -> set[str]:
        changed = {key for key, status in self.primary.runs.items() if status != self.survivor.runs.get(key)}
        return changed | set(map(plan.run_of, self.rewound_calls))

    def known_as(self, call: str) -> str:
        """What the survivor knew of a call at its promotion."""
        known = self.survivor.requests.get(call)
        return "nothing" if not known else "claimed" if known.is_claimed else known.status

    def may_repeat(self, call: str) -> bool:
        """Whether the primary granted the call, and the survivor knew of neither that nor its approval."""
        lost = self.primary.requests.get(call)
        return bool(lost and lost.is_claimed) and self.known_as(call) in ("nothing", "pending")

    def lost_answer(self, answer: Entry) -> bool:
        call = answer["call"]
        if call not in self.rewound_calls or answer["id"] != self.primary.requests[call].id:
            return False
        is_lost = answer["status"] == self.primary.requests[call].status or not answer["recorded"]
        return is_lost or self.known_as(call) == "nothing"

    def lost_decision(self, decision: Entry) -> bool:
        known = self.survivor.requests.get(decision["call"])
        is_known = known is not None and known.verdict == decision["decision"]
        return decision["call"] in self.rewound_calls and decision["decided_at"] < self.at and not is_known

    def explains_error(self, error: Entry) -> bool:
        runs = {error["run"], plan.forsaken(error["run"])} if error.get("code") in _REFUSALS else set()
        return error["at"] > self.at and not runs.isdisjoint(self.rewound_runs)

    def explains_unrecorded(self, answer: Entry) -> bool:
        """A receipt is refused if the survivor lacks the claim that it belongs to."""
        return answer["call"] in self.rewound_calls and self.known_as(answer["call"]) != "claimed"
