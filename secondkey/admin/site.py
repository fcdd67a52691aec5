"""The admin site: who gets in, and its front page."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import admin, messages
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied, SuspiciousOperation, ValidationError
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, URLResolver, path, reverse

from core.errors import DomainError, Forbidden, InvalidRequest
from secondkey.admin import tenancy
from secondkey.channels import health
from secondkey.web.decorators import SIGNED_OUT
from workspaces.policy import advice, snapshot, trials

# Django's own routes for accounts, for autocompletion and for finding any row by its content type.
_UNUSED = {"password_change", "password_change_done", "autocomplete", "view_on_site"}
_GROUPS = {
    "Policy": ("rule", "tool", "example", "workspace"),
    "Access": ("member", "invitation", "runner", "token", "channel"),
}
_OTHERS = "Records"


class Site(admin.AdminSite):
    site_title = site_header = "Secondkey admin"
    index_title = "Admin"
    _pages: tuple[URLPattern, ...] = ()

    def has_permission(self, request: HttpRequest) -> bool:
        return bool(tenancy.memberships(request))

    def admin_view(self, view: Callable[..., Any], cacheable: bool = False) -> Any:
        protected = super().admin_view(view, cacheable)

        @wraps(protected)
        def guarded(request: HttpRequest, *arguments: Any, **options: Any) -> Any:
            if not request.user.is_authenticated:
                if request.method == "POST":
                    messages.error(request, SIGNED_OUT)
                return redirect_to_login(request.get_full_path(), reverse("account_login"))
            try:
                if not self.has_permission(request):
                    raise Forbidden("This takes the role admin. Ask an admin of your workspace for it.")
                if "%00" in request.get_full_path():
                    raise InvalidRequest("The address", "holds a NUL character.")
                return protected(request, *arguments, **options)
            except DomainError as error:
                problem, status = error.detail, error.status
            except ValidationError as error:
                problem, status = " ".join(error.messages), 400
            except SuspiciousOperation as error:
                problem, status = str(error), 400
            except PermissionDenied:
                problem, status = "Nobody can change this here.", 403
            except Http404:
                problem, status = "There is no such page in your workspaces.", 404
            return self.page(request, "problem", "That did not work", problem=problem, status=status)

        return guarded

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        held = [member.workspace for member in tenancy.memberships(request).values()]
        pauses = [(each, pause) for each in held for pause in snapshot.at(each.pk, each.revision).pauses]
        return {**super().each_context(request), "pauses": pauses}

    def page(self, request: HttpRequest, name: str, title: str, *, status: int = 200, **context: Any) -> HttpResponse:
        request.current_app = self.name
        context = {**self.each_context(request), "title": title, **context}
        return TemplateResponse(request, f"admin/{name}.html", context, status=status)

    def get_urls(self) -> list[URLResolver | URLPattern]:
        inherited = [each for each in super().get_urls() if getattr(each, "name", None) not in _UNUSED]
        return [*self._pages, *inherited]

    def register_page(self, route: str, view: Callable[[HttpRequest], HttpResponse], *, name: str) -> None:
        """Add a page that belongs to no model."""
        self._pages += (path(route, self.admin_view(view), name=name),)

    def login(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        """There is one way to sign in, with its rate limits and second factors."""
        return redirect_to_login(reverse("admin:index"), reverse("account_login"))

    def logout(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return redirect("account_logout")

    def index(self, request: HttpRequest, extra_context: Any = None) -> Any:
        findings = [
            (policy.workspace, finding)
            for policy in map(snapshot.current, tenancy.memberships(request))
            for finding in (
                *trials.broken_examples(policy).values(),
                *advice.warnings(policy),
                *health.warnings(policy.workspace),
            )
        ]
        return super().index(request, {"findings": findings, "workspaces": tenancy.workspaces(request)})

    def app_index(self, request: HttpRequest, app_label: str, extra_context: Any = None) -> Any:
        return redirect("admin:index")

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        """Grouped by what an admin comes to do, not by Django app."""
        rest = {each["object_name"].lower(): each for app in super().get_app_list(request) for each in app["models"]}
        for each in rest.values():
            each["blurb"] = getattr(self.get_model_admin(each["model"]), "blurb", "")
        groups = {title: [rest.pop(name) for name in names if name in rest] for title, names in _GROUPS.items()}
        groups[_OTHERS] = list(rest.values())
        return [{"name": title, "models": models} for title, models in groups.items() if models]


site = Site()
