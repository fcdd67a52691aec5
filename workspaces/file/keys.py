"""Every key of the workspace file. The reader, the export, the JSON Schema and admin's forms all follow this table.

To add a key, give the model a field with its default, limits and help text, and list it here with its value type.
A channel's options and secrets are listed in `workspaces.models.channel.SETTINGS`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from django.db import models

from workspaces.file import value_types
from workspaces.file.value_types import (
    CONDITION,
    EMAIL,
    FLAG,
    FORMATS,
    LEVEL,
    NAME,
    OBJECT,
    ROLES,
    WHOLE,
    WORD,
    WORDS,
    ValueType,
)
from workspaces.models import Channel, Example, Member, Rule, Runner, Tool, Workspace
from workspaces.models.channel import SETTINGS
from workspaces.models.policy import Approvers, Results


@dataclass(frozen=True)
class Section:
    """One kind of mapping in the file. The first key tells its entries apart."""

    name: str
    model: Any
    keys: Mapping[str, ValueType]
    required: tuple[str, ...]

    @property
    def identity(self) -> str:
        return next(iter(self.keys))

    def field(self, key: str) -> "models.Field[Any, Any] | None":
        """The model's field behind a key, if it has one of its own."""
        return self._fields.get("name" if key == "workspace" else key)

    @cached_property
    def _fields(self) -> "dict[str, models.Field[Any, Any]]":
        return {field.name: field for field in self.model._meta.fields}

    def default(self, key: str) -> Any:
        field = self.field(key)
        return field.get_default() if field else None


WORKSPACE = Section(
    "workspace",
    Workspace,
    {
        "workspace": NAME,
        "default": LEVEL,
        "review_seconds": WHOLE,
        "start_seconds": WHOLE,
        "execution_seconds": WHOLE,
        "repeat_seconds": WHOLE,
        "standing_seconds": WHOLE,
        "retention_days": WHOLE,
        "max_pending_per_run": WHOLE,
        "max_pending_per_runner": WHOLE,
        "require_totp": FLAG,
        "require_sso": FLAG,
        "groups": value_types.GROUPS,
    },
    required=("workspace",),
)
MEMBERS = Section(
    "members",
    Member,
    {"email": EMAIL, "roles": ROLES, "teams": value_types.list_of(NAME), "telegram_id": WHOLE, "slack_id": WORD},
    required=("email",),
)
RUNNERS = Section(
    "runners",
    Runner,
    {
        "name": NAME,
        "tools": WORDS,
        "owner": EMAIL,
        "runtimes": WORDS,
        "enabled": FLAG,
        "observe": FLAG,
        "personal": FLAG,
        "teams": value_types.list_of(NAME),
    },
    required=("name",),
)
TOOLS = Section(
    "tools",
    Tool,
    {
        "name": WORD,
        "schema": OBJECT,
        "idempotent": FLAG,
        "secrets": WORDS,
        "public": WORDS,
        "formats": FORMATS,
        "results": value_types.one_of({each: each for each in Results.values}),
    },
    required=("name",),
)
RULES = Section(
    "rules",
    Rule,
    {
        "name": NAME,
        "tools": value_types.some_of(WORD),
        "runners": value_types.some_of(NAME),
        "when": CONDITION,
        "over": value_types.OVER,
        "after": value_types.EARLIER_CALLS,
        "unless_after": value_types.EARLIER_CALLS,
        "level": LEVEL,
        "otherwise": FLAG,
        "observe": FLAG,
        "message": WORD,
        "approvers": value_types.one_of({each: each for each in Approvers.values}),
        "team": NAME,
        "quorum": WHOLE,
        "separate_duties": FLAG,
        "passkey": FLAG,
        "stage": WHOLE,
        "escalate_to": NAME,
        "escalate_seconds": WHOLE,
        "editable": FLAG,
        "standing": FLAG,
        "portal_only": FLAG,
        "review_seconds": WHOLE,
        "start_seconds": WHOLE,
        "execution_seconds": WHOLE,
    },
    required=("name", "level"),
)
CHANNELS = Section(
    "channels",
    Channel,
    {
        "name": NAME,
        "kind": value_types.one_of({kind: kind for kind in SETTINGS}),
        "teams": value_types.list_of(NAME),
        "tools": WORDS,
    },
    required=("name", "kind"),
)
EXAMPLES = Section(
    "examples",
    Example,
    {
        "name": WORD,
        "tool": WORD,
        "arguments": OBJECT,
        "scope": OBJECT,
        "runner": NAME,
        "run": OBJECT,
        "at": WORD,
        "level": LEVEL,
        "teams": value_types.list_of(NAME),
    },
    required=("tool", "level"),
)
LISTS = (MEMBERS, RUNNERS, TOOLS, RULES, CHANNELS, EXAMPLES)

# A person links these to their own account. The file can set them; admin only shows them.
CHAT_IDS = ("telegram_id", "slack_id")
_OPTION_TYPES: Mapping[type, ValueType] = {str: WORD, bool: FLAG, int: WHOLE, list: WORDS}
# `failing: true` says that policy is known to disagree with an example. It is not stored.
FAILING = "failing"
EXAMPLES_IN_FILE = replace(EXAMPLES, keys={**EXAMPLES.keys, FAILING: FLAG})


def options_of(kind: str) -> dict[str, ValueType]:
    return {name: _OPTION_TYPES[python_type] for name, python_type in SETTINGS[kind].options.items()}


def channel_of(kind: str) -> Section:
    """`CHANNELS`, with the further keys that one kind of channel takes."""
    keys = {**CHANNELS.keys, **options_of(kind), **{f"{secret}_env": WORD for secret in SETTINGS[kind].secrets}}
    return Section(CHANNELS.name, Channel, keys, (*CHANNELS.required, *SETTINGS[kind].required_options))
