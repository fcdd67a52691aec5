"""Groups tokens into commands by Bash's grammar, or rather by the part of it that is understood.

tree-sitter's own grouping is not used. It gives the redirection in `cd a && b > f` to the whole list, takes the `x` in
`rm > f x` for part of the redirection, and reads `[ a > b ]` as a comparison.
"""

import re
from dataclasses import dataclass, field

from workspaces.policy.errors import CannotEvaluate
from workspaces.policy.shell.limits import Budget
from workspaces.policy.shell.tokens import Text, Token, unsupported

RESERVED = {
    *("!", "{", "}", "[[", "]]", "if", "then", "elif", "else", "fi", "for", "while", "until", "do", "done"),
    *("case", "in", "esac", "select", "function", "coproc"),
}
ASSIGNMENT = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)(\+?)=")
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SUBSCRIPT = re.compile(r"[A-Za-z_][A-Za-z0-9_]*\[")
_DESCRIPTOR = re.compile(r"[0-9]+|\{.*\}", re.DOTALL)
_CLOSERS = {"}", "then", "elif", "else", "fi", "do", "done", "esac", ")", ";;", "end of text"}
_INPUTS = {"<", "<<", "<<-", "<<<"}
_OUTPUTS = {">", ">>", ">|", ">&"}
# These evaluate their operands as arithmetic, which runs the substitutions in an array subscript.
_EVALUATING_TESTS = {"-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-v", "-R", "=~"}


@dataclass(slots=True)
class Redirect:
    start: int
    descriptor: str
    operator: Token
    target: Token  # for a here-document, the operator again


@dataclass(slots=True)
class Simple:
    start: int
    end: int
    assignments: list[Token] = field(default_factory=list)
    words: list[Token] = field(default_factory=list)
    redirects: list[Redirect] = field(default_factory=list)


@dataclass(slots=True)
class Sequence:
    nodes: list["Node"]


@dataclass(slots=True)
class AndOr:
    first: "Node"
    rest: list[tuple[str, "Node"]]


@dataclass(slots=True)
class Subshells:
    """Parentheses, a background job, or the stages of a pipeline."""

    nodes: list["Node"]


@dataclass(slots=True)
class Not:
    node: "Node"


@dataclass(slots=True)
class Redirected:
    node: "Node"
    redirects: Simple


@dataclass(slots=True)
class If:
    branches: list[tuple["Node", "Node"]]
    otherwise: "Node"


@dataclass(slots=True)
class While:
    condition: "Node"
    body: "Node"


@dataclass(slots=True)
class For:
    start: int
    end: int
    name: str
    items: list[Token]
    body: "Node"


@dataclass(slots=True)
class Case:
    start: int
    end: int
    words: list[Token]  # the subject and the patterns
    bodies: list["Node"]


Node = Simple | Sequence | AndOr | Subshells | Not | Redirected | If | While | For | Case


def group(text: str, tokens: list[Token], budget: Budget) -> Node:
    parser = _Parser(text, tokens, budget)
    node = parser.sequence(may_be_empty=True)
    parser.expect("end of text")
    return node


def _invalid() -> CannotEvaluate:
    return CannotEvaluate("the command line does not parse as Bash")


