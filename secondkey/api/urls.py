from django.http import HttpRequest, HttpResponse
from django.urls import include, path, re_path

from core.errors import NotFound
from secondkey.api import actions, approvals, description, pauses, problems, resumes, runs


def no_such_route(request: HttpRequest) -> HttpResponse:
    return problems.respond(NotFound("There is no such route. Ids are UUIDs, and paths have no trailing slash."))


# The server finds these itself, in `direct.py`. Each is an ApiView that takes at most an id, and does not stream.
direct = [
    path("approvals/<uuid:id>", approvals.OneApproval.as_view()),
    path("runs/<uuid:id>/approvals", approvals.Submit.as_view()),
    path("approvals/<uuid:id>/receipt", actions.Receipt.as_view()),
    path("approvals/<uuid:id>/claim", actions.Claim.as_view()),
    path("approvals/<uuid:id>/decision", actions.Decide.as_view()),
    path("runs", runs.Runs.as_view()),
    path("runs/<uuid:id>", runs.OneRun.as_view()),
    path("runs/<uuid:id>/heartbeat", runs.Heartbeat.as_view()),
    path("runs/<uuid:id>/end", runs.End.as_view()),
    path("runs/<uuid:id>/restart", runs.Restart.as_view()),
    path("runs/<uuid:id>/check", runs.Check.as_view()),
    path("approvals", approvals.Approvals.as_view()),
    path("approvals/<uuid:id>/edit", actions.Edit.as_view()),
    path("approvals/<uuid:id>/extend", actions.Extend.as_view()),
    path("approvals/<uuid:id>/continue", actions.Continue.as_view()),
    path("approvals/<uuid:id>/cancel", actions.Cancel.as_view()),
    path("approvals/<uuid:id>/reconcile", actions.Reconcile.as_view()),
    path("approvals/<uuid:id>/result", actions.OpenResult.as_view()),
    path("resumes", resumes.Resumes.as_view()),
    path("resumes/<uuid:id>/ack", resumes.Acknowledge.as_view()),
    path("pauses", pauses.Pauses.as_view()),
    path("pauses/<uuid:id>/lift", pauses.Lift.as_view()),
]
urlpatterns = [
    *direct,
    path("audit/", include("secondkey.api.audit")),
    path("openapi.json", description.openapi, name="openapi"),
    re_path("", no_such_route),
]
