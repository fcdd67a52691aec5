"""Pages for a secret that is issued, shown once, and can only be revoked afterwards."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from audit.events import Actor
from secondkey.admin import tenancy
from secondkey.admin.cells import badge, column
from secondkey.admin.site import site
from secondkey.forms import pages


class IssuedAdmin(tenancy.TenantAdmin):
    actions = ("revoke",)
    change_form_template = "admin/revocable.html"
    ordering = ("-created_at",)
    condition = column("state", badge)
    allowed = ("add",)

    def issue_view(self, request: HttpRequest) -> HttpResponse:
        raise NotImplementedError

    def revoke_one(self, row: Any, by: Actor) -> None:
        raise NotImplementedError

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        if pages.kept(request):
            return self._secret_page(request)
        # With `_saveasnew`, Django would add a row of its own making.
        if object_id is None or "_saveasnew" in request.POST:
            return self.issue_view(request)
        return super().changeform_view(request, object_id, form_url, extra_context)

    def show_once(self, request: HttpRequest, row: Any, title: str, secret: str, advice: str) -> HttpResponse:
        """As a page, which `secondkey.forms` keeps to this browser. A message would lie in a cookie, in the clear."""
        pages.keep(request, id=str(row.pk), title=title, secret=secret, advice=advice)
        return self._secret_page(request)

    def _secret_page(self, request: HttpRequest) -> HttpResponse:
        """Reload and Back also lead here, perhaps after the secret has stopped working."""
        made = pages.kept(request)
        row = get_object_or_404(self.get_queryset(request), pk=made["id"])
        if row.state not in ("active", "open"):
            problem = f"This {self.opts.verbose_name} is {row.state}, so it is no longer shown."
            return site.page(request, "problem", made["title"], problem=problem)
        shown = {"secret": made["secret"], "advice": made["advice"]}
        return site.page(request, "shown_once", made["title"], opts=self.opts, **shown)

    @admin.action(description="Revoke the selected %(verbose_name_plural)s")
    def revoke(self, request: HttpRequest, chosen: Any) -> None:
        revoked = 0
        for row in chosen.filter(revoked_at=None):
            with tenancy.acting_in(request, row.workspace_id) as acting:
                self.revoke_one(row, acting.actor)
            row.refresh_from_db()
            revoked += row.state == "revoked"
        noun = self.opts.verbose_name if revoked == 1 else self.opts.verbose_name_plural
        self.message_user(request, f"Revoked {revoked} {noun}.")
