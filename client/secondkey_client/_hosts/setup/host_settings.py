"""What `setup` must know of a host: where its settings are, and what in them would switch the hook off."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from ..._base.errors import ConfigurationError
from ..dialects import Dialect
from . import entries
from .settings_file import SettingsFile


@dataclass(frozen=True)
class Obstacle:
    """Something that would keep the hook from gating calls."""

    text: str
    #: A hook in the managed settings is out of its reach.
    is_preventable: bool = False


class HostSettings(ABC):
    """The project is the current folder."""

    dialect: ClassVar[Dialect]
    reads_bom: ClassVar[bool] = False
    reads_comments: ClassVar[bool] = False
    #: What to put beside the hooks in the managed settings.
    managed_keys: ClassVar[dict[str, object]] = {}

    user_file: Path
    project_file: Path
    managed_file: Path

    def activate(self, file: SettingsFile) -> str | None:
        """Do what else the host needs before it runs new entries, and say what that was."""
        return None

    def managed(self, timeout: float) -> str:
        """The text of settings that neither a user nor a project can override."""
        return json.dumps(self.managed_keys | entries.settings(self.dialect, timeout), indent=2)

    def warnings(self, file: SettingsFile) -> Iterator[Obstacle]:
        title, document = self.dialect.title, file.document
        for is_refused, what in [
            (document.has_comments and not self.reads_comments, "comments"),
            (document.has_trailing_commas, "a comma before a closing bracket"),
            (file.has_bom and not self.reads_bom, "a byte order mark"),
        ]:
            if is_refused:
                yield Obstacle(f"{file.path} has {what}, so {title} cannot read it, and runs no hook from it.")
        installed = list(file.installed())
        for event in self.dialect.events:
            found = [each for each in installed if each.event == event]
            if not found:
                yield Obstacle(f"{file.path} does not run the hook on {event}.")
            elif event in self.dialect.asking and all(each.matcher not in (None, "", "*", ".*") for each in found):
                yield Obstacle(f"{file.path} runs the hook on {event} only for tools that match {found[0].matcher!r}.")
        for other in self._layers():
            if other.path.resolve() != file.path.resolve() and any(other.installed()):
                yield Obstacle(
                    f"{other.path} runs the hook too. A call that is asked about twice may be denied, so keep one."
                )
        yield from self._switches(file)

    def _layers(self) -> list[SettingsFile]:
        """Each JSON file whose settings apply here. The host itself complains of one that cannot be read."""
        files = []
        for path in dict.fromkeys(self._json_paths()):
            with suppress(ConfigurationError):
                files.append(SettingsFile(path))
        return files

    @abstractmethod
    def _json_paths(self) -> list[Path]:
        """From the weakest to the strongest."""

    @abstractmethod
    def _switches(self, file: SettingsFile) -> Iterator[Obstacle]:
        """Each of the host's own ways to turn the hook in `file` off."""
