"""The pieces that previewed text is made of, and how each reads as plain text."""

import re
import unicodedata
from dataclasses import dataclass, field
from enum import StrEnum


class Caution(StrEnum):
    """A warning about a preview. The value is the code in the API's `warnings`."""

    BINARY_CONTENT = "binary_content"
    DIRECTION_CONTROLS = "direction_controls"
    IMITATED_MARKER = "imitated_marker"
    INVISIBLE_CHARACTERS = "invisible_characters"
    LOOKALIKE_LETTERS = "lookalike_letters"
    MASKED_GUESS = "masked_guess"
    MASKED_PATH = "masked_path"
    MASKED_REPEAT = "masked_repeat"
    MASKED_SHELL_SYNTAX = "masked_shell_syntax"
    MASKED_WHITESPACE = "masked_whitespace"

    @property
    def message(self) -> str:
        return _MESSAGES[self]


_MESSAGES = {
    Caution.BINARY_CONTENT: "A change holds binary content, which is not shown.",
    Caution.DIRECTION_CONTROLS: "The call holds characters that change the order in which text is shown.",
    Caution.IMITATED_MARKER: "The runner sent text that looks like a mask or an escape. It is neither.",
    Caution.INVISIBLE_CHARACTERS: "The call holds invisible characters.",
    Caution.LOOKALIKE_LETTERS: "A word mixes letters of different alphabets, so it may not be what it looks like.",
    Caution.MASKED_GUESS: "A value is masked only because of its name. It may be what the call is about.",
    Caution.MASKED_PATH: "A masked value looks like a file path.",
    Caution.MASKED_REPEAT: "A masked value appears again elsewhere in the call, and is masked there too.",
    Caution.MASKED_SHELL_SYNTAX: "A masked value holds shell syntax, so it could be a command.",
    Caution.MASKED_WHITESPACE: "A masked value holds whitespace, so it could be a command or a message.",
}

_NOTES = {
    Caution.MASKED_WHITESPACE: "holds whitespace",
    Caution.MASKED_SHELL_SYNTAX: "holds shell syntax",
    Caution.INVISIBLE_CHARACTERS: "holds invisible characters",
    Caution.MASKED_PATH: "looks like a path",
    Caution.MASKED_REPEAT: "repeated from another field",
}

# A whole mask, notice or escape. It is one group, so that splitting on it keeps it.
MARKER = re.compile(r"(⟦[^⟦⟧]*⟧|⟨U\+[0-9A-F]{4,6}⟩)")
# Either end is enough, so that a mask which lost one of them is still recognised.
MASK_TEXT = re.compile(r"⟦masked|, \d{1,9} characters?(?:, [a-z ,]{1,120})?(?: #\d{1,9})?⟧")


def mask_label(kind: str, length: int, warnings: tuple[Caution, ...]) -> str:
    label = f"masked {kind}, {length} character{'' if length == 1 else 's'}"
    return label + "".join(f", {_NOTES[warning]}" for warning in warnings if warning in _NOTES)


@dataclass(frozen=True, slots=True)
class Plain:
    """The runner's own text. It still needs the escaping of wherever it is shown."""

    text: str

    @property
    def length(self) -> int:
        return len(self.text)


@dataclass(frozen=True, slots=True)
class Mask:
    """A hidden value. Two masks are equal when they hide the same thing, wherever they stand."""

    kind: str
    value: str = field(repr=False)
    warnings: tuple[Caution, ...]
    address: str = field(compare=False)

    @property
    def length(self) -> int:
        return len(self.value)

    @property
    def text(self) -> str:
        return f"⟦{mask_label(self.kind, len(self.value), self.warnings)}⟧"


@dataclass(frozen=True, slots=True)
class Escape:
    """A character that would be invisible or misleading if it were shown as it is."""

    code_point: int
    warnings: tuple[Caution, ...]
    length = 1

    @property
    def name(self) -> str:
        character = chr(self.code_point)
        unnamed = "CONTROL CHARACTER" if self.code_point < 0xA0 else "UNNAMED CHARACTER"
        return _CONTROL_NAMES.get(character) or unicodedata.name(character, unnamed)

    @property
    def text(self) -> str:
        return f"⟨U+{self.code_point:04X}⟩"


# Unicode gives control characters aliases only, which `unicodedata.name` does not return.
_CONTROL_NAMES = {
    "\0": "NULL",
    "\a": "BELL",
    "\b": "BACKSPACE",
    "\v": "LINE TABULATION",
    "\f": "FORM FEED",
    "\r": "CARRIAGE RETURN",
    "\x1b": "ESCAPE",
    "\x7f": "DELETE",
    "\x85": "NEXT LINE",
}


@dataclass(frozen=True, slots=True)
class Lookalike:
    """A word of the runner's that mixes alphabets. It is shown as it is, and pages highlight it."""

    text: str
    warnings = (Caution.LOOKALIKE_LETTERS,)

    @property
    def length(self) -> int:
        return len(self.text)

    @property
    def name(self) -> str:
        """Its letters that are not plain Latin ones, by name."""
        letters = dict.fromkeys(each for each in self.text if not each.isascii())
        return ", ".join(unicodedata.name(each, "UNNAMED CHARACTER") for each in list(letters)[:8])


Span = Plain | Mask | Escape | Lookalike


@dataclass(frozen=True, slots=True)
class Text:
    """A string, or with `literal` the JSON spelling of a number, a boolean or null."""

    spans: tuple[Span, ...]
    literal: bool = False
    # Its lines end in CRLF, which is left unescaped. Whoever shows it says so once.
    crlf: bool = False
    # The runner sent more than this.
    is_cut: bool = False

    @property
    def length(self) -> int:
        """In the runner's characters, so that a position holds whatever is masked."""
        return sum(span.length for span in self.spans)

    @property
    def warnings(self) -> tuple[Caution, ...]:
        return tuple(sorted({w for span in self.spans if not isinstance(span, Plain) for w in span.warnings}))

    def __str__(self) -> str:
        return "".join(span.text for span in self.spans)
