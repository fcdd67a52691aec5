"""Makes a path absolute as Codex and Gemini CLI do: `~` is an ordinary name, and `..` comes before links."""

import os
import re

# A host may decode a URL or its escapes, and take a backslash for a separator.
_AMBIGUOUS = re.compile(r"^file:|%[0-9a-fA-F]{2}|[\0\\]")


def locate(given: str, folder: str) -> str:
    """Raises ValueError for a path that the host could read in another way."""
    written = os.path.join(folder, given)
    path = os.path.normpath(written)
    if _AMBIGUOUS.search(given) or given != given.strip() or os.path.realpath(path) != os.path.realpath(written):
        raise ValueError("its path can be read in more than one way")
    return path
