"""A starter's file, as `secondkey init` applies it: under the operator's names, and without its made-up members."""

from dataclasses import replace

from audit.events import COMMAND_LINE
from workspaces import starters
from workspaces.file import applying, keys, reading
from workspaces.file.reading import Document
from workspaces.models import Workspace


class Starter:
    def __init__(self, name: str) -> None:
        self.path = starters.path(name)
        self._document = reading.read(self.path.read_bytes())
        self.workspace: str = self._document.workspace.values["workspace"]
        self.runner: str = self._document[keys.RUNNERS][0].values["name"]
        #: Those of the file's admin, whose place the operator takes.
        self.teams: list[str] = self._document[keys.MEMBERS][0].values.get("teams", [])

    def is_in(self, workspace: Workspace) -> bool:
        names = {entry.values["name"] for entry in self._document[keys.RULES]}
        return names <= set(workspace.rules.values_list("name", flat=True))

    def apply(self, workspace: str, runner: str) -> Workspace:
        top, [agent] = self._document.workspace, self._document[keys.RUNNERS]
        runners = [replace(agent, values=agent.values | {"name": runner})]
        document = Document(
            replace(top, values=top.values | {"workspace": workspace}),
            {**self._document.lists, keys.MEMBERS.name: [], keys.RUNNERS.name: runners},
        )
        return applying.apply(document, by=COMMAND_LINE, environ={}).workspace
