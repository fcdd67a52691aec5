"""The entries that make a host run the hook."""

import os
import re
import shlex
import sys
from typing import Any

from ..._base import saved_login
from ..._base.errors import ConfigurationError
from ..._http.settings import DEFAULT_URL, checked_url
from ..dialects import CLAUDE_CODE, CODEX, GEMINI, Dialect

Entry = dict[str, Any]

# Outlasts a workspace's default review, so that the server's deadline comes first.
REVIEW_SECONDS = 630.0
_RECEIPT_SECONDS = 15.0
# What the host allows beyond the hook's own time.
_SPARE_SECONDS = 15
# Codex gives these events 3 seconds at most.
_SHORT_EVENTS = ("Interrupt", "SessionEnd")
# Gemini CLI has no `onFailure`. It blocks on exit status 2 with a message, and after a turn that would start another.
_BLOCK_ON_FAILURE = " || { echo 'The Secondkey hook failed, so this call is blocked.' >&2; exit 2; }"
_IGNORE_FAILURE = " || true"
_HOOK = re.compile(r"""secondkey[-_]client(?:\.exe)?['"]? +hook\b""")
_PLAIN_HOOK = re.compile(
    r"""(?:'[^']*'|"[^"]*"|[^\s=]+)(?: -P)?(?: -m secondkey_client)? hook(?: --(?:host|timeout)[ =][\w.-]+)*"""
    f"(?:{re.escape(_BLOCK_ON_FAILURE)}|{re.escape(_IGNORE_FAILURE)})?"
)


def settings(dialect: Dialect, timeout: float) -> dict[str, dict[str, list[Entry]]]:
    return {"hooks": {event: [{"hooks": [entry(dialect, event, timeout)]}] for event in dialect.events}}


def entry(dialect: Dialect, event: str, timeout: float) -> Entry:
    is_asking = event in dialect.asking
    seconds = timeout if is_asking else _RECEIPT_SECONDS
    allowed = int(seconds) + _SPARE_SECONDS
    if dialect == CODEX and event in _SHORT_EVENTS:
        seconds, allowed = 2.5, 3
    host = [] if dialect == CLAUDE_CODE else ["--host", dialect.name]
    command = shlex.join([*_program(), "hook", *host, "--timeout", f"{seconds:.10g}"])
    # No host shows a hook's output before it ends, so this fixed text is all that can say where a call waits.
    status = f"Asking Secondkey (review at {_portal()})"
    if dialect == GEMINI:
        name, on_failure = (status, _BLOCK_ON_FAILURE) if is_asking else ("Secondkey receipts", _IGNORE_FAILURE)
        return {"type": "command", "name": name, "command": command + on_failure, "timeout": allowed * 1000}
    more = {"onFailure": "block", "statusMessage": status} if is_asking else {}
    return {"type": "command", "command": command, "timeout": allowed, **more}


def runs_hook(candidate: object) -> bool:
    return isinstance(candidate, dict) and bool(_HOOK.search(str(candidate.get("command"))))


def is_customised(candidate: Entry) -> bool:
    """Whether someone has put a variable or a wrapper around the hook, which a new entry would lose."""
    return not _PLAIN_HOOK.fullmatch(str(candidate["command"]).strip())


def _program() -> list[str]:
    # By its full path: a command that is missing from the host's PATH would let every call through.
    program = os.path.abspath(sys.argv[0])
    return [sys.executable, "-P", "-m", "secondkey_client"] if program.endswith(".py") else [program]


def _portal() -> str:
    try:
        login = None if os.environ.get("SECONDKEY_TOKEN") else saved_login.read()
        return checked_url(os.environ.get("SECONDKEY_URL") or (login.url if login else DEFAULT_URL))
    except ConfigurationError:  # the check reports it
        return "your Secondkey inbox"
