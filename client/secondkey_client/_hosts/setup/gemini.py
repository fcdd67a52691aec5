"""Gemini CLI's settings."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from ..._base.errors import ConfigurationError
from .. import dialects
from .host_settings import HostSettings, Obstacle
from .settings_file import SettingsFile

_REDACTION = ("security", "environmentVariableRedaction")


class GeminiSettings(HostSettings):
    dialect = dialects.GEMINI
    reads_comments = True
    managed_keys: ClassVar[dict[str, object]] = {"hooksConfig": {"enabled": True}}

    def __init__(self) -> None:
        self.user_file = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home(), ".gemini/settings.json")
        self.project_file = Path.cwd() / ".gemini/settings.json"
        folder = "/Library/Application Support/GeminiCli" if sys.platform == "darwin" else "/etc/gemini-cli"
        self.managed_file = Path(os.environ.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or f"{folder}/settings.json")

    def _json_paths(self) -> list[Path]:
        return [
            self.managed_file.with_name("system-defaults.json"),
            self.user_file,
            self.project_file,
            self.managed_file,
        ]

    def _switches(self, file: SettingsFile) -> Iterator[Obstacle]:
        layers = self._layers()
        names = [each.entry.get("name") or each.entry["command"] for each in file.installed()]
        if (layer := _deciding(layers, "hooksConfig", "enabled")) and not layer.get("hooksConfig", "enabled"):
            yield Obstacle(
                f"{layer.path} sets hooksConfig.enabled to false, which switches the hook off.", is_preventable=True
            )
        for layer in layers:
            if any(name in _listed(layer, "hooksConfig", "disabled") for name in names):
                yield Obstacle(f"{layer.path} lists the hook in hooksConfig.disabled, which switches it off.")
        trust = _deciding(layers, "security", "folderTrust", "enabled")
        if (not trust or trust.get("security", "folderTrust", "enabled")) and not self._is_trusted():
            yield Obstacle(
                f"Gemini CLI does not trust {Path.cwd()}, and runs no hook in such a folder. Trust it when it asks."
            )
        yield from _variables(layers)

    def _is_trusted(self) -> bool:
        stated = os.environ.get("GEMINI_CLI_TRUST_WORKSPACE")
        if stated == "false" or os.environ.get("GEMINI_RESTRICTED_MODE") == "true":
            return False
        path = os.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or self.user_file.with_name("trustedFolders.json")
        rules = {}
        with suppress(ConfigurationError):
            rules = SettingsFile(Path(path)).get()
        # The longest rule that holds this folder decides.
        for folder in sorted(rules if stated != "true" else [], key=len, reverse=True):
            covered = Path(folder).parent if rules[folder] == "TRUST_PARENT" else Path(folder)
            if Path.cwd().is_relative_to(covered.resolve()):
                return rules[folder] in ("TRUST_FOLDER", "TRUST_PARENT")
        return stated == "true"


def _variables(layers: list[SettingsFile]) -> Iterator[Obstacle]:
    redaction = _deciding(layers, *_REDACTION, "enabled")
    is_redacting = os.environ.get("GITHUB_SHA") or (redaction and redaction.get(*_REDACTION, "enabled"))
    is_allowed = any("SECONDKEY_TOKEN" in _listed(layer, *_REDACTION, "allowed") for layer in layers)
    if is_redacting and os.environ.get("SECONDKEY_TOKEN") and not is_allowed:
        yield Obstacle(
            "Gemini CLI keeps SECONDKEY_TOKEN from the hook, which then denies every call. "
            "Use `secondkey-client login`, or add it to security.environmentVariableRedaction.allowed."
        )
    for path in (Path.cwd() / ".gemini/.env", Path.cwd() / ".env"):
        with suppress(OSError):
            if not os.environ.get("SECONDKEY_URL") and re.search(
                rb"(?m)^\s*(export +)?SECONDKEY_URL\b", path.read_bytes()
            ):
                yield Obstacle(f"{path} sets SECONDKEY_URL, and so chooses the server that the hook asks.")


def _deciding(layers: list[SettingsFile], *keys: str) -> SettingsFile | None:
    return next((layer for layer in reversed(layers) if layer.get(*keys) is not None), None)


def _listed(layer: SettingsFile, *keys: str) -> list[Any]:
    value = layer.get(*keys)
    return value if isinstance(value, list) else []
