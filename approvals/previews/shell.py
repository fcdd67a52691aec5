"""What a shell would act on, and so what a mask must stop at or own up to."""

import re

from approvals.previews.invisible import contains_invisible
from approvals.previews.spans import Caution

# Runs even inside double quotes.
SUBSTITUTION = re.compile(r"`|\$[({]")
OPERATOR = re.compile(r"[;|&<>`]|\$[({]")
# What follows a flag that takes no value.
NEXT_OPTION = re.compile(r"--|-[A-Za-z]{1,3}(?!\S)")

_SYNTAX = re.compile(r"""[;|&<>`$()\\'"*]|\{[^{}]*,""")
_WHITESPACE = re.compile(r"\s")
_PATH = re.compile(r"(?:~|\.\.?)(?:/|\Z)|/[a-z0-9_.-]*+(?:/|\Z)")
_UNREMARKABLE = re.compile(r"[\w+=-][\w+=/.:@-]*+", re.ASCII)


def hidden_in(value: str) -> tuple[Caution, ...]:
    """What a reviewer has to be told about a value that they cannot see."""
    if _UNREMARKABLE.fullmatch(value):
        return ()
    checks = (
        (Caution.MASKED_WHITESPACE, _WHITESPACE.search(value)),
        (Caution.MASKED_SHELL_SYNTAX, _SYNTAX.search(value)),
        (Caution.INVISIBLE_CHARACTERS, contains_invisible(value)),
        (Caution.MASKED_PATH, _PATH.match(value)),
    )
    return tuple(warning for warning, found in checks if found)
