"""Settings that are valid, but probably not what was meant."""

import math
from collections.abc import Iterator
from functools import cache
from itertools import combinations

from django.conf import settings

from workspaces import listing, sign_in_rules
from workspaces.models import Channel, Level, Member, Rule, Runner
from workspaces.passkeys import signatures, webauthn
from workspaces.policy import conditions, patterns, staffing
from workspaces.policy.requirements import Requirement
from workspaces.policy.snapshot import Policy


class _People:
    """Counts among a workspace's members. Many rules ask the same, so each is made once."""

    def __init__(self, members: list[Member]) -> None:
        self._members = members
        self.eligible, self.signers, self.suffice = cache(self._eligible), cache(self._signers), cache(self._suffice)

    def _eligible(self, needed: Requirement, owner: str) -> int:
        return sum(needed.counts(member, {owner}) for member in self._members)

    def _signers(self, needed: Requirement | None) -> int:
        """How many of those whom it asks have a confirmed passkey. None asks everyone."""
        asked = filter(needed.includes, self._members) if needed else self._members
        return sum(signatures.confirmed(member).exists() for member in asked)

    def _suffice(self, *needed: Requirement) -> bool:
        people = [{need for need in needed if need.includes(member, math.inf)} for member in self._members]
        return staffing.are_enough({need: need.quorum for need in needed}, people)


def warnings(policy: Policy) -> list[str]:
    workspace, rules = policy.workspace, policy.rules
    members = [member for member in policy.members.values() if member.active]
    runners = [runner for runner in policy.runners.values() if runner.enabled]
    found = [f"Runner {runner} lists no tools, so it can call nothing." for runner in runners if not runner.tools]
    found += [observed_runner(runner) for runner in runners if runner.observe]
    idle = [member for member in members if not member.roles and all(each.why_not_for(member) for each in runners)]
    found += [f"{member} has no roles, and so can see nothing." for member in idle]
    unused = [runner for runner in runners if runner.personal and all(map(runner.why_not_for, members))]
    found += [
        f"Nobody can log in to runner {runner}: none of its teams has a member."
        for runner in unused
        if runner.teams
        and not any(set(runner.teams) & set(gives.get("teams", [])) for gives in workspace.groups.values())
    ]
    found += _about_people(policy, members, runners)
    if workspace.default == Level.REVIEW and not any(map(Requirement().includes, members)):
        found.append("Nobody can meet the default's quorum of 1: no member has the role reviewer.")
    people = _People(members)
    for rule in rules:
        found += _about(rule, people, runners)
    found += _about_stages([rule for rule in rules if rule.level == Level.REVIEW and not rule.approvers], people)
    channels = listing.by_name(Channel, workspace)
    found += [f"Channel {each}: {problem}" for each in channels if (problem := each.secret_problem)]
    return found


def observed_runner(runner: Runner) -> str:
    return f"Runner {runner} is observed: calls that policy would hold or deny are allowed."


def _about_people(policy: Policy, members: list[Member], runners: list[Runner]) -> Iterator[str]:
    workspace, removed = policy.workspace, {member.email for member in policy.members.values() if not member.active}
    for runner in runners:
        if runner.owner in removed:
            yield (
                f"Runner {runner} is owned by {runner.owner}, who is no longer a member. "
                "Its shared tokens keep working: replace any that they know, and name another owner."
            )
    if not settings.OIDC and workspace.require_sso:
        yield "Nobody can sign in: single sign-on is required, but SECONDKEY_OIDC_ISSUER is not set."
    elif not settings.OIDC and workspace.groups:
        yield "Groups give nothing without single sign-on, and SECONDKEY_OIDC_ISSUER is not set."
    if workspace.require_sso or workspace.require_totp:
        holders = {token.member_id for token in workspace.tokens.filter(revoked_at=None) if not token.ended}
        for member in members:
            if member.pk in holders and (reason := sign_in_rules.why_unmet(member, workspace)):
                yield f"The tokens of {member} are suspended. {reason}"


def _about(rule: Rule, people: _People, runners: list[Runner]) -> Iterator[str]:
    if rule.when:
        try:
            conditions.check(rule.when)
        except ValueError as error:  # an earlier version saved it
            yield f"Rule {rule} has a faulty condition: {error}"
    if rule.message and rule.level != Level.DENY:
        yield f"Rule {rule} has a message, but denies nothing, so no model is told it."
    for name in sorted(set(rule.runners) - {runner.name for runner in runners}):
        yield f"Rule {rule} names {name}, which is not an enabled runner."
    callable_tools = [pattern for runner in runners for pattern in runner.tools]
    for tool in rule.tools:
        # Usually a misspelling, which leaves the tool that was meant without its rule.
        if callable_tools and "*" not in tool and not patterns.any_matches(callable_tools, tool):
            yield f"Rule {rule} covers {tool}, which no runner may call."
    for key, earlier in rule.memory.earlier.items():
        for tool in earlier.tools:
            if callable_tools and "*" not in tool and not patterns.any_matches(callable_tools, tool):
                yield f"The `{key}` of rule {rule} looks for {tool}, which no runner may call."
    if rule.remembers and rule.standing:
        yield f"Rule {rule} remembers, so no standing approval covers a call that it matches. Remove its `standing`."
    if rule.level == Level.REVIEW:
        needed = Requirement(rule.team, rule.quorum, rule.separate_duties)
        covered = [runner for runner in runners if not rule.runners or runner.name in rule.runners]
        owners = {runner.owner for runner in covered} or {""}
        if rule.approvers and not any(runner.personal for runner in covered):
            yield f"Rule {rule} asks the requester, but covers no personal runner, so it needs {needed}."
        eligible = min(people.eligible(needed, owner) for owner in owners)
        if eligible < rule.quorum and not (rule.approvers and all(runner.personal for runner in covered)):
            yield f"Nobody can meet the quorum of rule {rule}: it needs {needed}, and {eligible} can approve."
        if rule.passkey:
            yield from _about_signing(rule, people)
        if rule.escalate_to and not people.eligible(Requirement(rule.escalate_to), ""):
            yield f"Rule {rule} escalates to team {rule.escalate_to}, which has no reviewer."
        if rule.escalate_seconds and rule.escalate_seconds >= (rule.review_seconds or rule.workspace.review_seconds):
            yield f"Rule {rule} never escalates: its requests expire before escalate_seconds have passed."


def _about_stages(rules: list[Rule], people: _People) -> Iterator[str]:
    if len({rule.stage for rule in rules}) < 2:
        return
    asking = [(rule, Requirement.of(rule, has_person=False)) for rule in rules]
    for (one, first), (other, second) in combinations([each for each in asking if people.suffice(each[1])], 2):
        if one.stage != other.stage and not people.suffice(first, second) and patterns.narrow(one.tools, other.tools):
            yield (
                f"Nobody can approve a call that matches both rule {one} and rule {other}: "
                "their stages need different people, and there are too few."
            )


def _about_signing(rule: Rule, people: _People) -> Iterator[str]:
    if not webauthn.origin():
        yield f"Nobody can meet rule {rule}: passkeys need SECONDKEY_PUBLIC_URL to be https, with a host name."
    elif (able := people.signers(None if rule.approvers else Requirement(rule.team))) < rule.quorum:
        yield f"Rule {rule} needs {rule.quorum} to sign, and {able} of those whom it asks have a confirmed passkey."
    if rule.standing:
        yield f"Rule {rule} needs a passkey for each call, so no standing approval covers one. Remove its `standing`."
