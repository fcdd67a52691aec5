"""Whose votes count for a request, and whether they are enough."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from approvals.models import ApprovalRequest, Vote
from approvals.states import Decision, Status
from core import clock
from runs.models import Run
from workspaces import grants
from workspaces.models import Member, Role
from workspaces.policy import requirements, staffing
from workspaces.policy.requirements import Requirement
from workspaces.policy.snapshot import Policy

Approvers = dict[Member, list[Requirement]]


@dataclass(frozen=True)
class Panel:
    """Who can decide a request: its requirements, matched against the workspace's current members."""

    needed: list[Requirement]
    run: Run
    policy: Policy
    # When the request was made, and how many seconds it has waited. `waited` decides whether it has escalated.
    asked_at: datetime | None = None
    waited: float = 0
    #: When each stage opened, of those that have.
    opened: dict[int, datetime] = field(default_factory=dict)

    @classmethod
    def of(cls, request: ApprovalRequest, run: Run, policy: Policy, now: datetime | None = None) -> "Panel":
        # A call that policy let through can still be stopped before its claim.
        needed = requirements.load(request.requirements) or [Requirement.by_default(has_person=bool(run.person))]
        # A request stops waiting when it is decided or ends, and so escalates no further.
        until = request.decided_at or ((now or clock.now()) if request.status == Status.PENDING else request.changed_at)
        waited = (min(until, request.expires_at) - request.created_at).total_seconds()
        return cls(needed, run, policy, request.created_at, waited, opening_times(request, needed))

    @property
    def teams(self) -> list[str]:
        """The teams that may vote by now. An empty name stands for any reviewer."""
        return self._teams_of(self.needed)

    @property
    def teams_in_turn(self) -> list[str]:
        """Those of the stage that it has reached."""
        return self._teams_of(each for each in self.needed if each.stage == self.reached)

    @property
    def is_staged(self) -> bool:
        return len({each.stage for each in self.needed}) > 1

    @property
    def reached(self) -> int:
        """The last stage that is on record as opened. `open_stage` also knows of votes that were lost since."""
        return max(self.opened)

    def waited_for(self, need: Requirement) -> float:
        """The seconds for which its stage has been open. Its escalation counts these."""
        if not self.asked_at or need.stage not in self.opened:
            return 0
        met = [(at - self.asked_at).total_seconds() for stage, at in self.opened.items() if stage > need.stage]
        return round(min([self.waited, *met]) - (self.opened[need.stage] - self.asked_at).total_seconds(), 6)

    def asks(self, member: Member) -> bool:
        """Also before their stage's turn."""
        return any(each.includes(member, self.waited_for(each), self.run.person) for each in self.needed)

    def counts_for(self, member: Member) -> list[Requirement]:
        """The requirements that this member qualifies for now, in any stage."""
        person = self.run.person
        return [each for each in self.needed if each.counts(member, self._interested, self.waited_for(each), person)]

    def still_counts_for(self, member: Member, grants_seen: int) -> list[Requirement]:
        """The requirements that the member has met without a break since they voted.

        `grants_seen` is the length of `member.grants` at the vote. A role or team granted after that was missing for
        a while, so it does not count (see `workspaces.grants`).
        """
        new = member.grants[grants_seen:]
        if grants.MEMBERSHIP in new:
            return []
        kept = {"", *(team for team in member.teams if grants.team(team) not in new)}
        if grants.role(Role.REVIEWER) in new:
            kept = set()
        owned_the_runner = grants.independence(self.run.runner_id) in new
        still_asked = [each for each in self.counts_for(member) if not (each.passkey and grants.PASSKEYS in new)]
        return [
            each
            for each in still_asked
            if each.asks_as_requester(member, self.run.person)
            or (
                kept.intersection(each.teams(self.waited_for(each))) and not (each.separate_duties and owned_the_runner)
            )
        ]

    def approvers(self, votes: Iterable[Vote]) -> Approvers:
        """Each approval with the requirements that its voter met when they voted, and has met ever since.

        While a stage is not met, the votes of later stages do not count.
        """
        assert self.asked_at
        counted = {}
        for vote in votes:
            # The policy snapshot may be older than the votes, and so lack a member who has just joined.
            if vote.decision == Decision.APPROVE and (member := self.policy.members.get(vote.member_id)):
                # Judge the vote at its own time: a later escalation must not rescue it if the voter left their team.
                then = replace(self, waited=(vote.at - self.asked_at).total_seconds())
                met = requirements.load(vote.counts_for)
                if still := [each for each in then.still_counts_for(member, vote.grants_seen) if each in met]:
                    counted[member] = still
        stage = self.open_stage(counted)
        return {member: met for member, met in counted.items() if met[0].stage <= stage}

    def open_stage(self, approvers: Approvers) -> int:
        """The lowest stage that is not met, or else the last."""
        last = max(each.stage for each in self.needed)
        return min((each.stage for each in self.missing(approvers)), default=last)

    def stage_for(self, member: Member, approvers: Approvers) -> int | None:
        """The one stage that the member's vote belongs to. A stage that is met takes a vote that no other could use."""
        if member in approvers:
            return approvers[member][0].stage
        stages, stage = {each.stage for each in self.counts_for(member)}, self.open_stage(approvers)
        return min((each for each in stages if each >= stage), default=max(stages, default=None))

    def is_kept_for_later(self, member: Member, counts_for: list[Requirement], approvers: Approvers) -> bool:
        """Whether this vote would leave a later stage without enough people."""
        if not self.is_staged or not counts_for or member in approvers or self._spare_people > len(approvers):
            return False
        after = approvers | {member: counts_for}
        later = {each: count for each, count in self.missing(after).items() if each.stage > counts_for[0].stage}
        if self._candidates.get(member, set()).isdisjoint(later):
            return False
        # The rest of their own stage may need the others who could have stood in for them.
        spoils_it = self.can_be_met(approvers) and not self.can_be_met(after)
        return spoils_it or not staffing.are_enough(later, self._free(after))

    def can_be_met(self, approvers: Approvers) -> bool:
        """Whether enough different people are left, counting those whom an escalation will add."""
        return staffing.are_enough(self.missing(approvers), self._free(approvers))

    def missing(self, approvers: Approvers) -> dict[Requirement, int]:
        """How many more approvals each unmet requirement needs."""
        short = {each: each.quorum - sum(each in met for met in approvers.values()) for each in self.needed}
        return {each: count for each, count in short.items() if count > 0}

    def deciders(self, request: ApprovalRequest) -> Approvers:
        """Those who approved a decided request, with the requirements that they have met ever since."""
        members = {member.email: member for member in self.policy.members.values()} if request.decided_by else {}
        return {
            member: [
                each
                for each in self.still_counts_for(member, entry.get("grants_seen", 0))
                if not each.passkey or any(met.passkey for met in requirements.load(entry["counts_for"]))
            ]
            for entry in request.decided_by
            if (member := members.get(entry["email"]))
        }

    def disqualified(self, request: ApprovalRequest) -> str | None:
        """The email of a counted approver who has stopped qualifying since, even if only for a while."""
        still = {member.email: met for member, met in self.deciders(request).items()}
        for entry in request.decided_by:
            if not set(requirements.load(entry["counts_for"])) <= set(still.get(entry["email"], ())):
                return str(entry["email"])
        return None

    def _teams_of(self, needed: Iterable[Requirement]) -> list[str]:
        return sorted({team for each in needed for team in each.teams(self.waited_for(each))})

    def _free(self, approvers: Approvers) -> list[set[Requirement]]:
        """What each member could still give. One who has voted can add only to their own stage."""
        return [
            {each for each in could if each.stage == met[0].stage and each not in met}
            if (met := approvers.get(member))
            else could
            for member, could in self._candidates.items()
        ]

    @cached_property
    def _spare_people(self) -> int:
        """At least this many can vote in any stage and leave enough, which saves asking of each in a large team."""
        fewest = min(sum(each in could for could in self._candidates.values()) for each in self.needed)
        return fewest - sum(each.quorum for each in self.needed)

    @cached_property
    def _candidates(self) -> dict[Member, set[Requirement]]:
        """What each member will qualify for once every escalation has come."""
        return {
            member: {each for each in self.needed if each.counts(member, self._interested, math.inf, self.run.person)}
            for member in self.policy.members.values()
        }

    @property
    def _interested(self) -> tuple[str, ...]:
        return self.policy.runners[self.run.runner_id].owner, self.run.on_behalf_of, self.run.person


def opening_times(request: ApprovalRequest, needed: list[Requirement]) -> dict[int, datetime]:
    """When each stage opened. The first did at the submission, whatever its number."""
    later = {int(stage): datetime.fromisoformat(at) for stage, at in (request.stages_opened or {}).items()}
    return {min((each.stage for each in needed), default=1): request.created_at, **later}


def decided_by(approvers: Approvers) -> list[dict[str, Any]]:
    """The approvers as `ApprovalRequest.decided_by` stores them."""
    return [
        {"email": member.email, "counts_for": requirements.dump(met), "grants_seen": len(member.grants)}
        for member, met in approvers.items()
    ]
