from uuid import UUID

from django.http import HttpRequest, HttpResponse

from approvals.actions import pauses
from approvals.rules import access, pausing
from secondkey.api import answers, inputs
from secondkey.api.base import ApiView, answer
from secondkey.api.fields import Strict
from secondkey.api.schema import PAUSE, PAUSES, route
from workspaces.models import Member, Pause, Principal
from workspaces.policy import snapshot


class Pauses(ApiView):
    @route("list_pauses", "List the pauses in force, oldest first (member)", PAUSES)
    def get(self, request: HttpRequest) -> HttpResponse:
        member = _as_member(self.principal)
        self.query(Strict)
        in_force = snapshot.current(member.workspace_id).pauses
        return answer({"results": list(map(answers.pause, in_force)), "next": None})

    @route("pause", "Stop new calls and claims (reviewer, admin)", PAUSE, body=inputs.Pause, creates=True)
    def post(self, request: HttpRequest) -> HttpResponse:
        member = access.require_role(self.principal, *pausing.ROLES)
        made = pauses.pause(member.workspace_id, by=member, **self.body(inputs.Pause))
        return answer(answers.pause(made), status=201)


class Lift(ApiView):
    @route("lift_pause", "Lift a pause (its maker, or an admin)", PAUSE)
    def post(self, request: HttpRequest, id: UUID) -> HttpResponse:
        found = access.find(Pause.objects.filter(workspace_id=self.principal.workspace_id), id)
        member = _as_member(self.principal)
        self.body()
        return answer(answers.pause(pauses.lift(found, by=member)))


def _as_member(principal: Principal) -> Member:
    return access.require_entry(principal) if isinstance(principal, Member) else access.require_role(principal)
