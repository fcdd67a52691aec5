"""Turns tree-sitter's tree of a command line into Bash's tokens: words and operators.

tree-sitter-bash is an editor's grammar. It skips characters that matter to Bash, and misses some substitutions. So the
text of every leaf, and of every gap between two leaves, must match a pattern here, or the line is refused.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate, count, dropwhile

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from workspaces.policy.errors import CannotEvaluate
from workspaces.policy.shell.limits import Budget, TooComplex

_BASH = Language(tree_sitter_bash.language())
# Up to here even tree-sitter's quadratic cases are quick.
_SHORT = 512
_CHUNK = 256
_MAX_CHUNKS = 4000
_MAX_PROGRESS_REPORTS = 600  # one for each 100 steps of the parser
# The grammar's scanner keeps here-document delimiters in 1,024 bytes, and writes past them if they just fail to fit.
_DELIMITER_BYTES = 900
_DELIMITER = re.compile(r"""<(?=<[-<]?\s*('(?:\\.|[^'\n])*|"(?:\\.|[^"\n])*|(?:\\.|\S)*))""", re.DOTALL)

_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f\x7f\ud800-\udfff]")
_NOT_ASCII = re.compile(r"[^\t\n -~]")
# A backslash before a newline joins two lines, and is accepted only where no token is joined too.
_GAP = re.compile(r"(?:[ \t]\\\n|\\\n(?=[ \t])|[ \t])*+")
_OPERATOR = re.compile(r"&&|\|\||\|&|;;&?|;&|&>>?|<<[<-]?|[<>]&-?|>>|>\||<>|\(\(|[<>]\(|[|;&()<>]")
_OPERATORS = {"&&", "||", "|", "|&", ";", ";;", "&", "(", ")", ">", ">>", ">|", "&>", "&>>", ">&", "<", "<<<"}
_UNQUOTED = re.compile(r"""([^\s\x1b\\'"`$;&|<>()]+)|\\([^\n\r])""")
_NAME = r"[A-Za-z_][A-Za-z0-9_]*+"
# No offset, subscript, `!`, `@` or `=`: those evaluate a variable's text as code, or assign.
_VARIABLE = re.compile(
    rf"\$(?P<bare>{_NAME}|[0-9?#$!@*-])|\$\{{(?P<braced>{_NAME}|[0-9])\}}"
    rf"|\$\{{#?(?P<changed>{_NAME})(?:(?::?[-+]|[%#/^,])[A-Za-z0-9_ .,:/*?%#^+=@-]*)?\}}"
)
_ARITHMETIC = re.compile(r"\$\(\((?:[0-9 +*/%-]|\([0-9 +*/%-]+\))+\)\)")
_IN_DOUBLE_QUOTES = re.compile(
    r"""((?:[^"\\$`]|\\[^"\\$`\n]|\$(?=[\s"'/|).,:;^=+%\]]|\\.))+)|\\(["\\$`])|(?<=\s)\\\n"""
)
_BACKTICKS = re.compile(r'`[^`\\"#\n]+`')
_ANSI_C = re.compile(r"""\$'(?:[^'\\]|\\[ntre\\'"]|\\x[2-6][0-9a-fA-F]|\\033)*+'""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "e": "\x1b", "033": "\x1b", "\\": "\\", "'": "'", '"': '"'}
_HEREDOC = re.compile(r"""<<(-?+)[ \t]*(['"]?)(\\?)([A-Za-z0-9_.-]+)\2(?=[ \t\n])""")
_IN_HEREDOC = re.compile(r"[^\\$`]+|\\[^\n]|\$(?=\s)")
_WHOLE_NODES = {
    "string",
    "expansion",
    "simple_expansion",
    "arithmetic_expansion",
    "command_substitution",
    "process_substitution",
    "heredoc_body",
}


@dataclass(slots=True)
class Text:
    text: str
    quoted: bool


@dataclass(slots=True)
class Variable:
    name: str
    quoted: bool
    changed: bool = False  # as in ${name%.txt}


@dataclass(slots=True)
class Substitution:
    tokens: list["Token"]  # none for arithmetic on numbers
    quoted: bool
    is_pipe: bool = False  # <(...) or >(...)


Part = Text | Variable | Substitution


@dataclass(slots=True)
class Token:
    """An operator, or a word and its parts. The parts of `<<` are the variables in its here-document."""

    start: int
    end: int
    operator: str = ""
    parts: list[Part] = field(default_factory=list)


def unsupported(what: str) -> CannotEvaluate:
    return CannotEvaluate(f"the command line has {what}, which is not understood")


def tokenize(text: str, budget: Budget) -> list[Token]:
    if _CONTROL.search(text):
        raise unsupported("a control character")
    return _Reader(text, budget, 0, len(text)).read([_tree(text, budget)])


def _tree(text: str, budget: Budget) -> Node:
    # One byte for each character keeps offsets the same. The scanner also takes CR and VT for spaces, as Bash does
    # not, and indexes a table of 256 entries with any code point.
    stand_in = _NOT_ASCII.sub(".", text)
    delimiter_bytes = 0
    for match in _DELIMITER.finditer(stand_in):
        if (delimiter_bytes := delimiter_bytes + len(match[1]) + 8) > _DELIMITER_BYTES:
            raise TooComplex
    source = stand_in.encode() + b"\n"
    budget.spend(min(len(source), 16_000) // 4)  # `sh -c` in a loop must not parse without end
    root = Parser(_BASH).parse(source).root_node if len(source) <= _SHORT else _long_tree(source)
    if root is None or root.has_error:
        raise CannotEvaluate("the command line does not parse as Bash")
    return root


def _long_tree(source: bytes) -> Node | None:
    """Counts the parser's work, not time, so that a busy machine does not change a verdict."""
    chunks, reports = count(), count()

    def read(offset: int, _: object) -> bytes:
        return source[offset : offset + _CHUNK] if next(chunks) < _MAX_CHUNKS else b""

    def should_stop(_: int, has_error: bool) -> bool:
        return has_error or next(reports) >= _MAX_PROGRESS_REPORTS

    try:
        root = Parser(_BASH).parse(read, progress_callback=should_stop).root_node
    except ValueError:  # it was stopped
        root = None
    if next(chunks) > _MAX_CHUNKS or next(reports) > _MAX_PROGRESS_REPORTS:
        raise TooComplex
    return root


def _leaves(nodes: list[Node]) -> Iterator[Node]:
    left = nodes[::-1]
    while left:
        node = left.pop()
        if node.child_count and node.type not in _WHOLE_NODES:
            left += node.children[::-1]
        else:
            yield node


class _Reader:
    """Reads the text between two offsets: a whole line, or the inside of a substitution."""

    def __init__(self, text: str, budget: Budget, start: int, end: int) -> None:
        self.text, self.budget, self.at, self.end = text, budget, start, end
        self.is_nested = start > 0
        self.tokens: list[Token] = []
        # A here-document whose body starts after the next newline.
        self.heredoc: tuple[Token, re.Match[str]] | None = None

    def read(self, nodes: list[Node]) -> list[Token]:
        with self.budget.nested():
            for node in _leaves(nodes):
                self.budget.spend(1)
                start, end = node.start_byte, min(node.end_byte, self.end)
                self._skip_to(min(start, self.end))
                if end <= self.at:  # a here-document's delimiter or body, already read
                    continue
                if start != self.at:
                    raise unsupported("a here-document of an unusual form")
                self._leaf(node, start, end)
            self._skip_to(self.end)
        if self.heredoc:
            raise unsupported("a here-document with no end")
        if self.is_nested and _goes_on_after_heredoc(self.tokens):
            raise unsupported("a command after a here-document in a substitution")
        return self.tokens

    def _skip_to(self, offset: int) -> None:
        while self.at < offset:
            gap = _GAP.match(self.text, self.at, offset)
            self.at = gap.end() if gap else self.at
            if self.at == offset:
                return
            if self.text[self.at] != "\n":
                raise unsupported("a backslash or an unusual space between words")
            if not self.tokens or self.tokens[-1].operator != "\n":
                self.tokens.append(Token(self.at, self.at + 1, "\n"))
            self.at += 1
            if self.heredoc:
                self._heredoc_body(*self.heredoc)

    def _leaf(self, node: Node, start: int, end: int) -> None:
        text, last = self.text, self.tokens[-1] if self.tokens else None
        joined = last if last and not last.operator and last.end == start else None
        self.at = end
        if text[start] == "#" and not joined:
            if node.type != "comment" or text.find("\n", start) != (end if end < len(text) else -1):
                raise unsupported("a comment in an unusual place")
        elif node.type != "process_substitution" and (operator := _OPERATOR.match(text, start)):
            if operator.end() != end or (joined and operator[0] == "("):
                raise unsupported("a function, an array or an unusual operator")
            self._operator(Token(start, end, operator[0]))
        elif joined:
            joined.parts += self._parts(node, start, end)
            joined.end = end
        else:
            self.tokens.append(Token(start, end, parts=self._parts(node, start, end)))

    def _operator(self, token: Token) -> None:
        if token.operator in ("<<", "<<-"):
            opening = _HEREDOC.match(self.text, token.start, self.end)
            if not opening or self.heredoc or (opening[2] and opening[3]):
                raise unsupported("a here-document of an unusual form")
            self.heredoc = token, opening
            self.at = token.end = opening.end()
        elif token.operator not in _OPERATORS:
            raise unsupported("arithmetic or an unusual operator")
        self.tokens.append(token)

    def _heredoc_body(self, token: Token, opening: re.Match[str]) -> None:
        strips_tabs, quote, backslash, delimiter = opening.groups()
        # In a substitution, Bash also ends the body at a line that only starts with the delimiter.
        indent = r"\t*" if strips_tabs else ""
        closing = re.compile(rf"^{indent}{re.escape(delimiter)}(.*)", re.MULTILINE).search(self.text, self.at, self.end)
        if not closing or closing[1] or (self.is_nested and closing.end() == self.end):
            raise unsupported("a here-document with no clear end")
        if self.is_nested and _closes_a_parenthesis(self.text[self.at : closing.start()]):
            raise unsupported("a here-document that could end its substitution early")  # Bash 3, on macOS
        while not (quote or backslash) and self.at < closing.start():
            self.budget.spend(1)
            if match := _VARIABLE.match(self.text, self.at):
                token.parts.append(_variable(match, quoted=True))
            elif not (match := _IN_HEREDOC.match(self.text, self.at, closing.start())):
                raise unsupported("a substitution or a joined line in a here-document")
            self.at = match.end()
        self.at, self.heredoc = closing.end(), None

    def _parts(self, node: Node, start: int, end: int) -> list[Part]:
        source = self.text[start:end]
        if node.type == "string" and source[0] == '"':
            return self._double_quoted(node, start, end)
        if source[0] == "'" and source.find("'", 1) == len(source) - 1:
            return [Text(source[1:-1], True)]
        if source == "$" and self.text[end : end + 1] in ("", " ", "\n"):
            return [Text(source, True)]
        if _ANSI_C.fullmatch(source):
            return [Text(re.sub(r"\\(x..|033|.)", _unescape, source[2:-1]), True)]
        if source[0] in "$`<>":
            part, part_end = self._expansion(node, start, quoted=False)
            if part_end != end:
                raise unsupported("an expansion of an unusual form")
            return [part]
        parts: list[Part] = []
        while start < end:
            self.budget.spend(1)
            if not (match := _UNQUOTED.match(self.text, start, end)):
                raise unsupported("an unusual character outside quotes")
            parts.append(Text(match[1] or match[2], quoted=not match[1]))
            start = match.end()
        return parts

    def _double_quoted(self, node: Node, start: int, end: int) -> list[Part]:
        # A child's range may include the spaces before it.
        children = {
            child.end_byte - len(self.text[child.start_byte : child.end_byte].lstrip()): child
            for child in node.children
            if child.type == "command_substitution"
        }
        parts: list[Part] = [Text("", True)]
        at = start + 1
        while at < end and self.text[at] != '"':
            self.budget.spend(1)
            if match := _IN_DOUBLE_QUOTES.match(self.text, at, end):
                parts.append(Text(match[1] or match[2] or "", True))
                at = match.end()
            else:
                part, at = self._expansion(children.get(at), at, quoted=True)
                parts.append(part)
        if at != end - 1:
            raise unsupported("quoting of an unusual form")
        return parts

    def _expansion(self, node: Node | None, start: int, *, quoted: bool) -> tuple[Part, int]:
        if match := _VARIABLE.match(self.text, start):
            return _variable(match, quoted=quoted), match.end()
        if match := _ARITHMETIC.match(self.text, start):
            return Substitution([], quoted), match.end()
        if node is None or node.type not in ("command_substitution", "process_substitution"):
            raise unsupported("an expansion that could run code or has an unusual form")
        source = self.text[start : node.end_byte]
        if _BACKTICKS.fullmatch(source):
            inside = start + 1
        elif source[:2] in ("$(", "<(", ">(") and source[2] != "(" and source[-1] == ")":
            inside = start + 2
        else:
            raise unsupported("a substitution of an unusual form")
        if self.heredoc and "\n" in source:
            raise unsupported("a here-document of an unusual form")
        tokens = _Reader(self.text, self.budget, inside, node.end_byte - 1).read(node.children[1:-1])
        return Substitution(tokens, quoted, is_pipe=source[0] in "<>"), node.end_byte


def _variable(match: re.Match[str], *, quoted: bool) -> Variable:
    name = match["bare"] or match["braced"] or match["changed"]
    # "$@" gives several words even in quotes.
    return Variable(name, quoted and name != "@", changed=bool(match["changed"]))


def _unescape(match: re.Match[str]) -> str:
    return _ESCAPES.get(match[1]) or chr(int(match[1][1:], 16))


def _goes_on_after_heredoc(tokens: list[Token]) -> bool:
    """Bash 5.2 prints a substitution and parses it again. That loses a `;` after a here-document: `a; b` runs `a b`."""
    after = dropwhile(lambda token: token.operator not in ("<<", "<<-"), tokens[:-1])
    return any(token.operator in (";", "&", "\n") for token in after)


def _closes_a_parenthesis(text: str) -> bool:
    depths = accumulate(1 if parenthesis == "(" else -1 for parenthesis in re.findall(r"[()]", text))
    return min(depths, default=0) < 0
