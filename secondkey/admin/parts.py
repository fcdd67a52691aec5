"""Pages for whatever the workspace file holds. Their fields come from its table of keys."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar
from uuid import UUID

from django import forms
from django.contrib import messages
from django.contrib.admin.utils import unquote
from django.core.exceptions import ValidationError
from django.http import Http404, HttpRequest, HttpResponse

from approvals.queries import totals
from core import crypto, strict_json
from core.django_internals import is_stored
from secondkey.admin import fields, history, tenancy
from secondkey.admin.site import site
from workspaces import changes
from workspaces.file.keys import Section
from workspaces.models import Workspace
from workspaces.policy import advice, snapshot, trials


class PartForm(forms.ModelForm[Any]):
    # What the part was when the form was opened, so that saving cannot undo someone else's change unseen.
    seen = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.adding = not is_stored(self.instance)
        if not self.adding:
            self.initial["seen"] = crypto.digest("form", strict_json.canonical(changes.describe(self.instance)))

    @property
    def workspace(self) -> Workspace | None:
        """None if the one that was chosen is not valid."""
        if self.adding:
            return self.cleaned_data.get("workspace")
        return self.instance if isinstance(self.instance, Workspace) else self.instance.workspace

    def clean(self) -> dict[str, Any]:
        if self.cleaned_data.get("seen", "") not in ("", self.initial.get("seen")):
            raise ValidationError("Someone changed this after you opened it. Open it again to see their change.")
        others = type(self.instance).objects.exclude(pk=self.instance.pk)
        if (name := self.cleaned_data.get("name")) and others.filter(workspace=self.workspace, name=name).exists():
            self.add_error("name", "This name is taken.")
        return self.cleaned_data


class PartAdmin(tenancy.TenantAdmin):
    section: ClassVar[Section]
    # Keys under a heading of their own. The others, any new key among them, come first.
    groups: ClassVar[dict[str, tuple[str, ...]]] = {}
    # Keys that cannot change once the part exists.
    fixed: ClassVar[tuple[str, ...]] = ()
    guide = ""
    removal = ""

    form = PartForm
    change_form_template = "admin/part_form.html"
    delete_confirmation_template = "admin/part_removal.html"
    ordering: ClassVar[Any] = ("name",)
    search_fields: ClassVar[Any] = ("name",)
    allowed: tuple[str, ...] = ("add", "change", "delete")

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        """None: each removal shows its own consequences first."""
        return {}

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        names = ["name" if key == "workspace" else key for key in self.section.keys]
        grouped = {name for group in self.groups.values() for name in group}
        first = [*([] if self.model is Workspace else ["workspace"]), *(x for x in names if x not in grouped), "seen"]
        return [(None, {"fields": first}), *((title, {"fields": group}) for title, group in self.groups.items())]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return [*self.readonly_fields, *(["workspace", *self.fixed] if obj else [])]

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **options: Any) -> Any:
        if db_field.name == "workspace":
            return tenancy.workspace_field(request)
        value_type = self.section.keys.get(db_field.name)
        own = value_type and fields.for_key(db_field, value_type)
        return own or super().formfield_for_dbfield(db_field, request, **options)

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        context = {"guide": self.guide, "show_save_and_add_another": False, **(extra_context or {})}
        with self._locked(request, None if "_saveasnew" in request.POST else object_id):
            return super().changeform_view(request, object_id, form_url, context)

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        with self._locked(request, object_id):
            return super().delete_view(request, object_id, {"removal": self.removal, **(extra_context or {})})

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Nothing goes with a part: one that history points to is switched off."""
        return [], {}, set(), []

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        self._write(request, changes.save, obj)

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        self._write(request, changes.remove, obj)

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        part = self.find(request, object_id)
        return site.page(request, "part_history", f"History of {part}", opts=self.opts, entries=history.of(part))

    def find(self, request: HttpRequest, object_id: str) -> Any:
        if (part := self.get_object(request, unquote(object_id))) is None:
            raise Http404
        return part

    @contextmanager
    def _locked(self, request: HttpRequest, object_id: str | None) -> Iterator[None]:
        """Lock before the row is read for the form, or its save would write back columns that changed meanwhile.

        What a change leads to is worked out before and after the lock, as that goes through every rule and example.
        """
        if request.method != "POST" or not (workspace_id := self._workspace_id(request, object_id)):
            yield
            return
        before = snapshot.current(workspace_id)
        known = set(advice.warnings(before))
        with tenancy.acting_in(request, workspace_id):
            yield
        if getattr(request, "has_saved_a_part", False):
            policy = snapshot.current(workspace_id)
            fresh = [warning for warning in advice.warnings(policy) if warning not in known]
            for warning in [*trials.broken_examples(policy).values(), *fresh][:10]:
                messages.warning(request, warning)
            for note in totals.fresh_starts(before, policy):
                messages.info(request, note)

    def _workspace_id(self, request: HttpRequest, object_id: str | None) -> UUID | None:
        if object_id is not None:
            return tenancy.workspace_id_of(self.find(request, object_id))
        chosen = request.POST.get("workspace")
        return next((pk for pk in tenancy.memberships(request) if str(pk) == chosen), None)

    def _write(self, request: HttpRequest, change: Any, part: Any) -> None:
        with tenancy.acting_in(request, tenancy.workspace_id_of(part)) as admin:
            change(part, by=admin.actor)
        vars(request)["has_saved_a_part"] = True
