"""What a member may do with a request, why not, and whether their approval is still needed.

Each `why_not_*` returns the error that the action would be refused with, or None. Actions raise it under the run's lock
with `require`. The portal, the inbox and the channels ask the same questions to choose what to offer, and to whom.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Q
from django.utils.functional import cached_property

from approvals.content import calls, masking
from approvals.models import ApprovalRequest, Vote
from approvals.rules import access
from approvals.rules.quorum import Approvers, Panel
from approvals.states import Status
from approvals.transaction.lock import Locked, RequestConflict
from approvals.transaction.slow_work import outside_lock
from core import clock
from core.errors import DomainError, Forbidden
from workspaces.models import Level, Member, Role
from workspaces.policy import requirements
from workspaces.policy.evaluation import Evaluation
from workspaces.policy.snapshot import Policy


def require(refusal: DomainError | None) -> None:
    if refusal:
        raise refusal


@dataclass(frozen=True)
class Permissions:
    """`approvers` are the votes that count so far. They decide whose turn it is, and who is still needed."""

    member: Member
    request: ApprovalRequest
    panel: Panel
    approvers: Approvers = field(default_factory=dict)
    #: Whether their approval would be signed with a passkey. See `unsigned`.
    signs: bool = True

    @classmethod
    def of(cls, member: Member, request: ApprovalRequest, policy: Policy) -> "Permissions":
        """For a page. The answer may be out of date by the time that the member acts."""
        return cls(member, request, Panel.of(request, request.run, policy))

    @classmethod
    def under_lock(cls, tx: Locked, member: Member, request: ApprovalRequest) -> "Permissions":
        """For an action, with the member as the workspace has them now."""
        return cls(tx.current(member), request, Panel.of(request, tx.run, tx.policy, tx.now))

    def given(self, votes: Iterable[Vote]) -> "Permissions":
        return replace(self, approvers=self.panel.approvers(votes))

    def unsigned(self) -> "Permissions":
        """For an approval that no passkey signs, which counts only for the rules that ask for none."""
        return replace(self, signs=False)

    @cached_property
    def counts_for(self) -> list[requirements.Requirement]:
        """The requirements that their approval would count for, if they gave it now."""
        stage, open_stage = self._stage, self.panel.open_stage(self.approvers)
        if self.member in self.approvers and stage != open_stage:
            needs = self.approvers[self.member]
        else:
            needs = [each for each in self.panel.counts_for(self.member) if each.stage == stage and stage <= open_stage]
        return [each for each in needs if self.signs or not each.passkey]

    @property
    def should_sign(self) -> bool:
        """Whether a signature would make their approval count where an unsigned one falls short."""
        missing = self.panel.missing(self.approvers)
        signed = [each for each in self._not_yet_counted if each.passkey]
        return any(each in missing or not self.unsigned().counts_for for each in signed)

    @property
    def has_approved(self) -> bool:
        """Whether their vote counts already, and casting it again would change nothing."""
        return self.member in self.approvers and not self.is_needed and not self._not_yet_counted

    @property
    def is_needed(self) -> bool:
        """Whether their approval would bring a pending request closer to being approved."""
        if missing := self.panel.missing(self.approvers):
            return not self._not_yet_counted.isdisjoint(missing) and not self._is_kept_for_later
        # Approval happens only when a vote is cast, so a pending request that has enough votes still needs one.
        return self.request.status == Status.PENDING and bool(self.counts_for)

    @property
    def is_own(self) -> bool:
        """Whether the member's own agent made the call."""
        return access.is_own(self.member, self.request)

    def why_no_say(self) -> DomainError | None:
        """Why policy does not ask the member, who then may not reveal the call's masked values either."""
        if self.panel.asks(self.member):
            return None
        if not (teams := self.panel.teams):
            return Forbidden(f"Only {self.request.person} can decide this request.")
        if not self.member.has(Role.REVIEWER):
            return Forbidden("This takes the role reviewer.")
        return Forbidden(f"Only reviewers in team {' or '.join(teams)} can decide this request.")

    def why_not_stop(self) -> DomainError | None:
        """Why the member could never deny or cancel the call. Anyone may stop their own."""
        return None if self.is_own else self.why_no_say()

    def why_not_lift(self) -> DomainError | None:
        """Why they may not lift the hold on a denied call's repeats. A requester may lift one that they put there."""
        return None if self.is_own and self.request.deciders == [self.member.email] else self.why_no_say()

    def why_not_deny(self) -> DomainError | None:
        """One denial outweighs any number of approvals, until the claim."""
        can_be_stopped = self.request.status in (Status.PENDING, Status.APPROVED)
        return self.why_not_stop() or (None if can_be_stopped else _not_pending(self.request))

    def why_not_extend(self) -> DomainError | None:
        """How far the deadline may move is for `extension.limit`."""
        return self.why_not_stop() or (None if self.request.status == Status.PENDING else _not_pending(self.request))

    def why_not_cancel(self) -> DomainError | None:
        """Cancelling a request that has ended is allowed, and does nothing."""
        if self.member.has(Role.ADMIN) or not self.why_not_stop():
            return None
        return Forbidden("Only an admin, or a reviewer who could deny this request, can cancel it.")

    def why_not_an_approver(self) -> DomainError | None:
        if refusal := self.why_no_say():
            return refusal
        if not self.panel.counts_for(self.member):
            return Forbidden("Duties are separated: you own this runner or it acts for you, so you can only deny.")
        return None

    def why_not_their_turn(self) -> DomainError | None:
        """Why an approver cannot approve in the stage that is open. They may still deny."""
        if self._stage and self._stage > (open_stage := self.panel.open_stage(self.approvers)):
            return Forbidden(
                f"It is not your turn: stage {open_stage} must approve first, and you are in stage {self._stage}."
            )
        if self._is_kept_for_later:
            return Forbidden(
                "A person's vote counts in one stage, and a later stage would have too few people without you. "
                "Approve when its turn comes."
            )
        return None

    def why_not_approve(self, digest: str | None) -> DomainError | None:
        """`digest` names the version of the call that the member saw. Give it the votes first."""
        if refusal := self._why_not_review(digest) or self.why_not_their_turn():
            return refusal
        if not self.counts_for:
            return Forbidden("This call can be approved only on its page in the portal, with a passkey.")
        return None

    def why_not_in_chat(self) -> DomainError | None:
        """What bars an approval from chat, beside `why_not_approve`."""
        if self.request.status == Status.PENDING and is_portal_only(self.request, self._evaluation, self.panel.policy):
            return Forbidden("This call can be approved only in the portal.")
        if self.request.status == Status.PENDING and self._hides_a_guess:
            return Forbidden("A mask may hide what this call is about, so it can be approved only in the portal.")
        return None

    def why_not_edit(self, digest: str | None) -> DomainError | None:
        """An approver of any stage may edit, as that sends the call through every stage again."""
        if refusal := self._why_not_review(digest):
            return refusal
        if self.request.has_changes:
            detail = "A call that comes with a diff cannot be edited, as the diff would no longer be true."
        # Look at the rules first: if none is editable, the call need not be decrypted.
        elif not any(rule.editable for rule in self.panel.policy.rules) or not self._evaluation.editable:
            detail = "A call can be edited only if review rules match it, and all of them say `editable`."
        else:
            return None
        return RequestConflict("not_editable", detail, self.request)

    def why_not_stand(self, digest: str | None) -> DomainError | None:
        """Why their approval of this call cannot also be a standing approval for calls like it."""
        if refusal := self._why_not_review(digest):
            return refusal
        policy = self.panel.policy
        if not policy.workspace.standing_seconds:
            return Forbidden("This workspace allows no standing approvals.")
        if any(each.passkey for each in self.panel.needed):
            return Forbidden(
                "Each call like this one must be signed with a passkey, so no standing approval covers it."
            )
        if not any(rule.standing for rule in policy.rules) or not self._evaluation.allows_standing:
            return Forbidden(
                "A standing approval needs review rules that match the call, and all of them must say `standing`."
            )
        if not suffices_alone(self.member, self.panel, len(self.member.grants)):
            return Forbidden("A standing approval needs a reviewer whose one vote is enough.")
        return None

    def why_not_reconcile(self, now: datetime) -> DomainError | None:
        """Why they cannot record what became of a call whose outcome is unknown."""
        request = self.request
        if not self.is_own and not self.member.has(Role.REVIEWER):
            return Forbidden("This takes the role reviewer.")
        if request.status != Status.UNKNOWN:
            return RequestConflict("not_unknown", f"The outcome is not unknown: it is {request.status}.", request)
        if request.finish_by and now < request.finish_by and not request.receipts.exists():
            detail = f"The tool may still be running, until {clock.rfc3339(request.finish_by)}."
            return RequestConflict("still_running", detail, request)
        return None

    def why_not_open_result(self) -> DomainError | None:
        """Whoever could have denied a call may see why it failed. Any other result needs `results: reviewers`."""
        request = self.request
        if refusal := self.why_not_stop():
            return refusal
        if request.erased_at:
            detail = "The call's content was erased, as the workspace's retention period had passed."
        elif not request.result_id:
            detail = "The runner has sent no result or error to store for this call."
        elif request.status == Status.FAILED or self.panel.policy.shares_results(request.tool):
            return None
        else:
            return Forbidden("This tool's results are for its runner alone, unless it has `results: reviewers`.")
        return RequestConflict("no_result", detail, request)

    def _why_not_review(self, digest: str | None) -> DomainError | None:
        if refusal := self.why_not_an_approver():
            return refusal
        if self.request.status != Status.PENDING:
            return _not_pending(self.request)
        if digest != self.request.digest:
            detail = "This is not the call that you reviewed: it may have been edited. Review it again."
            return RequestConflict("digest_mismatch", detail, self.request)
        return None

    @cached_property
    def _stage(self) -> int | None:
        return self.panel.stage_for(self.member, self.approvers)

    @cached_property
    def _is_kept_for_later(self) -> bool:
        return self.panel.is_kept_for_later(self.member, self.counts_for, self.approvers)

    @property
    def _not_yet_counted(self) -> set[requirements.Requirement]:
        return set(self.counts_for) - set(self.approvers.get(self.member, ()))

    @property
    def _hides_a_guess(self) -> bool:
        request, policy = self.request, self.panel.policy
        key = "hides a guess", request.preview_id, policy.judging_key
        return outside_lock(key, lambda: masking.hides_a_guess(request, policy))

    @cached_property
    def _evaluation(self) -> Evaluation:
        return calls.evaluation(self.request, self.panel.run, self.panel.policy)


