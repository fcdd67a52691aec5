"""The workspace file's JSON Schema, for editors. It describes the plain spelling; `apply` also takes looser ones."""

from typing import Any

from django.core.validators import MaxValueValidator, MinValueValidator

from workspaces.file import keys
from workspaces.file.keys import Section
from workspaces.models.channel import SETTINGS


def build() -> dict[str, Any]:
    schema = _mapping(keys.WORKSPACE)
    for section in keys.LISTS:
        in_file = keys.EXAMPLES_IN_FILE if section is keys.EXAMPLES else section
        items = _channels() if section is keys.CHANNELS else _mapping(in_file)
        schema["properties"][section.name] = {"type": ["array", "null"], "items": items}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "Secondkey workspace file", **schema}


def _channels() -> dict[str, Any]:
    kinds = []
    for kind in SETTINGS:
        kinds.append(_mapping(keys.channel_of(kind)))
        kinds[-1]["properties"]["kind"] = {"const": kind}
    return {"oneOf": kinds}


def _mapping(section: Section) -> dict[str, Any]:
    return {
        "type": "object",
        "required": list(section.required),
        "additionalProperties": False,
        "properties": {
            key: {**value_type.schema, **_from_model(section, key)} for key, value_type in section.keys.items()
        },
    }


def _from_model(section: Section, key: str) -> dict[str, Any]:
    if not (field := section.field(key)):
        return {}
    found: dict[str, Any] = {"description": str(field.help_text)} if field.help_text else {}
    if field.has_default():
        found["default"] = field.get_default()
    # The declared ones alone: `validators` adds the column's range, which differs between databases.
    for validator in field.deconstruct()[3].get("validators", ()):
        if isinstance(validator, MinValueValidator | MaxValueValidator):
            found["minimum" if isinstance(validator, MinValueValidator) else "maximum"] = validator.limit_value
    return found
