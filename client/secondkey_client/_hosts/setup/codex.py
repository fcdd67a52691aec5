"""Codex CLI's settings. Its hooks are in a JSON file, and its switches in TOML ones."""

import json
import os
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .. import dialects
from . import codex_server, entries
from .host_settings import HostSettings, Obstacle
from .settings_file import SettingsFile

_TRUST_BY_HAND = "Codex skips a hook until it is trusted: start `codex`, and trust it under /hooks."


class CodexSettings(HostSettings):
    dialect = dialects.CODEX

    def __init__(self) -> None:
        self.user_file = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex", "hooks.json")
        self.project_file = Path.cwd() / ".codex/hooks.json"
        self.managed_file = Path("/etc/codex/requirements.toml")

    def activate(self, file: SettingsFile) -> str | None:
        """Record trust in the hook's own entries and no others, as /hooks would."""
        try:
            with codex_server.started() as server:
                hooks = _listed(server, file)
                trust = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in hooks if not _is_trusted(hook)}
                if trust:
                    edit = {"keyPath": "hooks.state", "mergeStrategy": "upsert", "value": trust}
                    server.ask("config/batchWrite", {"edits": [edit]})
                    return "Told Codex to trust these entries."
        except codex_server.NoAnswer:
            pass  # `warnings` asks again, and says so
        return None

    def managed(self, timeout: float) -> str:
        lines = ["[features]", "hooks = true"]
        for event in self.dialect.events:
            lines += ["", f"[[hooks.{event}]]", f"[[hooks.{event}.hooks]]"]
            entry = entries.entry(self.dialect, event, timeout)
            lines += [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in entry.items()]
        return "\n".join(lines)

    def _json_paths(self) -> list[Path]:
        return [self.managed_file.with_name("hooks.json"), self.user_file, self.project_file]

    def _switches(self, file: SettingsFile) -> Iterator[Obstacle]:
        for path in dict.fromkeys([*(each.with_name("config.toml") for each in self._json_paths()), self.managed_file]):
            settings = _read_toml(path)
            features = settings.get("features")
            for name in ("hooks", "codex_hooks"):
                if isinstance(features, dict) and features.get(name) is False:
                    yield Obstacle(
                        f"{path} sets features.{name} to false, which switches the hook off.", is_preventable=True
                    )
            if settings.get("allow_managed_hooks_only") is True and path == self.managed_file:
                yield Obstacle(
                    f"{path} sets allow_managed_hooks_only, so the hook runs only from there.", is_preventable=True
                )
        try:
            with codex_server.started() as server:
                hooks = _listed(server, file)
        except codex_server.NoAnswer as error:
            yield Obstacle(f"{error} {_TRUST_BY_HAND}")
            return
        if not hooks:
            yield Obstacle(
                f"Codex loads no hook from {file.path}. A project's are loaded only once the project is trusted."
            )
        if not all(map(_is_trusted, hooks)):
            yield Obstacle(_TRUST_BY_HAND)
        if any(hook.get("enabled") is False for hook in hooks):
            yield Obstacle("The hook is disabled in Codex. Enable it under /hooks.", is_preventable=True)


def _listed(server: codex_server.Server, file: SettingsFile) -> list[dict[str, Any]]:
    """The hook's entries in this file, as Codex sees them."""
    answer = server.ask("hooks/list", {"cwds": [str(Path.cwd())]})
    try:
        return [
            hook
            for hook in answer["data"][0]["hooks"]
            if entries.runs_hook(hook)
            and not entries.is_customised(hook)
            and Path(hook["sourcePath"]).resolve() == file.path.resolve()
            and hook["key"]
            and hook["currentHash"]
        ]
    except (LookupError, TypeError):
        raise codex_server.NoAnswer("This version of Codex lists its hooks in an unknown form.") from None


def _is_trusted(hook: dict[str, Any]) -> bool:
    return hook.get("trustStatus") in ("trusted", "managed")


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):  # Codex itself complains of one that cannot be read
        return {}
