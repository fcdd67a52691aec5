"""Expands a word as far as its text allows: quotes, braces, and variables that the line itself has set."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from workspaces.policy.shell.limits import Budget
from workspaces.policy.shell.tokens import Substitution, Text, Token, Variable

Span = tuple[int, int]

# A mask is a word's value with every quoted character replaced, so that only unquoted ones look special in it.
_QUOTED = "\1"
_UNKNOWN = "\0"
_BRACES = re.compile(r"([^{}]*)\{([^{},]*,[^{}]*)\}(.*)", re.DOTALL)
_TILDE = re.compile(r"~|[A-Za-z_][^=]*=(?:.*:)?~", re.DOTALL)
_SPECIAL = re.compile(r"[*?\[{~\0]")
_LITERAL_START = re.compile(r"[^*?\[{~\0]*")
_STAYS_WHOLE = re.compile(r"[^\s*?\[\\]+")


@dataclass(frozen=True, slots=True)
class Word:
    text: str  # without its quotes if it is literal or a glob, and otherwise as written
    span: Span
    literal: bool  # Bash passes exactly `text`
    value: str | None  # what Bash passes, if that is known: it may come from a variable that the line sets
    pattern: str | None = None  # for a glob
    start: str = ""  # how whatever it expands to begins
    single: bool = True  # it expands to exactly one word
    is_pipe: bool = False  # <(...) or >(...)

    @property
    def glob(self) -> bool:
        return self.pattern is not None

    @property
    def may_be_flag(self) -> bool:
        return self.start.startswith("-") or (self.value is None and not self.start)

    def with_value(self, value: str) -> "Word":
        """A part of this word, such as the file in `--file=x`."""
        return Word(value, self.span, self.literal, value, start=value)

    def unknown(self, start: str = "", *, single: bool = True) -> "Word":
        return Word(self.text, self.span, False, None, start=start, single=single)


# A name maps to None if the line set it to something that is not known.
Variables = Mapping[str, Word | None]


def expand(text: str, token: Token, variables: Variables, budget: Budget) -> list[Word]:
    span, parts = (token.start, token.end), token.parts
    source = text[token.start : token.end]
    budget.spend_on(source)
    if len(parts) == 1 and isinstance(only := parts[0], Text) and (only.quoted or not _SPECIAL.search(only.text)):
        return [Word(only.text, span, True, only.text, start=only.text)]
    unknown = Word(source, span, False, None)
    if len(parts) == 1 and isinstance(parts[0], Substitution) and parts[0].is_pipe:
        return [replace(unknown, start="/dev/fd/", is_pipe=True)]

    value, mask, splits, has_glob_variable = "", "", False, False
    for part in parts:
        known = variables.get(part.name) if isinstance(part, Variable) and not part.changed else None
        if isinstance(part, Text):
            piece, masked = part.text, _QUOTED * len(part.text) if part.quoted else part.text
        elif known and known.value is not None and (part.quoted or _STAYS_WHOLE.fullmatch(known.value)):
            piece, masked = known.value, _QUOTED * len(known.value)
        elif known and known.pattern and part.quoted:
            piece, masked, has_glob_variable = known.pattern, re.sub(r"[{}~]", _QUOTED, known.pattern), True
        else:
            piece, masked, splits = _UNKNOWN, _UNKNOWN, splits or not part.quoted
        budget.spend_on(piece)
        value, mask = value + piece, mask + masked

    literal = all(isinstance(part, Text) for part in parts)
    if splits:
        return [replace(unknown, single=False)]
    if not _has_braces(mask):
        word = _word(unknown, value, mask, literal=literal)
        is_one_match = has_glob_variable and not any(
            isinstance(part, Text) and not part.quoted and _SPECIAL.search(part.text) for part in parts
        )
        return [replace(word, single=True) if is_one_match else word]
    alternatives = _alternatives(value, mask, budget) if literal else None
    if alternatives is None:
        return [replace(unknown, start=_start(value, mask), single=False)]
    return [_word(unknown, *alternative, literal=True) for alternative in alternatives]


def _word(unknown: Word, value: str, mask: str, *, literal: bool) -> Word:
    is_glob = "*" in mask or "?" in mask or ("[" in mask and "]" in value[mask.index("[") :])
    if _UNKNOWN in mask or _TILDE.match(mask):
        # `~name` and `~+` may be any absolute path, and the user's own home is never a flag or a device.
        start = "~" if mask.startswith("~/") else "/" if mask[0] == "~" else _start(value, mask)
        return replace(unknown, start=start, single=not is_glob)
    text = value if literal else unknown.text
    if not is_glob:
        return Word(text, unknown.span, literal, value, start=value)
    # A pattern cannot say which of its wildcards, or of the characters in its brackets, were quoted.
    has_quoted_wildcard = any(value.count(wildcard) != mask.count(wildcard) for wildcard in "*?[")
    if has_quoted_wildcard or _QUOTED in mask.partition("[")[2]:
        return replace(unknown, start=_start(value, mask), single=False)
    return Word(text, unknown.span, False, None, value, _start(value, mask), single=False)


def _start(value: str, mask: str) -> str:
    match = _LITERAL_START.match(mask)
    return value[: match.end()] if match else ""


def _has_braces(mask: str) -> bool:
    inside = mask[mask.index("{") : mask.rindex("}")] if "{" in mask and "}" in mask else ""
    return "," in inside or ".." in inside


def _alternatives(value: str, mask: str, budget: Budget) -> list[tuple[str, str]] | None:
    """Expand `a{b,c}`. Gives None for ranges, nested braces, and an empty result, which Bash may drop."""
    left, done = [(value, mask)], []
    while left:
        value, mask = left.pop()
        if not mask:
            return None
        if not _has_braces(mask):
            done.append((value, mask))
            continue
        if not (match := _BRACES.fullmatch(mask)):
            return None
        before, after, end = match.end(1), match.start(3), match.end(2)
        for choice in reversed(match[2].split(",")):
            budget.spend_on(value)
            start = end - len(choice)
            left.append((value[:before] + value[start:end] + value[after:], match[1] + choice + match[3]))
            end = start - 1
    return done
