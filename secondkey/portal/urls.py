from django.urls import path

from secondkey.portal.audit import evidence, log
from secondkey.portal.diffs import views as diffs
from secondkey.portal.pauses import views as pauses
from secondkey.portal.views import actions, bulk, editing, insights, lists, requests, runs, signing, standing

urlpatterns = [
    path("", lists.inbox, name="inbox"),
    path("unknown/", lists.unknown, name="unknown"),
    path("history/", lists.past, name="history"),
    path("next/", lists.next_request, name="next"),
    path("decide/", bulk.decide_several, name="decide_several"),
    path("requests/<uuid:id>/", requests.page, name="request"),
    path("requests/<uuid:id>/decide/", actions.decide, name="decide"),
    path("requests/<uuid:id>/passkey/", signing.options, name="passkey-options"),
    path("requests/<uuid:id>/edit/", editing.edit, name="edit"),
    path("requests/<uuid:id>/reveal/", actions.reveal, name="reveal"),
    path("requests/<uuid:id>/extend/", actions.extend, name="extend"),
    path("requests/<uuid:id>/cancel/", actions.cancel, name="cancel"),
    path("requests/<uuid:id>/lift/", actions.lift, name="lift"),
    path("requests/<uuid:id>/reconcile/", actions.reconcile, name="reconcile"),
    path("requests/<uuid:id>/standing/", standing.make, name="standing-make"),
    path("standing/", standing.listing, name="standing"),
    path("standing/<uuid:id>/revoke/", standing.revoke, name="standing-revoke"),
    path("pauses/", pauses.listing, name="pauses"),
    path("pauses/new/", pauses.make, name="pause-make"),
    path("pauses/<uuid:id>/lift/", pauses.lift, name="pause-lift"),
    path("insights/", insights.page, name="insights"),
    path("runs/<uuid:id>/", runs.page, name="run"),
    path("runs/<uuid:id>/cancel/", runs.cancel, name="cancel_run"),
    path("requests/<uuid:id>/changes/", diffs.changes, name="changes"),
    path("requests/<uuid:id>/changes/<int:index>/", diffs.part, name="change-part"),
    path("audit/", log.search, name="audit"),
    path("audit/selection.csv", log.selection, {"form": "csv"}, name="audit_csv"),
    path("audit/selection.jsonl", log.selection, {"form": "jsonl"}, name="audit_jsonl"),
    path("audit/export/", log.export, name="audit_export"),
    path("audit/export/<int:size>/events.jsonl", log.sealed_log, name="audit_log"),
    path("audit/export/<int:size>/checkpoint.txt", log.checkpoint, name="audit_checkpoint"),
    path("audit/export/keys.txt", log.keys, name="audit_keys"),
    path("requests/<uuid:id>/evidence/", evidence.page, name="evidence"),
    path("requests/<uuid:id>/evidence.json", evidence.file, name="evidence_file"),
]
