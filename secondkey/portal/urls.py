from django.urls import path

from secondkey.portal.views import actions, bulk, editing, insights, lists, requests, runs, standing

urlpatterns = [
    path("", lists.inbox, name="inbox"),
    path("unknown/", lists.unknown, name="unknown"),
    path("history/", lists.past, name="history"),
    path("next/", lists.next_request, name="next"),
    path("decide/", bulk.decide_several, name="decide_several"),
    path("requests/<uuid:id>/", requests.page, name="request"),
    path("requests/<uuid:id>/decide/", actions.decide, name="decide"),
    path("requests/<uuid:id>/edit/", editing.edit, name="edit"),
    path("requests/<uuid:id>/reveal/", actions.reveal, name="reveal"),
    path("requests/<uuid:id>/cancel/", actions.cancel, name="cancel"),
    path("requests/<uuid:id>/lift/", actions.lift, name="lift"),
    path("requests/<uuid:id>/reconcile/", actions.reconcile, name="reconcile"),
    path("requests/<uuid:id>/standing/", standing.make, name="standing-make"),
    path("standing/", standing.listing, name="standing"),
    path("standing/<uuid:id>/revoke/", standing.revoke, name="standing-revoke"),
    path("insights/", insights.page, name="insights"),
    path("runs/<uuid:id>/", runs.page, name="run"),
    path("runs/<uuid:id>/cancel/", runs.cancel, name="cancel_run"),
]
