"""A host's JSON settings file, and the hook's entries in it."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..._base.errors import ConfigurationError
from ..dialects import CODEX, Dialect
from . import entries, jsonc
from .entries import Entry

_BOM = "\ufeff"


@dataclass(frozen=True)
class Installed:
    event: str
    #: The positions of its group in the event's list, and of it in the group's.
    group: int
    position: int
    entry: Entry
    matcher: object

    @property
    def path(self) -> jsonc.Path:
        return ("hooks", self.event, self.group, "hooks", self.position)


class SettingsFile:
    """A missing or empty file counts as `{}`. Any that cannot be understood raises, and is never written."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._saved = path.read_bytes().decode() if path.exists() else ""
            self.has_bom = self._saved.startswith(_BOM)
            self.document = jsonc.Document(
                self._saved.removeprefix(_BOM) if self._saved.strip(f"{_BOM} \t\r\n") else "{}\n"
            )
        except OSError as error:
            raise self._error(f"cannot be read ({error.strerror})") from None
        except UnicodeDecodeError:
            raise self._error("is not UTF-8 text") from None
        except json.JSONDecodeError as error:
            raise self._error(f"is not valid JSON (line {error.lineno}: {error.msg})") from None
        if not isinstance(self.document.value, dict):
            raise self._error("does not hold a JSON object")

    def get(self, *keys: str) -> Any:
        """The value under these nested keys, or None."""
        value = self.document.value
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def installed(self) -> Iterator[Installed]:
        hooks = self.get("hooks")
        for event, groups in hooks.items() if isinstance(hooks, dict) else []:
            for number, group in enumerate(groups if isinstance(groups, list) else []):
                listed = group.get("hooks") if isinstance(group, dict) else None
                for position, entry in enumerate(listed if isinstance(listed, list) else []):
                    if entries.runs_hook(entry):
                        yield Installed(event, number, position, entry, group.get("matcher"))

    def install(self, dialect: Dialect, timeout: float) -> None:
        """An older entry is replaced where it stands."""
        self._require_plain_entries()
        self._remove(dialect, [each for each in self.installed() if each.event not in dialect.events])
        self._require(("hooks",), {})
        for event in dialect.events:
            self._require(("hooks", event), [])
            entry = entries.entry(dialect, event, timeout)
            older = [each for each in self.installed() if each.event == event]
            if not older:
                self.document.add(("hooks", event), {"hooks": [entry]})
            for each in older:
                if each.entry != entry:
                    self.document.replace(each.path, entry)

    def uninstall(self, dialect: Dialect) -> None:
        self._require_plain_entries()
        self._remove(dialect, list(self.installed()))

    def save(self) -> bool:
        """False if there was nothing to change. A link stays a link, and no reader meets half a file."""
        text = _BOM * self.has_bom + self.document.text
        if text == self._saved:
            return False
        target = Path(os.path.realpath(self.path))
        if target.exists() and not os.access(target, os.W_OK):
            raise self._error("is read-only")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=target.parent, prefix=".secondkey-") as folder:
                draft = Path(folder, target.name)
                draft.write_bytes(text.encode())
                if target.exists():
                    shutil.copymode(target, draft)
                    with suppress(PermissionError):
                        shutil.chown(draft, target.stat().st_uid, target.stat().st_gid)
                draft.replace(target)
        except OSError as error:
            raise self._error(f"cannot be written ({error.strerror})") from None
        return True

    def _require(self, keys: tuple[str, ...], empty: object) -> None:
        if keys[-1] not in self.get(*keys[:-1]):
            self.document.add(keys[:-1], empty, keys[-1])
        elif not isinstance(self.get(*keys), type(empty)):
            raise self._error(f"has a `{'.'.join(keys)}` that is not {'a list' if empty == [] else 'an object'}")

    def _require_plain_entries(self) -> None:
        for each in self.installed():
            if entries.is_customised(each.entry):
                raise self._error(f"runs the hook under {each.event} with a command of its own, so edit it by hand")

    def _remove(self, dialect: Dialect, unwanted: list[Installed]) -> None:
        """Remove each entry, and what then holds nothing."""
        for each in reversed(unwanted):
            self.document.remove(each.path)
            groups = self.get("hooks", each.event)
            # Codex trusts a hook by its position, so an empty group must hold the place before someone else's.
            if groups[each.group]["hooks"] or (dialect == CODEX and each.group < len(groups) - 1):
                continue
            self.document.remove(("hooks", each.event, each.group))
            for keys in [("hooks", each.event), ("hooks",)]:
                if not self.get(*keys):
                    self.document.remove(keys)

    def _error(self, fault: str) -> ConfigurationError:
        return ConfigurationError(f"{self.path} {fault}. It is left as it was.")