class _Parser:
    def __init__(self, text: str, tokens: list[Token], budget: Budget) -> None:
        self.text, self.budget, self.index = text, budget, 0
        self.tokens = [*tokens, Token(-1, -1, "end of text")]
        # As written, so that a quoted word is never taken for a keyword or an operator.
        self.spellings = [token.operator or text[token.start : token.end] for token in self.tokens]
        self.spellings.append("")

    @property
    def next(self) -> str:
        return self.spellings[self.index]

    def accept(self, *spellings: str) -> str:
        if (found := self.spellings[self.index]) not in spellings:
            return ""
        self.index += 1
        return found

    def expect(self, *spellings: str) -> None:
        if not self.accept(*spellings):
            raise _invalid()

    def newlines(self) -> None:
        while self.accept("\n"):
            pass

    def at_word(self) -> bool:
        return not self.tokens[self.index].operator and not self.at_descriptor()

    def at_descriptor(self) -> bool:
        if self.spellings[self.index + 1][:1] not in ("<", ">"):
            return False
        token, following = self.tokens[self.index : self.index + 2]
        return bool(following.operator and token.end == following.start and _DESCRIPTOR.fullmatch(self.next))

    def word(self) -> Token:
        if not self.at_word():
            raise _invalid()
        self.index += 1
        return self.tokens[self.index - 1]

    def sequence(self, *, may_be_empty: bool = False) -> Node:
        nodes: list[Node] = []
        self.newlines()
        while self.next not in _CLOSERS:
            node = self.and_or()
            separator = self.accept(";", "&", "\n")
            nodes.append(Subshells([node]) if separator == "&" else node)
            if not separator:
                break
            self.newlines()
        if not nodes and not may_be_empty:
            raise _invalid()
        return nodes[0] if len(nodes) == 1 else Sequence(nodes)

    def closed_by(self, closer: str) -> Node:
        node = self.sequence()
        self.expect(closer)
        return node

    def and_or(self) -> Node:
        first, rest = self.pipeline(), []
        while operator := self.accept("&&", "||"):
            self.newlines()
            rest.append((operator, self.pipeline()))
        return AndOr(first, rest) if rest else first

    def pipeline(self) -> Node:
        negated = self.accept("!")
        stages = [self.command()]
        while self.accept("|", "|&"):
            self.newlines()
            stages.append(self.command())
        node = Subshells(stages) if len(stages) > 1 else stages[0]
        return Not(node) if negated else node

    def command(self) -> Node:
        if self.next not in RESERVED and self.next != "(":
            return self.simple()
        with self.budget.nested():
            node = self.compound()
        redirects = Simple(self.tokens[self.index].start, 0)
        while self.redirect(redirects):
            pass
        return Redirected(node, redirects) if redirects.redirects else node

    def compound(self) -> Node:
        start = self.tokens[self.index].start
        match self.accept("(", "{", "if", "while", "until", "for", "case", "[["):
            case "(":
                return Subshells([self.closed_by(")")])
            case "{":
                return self.closed_by("}")
            case "if":
                branches = [(self.closed_by("then"), self.sequence())]
                while self.accept("elif"):
                    branches.append((self.closed_by("then"), self.sequence()))
                otherwise = self.sequence() if self.accept("else") else Sequence([])
                self.expect("fi")
                return If(branches, otherwise)
            case "while":
                return While(self.closed_by("do"), self.closed_by("done"))
            case "until":
                return While(Not(self.closed_by("do")), self.closed_by("done"))
            case "for":
                return self.for_loop(start)
            case "case":
                return self.case(start)
            case "[[":
                return self.test(start)
        raise unsupported("a function, or a keyword in an unusual place")

    def for_loop(self, start: int) -> For:
        name, items = self.next, []
        self.word()
        if not _NAME.fullmatch(name) or not self.accept("in"):
            raise unsupported("a loop of an unusual form")
        while self.at_word():
            items.append(self.word())
        end = self.tokens[self.index - 1].end
        self.expect(";", "\n")
        self.newlines()
        self.expect("do")
        return For(start, end, name, items, self.closed_by("done"))

    def case(self, start: int) -> Case:
        subject = self.word()
        node = Case(start, subject.end, [subject], [])
        self.expect("in")
        self.newlines()
        while not self.accept("esac"):
            node.words.append(self.word())
            while self.accept("|"):
                node.words.append(self.word())
            self.expect(")")
            node.bodies.append(self.sequence(may_be_empty=True))
            if self.next != "esac":
                self.expect(";;")
                self.newlines()
        return node

    def test(self, start: int) -> Simple:
        words = [self.tokens[self.index - 1]]
        while self.next != "]]":
            if self.next in _EVALUATING_TESTS:
                raise unsupported("a test that evaluates its operands")
            token = self.tokens[self.index]
            joins = self.accept("&&", "||")
            words.append(Token(token.start, token.end, parts=[Text(joins, True)]) if joins else self.word())
        words.append(self.word())
        return Simple(start, words[-1].end, words=words)

    def simple(self) -> Simple:
        node = Simple(self.tokens[self.index].start, 0)
        while True:
            if self.at_word():
                if not node.words and (self.next in RESERVED or _SUBSCRIPT.match(self.next)):
                    raise unsupported("an array, or a keyword in an unusual place")
                assigns = not node.words and ASSIGNMENT.match(self.next)
                (node.assignments if assigns else node.words).append(token := self.word())
                node.end = token.end
            elif not self.redirect(node):
                break
        if not node.end:
            raise _invalid()
        return node

    def redirect(self, node: Simple) -> bool:
        start = self.tokens[self.index].start
        descriptor = self.accept(self.next) if self.at_descriptor() else ""
        operator = self.tokens[self.index]
        if not self.accept(*_INPUTS, *_OUTPUTS, "&>", "&>>"):
            return False
        # After `2<file`, a write to /dev/stderr would open the file again, for writing.
        if descriptor not in (("", "0") if operator.operator in _INPUTS else ("", "1", "2")):
            raise unsupported("a redirection of an unusual file descriptor")
        target = operator if operator.operator in ("<<", "<<-") else self.word()
        node.redirects.append(Redirect(start, descriptor, operator, target))
        node.end = target.end
        return True
