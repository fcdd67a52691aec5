"""Splits SQL into tokens, and refuses it wherever the database could split it otherwise than sqlglot does.

One disagreement on where a string or a comment ends can hide a whole statement. So strings and comments are found here
first, in their plainest forms only, and sqlglot has to agree.
"""

import re
from functools import lru_cache

from sqlglot import Token
from sqlglot.dialects.dialect import Dialect

from workspaces.policy.errors import CannotEvaluate

MOST_CHARACTERS = 200_000
MOST_TOKENS = 20_000

MYSQL_FAMILY = ("mysql", "doris", "singlestore", "starrocks")
POSTGRES_FAMILY = ("postgres", "materialize", "redshift", "risingwave")
TSQL_FAMILY = ("tsql", "fabric")

_SPACE = " \t\r\n\f"
_QUOTE = re.compile(r"""['"`]""")
_ESCAPED_QUOTE = re.compile(r"""(?<!\\)(?:\\\\)*+\\['"`]""")
_PLAIN_COMMENT = re.compile(
    # Not MySQL's /*! code */ or a hint, and not nested, which only some databases allow.
    r"/\*(?!M?!|\+)(?:(?!/\*|\*/).)*+\*/"
    # Databases differ on whether a carriage return ends the line.
    r"|(?:--|#)[^\x00-\x08\x0a-\x1f\x85\u2028\u2029]*+\r?",
    re.DOTALL,
)
# Searched in the text outside comments, with each quoted part replaced by one apostrophe.
_AMBIGUOUS = re.compile(
    r"[^\w \t\r\n\f!-~]|\\|--|/\*"
    r"|(?<![\w$])(?!0[xX][0-9a-fA-F]+\b|0b[01]+\b)(?>\d+\.?\d*(?:[eE][+-]?\d+)?)[^\W\d]"  # 1into
    r"|(?i:\bu&'|\bn?q')"  # PostgreSQL's Unicode escapes, and Oracle's own quotes
    r"|\$\w*+\$"  # a dollar quote that is unclosed, or that touches a word
)
# SQLite reads $name(anything) as one parameter, with any quotes in it.
_SQLITE_PARAMETER = re.compile(r"[$:@#]\w*+\(")


def tokens(text: str, dialect: str) -> list[Token]:
    """The tokens, with their positions in `text`."""
    if len(text) > MOST_CHARACTERS:
        raise CannotEvaluate(f"the SQL is longer than {MOST_CHARACTERS:,} characters")
    code, quoted = _without_comments(text, dialect)
    found = Dialect.get_or_raise(dialect).tokenize(code)
    if len(found) > MOST_TOKENS:
        raise CannotEvaluate(f"the SQL has more than {MOST_TOKENS:,} words and symbols")
    position = 0
    for token in found:
        end = token.end + 1
        unquoted = code[token.start : quoted.get(end, end)]
        if code[position : token.start].strip(_SPACE) or _QUOTE.search(unquoted) or token.start < position:
            raise CannotEvaluate("the SQL holds a statement, a quote or a comment of an unknown form")
        if quoted.pop(end, token.start) - token.start not in (0, 1):  # a prefix, as in E'…'
            raise _ambiguous()
        position = end
    if quoted or code[position:].strip(_SPACE):
        raise CannotEvaluate("the SQL holds a statement, a quote or a comment of an unknown form")
    return found


def _without_comments(text: str, dialect: str) -> tuple[str, dict[int, int]]:
    """The text with spaces for its comments, and the start of each quoted part by its end."""
    quoted: dict[int, int] = {}

    def blank(part: re.Match[str]) -> str:
        if part["comment"]:
            if not _PLAIN_COMMENT.fullmatch(part[0]):
                raise CannotEvaluate("the SQL holds a comment that the database could run, or end elsewhere")
            return " " * len(part[0])
        # Whether a backslash escapes a quote depends on the server's settings.
        if dialect != "sqlite" and _ESCAPED_QUOTE.search(part[0]):
            raise CannotEvaluate("the SQL has a backslash before a quote, which databases read differently")
        quoted[part.end()] = part.start()
        return part[0]

    code = _parts(dialect).sub(blank, text)
    skeleton = _parts(dialect).sub(lambda part: " " if part["comment"] else "'", text)
    if _AMBIGUOUS.search(skeleton) or (dialect == "sqlite" and _SQLITE_PARAMETER.search(skeleton)):
        raise _ambiguous()
    return code, quoted


@lru_cache
def _parts(dialect: str) -> re.Pattern[str]:
    """Matches a comment or a quoted part. An unclosed one runs to the end, so that nothing is scanned twice."""
    line = r"(?:#|--(?=[ \t\r\n]|\Z))" if dialect in MYSQL_FAMILY else "--"
    forms = [rf"(?P<comment>{line}[^\n]*|/\*.*?(?:\*/|\Z))"]
    forms += [rf"{mark}(?:[^{mark}]|{mark}{mark})*+{mark}?" for mark in "'\"`"]
    if dialect == "sqlite" or dialect in TSQL_FAMILY:
        forms.append(r"\[[^\]]*+\]?")
    if dialect in (*POSTGRES_FAMILY, "duckdb", "snowflake"):
        forms.append(r"(?<![\w$])(?P<tag>\$(?:[A-Za-z_][A-Za-z0-9_]*+)?\$).*?(?:(?P=tag)|\Z)")
    return re.compile("|".join(forms), re.DOTALL)


def _ambiguous() -> CannotEvaluate:
    return CannotEvaluate("the database could split the SQL into other words than the parser does")
