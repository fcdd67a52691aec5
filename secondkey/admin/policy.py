"""Pages for what decides a call: rules, tools, runners, examples and the workspace's own settings."""

import json
from typing import Any

from django.conf import settings
from django.contrib import admin
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path
from django.views.decorators.http import require_POST

from approvals.queries import simulation
from secondkey.admin import tenancy
from secondkey.admin.cells import badge, column, listed
from secondkey.admin.parts import PartAdmin, PartForm
from secondkey.admin.site import site
from secondkey.forms import once
from workspaces import changes, sign_in_rules
from workspaces.file import exporting, keys
from workspaces.models import Example, Level, Rule, Runner, Tool, Workspace
from workspaces.policy import remembering, snapshot, trials
from workspaces.policy.requirements import Requirement

_TIMES = ("review_seconds", "start_seconds", "execution_seconds")


class ReplayedAdmin(PartAdmin):
    """A part whose change can be tried on recent calls before it is saved."""

    def get_urls(self) -> list[URLPattern]:
        view = site.admin_view(require_POST(self.replay_view))
        return [path("add/replay/", view), path("<path:object_id>/change/replay/", view), *super().get_urls()]

    def replay_view(self, request: HttpRequest, object_id: str | None = None) -> HttpResponse:
        """Apart from the form's own view, which holds the workspace's lock. A script puts this beside the form."""
        once.only_reads(request)
        part = self.find(request, object_id) if object_id else None
        form = self.get_form(request, part, change=part is not None)(request.POST, instance=part)
        outcome = {}
        if form.is_valid():
            simulation.record(form.instance, by=tenancy.memberships(request)[tenancy.workspace_id_of(form.instance)])
            outcome = _outcome(form.instance)
        return site.page(request, "replay", "Replay", form=form, **outcome)

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *arguments: Any, **options: Any) -> Any:
        return super().render_change_form(request, context | {"can_replay": True}, *arguments, **options)

    def render_delete_form(self, request: HttpRequest, context: dict[str, Any]) -> Any:
        return super().render_delete_form(request, context | _outcome(context["object"], removed=True))


def _outcome(part: Any, *, removed: bool = False) -> dict[str, Any]:
    current = snapshot.current(tenancy.workspace_id_of(part))
    proposed = trials.draft(current, part, removed=removed)
    result = simulation.simulate(current, proposed, trying=part)
    return {"replay": result, "broken": list(trials.broken_examples(proposed).values())}


def _mode(observe: bool) -> str:
    return badge("observed" if observe else "enforced")


@admin.register(Rule, site=site)
class RuleAdmin(ReplayedAdmin):
    section = keys.RULES
    blurb = "Which calls run, wait for people, or are refused. Of all that match, the strictest wins."
    guide = "admin/guides/rule.html"
    removal = "Calls that it matched will fall to the other rules, or to the workspace's default."
    groups = {
        "Earlier calls, at level review or deny": remembering.KEYS,
        "Who approves, at level review": (
            "approvers",
            "team",
            "quorum",
            "stage",
            "separate_duties",
            "passkey",
            "editable",
            "standing",
            "portal_only",
        ),
        "If they do not decide in time": ("escalate_to", "escalate_seconds"),
        "Times, in seconds": _TIMES,
    }
    list_display = ("name", "outcome", "mode", "covers", "for_runners", "condition", "approvals")
    list_filter = ("level", "observe")
    search_fields = ("name", "when", "team")
    outcome = column("level", badge, ordering="level")
    mode = column("mode", _mode, "observe", ordering="observe")
    covers = column("tools", listed)
    for_runners = column("runners", lambda runners: listed(runners) or "all")

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        """A `*` that is there already would stay above whatever is typed, and make the rule cover every tool."""
        return {"tools": [], **super().get_changeform_initial_data(request)}

    def condition(self, rule: Rule) -> str:
        remembered = [f"{key}: {json.dumps(each, ensure_ascii=False)}" for key, each in rule.remembered_keys().items()]
        return listed([*([rule.when] if rule.when else []), *remembered])

    def approvals(self, rule: Rule) -> str:
        return str(Requirement.of(rule, has_person=True)) if rule.level == Level.REVIEW else ""


@admin.register(Tool, site=site)
class ToolAdmin(ReplayedAdmin):
    section = keys.TOOLS
    blurb = "What a tool's arguments must look like, and which of them are secret or public."
    guide = "admin/guides/tool.html"
    removal = "Runners can still call it, but its arguments will no longer be checked or masked as it declares."
    list_display = ("name", "has_schema", "idempotent", "masked", "shown")
    has_schema = column("has schema", bool, "schema", boolean=True)
    masked = column("secrets", listed)
    shown = column("public", listed)


@admin.register(Runner, site=site)
class RunnerAdmin(ReplayedAdmin):
    section = keys.RUNNERS
    blurb = "The programs that submit calls, and the tools that each may ask for."
    guide = "admin/guides/runner.html"
    # Rules name runners, so a renamed one would slip out from under them.
    fixed = ("name",)
    list_display = ("name", "may_call", "owner", "personal", "mode", "enabled")
    list_filter = ("enabled", "personal", "observe")
    may_call = column("may call", listed, "tools")
    mode = column("mode", _mode, "observe", ordering="observe")
    allowed = ("add", "change")


@admin.register(Example, site=site)
class ExampleAdmin(PartAdmin):
    section = keys.EXAMPLES
    blurb = "Calls with the level that each must get. You are told when a change breaks one."
    removal = "Policy will no longer be checked against it."
    list_display = ("name", "tool", "expects", "passes")
    search_fields = ("name", "tool")
    expects = column("expects", badge, "level")

    @admin.display(boolean=True)
    def passes(self, example: Example) -> bool:
        return trials.disagreement(snapshot.current(example.workspace_id), example) is None


class WorkspaceForm(PartForm):
    def clean_require_sso(self) -> bool:
        required: bool = self.cleaned_data["require_sso"]
        if required and not self.instance.require_sso:
            admins = changes.admins(self.instance)
            if not settings.OIDC or not any(sign_in_rules.has_recent_sso(each) for each in admins):
                raise ValidationError("Sign in by single sign-on first, so that this cannot lock every admin out.")
        return required


@admin.register(Workspace, site=site)
class WorkspaceAdmin(ReplayedAdmin):
    section = keys.WORKSPACE
    blurb = "The default level, the times and the limits."
    workspace_path = "id"
    form = WorkspaceForm
    # Mapping a group makes members of people who were not asked, so only the operator's file may do it.
    fixed = ("name", "groups")
    groups = {
        "Times, in seconds": (*_TIMES, "repeat_seconds", "standing_seconds"),
        "Signing in": ("require_totp", "require_sso", "groups"),
    }
    list_display = ("name", "default", "review_seconds")
    search_fields = ()
    allowed = ("change",)

    def get_urls(self) -> list[URLPattern]:
        view = site.admin_view(self.export_view)
        return [path("<path:object_id>/export/", view, name="workspaces_workspace_export"), *super().get_urls()]

    def export_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        text = exporting.export(self.find(request, object_id))
        headers = {"Content-Disposition": 'attachment; filename="workspace.yaml"'}
        return HttpResponse(text, content_type="application/yaml; charset=utf-8", headers=headers)