def is_portal_only(request: ApprovalRequest, evaluation: Evaluation, policy: Policy) -> bool:
    """Whether chat may not approve. A call that was sent back and comes again unchanged keeps the rules that it had."""
    if _rules_bar_chat(evaluation.rules(), policy):
        return True
    while request.repeats and request.repeats.asks_for_changes:
        request = request.repeats
        if _rules_bar_chat(request.rules, policy):
            return True
    return False


def _rules_bar_chat(rules: list[dict[str, Any]], policy: Policy) -> bool:
    """Where TOTP is required, it takes every matching review rule to allow chat."""
    reviews = [rule for rule in rules if rule["level"] == Level.REVIEW]
    waived = any(not rule["error"] for rule in reviews) and all(rule.get("portal_only") is False for rule in reviews)
    return any(rule.get("portal_only") for rule in rules) or (policy.workspace.require_totp and not waived)


def suffices_alone(member: Member, panel: Panel, grants_seen: int) -> bool:
    """Whether the member's one vote is enough, as a standing approval needs.

    Covered calls never escalate, and nobody signs them.
    """
    if panel.is_staged or any(each.passkey for each in panel.needed):
        return False
    at_once = replace(panel, waited=0)
    return not at_once.missing({member: at_once.still_counts_for(member, grants_seen)})


