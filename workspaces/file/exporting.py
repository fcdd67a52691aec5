"""Writing a workspace as the file that `apply` takes back with no change."""

import textwrap
from typing import Any

import yaml
from django.db import transaction

from workspaces import changes
from workspaces.file import keys
from workspaces.file.keys import Section
from workspaces.file.nodes import is_literal
from workspaces.models import Channel, Member, Workspace
from workspaces.policy import snapshot, trials

_NEED_A_PROVIDER = ("require_sso", "groups")


@transaction.atomic
def export(workspace: Workspace) -> str:
    """It leaves out what `apply` keeps by itself: secrets, invited members, linked chat ids and what groups gave."""
    changes.lock(workspace)
    workspace.refresh_from_db()
    blocks = [_dump(entry_of(workspace, keys.WORKSPACE))]
    failing = trials.broken_examples(snapshot.current(workspace.id))
    for section in keys.LISTS:
        parts = sorted(_listed(workspace, section), key=str)
        entries = ""
        for part in parts:
            marks = {keys.FAILING: True} if section is keys.EXAMPLES and part.name in failing else {}
            entries += _note(part) + _item(entry_of(part, section) | marks)
        blocks += [f"{section.name}:\n{entries}"] if parts else []
    invited = workspace.members.filter(active=True, invited=True).select_related("user")
    if entries := "".join(_item(entry_of(member, keys.MEMBERS)) for member in sorted(invited, key=str)):
        blocks.append("# Invited members, who stay without being listed:\n" + textwrap.indent(entries, "# "))
    return "\n".join(blocks)


def _listed(workspace: Workspace, section: Section) -> Any:
    parts = section.model.objects.filter(workspace=workspace)
    if section is keys.MEMBERS:
        return parts.filter(active=True, invited=False, by_groups=False).select_related("user")
    return parts


def entry_of(part: Any, section: Section) -> dict[str, Any]:
    entry = {}
    for key in section.keys:
        value = part.name if key == "workspace" else getattr(part, key)
        if isinstance(part, Member) and key in part.from_groups:
            value = [each for each in value if each not in part.from_groups[key]]
        # The workspace's own numbers are written even at their defaults, as a list of what there is to tune.
        is_tunable = section is keys.WORKSPACE and key not in _NEED_A_PROVIDER
        wanted = value != section.default(key) or key in section.required or is_tunable
        if wanted and value is not None and not (isinstance(part, Member) and key in part.linked):
            entry[key] = value
    if isinstance(part, Channel):
        entry |= {name: part.options[name] for name in keys.options_of(part.kind) if name in part.options}
    return entry


def _note(part: Any) -> str:
    if not isinstance(part, Channel) or not (names := sorted(part.secrets)):
        return ""
    return f"  # Its secrets stay as stored. To set them, add {' and '.join(f'{name}_env' for name in names)}.\n"


def _item(entry: dict[str, Any]) -> str:
    return textwrap.indent(_dump([entry]), "  ")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # PyYAML leaves `1e5` bare, which the reader takes for a number, and only double quotes keep every character.
        quoted = is_literal(data) or not data.isprintable()
        return self.represent_scalar("tag:yaml.org,2002:str", data, style='"' if quoted else None)

    def represent_list(self, data: Any) -> yaml.SequenceNode:
        flat = not any(isinstance(each, dict | list) for each in data)
        return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=flat)


_Dumper.add_representer(str, _Dumper.represent_str)
_Dumper.add_representer(list, _Dumper.represent_list)


def _dump(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100_000)
