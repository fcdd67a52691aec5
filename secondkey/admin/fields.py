"""Form fields for the value types of the workspace file."""

import json
from collections.abc import Callable
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.core.validators import ProhibitNullCharactersValidator
from django.db import models
from django.utils.html import escape
from django.utils.text import capfirst

from approvals.content import error_masking
from core import limits, strict_json
from core.errors import InvalidRequest
from workspaces.file import value_types
from workspaces.file.keys import Section
from workspaces.file.value_types import ValueType
from workspaces.models import Role

_ROLES = {
    Role.VIEWER: "sees requests, with secrets masked",
    Role.REVIEWER: "approves and denies",
    Role.AUDITOR: "reads and exports the audit log",
    Role.ADMIN: "changes everything on these pages",
}


class CodeArea(forms.Textarea):
    def __init__(self, rows: int = 3) -> None:
        super().__init__({"rows": rows, "class": "code", "spellcheck": "false", "autocapitalize": "off"})


class Lines(forms.Field):
    """A list, one entry a line."""

    widget = CodeArea()

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> list[str]:
        ProhibitNullCharactersValidator()(value)
        return [line.strip() for line in (value or "").split("\n") if line.strip()]


class Name(forms.CharField):
    def to_python(self, value: Any) -> str:
        return value_types.normal_name(super().to_python(value) or "")


class Names(Lines):
    def to_python(self, value: Any) -> list[str]:
        return list(map(value_types.normal_name, super().to_python(value)))


class NamesOrNone(Names):
    """For a key where leaving it out means something other than an empty list."""

    def clean(self, value: Any) -> list[str] | None:
        return super().clean(value) or None


class Condition(forms.CharField):
    widget = CodeArea()

    def to_python(self, value: Any) -> str:
        # Browsers send CRLF, which would make every save of an untouched condition a change.
        return (super().to_python(value) or "").replace("\r\n", "\n")


class JsonObject(forms.Field):
    """Read as strictly as the API reads a call."""

    widget = CodeArea(6)

    def __init__(self, *, nullable: bool = False, **options: Any) -> None:
        self.nullable = nullable
        super().__init__(**options)

    def prepare_value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return json.dumps(value, indent=2, ensure_ascii=False) if value or self.nullable else ""
        return value

    def to_python(self, value: Any) -> dict[str, Any] | None:
        if not (value or "").strip():
            return None if self.nullable else {}
        try:
            # A little short of the API's limit, so that it still fits in a workspace file.
            found = strict_json.loads(value, name="JSON", depth=limits.NESTING - 4)
        except InvalidRequest as error:
            detail = error_masking.invalid_request(error).detail
            raise ValidationError(f"This {error.problem}" if error.field == "JSON" else detail) from None
        if not isinstance(found, dict):
            raise ValidationError('Give a JSON object, such as {"name": "value"}.')
        if b"\\u0000" in strict_json.dumps(found):
            raise ValidationError("A NUL character cannot be stored.")
        return found


def for_key(field: "models.Field[Any, Any]", value_type: ValueType) -> forms.Field | None:
    """The form field for one key, or None where Django's own will do."""
    options: dict[str, Any] = {
        "label": capfirst(field.verbose_name),
        "required": not field.blank,
        "initial": field.get_default(),
        "help_text": escape(field.help_text),
    }
    if value_type is value_types.ROLES:
        choices = [(role.value, f"{role.label}: {does}") for role, does in _ROLES.items()]
        options["help_text"] = "Roles are independent: an admin who should also approve needs both."
        return forms.MultipleChoiceField(choices=choices, widget=forms.CheckboxSelectMultiple, **options)
    if value_type.schema.get("type") == "array":
        options["help_text"] = f"One on each line. {options['help_text']}"
        if value_type.holds_names:
            return NamesOrNone(**options) if field.null else Names(**options)
        return Lines(**options)
    if value_type.holds_names:
        return Name(max_length=field.max_length, **options)
    if value_type.schema.get("type") == "object":
        return JsonObject(nullable=field.null, **options)
    return Condition(**options) if value_type is value_types.CONDITION else None


def following(section: Section) -> Callable[[Any], Any]:
    """A ModelForm's `formfield_callback`, for fields that are named as this section's keys are."""
    return lambda field: for_key(field, section.keys[field.name]) or field.formfield()


def for_option(value_type: ValueType, **options: Any) -> forms.Field:
    """The form field for a channel's option, which has no model field."""
    kinds: dict[ValueType, type[forms.Field]] = {
        value_types.FLAG: forms.BooleanField,
        value_types.WHOLE: forms.IntegerField,
        value_types.WORDS: Lines,
    }
    return kinds.get(value_type, forms.CharField)(required=False, **options)
