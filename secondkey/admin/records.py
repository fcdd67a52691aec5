"""What happened, to look at and never to change. Columns are listed one by one, and none holds a call's content."""

import json
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html

from approvals import previews
from approvals.models import ApprovalRequest, EffectReceipt
from approvals.queries import current
from approvals.states import Status
from audit.models import Event
from core import clock
from runs import call_ids
from runs.models import Run, RunStatus
from secondkey.admin.cells import badge, column
from secondkey.admin.site import site
from secondkey.admin.tenancy import TenantAdmin


class RecordAdmin(TenantAdmin):
    actions = None
    change_form_template = "admin/record.html"
    # Only the default order has an index.
    sortable_by = ()


class StatusFilter(admin.SimpleListFilter):
    title = parameter_name = "status"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(status, status) for status in Status.values]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if (status := self.value()) in Status.values:
            return current.with_status(queryset, Status(status), clock.now())
        return queryset


@admin.register(Run, site=site)
class RunAdmin(RecordAdmin):
    blurb = "The jobs of runners. Read-only."
    list_display = ("key", "its_runner", "person", "state", "attempt", "created_at")
    fields = ("id", "workspace", *list_display, "runtime", "on_behalf_of", "resumable", "deadline", "ended_at")
    list_select_related = ("runner",)
    its_runner = column("runner", str, "runner.label", ordering="runner__name")
    ordering = ("-created_at",)
    search_fields = ("key", "=person")

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Run | None:
        run: Run | None = super().get_object(request, object_id, from_field)
        if run and run.title:
            # It heads the page, and is the runner's free text.
            run.title = previews.mask_text(run.title)
        return run

    @admin.display(description="status")
    def state(self, run: Run) -> str:
        return badge(RunStatus.ABANDONED if run.is_overdue(clock.now()) else run.status)


@admin.register(ApprovalRequest, site=site)
class RequestAdmin(RecordAdmin):
    blurb = "Every call and what became of it. Read-only: the portal shows the call, and takes decisions."
    list_display = ("tool", "state", "level", "would_be", "its_runner", "person", "created_at", "portal")
    fields = ("id", "workspace", *list_display, "caller_id", "matched", "decision", "people", "decided_at", "digest")
    list_filter = (StatusFilter,)
    list_select_related = ("runner",)
    its_runner = column("runner", str, "runner.label", ordering="runner__name")
    ordering = ("-created_at",)
    search_fields = ("=tool", "=call_id", "=person")
    caller_id = column("call id", call_ids.for_people, "call_id")
    people = column("decided by", ", ".join, "deciders")

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        # A match on a plain hash would confirm a guess at the arguments behind it.
        if search_term:
            queryset = queryset.exclude(call_id__regex=call_ids.PLAIN_ENDING)
        return super().get_search_results(request, queryset, search_term)

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Any:
        found = super().get_object(request, object_id, from_field)
        return found and current.as_of(found, clock.now())

    @admin.display(description="status")
    def state(self, request: ApprovalRequest) -> str:
        return badge(request.status_at(clock.now()))

    @admin.display(description="rules that matched")
    def matched(self, request: ApprovalRequest) -> str:
        return ", ".join(rule["name"] for rule in request.rules)

    def portal(self, request: ApprovalRequest) -> str:
        return format_html('<a href="{}">Open</a>', request.url)


@admin.register(EffectReceipt, site=site)
class ReceiptAdmin(RecordAdmin):
    blurb = "What runners reported of the calls that they ran. Read-only."
    workspace_path = "request__workspace_id"
    list_display = ("at", "tool", "outcome")
    fields = (*list_display, "request", "contradicts", "result_omitted")
    list_filter = ("outcome",)
    list_select_related = ("request",)
    ordering = ("-id",)
    tool = column("tool", str, "request.tool")


@admin.register(Event, site=site)
class EventAdmin(RecordAdmin):
    blurb = "Everything that happened, with who did it. Read-only."
    list_display = ("at", "name", "actor_name", "about")
    fields = ("id", "at", "name", "actor_type", "actor_name", "run_id", "approval_id", "details")
    list_select_related = ("shared",)
    ordering = ("-position",)
    search_fields = ("^name", "=actor_name")
    search_help_text = "The start of an event's name, such as rule. or approval.denied, or a person's email."

    def about(self, event: Event) -> str:
        return str(event.data.get("name") or event.data.get("tool") or "")

    def details(self, event: Event) -> str:
        return format_html("<pre>{}</pre>", json.dumps(event.data, indent=2))
