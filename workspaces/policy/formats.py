"""What a tool declares its arguments to hold, such as a shell command. Only previews use it: it changes no verdict."""

from typing import Any

from core.secret_paths import check_secret_path
from workspaces.policy import sql

NAMES = ("shell", "path", "url", "emails", *(f"sql:{dialect}" for dialect in sql.DIALECTS))


def check(formats: Any) -> None:
    """Raise ValueError, with the reason, unless this maps arguments' paths to formats."""
    if not isinstance(formats, dict):
        raise ValueError('Give each argument with its format, such as {"command": "shell"}.')
    for path, name in formats.items():
        check_secret_path(path)
        if isinstance(name, str) and name.startswith("sql:"):
            sql.check_dialect(name.removeprefix("sql:"))
        elif name not in NAMES:
            raise ValueError(f"{name!r} is not a format: use shell, path, url, emails, or sql: and a dialect.")
