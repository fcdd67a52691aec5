"""Pages for what decides a call: rules, tools, runners, examples and the workspace's own settings."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path
from django.views.decorators.http import require_POST

from approvals.queries import simulation
from secondkey.admin import tenancy
from secondkey.admin.cells import badge, listed
from secondkey.admin.parts import PartAdmin
from secondkey.admin.site import site
from secondkey.forms import once
from workspaces.file import exporting, keys
from workspaces.models import Example, Level, Rule, Runner, Tool, Workspace
from workspaces.policy import snapshot, trials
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


@admin.register(Rule, site=site)
class RuleAdmin(ReplayedAdmin):
    section = keys.RULES
    blurb = "Which calls run, wait for people, or are refused. Of all that match, the strictest wins."
    guide = "admin/guides/rule.html"
    removal = "Calls that it matched will fall to the other rules, or to the workspace's default."
    groups = {
        "Who approves, at level review": ("team", "quorum", "separate_duties", "editable", "standing", "portal_only"),
        "If they do not decide in time": ("escalate_to", "escalate_seconds"),
        "Times, in seconds": _TIMES,
    }
    list_display = ("name", "outcome", "covers", "for_runners", "condition", "approvals")
    list_filter = ("level",)
    search_fields = ("name", "when", "team")

    @admin.display(description="level", ordering="level")
    def outcome(self, rule: Rule) -> str:
        return badge(rule.level)

    @admin.display(description="tools")
    def covers(self, rule: Rule) -> str:
        return listed(rule.tools)

    @admin.display(description="runners")
    def for_runners(self, rule: Rule) -> str:
        return listed(rule.runners) or "all"

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        """A `*` that is there already would stay above whatever is typed, and make the rule cover every tool."""
        return {"tools": [], **super().get_changeform_initial_data(request)}

    def condition(self, rule: Rule) -> str:
        return listed([rule.when] if rule.when else [])

    def approvals(self, rule: Rule) -> str:
        return str(Requirement.of(rule)) if rule.level == Level.REVIEW else ""


@admin.register(Tool, site=site)
class ToolAdmin(ReplayedAdmin):
    section = keys.TOOLS
    blurb = "What a tool's arguments must look like, and which of them are secret or public."
    guide = "admin/guides/tool.html"
    removal = "Runners can still call it, but its arguments will no longer be checked or masked as it declares."
    list_display = ("name", "has_schema", "idempotent", "masked", "shown")

    @admin.display(boolean=True)
    def has_schema(self, tool: Tool) -> bool:
        return bool(tool.schema)

    @admin.display(description="secrets")
    def masked(self, tool: Tool) -> str:
        return listed(tool.secrets)

    @admin.display(description="public")
    def shown(self, tool: Tool) -> str:
        return listed(tool.public)


@admin.register(Runner, site=site)
class RunnerAdmin(ReplayedAdmin):
    section = keys.RUNNERS
    blurb = "The programs that submit calls, and the tools that each may ask for."
    guide = "admin/guides/runner.html"
    # Rules name runners, so a renamed one would slip out from under them.
    fixed = ("name",)
    list_display = ("name", "may_call", "owner", "enabled")
    list_filter = ("enabled",)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def may_call(self, runner: Runner) -> str:
        return listed(runner.tools)


@admin.register(Example, site=site)
class ExampleAdmin(PartAdmin):
    section = keys.EXAMPLES
    blurb = "Calls with the level that each must get. You are told when a change breaks one."
    removal = "Policy will no longer be checked against it."
    list_display = ("name", "tool", "expects", "passes")
    search_fields = ("name", "tool")

    def expects(self, example: Example) -> str:
        return badge(example.level)

    @admin.display(boolean=True)
    def passes(self, example: Example) -> bool:
        return trials.disagreement(snapshot.current(example.workspace_id), example) is None


@admin.register(Workspace, site=site)
class WorkspaceAdmin(ReplayedAdmin):
    section = keys.WORKSPACE
    blurb = "The default level, the times and the limits."
    workspace_path = "id"
    fixed = ("name",)
    groups = {"Times, in seconds": (*_TIMES, "repeat_seconds", "standing_seconds")}
    list_display = ("name", "default", "review_seconds")
    search_fields = ()

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_urls(self) -> list[URLPattern]:
        view = site.admin_view(self.export_view)
        return [path("<path:object_id>/export/", view, name="workspaces_workspace_export"), *super().get_urls()]

    def export_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        text = exporting.export(self.find(request, object_id))
        headers = {"Content-Disposition": 'attachment; filename="workspace.yaml"'}
        return HttpResponse(text, content_type="application/yaml; charset=utf-8", headers=headers)
