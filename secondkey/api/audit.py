"""The API's routes for the audit log, which take the role auditor."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers

from approvals.queries import evidence
from approvals.rules import access
from audit import exports, filters, sealing, signing
from secondkey.api import problems
from secondkey.api.base import ApiView
from secondkey.api.fields import Strict, Text
from secondkey.api.schema import PROBLEM, F
from secondkey.web.downloads import TEXT, evidence_file, streamed
from workspaces.models import Member, Role


class Part(Strict):
    size = serializers.IntegerField(min_value=0, required=False, help_text="A checkpoint's size. By default, all.")
    after = serializers.IntegerField(min_value=0, default=0, help_text="How many events to skip from the start.")


class Filters(Strict):
    def get_fields(self) -> dict[str, Any]:
        return {name: Text(required=False, help_text=meaning) for name, meaning in filters.FIELDS.items()}


def _route(name: str, summary: str, media_type: str, query: type[Strict] | None = None) -> Callable[[F], F]:
    responses: dict[Any, Any] = {(status, problems.MEDIA_TYPE): PROBLEM for status in (400, 401, 403, 404, 503)}
    responses[200, media_type] = OpenApiTypes.OBJECT if media_type == "application/json" else OpenApiTypes.STR
    return extend_schema(name, [query] if query else [], responses=responses, summary=summary)


class AuditView(ApiView):
    # HEAD would put an export on the record that nobody received.
    http_method_names = ["get"]

    def auditor(self, serializer: type[Strict] = Strict) -> tuple[Member, dict[str, Any]]:
        return access.require_role(self.principal, Role.AUDITOR), self.query(serializer)


class Key(AuditView):
    @_route("audit_key", "The workspace's current verifier key, in signed-note form", "text/plain")
    def get(self, request: HttpRequest) -> HttpResponse:
        member, _ = self.auditor()
        return HttpResponse(signing.signers(member.workspace_id)[0].verifier_key, content_type=TEXT)


class Keys(AuditView):
    @_route("audit_keys", "The current verifier key and the earlier ones, one a line", "text/plain")
    def get(self, request: HttpRequest) -> HttpResponse:
        member, _ = self.auditor()
        return HttpResponse(signing.verifier_keys(member.workspace_id), content_type=TEXT)


class Checkpoint(AuditView):
    @_route("audit_checkpoint", "Seal what has committed, and get its signed checkpoint", "text/plain")
    def get(self, request: HttpRequest) -> HttpResponse:
        member, _ = self.auditor()
        return HttpResponse(sealing.checkpoint(member.workspace_id).note, content_type=TEXT)


class Log(AuditView):
    @_route("audit_log", "The sealed events, one leaf a line", "application/jsonl", Part)
    def get(self, request: HttpRequest) -> HttpResponseBase:
        member, query = self.auditor(Part)
        size, after = query.get("size"), query["after"]
        return streamed(
            lambda: exports.sealed_log(member.workspace_id, size, by=member.actor, after=after), "events.jsonl"
        )


class Spreadsheet(AuditView):
    @_route("audit_csv", "Events for a spreadsheet", "text/csv", Filters)
    def get(self, request: HttpRequest) -> HttpResponseBase:
        member, query = self.auditor(Filters)
        chosen = filters.parse(query)
        return streamed(lambda: exports.selection(member.workspace_id, chosen, "csv", by=member.actor), "events.csv")


class Evidence(AuditView):
    @_route("audit_evidence", "The evidence file for one approval request", "application/json")
    def get(self, request: HttpRequest, id: UUID) -> HttpResponseBase:
        found = access.find(access.requests_for(self.principal), id)
        member, _ = self.auditor()
        return evidence_file(evidence.take(found, by=member.actor))


urlpatterns = [
    path("key", Key.as_view()),
    path("keys", Keys.as_view()),
    path("checkpoint", Checkpoint.as_view()),
    path("events.jsonl", Log.as_view()),
    path("events.csv", Spreadsheet.as_view()),
    path("evidence/<uuid:id>", Evidence.as_view()),
]
