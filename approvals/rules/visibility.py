"""Who may see a call. Doors ask through `access.py`, and channels through `Panel`, which must agree with this.

A shared runner's calls are for every member who has a role. A person's calls are for that person, for the reviewers
whom policy asks about them, and for auditors and admins.
"""

from django.db.models import Case, Exists, OuterRef, Q, Value, When
from django.db.models.functions import Coalesce, Least

from approvals.models import ApprovalRequest, AskedTeam
from approvals.rules import escalation
from approvals.states import Status
from core import clock, statements
from workspaces.models import Member, Role
from workspaces.policy import requirements


def sees_everything(member: Member) -> bool:
    return member.has(Role.AUDITOR, Role.ADMIN)


def plainly_sees(member: Member, person: str) -> bool:
    """Whether the member sees every run and call of this person, whomever policy asks. A shared runner has none."""
    return sees_everything(member) or (person == member.email if person else member.has(*Role))


def requests_seen_by(member: Member) -> Q:
    """A filter for the requests of the member's workspace."""
    return _plainly_seen(member) | _asks(member) if member.has(Role.REVIEWER) else _plainly_seen(member)


def runs_seen_by(member: Member) -> Q:
    """A reviewer who is asked about one call sees its run, but not the run's other calls."""
    if not member.has(Role.REVIEWER):
        return _plainly_seen(member)
    return _plainly_seen(member) | Q(Exists(ApprovalRequest.objects.filter(_asks(member), run=OuterRef("pk"))))


def record_asked(request: ApprovalRequest) -> None:
    """Call once a new request is stored."""
    if request.person:
        teams = {team for each in requirements.load(request.requirements) for team in each.teams()}
        rows = [AskedTeam(request=request, team=team) for team in sorted(teams)]
        rows += [AskedTeam(request=request, team=each.escalate_to, since=at) for at, each in escalation.steps(request)]
        statements.insert(rows)


def replace_asked(request: ApprovalRequest) -> None:
    """Call after an edit or a change of stage."""
    if request.person:
        request.asked_teams.all().delete()
        record_asked(request)


def _plainly_seen(member: Member) -> Q:
    return Q(person__in=[member.email, ""] if member.has(*Role) else [member.email])


def _asks(reviewer: Member) -> Q:
    # When the request stopped waiting, as `Panel.of` has it.
    ended = Case(When(request__status=Status.PENDING, then=Value(clock.now())), default="request__changed_at")
    waited_until = Least(Coalesce("request__decided_at", ended), "request__expires_at")
    asked = AskedTeam.objects.filter(request=OuterRef("pk"), team__in=["", *reviewer.teams])
    return Q(Exists(asked.filter(Q(since=None) | Q(since__lte=waited_until))))
