"""Reading a workspace file into entries that remember their lines."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from workspaces.file import keys
from workspaces.file.keys import Section
from workspaces.file.nodes import FileError, Node


@dataclass(frozen=True)
class Entry:
    """One mapping of the file, read."""

    values: dict[str, Any]
    nodes: dict[str, Node]
    node: Node

    def error(self, key: str, problem: str) -> FileError:
        return self.nodes[key].error(problem) if key in self.nodes else self.node.error(f"{key}: {problem}")


@dataclass(frozen=True)
class Document:
    workspace: Entry
    lists: Mapping[str, list[Entry]]

    def __getitem__(self, section: Section) -> list[Entry]:
        return self.lists[section.name]


def read(data: bytes) -> Document:
    root = Node.parse(data)
    nodes = root.mapping([*keys.WORKSPACE.keys, *(section.name for section in keys.LISTS)])
    document = Document(
        _entry(root, keys.WORKSPACE, nodes),
        {section.name: _entries(nodes.get(section.name), section) for section in keys.LISTS},
    )
    _name_examples(document[keys.EXAMPLES])
    for section in keys.LISTS:
        _require_distinct(document[section], section.identity)
    for key in keys.CHAT_IDS:
        _require_distinct(document[keys.MEMBERS], key)
    return document


def _entries(node: Node | None, section: Section) -> list[Entry]:
    items = node.items() if node and not node.is_null else []
    section = keys.EXAMPLES_IN_FILE if section is keys.EXAMPLES else section
    return [_entry(item, _channel_section(item) if section is keys.CHANNELS else section) for item in items]


def _channel_section(node: Node) -> Section:
    return keys.channel_of(_entry(node, keys.CHANNELS, node.mapping()).values["kind"])


def _entry(node: Node, section: Section, nodes: dict[str, Node] | None = None) -> Entry:
    nodes = nodes or node.mapping(section.keys)
    values = {
        key: value_type.read(nodes[key])
        for key, value_type in section.keys.items()
        if key in nodes and not (nodes[key].is_null and value_type.may_be_null)
    }
    entry = Entry(values, nodes, node)
    for key in section.required:
        if values.get(key, "") == "":
            raise entry.error(key, "is required.")
    return entry


def _name_examples(entries: list[Entry]) -> None:
    """An example with no name is called after its tool: `refund 1`, `refund 2`."""
    taken = {entry.values.get("name") for entry in entries}
    counts: Counter[str] = Counter()
    for entry in entries:
        tool = entry.values["tool"]
        while not entry.values.get("name"):
            counts[tool] += 1
            if (name := f"{tool} {counts[tool]}") not in taken:
                entry.values["name"] = name


def _require_distinct(entries: list[Entry], key: str) -> None:
    seen = set()
    for entry in entries:
        if (value := entry.values.get(key)) and value in seen:
            raise entry.error(key, f"{value} is listed twice.")
        seen.add(value)
