"""A request as one member faces it: who has voted, who still must, and what this member can do."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any
from uuid import UUID

from django.http import HttpRequest

from approvals.actions import lift_hold
from approvals.content import observed, story
from approvals.memory import wording
from approvals.models import ApprovalRequest, EffectReceipt, StandingApproval, Vote
from approvals.queries import current, history, offers, probes
from approvals.rules import access, escalation, extension
from approvals.rules.permissions import Permissions
from approvals.states import Decision, Refusal, Status
from core import clock
from core.errors import DomainError, Unavailable
from secondkey.channels import summary
from secondkey.portal import live
from secondkey.portal.more_time import MoreTime, offered
from secondkey.web import polls
from workspaces.models import Member
from workspaces.passkeys import signatures
from workspaces.policy import remembering, requirements, snapshot
from workspaces.policy.requirements import Requirement


@dataclass(frozen=True)
class Need:
    requirement: Requirement
    approvers: list[Member]
    candidates: list[Member]
    is_escalated: bool
    #: None until its stage opens.
    escalates_at: datetime | None
    #: The lower stage that must be met first, if any.
    waits_for: int | None

    @property
    def missing(self) -> int:
        return max(0, self.requirement.quorum - len(self.approvers))

    @property
    def is_out_of_reach(self) -> bool:
        is_final = self.is_escalated or not self.requirement.escalate_to
        return len(self.candidates) < self.missing and is_final


class Review:
    """This only chooses what to offer. Each action asks `Permissions` again, under the lock."""

    def __init__(self, approval: ApprovalRequest, member: Member, *, seen_digest: str | None = None) -> None:
        self.approval, self.member = approval, member
        self.seen_digest = approval.digest if seen_digest is None else seen_digest
        self.votes: list[Vote] = list(approval.votes.select_related("member__user").order_by("at"))
        # Read after the votes, so that it knows every voter.
        self.policy = snapshot.current(approval.workspace_id)
        self.may = Permissions.of(member, approval, self.policy).given(self.votes)
        self.panel = self.may.panel
        self.is_pending = approval.status == Status.PENDING
        self.is_on_panel = not self.may.why_no_say()

    @property
    def is_outdated(self) -> bool:
        return self.seen_digest != self.approval.digest

    @cached_property
    def needs(self) -> list[Need]:
        return [self._need(need) for need in requirements.in_turn(self.panel.needed)]

    @cached_property
    def lost_votes(self) -> list[Vote]:
        """Approvals that are not counted, or were not when the request was approved."""
        approval = self.approval
        if self.is_pending:
            return [vote for vote in self.votes if vote.member not in self.may.approvers]
        if approval.decision == Decision.APPROVE:
            return [vote for vote in self.votes if vote.member.email not in approval.deciders]
        return []

    @property
    def why_not_approve(self) -> str:
        if refusal := self.may.why_not_an_approver() or self.may.why_not_their_turn():
            return refusal.detail
        return (
            "You have approved. It still needs other votes, and you can still deny it." if self.may.has_approved else ""
        )

    @property
    def can_approve(self) -> bool:
        may = self.may.unsigned() if self.why_cannot_sign else self.may
        return not may.why_not_approve(self.seen_digest) and not may.has_approved

    @property
    def signs(self) -> bool:
        """Whether Approve asks for their passkey."""
        return self.may.should_sign and not self.why_cannot_sign

    @cached_property
    def why_cannot_sign(self) -> str:
        """Empty unless they should sign."""
        refusal = self.is_pending and self.may.should_sign and signatures.why_cannot_sign(self.member)
        return refusal.detail if refusal else ""

    @property
    def can_deny(self) -> bool:
        return not self.may.why_not_deny()

    @property
    def can_extend(self) -> bool:
        return not self.may.why_not_extend() and self.more_time is not None

    @cached_property
    def more_time(self) -> MoreTime | None:
        try:
            return offered(self.approval, extension.limit(self.approval, self.approval.run, self.policy))
        except Unavailable:
            return None

    @property
    def lacks_different_people(self) -> bool:
        """Whether each stage has enough people on its own, but they cannot fill all stages together."""
        if not self.is_pending or not self.panel.is_staged or any(need.is_out_of_reach for need in self.needs):
            return False
        return not self.panel.can_be_met(self.may.approvers)

    @property
    def can_edit(self) -> bool:
        return self._allows(self.may.why_not_edit)

    @property
    def can_stand(self) -> bool:
        return self._allows(self.may.why_not_stand)

    @cached_property
    def best_offer(self) -> offers.Offer | None:
        try:
            return next(iter(offers.for_request(self.approval, self.policy)), None)
        except Unavailable:
            return None

    @property
    def can_cancel(self) -> bool:
        return self.approval.is_open and not self.may.why_not_cancel()

    @property
    def can_lift(self) -> bool:
        return not self.may.why_not_lift()

    @property
    def can_open_result(self) -> bool:
        return not self.may.why_not_open_result()

    @property
    def can_reconcile(self) -> bool:
        return not self._why_not_reconcile

    @property
    def may_be_running_until(self) -> datetime | None:
        is_early = self._why_not_reconcile and self._why_not_reconcile.code == "still_running"
        return self.approval.finish_by if is_early else None

    @cached_property
    def made_standing(self) -> StandingApproval | None:
        return StandingApproval.objects.filter(source=self.approval).first() if self.votes else None

    @property
    def standing_state(self) -> str:
        return self.made_standing.state_at(clock.now()) if self.made_standing else ""

    @property
    def rules(self) -> list[dict[str, Any]]:
        return story.matched_rules(self.approval)

    @property
    def by_default(self) -> bool:
        """Whether no ordinary rule truly matched, which leaves the workspace's default."""
        was_judged = self.approval.refusal not in (Refusal.TOOL, Refusal.ARGUMENTS)
        return was_judged and all(rule["error"] or any(map(rule.get, remembering.KEYS)) for rule in self.approval.rules)

    @property
    def remembered(self) -> list[wording.Reason]:
        return wording.reasons(self.approval, self.policy, self.member)

    @property
    def would_be(self) -> str:
        return observed.sentence(self.approval)

    @property
    def broken_rules(self) -> list[str]:
        return [rule["name"] for rule in self.approval.rules if rule["error"]]

    @cached_property
    def held_until(self) -> datetime | None:
        return lift_hold.held_until(self.approval, self.policy.workspace, clock.now())

    @cached_property
    def contradiction(self) -> EffectReceipt | None:
        return self.approval.receipts.filter(contradicts=True).first() if self.approval.reconciled_by else None

    @cached_property
    def lookalikes(self) -> list[ApprovalRequest]:
        """The call that this one repeats, and while it can still be stopped, other identical ones."""
        found = [self.approval.repeats] if self.approval.repeats else []
        if self.approval.status in (Status.PENDING, Status.APPROVED):
            others = history.lookalikes(self.approval)[: history.LOOKALIKES_SHOWN]
            found += [each for each in others if each not in found]
        return [current.as_of(each, clock.now()) for each in found]

    @cached_property
    def openable(self) -> set[UUID]:
        """Which of the lookalikes the member may open. Of the others they learn only how an identical call ended."""
        found = access.requests_for(self.member).filter(pk__in=[each.pk for each in self.lookalikes])
        return set(found.values_list("pk", flat=True))

    @cached_property
    def told(self) -> list[summary.Told]:
        return summary.of(self.approval) if self.policy.has_channels else []

    @property
    def state(self) -> list[object]:
        """All that the live parts of the page depend on."""
        approval = self.approval
        return [
            *(approval.status, approval.changed_at, self.policy.workspace.revision, self.held_until),
            *(self.contradiction, [(vote.pk, vote.at) for vote in self.votes]),
            [(each.id, each.status) for each in self.lookalikes],
            *(
                self.panel.teams,
                self.may.counts_for,
                self.told,
                self.can_reconcile,
                self.why_cannot_sign,
                self.standing_state,
            ),
        ]

    def watch(self, request: HttpRequest) -> None:
        """For a poll, name what `state` depends on beside `probes.request`. Call it before reading `state`."""
        if not polls.is_watching(request):
            return
        approval = self.approval
        if approval.status in (Status.PENDING, Status.APPROVED):
            since = polls.started_at(request) - history.RECENT
            fingerprint = approval.edited_fingerprint or approval.fingerprint
            if probes.has_many_pending_lookalikes(fingerprint):
                live.watch_inbox(request, self.member)
                polls.watch(request, probes.decided_lookalikes, fingerprint, since)
            else:
                polls.watch(request, probes.lookalikes, fingerprint, since)
        if self.policy.has_channels:
            polls.watch(request, summary.probe, approval.id)
        escalations = [at for at, _ in escalation.steps(approval)]
        deadlines = [each.due_at for each in self.lookalikes]
        standing_until = self.made_standing.expires_at if self.made_standing else None
        polls.changes_at(request, [self.held_until, approval.finish_by, standing_until, *escalations, *deadlines])

    def _need(self, need: Requirement) -> Need:
        panel, approvers = self.panel, self.may.approvers
        turn, opened_at = panel.open_stage(approvers), panel.opened.get(need.stage)

        def is_candidate(member: Member) -> bool:
            if met := approvers.get(member):
                return need.stage == met[0].stage and need not in met and need in panel.counts_for(member)
            return need in panel.counts_for(member) and not panel.is_kept_for_later(member, [need], approvers)

        return Need(
            need,
            [who for who, met in approvers.items() if need in met],
            sorted(filter(is_candidate, self.policy.members.values()), key=str),
            need.has_escalated(panel.waited_for(need)),
            opened_at and opened_at + timedelta(seconds=need.escalate_seconds),
            waits_for=turn if need.stage > turn else None,
        )

    @cached_property
    def _why_not_reconcile(self) -> DomainError | None:
        return self.may.why_not_reconcile(clock.now())

    def _allows(self, why_not: Callable[[str], DomainError | None]) -> bool:
        try:
            return not why_not(self.seen_digest)
        except Unavailable:  # the page must open, and offer Deny, even if the call cannot be read
            return False
