"""Whose votes count for a request, and whether they are enough."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from approvals.models import ApprovalRequest, Vote
from approvals.states import Decision, Status
from core import clock
from runs.models import Run
from workspaces import grants
from workspaces.models import Member, Role
from workspaces.policy import requirements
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

    @classmethod
    def of(cls, request: ApprovalRequest, run: Run, policy: Policy, now: datetime | None = None) -> "Panel":
        # Where policy let the call through, any reviewer may still stop it before its claim. If it is a person's, they
        # alone see it.
        needed = requirements.load(request.requirements) or [Requirement(requester=bool(run.person))]
        # A request stops waiting when it is decided or ends, and so escalates no further.
        until = request.decided_at or ((now or clock.now()) if request.status == Status.PENDING else request.changed_at)
        waited = (min(until, request.expires_at) - request.created_at).total_seconds()
        return cls(needed, run, policy, request.created_at, waited)

    @property
    def teams(self) -> list[str]:
        """The teams that may vote by now. An empty name stands for any reviewer."""
        return sorted({team for each in self.needed for team in each.teams(self.waited)})

    def asks(self, member: Member) -> bool:
        return any(each.includes(member, self.waited, self.run.person) for each in self.needed)

    def counts_for(self, member: Member) -> list[Requirement]:
        """The requirements that an approval by this member would count for, if they gave it now."""
        run = self.run
        interested = (self.policy.runners[run.runner_id].owner, run.on_behalf_of, run.person)
        return [each for each in self.needed if each.counts(member, interested, self.waited, run.person)]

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
            or (kept.intersection(each.teams(self.waited)) and not (each.separate_duties and owned_the_runner))
        ]

    def approvers(self, votes: Iterable[Vote]) -> Approvers:
        """Each approval with the requirements that its voter met when they voted, and has met ever since."""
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
        return counted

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


def decided_by(approvers: Approvers) -> list[dict[str, Any]]:
    """The approvers as `ApprovalRequest.decided_by` stores them."""
    return [
        {"email": member.email, "counts_for": requirements.dump(met), "grants_seen": len(member.grants)}
        for member, met in approvers.items()
    ]
