"""Checks the small languages inside arguments: scripts of sed, awk and jq."""

import re
from dataclasses import dataclass, field


@dataclass
class Script:
    understood: bool = True  # it runs no program, and uses no files but those below
    reads: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)
    prints_environment: bool = False


_BRACKETS = r"\[\^?+\]?+(?:\[:[a-z]+:\]|\[(?![.=:])|[^\[\]\n])*+\]"


def _delimited(delimiter: str, *, brackets: bool) -> str:
    inside = rf"{_BRACKETS}|(?!{delimiter})[^\\\[\n]" if brackets else rf"(?!{delimiter})[^\\\n]"
    return rf"(?:\\[^\n]|{inside})*+{delimiter}"


_ADDRESS = rf"(?:[0-9]++(?:~[0-9]++)?|\$|/{_delimited('/', brackets=True)}[IM]*+)"
_SED_COMMAND = re.compile(
    rf"[ \t\n;]*+(?:{_ADDRESS}(?: *+, *+(?:{_ADDRESS}|[+~][0-9]++))?)? *+!? *+(?:"
    r"\{|\Z"
    r"|(?:[pPdDnNgGhHxz=F}]|[qQl] *+[0-9]*+"
    rf"|s(?P<s>[/|#,:@!%_~]){_delimited('(?P=s)', brackets=True)}{_delimited('(?P=s)', brackets=False)}[gpiImM0-9]*+"
    r"|y/[^/\\\[\n]*+/[^/\\\[\n]*+/) *+(?=[;\n}]|\Z)"
    r"|(?P<label>[:btT]) *+[A-Za-z0-9_]*+(?=[;\n]|\Z)"
    r"|[aic](?:\\\n)?+(?:[^\\\n]|\\.)*+(?=\n|\Z)"
    r"|[rR] ++(?P<read>[^\n]++)|[wW] ++(?P<write>[^\n]++))"
)


def sed(source: str) -> Script:
    script, at = Script(), 0
    # BSD's sed takes the rest of the line for the label, so in `:x;a\` the next line is a command, and not text.
    joins_lines = "\\\n" in source
    while at < len(source):
        if not (command := _SED_COMMAND.match(source, at)) or (command["label"] and joins_lines):
            return Script(understood=False)
        script.reads += filter(None, [command["read"]])
        script.writes += filter(None, [command["write"]])
        at = command.end()
    return script


# ARGV and gawk's tables of symbols choose the files to read, and `@` includes, loads or calls by name.
_AWK_UNSAFE = re.compile(r"system|getline|ARG[VC]|SYMTAB|FUNCTAB|extension|textdomain|@|\\\r?\n")
_AWK_TOKEN = re.compile(r'[ \t]*+("(?:[^"\\\n]|\\.)*+"|[A-Za-z_][A-Za-z0-9_]*+|[0-9.]++|\|\||\+\+|--|[^"#])')
# awks disagree on whether a slash in brackets ends the expression.
_AWK_REGEX = re.compile(r"(?:[^/\\\[\n]|\\.|\[\^?+(?:\[:[a-z]+:\]|\\[^\]/\n]|[^\[\]/\\\n])++\])*+/")
_BEFORE_REGEX = {*"\n{};(,!~&=", "||"}
_BEFORE_DIVISION = re.compile(r"[0-9.]+|\]|[a-zA-Z]|N[RF]")


def awk(source: str) -> Script:
    understood = not _AWK_UNSAFE.search(source) and not _awk_may_redirect(source)
    return Script(understood, prints_environment="ENVIRON" in source)


def _awk_may_redirect(source: str) -> bool:
    """`>` and `|` redirect only in a print statement, outside parentheses, strings and regular expressions."""
    if not re.search(r"[>|]", source.partition("print")[2]):
        return False
    at, previous, printing, depth = 0, "\n", False, 0
    source = source.rstrip()
    while at < len(source):
        if not (match := _AWK_TOKEN.match(source, at)):
            return True
        token, at = match[1], match.end()
        if token == "/" and previous in _BEFORE_REGEX and (regex := _AWK_REGEX.match(source, at)):
            token, at = "regex", regex.end()
        elif token == "/" and not _BEFORE_DIVISION.fullmatch(previous):
            return True  # whether a regular expression starts here depends on the awk
        elif token[0] != '"' and "print" in token and token != "sprintf":
            printing, depth = True, 0
        elif token in ("(", ")"):
            depth += 1 if token == "(" else -1
        elif token in (";", "}"):
            printing = False
        elif token == "|" or (token == ">" and printing and depth <= 0):
            return True
        previous = token
    return False


def jq(source: str) -> Script:
    loads_modules = re.search(r"(?<![.\w])(?:import|include|modulemeta)\b", source)
    return Script(not loads_modules, prints_environment=bool(re.search(r"(?<![.\w])env\b|\bENV\b", source)))
