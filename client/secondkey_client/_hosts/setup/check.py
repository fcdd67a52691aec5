"""Runs the installed hook as its host would, with an event that it answers by trying the server."""

import json
import os
import subprocess

from ..._base.errors import ConfigurationError
from ..._base.redaction import one_line
from ..dialects import CHECK_FIELD, CHECK_PASSED, Dialect
from .settings_file import SettingsFile

_SECONDS = 60


def require_answer(dialect: Dialect, file: SettingsFile) -> None:
    name = dialect.asking[0]
    installed = next((each for each in file.installed() if each.event == name), None)
    if installed is None:
        raise ConfigurationError(f"The hook is not in {file.path}. `secondkey-client setup {dialect.name}` adds it.")
    event = {"hook_event_name": name, "session_id": f"setup-{os.urandom(8).hex()}", CHECK_FIELD: True}
    command = ["/bin/sh", "-c", str(installed.entry["command"])]
    try:
        done = subprocess.run(command, input=json.dumps(event), capture_output=True, text=True, timeout=_SECONDS)
    except subprocess.TimeoutExpired:
        raise ConfigurationError(f"The hook did not answer within {_SECONDS} seconds.") from None
    reason = _reason(dialect, done.stdout)
    if reason is None:
        raise ConfigurationError(f"The hook in {file.path} does not run: {one_line(done.stderr.strip()[-500:])}")
    if not reason.endswith(CHECK_PASSED):
        raise ConfigurationError(f"The hook will deny every call of {dialect.title}'s until this is fixed. {reason}")


def _reason(dialect: Dialect, output: str) -> str | None:
    """The reason, if the output is a denial in this host's form."""
    try:
        answer = json.loads(output)
        reason = str(answer.get("reason") or answer["hookSpecificOutput"]["permissionDecisionReason"])
    except (ValueError, AttributeError, LookupError, TypeError):
        return None
    is_denial = answer == dialect.denial(dialect.asking[0], reason)
    return reason.removeprefix("Secondkey did not release this call. ") if is_denial else None