def could_approve(member: Member, distinct: Iterable[list[Any]], now: datetime) -> Q:
    """A filter for the pending requests whose first stage the member is an approver of, without loading them.

    A workspace has few `distinct` sets of requirements, so each is judged here and matched in the database.
    """
    disinterested = ~Q(runner__owner=member.email) & ~Q(run__on_behalf_of=member.email) & ~Q(person=member.email)
    condition = Q(pk=None)
    for stored in distinct:
        needed = _split_first_stage(stored)[0]
        if any(each.requester for each in needed):
            condition |= Q(requirements=stored, person=member.email)
        for waited in {0, *(each.escalate_seconds for each in needed)}:
            these = Q(requirements=stored) & (Q(created_at__lte=now - timedelta(seconds=waited)) if waited else Q())
            if any(each.counts(member, [member.email], waited) for each in needed):
                condition |= these
            elif any(each.includes(member, waited) for each in needed):
                condition |= these & disinterested
    return condition


def could_approve_all(member: Member, stored: list[Any]) -> bool | None:
    """Whether `could_approve` matches every request with these requirements, or none. None if that depends on each."""
    needed = _split_first_stage(stored)[0]
    if any(each.counts(member, [member.email]) for each in needed):
        return True
    return None if any(each.includes(member, math.inf, member.email) for each in needed) else False


def could_be_kept_for_later(member: Member, stored: list[Any]) -> bool:
    """Whether these requirements may ask the member in the first stage and a later one, which no filter can judge."""
    stages = _split_first_stage(stored)
    return all(any(each.includes(member, math.inf, member.email) for each in needed) for needed in stages)


def _split_first_stage(stored: list[Any]) -> tuple[list[requirements.Requirement], list[requirements.Requirement]]:
    needed = requirements.load(stored)
    first = min((each.stage for each in needed), default=1)
    return [each for each in needed if each.stage == first], [each for each in needed if each.stage > first]


def _not_pending(request: ApprovalRequest) -> RequestConflict:
    return RequestConflict("not_pending", f"The request is no longer pending: it is {request.status}.", request)
