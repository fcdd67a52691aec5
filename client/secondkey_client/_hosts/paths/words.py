"""Splits a shell command into words and operators, and removes quotes. It knows no grammar."""

import os
import re
from collections.abc import Iterator

from ..._base.record import Record

_MAX_CHARACTERS = 64 * 1024
_MAX_DEPTH = 8
# Quoted, these lose their meaning. A word's `pattern` has a private-use character in the place of each.
_SPECIAL = "*?[]{},~"
_QUOTE = {ord(each): 0xF0000 + ord(each) for each in _SPECIAL}
_UNQUOTE = {hidden: plain for plain, hidden in _QUOTE.items()}

_UNUSUAL = re.compile("[\0\ud800-\udfff\U000f0000-\U000f007f]")
_BLANK = re.compile(r"(?:[ \t]|\\\n)*(?:#[^\n]*)?")
_OPERATOR = re.compile(r"\d*(?:<<<|<<-?|>>|[<>]&|>\||<>|[<>]\(?)|&>>?|&&|\|[|&]?|[;&()\n]")
_PLAIN = re.compile(r"""[^ \t\n;&|<>()'"\\$`]+""")
_IN_DOUBLE_QUOTES = re.compile(r'[^"\\$`]+')
_VARIABLE = re.compile(r"\$(?:\{(\w+)\}|([A-Za-z_]\w*|[-\d?$!#@*]))", re.ASCII)
# How agents write a commit message. Its value is the text between the markers.
_QUOTED_TEXT = re.compile(r"""\$\(cat <<\s?(['"])(\w+)\1\n""")


class Unresolved(Exception):
    """Why it cannot be told where the command leads. The text quotes nothing from the command."""


class Word(Record):
    pattern: str
    #: False if a part of it comes from a variable or from a program's output.
    is_known: bool = True
    #: The commands in its `$(…)`.
    inner: tuple["list[Token]", ...] = ()

    @property
    def text(self) -> str:
        return unquote(self.pattern)


#: An operator is a plain string.
Token = Word | str


def quote(text: str) -> str:
    return text.translate(_QUOTE)


def unquote(pattern: str) -> str:
    return pattern.translate(_UNQUOTE)


def split(command: str) -> list[Token]:
    if len(command) > _MAX_CHARACTERS:
        raise Unresolved("it is too long")
    if _UNUSUAL.search(command):
        raise Unresolved("it holds an unusual character")
    return list(_Scanner(command).tokens(depth=0))


class _Scanner:
    def __init__(self, text: str) -> None:
        self._text, self._at = text, 0

    def tokens(self, depth: int) -> Iterator[Token]:
        """To the end of the text or, at a depth, to the `)` that ends the substitution."""
        if depth > _MAX_DEPTH:
            raise Unresolved("it is nested too deeply")
        documents: list[tuple[str, str, bool]] = []
        open_groups = 0
        while self._take(_BLANK) and self._at < len(self._text):
            if not (found := self._take(_OPERATOR)):
                word = self._word(depth)
                if depth and word.pattern == "case":  # its patterns end with a `)` of their own
                    raise Unresolved("it has a `case` in a substitution")
                yield word
                continue
            operator = found[0].lstrip("0123456789")
            if operator in ("<<", "<<-"):
                self._take(_BLANK)
                start, marker = self._at, self._word(depth).text
                documents.append((operator, marker, marker == self._text[start : self._at]))
                continue
            if operator == ")" and depth and not open_groups:
                return
            if operator == "(" and self._text.startswith("(", self._at):
                raise Unresolved("it uses arithmetic")
            open_groups += operator.endswith("(") - (operator == ")")
            while operator == "\n" and documents:
                self._skip_document(*documents.pop(0))
            yield operator
        if depth:
            raise Unresolved("a substitution is not closed")

    def _word(self, depth: int) -> Word:
        parts: list[str | None] = []
        inner: list[list[Token]] = []
        in_quotes = False
        while True:
            if plain := self._take(_IN_DOUBLE_QUOTES if in_quotes else _PLAIN):
                parts.append(quote(plain[0]) if in_quotes else plain[0])
                continue
            character = self._text[self._at : self._at + 1]
            if character == '"':
                in_quotes, self._at = not in_quotes, self._at + 1
            elif character == "'":
                parts.append(quote(self._until("'", skip=1)))
            elif character == "\\":
                escaped, self._at = self._text[self._at + 1 : self._at + 2], self._at + 2
                kept = "\\" if in_quotes and escaped not in '$`"\\' else ""
                parts.append("" if escaped == "\n" else kept + quote(escaped))
            elif character == "$":
                parts.append(self._expansion(inner, depth, in_quotes=in_quotes))
            elif character == "`":
                raise Unresolved("it uses backticks")
            elif in_quotes:
                raise Unresolved("a quote is not closed")
            elif character == "(":
                raise Unresolved("it has an extended glob, an array or a function")
            else:
                return Word("".join(part or "" for part in parts), None not in parts, tuple(inner))

    def _expansion(self, inner: list[list[Token]], depth: int, *, in_quotes: bool) -> str | None:
        """The value of what starts at a `$`, or None if only running the command would tell."""
        if variable := self._take(_VARIABLE):
            is_home = (variable[1] or variable[2]) == "HOME"
            return quote(os.path.expanduser("~")) if is_home else "0" if variable[0] == "$?" else None
        start = self._at
        if in_quotes and (opening := self._take(_QUOTED_TEXT)):
            self._at -= 1  # the marker may follow at once
            text = self._until(f"\n{opening[2]}\n", skip=0)[1:]
            if self._take(_BLANK) and self._text.startswith(")", self._at):
                self._at += 1
                return quote(text.rstrip("\n"))
            self._at = start
        following = self._text[start + 1 : start + 3]
        if following.startswith(("((", "{", "[", "\\\n")):
            raise Unresolved("it uses arithmetic or a parameter expansion")
        if following.startswith("("):
            self._at += 2
            inner.append(list(self.tokens(depth + 1)))
            return None
        if following.startswith("'") and not in_quotes:
            text = self._until("'", skip=2).replace("\\t", "\t").replace("\\n", "\n").replace("\\r", "\r")
            if "\\" in text:
                raise Unresolved("it spells a word with escapes")
            return quote(text)
        self._at += 1
        return "" if following.startswith('"') and not in_quotes else "$"

    def _skip_document(self, operator: str, marker: str, is_expanded: bool) -> None:
        while self._at < len(self._text):
            end = self._text.find("\n", self._at)
            end = len(self._text) if end < 0 else end
            line, self._at = self._text[self._at : end], end + 1
            if (line.lstrip("\t") if operator == "<<-" else line) == marker:
                return
            if is_expanded and ("$(" in line or "`" in line or line.endswith("\\")):
                raise Unresolved("a here-document may run a command")

    def _until(self, closing: str, *, skip: int) -> str:
        start = self._at + skip
        if (end := self._text.find(closing, start)) < 0:
            raise Unresolved("a quote is not closed")
        self._at = end + len(closing)
        return self._text[start:end]

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._text, self._at):
            self._at = found.end()
        return found
