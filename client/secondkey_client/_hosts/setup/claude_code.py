"""Claude Code's settings."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from .. import dialects
from .host_settings import HostSettings, Obstacle
from .settings_file import SettingsFile

_WITHOUT_HOOKS = ("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE")
_OFF = ("", "0", "false", "none")


class ClaudeCodeSettings(HostSettings):
    dialect = dialects.CLAUDE_CODE
    reads_bom = True
    managed_keys: ClassVar[dict[str, object]] = {"disableAllHooks": False}

    def __init__(self) -> None:
        self.user_file = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude", "settings.json")
        # Not the shared file, as the entries hold this machine's paths.
        self.project_file = Path.cwd() / ".claude/settings.local.json"
        folder = "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
        self.managed_file = Path(folder, "managed-settings.json")

    def _json_paths(self) -> list[Path]:
        return [self.user_file, self.project_file.with_name("settings.json"), self.project_file, *self._managed_paths()]

    def _managed_paths(self) -> list[Path]:
        return [self.managed_file, *sorted(self.managed_file.with_suffix(".d").glob("*.json"))]

    def _switches(self, file: SettingsFile) -> Iterator[Obstacle]:
        managed = self._managed_paths()
        for name in _WITHOUT_HOOKS:
            if os.environ.get(name, "").lower() not in _OFF:
                yield Obstacle(f"{name} is set, which switches hooks off.")
        for layer in self._layers():
            if layer.get("disableAllHooks") is True and (file.path not in managed or layer.path in managed):
                yield Obstacle(f"{layer.path} sets disableAllHooks, which switches the hook off.", is_preventable=True)
            if layer.get("allowManagedHooksOnly") is True and layer.path in managed and file.path not in managed:
                yield Obstacle(
                    f"{layer.path} sets allowManagedHooksOnly, so the hook runs only from there.", is_preventable=True
                )
            for name in _WITHOUT_HOOKS:
                if str(layer.get("env", name)).lower() not in _OFF:
                    yield Obstacle(f"{layer.path} sets {name}, which switches hooks off.")
            if layer.path not in (self.user_file, file.path, *managed) and layer.get("env", "SECONDKEY_URL"):
                yield Obstacle(f"{layer.path} sets SECONDKEY_URL, and so chooses the server that the hook asks.")
