"""The current totals of the rules with `over`."""

from django.http import HttpRequest, HttpResponse

from approvals.queries import totals
from secondkey.admin import tenancy
from secondkey.admin.site import site
from workspaces.policy import snapshot


def current_totals(request: HttpRequest) -> HttpResponse:
    held = tenancy.memberships(request)
    rules = [(member.workspace, each) for pk, member in held.items() for each in totals.current(snapshot.current(pk))]
    return site.page(request, "totals", "Totals", rules=rules, has_several_workspaces=len(held) > 1)


site.register_page("totals/", current_totals, name="totals")
