"""What a workspace's settings must look like, whichever door they come through.

Migrations refer to these by name.
"""

import re
import unicodedata
from collections.abc import Callable
from datetime import datetime
from typing import Any

from django.core.exceptions import ValidationError

from core import limits
from core.secret_paths import check_secret_path
from workspaces.policy import conditions, formats, patterns, remembering, schemas

ROLES = ("viewer", "reviewer", "auditor", "admin")
_GROUP_CHARS = 1000
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
# Marks that are invisible, or that spell an accented letter a second way, would let two names look alike.
_MISLEADING_MARK = re.compile(r"[\u0300-\u036f\u17b4\u17b5\u180b-\u180f\ufe00-\ufe0f\U000e0100-\U000e01ef]")


def name(value: Any) -> None:
    """Of a workspace, team, runner, rule or channel."""
    if not isinstance(value, str) or not re.fullmatch(r"\w([\w .-]{0,98}[\w.-])?", _marks_as_letters(value)):
        raise ValidationError(f"{value!r} is not a name: use up to 100 letters, digits, spaces and _ . -")


def identifier(value: Any) -> None:
    """Of a run, call, claim or runtime."""
    if not isinstance(value, str) or not 1 <= len(value) <= limits.ID_CHARS or _CONTROL.search(value):
        raise ValidationError(f"Use 1 to {limits.ID_CHARS} characters, with no control characters.")


def tool_pattern(value: Any) -> None:
    if not isinstance(value, str) or not patterns.PATTERN.match(value):
        raise ValidationError(f"{value!r} is not a tool name: use {patterns.ALPHABET}, and * as a wildcard.")


def role(value: Any) -> None:
    if value not in ROLES:
        raise ValidationError(f"{value!r} is not a role: use {', '.join(ROLES)}.")


def secret_path(value: Any) -> None:
    _as_validation(check_secret_path, value)


def condition(value: str) -> None:
    _as_validation(conditions.check, value)


def over(value: Any) -> None:
    _as_validation(remembering.check_over, value)


def earlier_calls(value: Any) -> None:
    _as_validation(remembering.check_earlier, value)


def schema(value: Any) -> None:
    _as_validation(schemas.check, value)


def argument_formats(value: Any) -> None:
    _as_validation(formats.check, value)


def timestamp(value: str) -> None:
    try:
        moment = datetime.fromisoformat(value)
    except ValueError:
        moment = None
    if not moment or not moment.tzinfo or not 1970 <= moment.year < 9999:
        raise ValidationError("Give a date and a time with its zone, such as 2030-01-07T22:00:00Z.")


def names(values: Any) -> None:
    _each(name, values)


def identifiers(values: Any) -> None:
    _each(identifier, values)


def tool_patterns(values: Any) -> None:
    _each(tool_pattern, values)


def roles(values: Any) -> None:
    _each(role, values)


def groups(value: dict[str, dict[str, list[str]]]) -> None:
    for group, gives in value.items():
        if not group.strip() or len(group) > _GROUP_CHARS or _CONTROL.search(group):
            raise ValidationError(f"{group!r} is not a group: use 1 to {_GROUP_CHARS} characters, on one line.")
        roles(gives.get("roles", []))
        names(gives.get("teams", []))


def secret_paths(values: Any) -> None:
    _each(secret_path, values)


def _marks_as_letters(text: str) -> str:
    """Scripts such as Devanagari and Thai write vowels as marks after a letter, which are no word characters."""
    return text[:1] + "".join(
        "a" if unicodedata.category(each) in ("Mn", "Mc") and not _MISLEADING_MARK.match(each) else each
        for each in text[1:]
    )


def _each(check: Callable[[Any], None], values: Any) -> None:
    if not isinstance(values, list):
        raise ValidationError("Give a list.")
    for value in values:
        check(value)


def _as_validation(check: Callable[[Any], None], value: Any) -> None:
    try:
        check(value)
    except ValueError as error:
        raise ValidationError(str(error)) from None
