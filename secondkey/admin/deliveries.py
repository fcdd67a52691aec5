"""What the channels sent, owe and failed to send."""

from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.html import format_html

from secondkey.admin import tenancy
from secondkey.admin.cells import badge
from secondkey.admin.records import RecordAdmin
from secondkey.admin.site import site
from secondkey.channels import admin_actions, health
from secondkey.channels.models import FAILING, Delivery, State


class StateFilter(admin.SimpleListFilter):
    title = parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("failing", "failed or failing"), *((state, state) for state in State.values)]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if not (state := self.value()):
            return queryset
        return queryset.filter(FAILING if state == "failing" else Q(state=state))


@admin.register(Delivery, site=site)
class DeliveryAdmin(RecordAdmin):
    blurb = "What the channels sent in the last 30 days, and what they could not. Select any that failed to retry them."
    actions: Any = ("retry",)
    list_display = ("created_at", "channel", "purpose", "to", "condition", "attempts", "problem", "about")
    fields = ("id", "workspace", *list_display, "due_at", "finished_at")
    list_filter = (StateFilter, "purpose")
    list_select_related = ("channel__progress", "recipient__user", "request")
    ordering = ("-created_at",)
    search_fields = ("=channel__name",)
    search_help_text = "A channel's name."

    @admin.action(description="Retry now")
    def retry(self, request: HttpRequest, chosen: QuerySet[Delivery]) -> None:
        count = 0
        for delivery in chosen.filter(FAILING):
            with tenancy.acting_in(request, delivery.workspace_id) as acting:
                count += admin_actions.retry(delivery, by=acting)
        said = f"{count} will be tried again in a moment." if count else "None of these has failed."
        self.message_user(request, said)

    def to(self, delivery: Delivery) -> str | None:
        return delivery.recipient.email if delivery.recipient else None

    @admin.display(description="state")
    def condition(self, delivery: Delivery) -> str:
        return badge("failing" if delivery.failing and delivery.state == State.OWED else delivery.state)

    def problem(self, delivery: Delivery) -> str:
        """The stored error outlasts a later success, as `failures` needs it to tell whether a failure is news."""
        wait = health.rate_limit_left(delivery.channel) if delivery.state == State.OWED else ""
        waits = f"The channel waits another {wait}, as the service asked." if wait else ""
        return f"{delivery.error if delivery.failing else ''} {waits}".strip()

    def about(self, delivery: Delivery) -> str | None:
        request = delivery.request
        return format_html('<a href="{}">{}</a>', request.url, request.tool) if request else None
