"""Finds secrets that text introduces by name: `NAME=value`, `name: value`, `--name value` and the like.

Every search resumes where the last value ended, and every look around is bounded, so the time is linear.
"""

import re
import string
from collections.abc import Iterator

from approvals.previews.chunked_search import search
from approvals.previews.names import STEMS, secret_kind
from approvals.previews.shell import NEXT_OPTION, OPERATOR
from approvals.previews.source_code import SourceCode
from approvals.previews.values import Secrecy, looks_random, weigh

AUTH_SCHEME = re.compile(
    r"(?i:bearer|basic|token|bot|digest|negotiate|ntlm|oauth|dpop|ssws|api-?key|key) +(?=\S)", re.ASCII
)

_NAME_CHARACTERS = string.ascii_letters + string.digits + "_-"
# Matched against lower-cased text.
_NAME_END = re.compile(
    rf"(?:{STEMS}|sig|identified)[\w-]{{0,40}}+(?P<close>\\?[\"']\]?)?"
    r"""(?:(?P<pair>,?\s{1,80}+value:[ ]|,\s{0,80}+\\?["']value\\?["']:[ ]?)"""
    r"""|(?P<item>,\s{0,80}+(?=\\?["'][^-]))"""
    r"|(?P<spaced>:[ ]\w{1,20}[ ]=[ ]|[ \t]{0,40}+(?::=|=>|:(?!:|//))[ \t]*+|[ \t]{1,40}+=(?!=)[ \t]*+)"
    r"|(?P<tight>=(?!=)(?:[ ](?=[\"']))?)|(?P<tag>>)|(?P<prose>[ ](?:is|by):?[ ])|(?P<gap>[ \t]++))"
)
_QUERY_NAMES = re.compile(r"key|sig|(?:x-\w+-)?signature")
_KEY_QUALIFIER = re.compile(r"(?:api|access|secret|private) \Z")
_LINE_START = re.compile(r"([ \t]*+(?:- )?)[\w.]*+\Z")
# Matched backwards from a name. In `https://auth:8080/drop` or `arn:…:secret:prod` the colon assigns nothing.
_IN_AN_ADDRESS = re.compile(r"[\w.-]*+[/:@]")
# The kinds whose values can hold spaces.
_PHRASES = ("password", "secret", "credential", "authorization")

_END = r"""(?=[\s"',;)&]|\Z)"""
# Code and placeholders say where a secret comes from, which a reviewer needs to see.
_NOT_A_SECRET = re.compile(
    rf"(?:true|false|null|None|True|False|nil|undefined|str|string|bytes|int|bool|Any){_END}|Optional\["
    rf"|\$[A-Z_]{{1,64}}\d?{_END}|\{{\{{"
    r"|(?:await |new )?[A-Za-z_][\w.]{0,80}+(?:\((?:[^\n)]{0,200}+\)(?!\w)|\r?\n|[\"'])|\[[\"'])"
    r"|(?:self|this|process\.env|settings|config|args)\.[A-Za-z_]"
)
_VARIABLE = re.compile(r"\$[A-Z_]{1,64}\d?|\{[a-z_.]{1,64}\}")
_CALL = re.compile(r"[^\n]{0,200}?\w\(")
_DOLLAR = r"\$(?![({])"
_WORD = re.compile(rf"""(?:[^\s;|&<>()`$"'\\,]++|{_DOLLAR}|,(?![\w-]{{1,40}}=)|\\[^\s;|&<>()`$"'nr])*+""")
_QUERY_VALUE = re.compile(r"""[^\s;|&<>()`$"'\\#]*+""")
_REST_OF_LINE = re.compile(rf"(?:[^\r\n;|&<>`$ ]++|{_DOLLAR}| (?!#))*+")
_REST_OF_STRING = re.compile(rf"""(?:[^\r\n;|&<>`$"'\\]++|{_DOLLAR})*+""")
_AFTER_A_STRING = re.compile(r"[\s),;.\]}]")
_QUOTE = re.compile(r"""\"\"\"|'''|\\"|[bfru]?["']""")
_QUOTED = {
    '"': re.compile(rf'(?:[^\r\n"`$\\]++|{_DOLLAR}|\\[^\r\n`$]|\\)*+'),
    "'": re.compile(rf"(?:[^\r\n'`$]++|{_DOLLAR}|'')*+"),
    '\\"': re.compile(rf'(?:[^\r\n"`$\\]++|{_DOLLAR}|\\(?!"))*+'),
}
_LOOKS_RANDOM = re.compile(r"(?=\S{4})[A-Za-z/-]{0,40}+(?:\d|[@#%!+*^]\S)")
_ORDINARY_WORD = re.compile(r"--|-[A-Za-z]{1,3}(?!\S)|[a-z./~_-]{1,40}+(?!\S)")
_COOKIE = re.compile(r"(?:; ?)?[\w.-]{1,100}=")
_BLOCK_START = re.compile(r"[|>][+-]?[ \t]*(?=\r?\n)")
_BLOCK_LINE = re.compile(r"[\r\n]++([ \t]++)")
_NESTED_LINE = re.compile(
    r"""[\r\n]++([ \t]*+)(- )?(?:[\w.-]{1,100}+: )?["']?(?:([\w+/=.~-]++)["']?(?=[\r\n]|\Z))?[^\r\n]*+"""
)
_JSON_START = re.compile(r"""[\[{](?:[\s"'\[\]{}]|\d++[,\]])""")
_JSON_PART = re.compile(
    r"""[\s,:]*+(?:(?P<open>[\[{])|(?P<close>[\]}])|true|false|null|(?P<number>-?\d[\d.eE+-]*+)"""
    rf"""|(?:"(?P<string>{_QUOTED['"'].pattern})"|'(?P<single>{_QUOTED["'"].pattern})')(?P<key>\s*+:)?)"""
)


def _end(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start


def _after_scheme(text: str, start: int, kind: str) -> int:
    return _end(AUTH_SCHEME, text, start) if kind == "authorization" else start


def _closes_a_string(text: str, position: int, quote: str) -> bool:
    return text[max(0, position - 400) : position].rpartition("\n")[2].count(quote) % 2 == 1


def _quoted(text: str, opening: re.Match[str], kind: str) -> tuple[int, int]:
    quote = opening[0] if opening[0] in _QUOTED else opening[0][-1]
    start = _after_scheme(text, opening.end(), kind)
    if _AFTER_A_STRING.match(text, start) and _closes_a_string(text, opening.start(), quote):
        return start, start
    end = _end(_QUOTED[quote], text, start)
    if _VARIABLE.fullmatch(text, start, end):
        return end, end
    # In `echo "token="x; reboot; echo ""` the quote closes a string, and what follows it runs.
    operator = OPERATOR.search(text, start, end)
    if operator and (text[end : end + 1] in "\r\n" or _closes_a_string(text, opening.start(), quote)):
        end = operator.start()
    return start, end


def _cookies(text: str, position: int) -> Iterator[tuple[int, int]]:
    while name := _COOKIE.match(text, position):
        position = _end(_WORD, text, name.end())
        yield name.end(), position


def _block(text: str, position: int, indent: int) -> Iterator[tuple[int, int]]:
    """The lines of a YAML block scalar."""
    while (line := _BLOCK_LINE.match(text, position)) and len(line[1]) > indent:
        position = _end(_REST_OF_LINE, text, line.end())
        yield line.end(), position


def _nested(text: str, name_start: int, position: int) -> Iterator[tuple[int, int]]:
    """The values that look random in a YAML list or mapping. The others are mostly the names of secrets."""
    parent = _LINE_START.match(text[max(0, name_start - 80) : name_start].rpartition("\n")[2])
    while parent and (line := _NESTED_LINE.match(text, position)) and len(line[1]) + bool(line[2]) > len(parent[1]):
        position = line.end()
        yield line.span(3) if line[3] and looks_random(line[3]) else (position, position)


def _json_values(text: str, position: int) -> Iterator[tuple[int, int]]:
    depth = 0
    while part := _JSON_PART.match(text, position):
        position = part.end()
        depth += bool(part["open"]) - bool(part["close"])
        if part.lastgroup in ("string", "single", "number"):
            yield part.span(part.lastgroup)
        if not depth:
            break
    yield position, position


def _values(text: str, name_start: int, match: re.Match[str], kind: str) -> Iterator[tuple[int, int]]:
    """The ranges to mask after a secret name. An empty one only moves the search on."""
    form, start = match.lastgroup, match.end()
    before = text[name_start - 1 : name_start]
    flag = text[name_start] == "-"
    if form == "tag":
        if before == "<" and not text.startswith((" ", '/"', "/'", "/<"), start):
            yield start, _end(_REST_OF_LINE, text, start)
        return
    if form == "item" and not (flag and match["close"]):
        return
    # Without a separator, "token" or "secret" is more often a word of a sentence than a name.
    named = flag or kind == "password" or "_" in text[name_start:start]
    if form == "gap" and (match["close"] or not named):
        return
    if opening := _QUOTE.match(text, start):
        yield _quoted(text, opening, kind)
        return
    if form == "gap" and NEXT_OPTION.match(text, start):
        return
    if form in ("gap", "prose") and not flag and not _LOOKS_RANDOM.match(text, start):
        return
    if kind == "cookie" and _COOKIE.match(text, start):
        yield from _cookies(text, start)
        return
    after_scheme = _after_scheme(text, start, kind)
    # In `--auth basic reboot` the scheme is the whole value, and the shell's next word is no credential.
    if form not in ("gap", "tight") or not _ORDINARY_WORD.match(text, after_scheme):
        start = after_scheme
    if _NOT_A_SECRET.match(text, start):
        return
    if form == "tight" and before in ("?", "&"):
        yield start, _end(_QUERY_VALUE, text, start)
    elif form == "pair" and text[match.start("pair")] in "\r\n":
        yield start, _end(_REST_OF_LINE, text, start)
    elif form == "spaced":
        yield from _after_colon(text, name_start, match, start, kind)
    else:
        yield start, _end(_WORD, text, start)


def _after_colon(text: str, name_start: int, match: re.Match[str], start: int, kind: str) -> Iterator[tuple[int, int]]:
    """`name: value` and `name = value`, where a passphrase can run on without quotes of its own."""
    lead = text[max(0, name_start - 80) : name_start]
    if match["spaced"] == ":" and not match["close"] and _IN_AN_ADDRESS.match(lead[::-1]):
        return
    line = _LINE_START.match(lead.rpartition("\n")[2])
    if _JSON_START.match(text, start):
        yield from _json_values(text, start)
    elif line and (block := _BLOCK_START.match(text, start)):
        yield from _block(text, block.end(), len(line[1]))
    elif line and kind in _PHRASES and not ("=" in match["spaced"] and _CALL.match(text, start)):
        yield start, start + len(text[start : _end(_REST_OF_LINE, text, start)].rstrip(" \t,"))
    elif kind in _PHRASES and not match["close"] and lead.endswith(("'", '"')):
        yield start, _end(_REST_OF_STRING, text, start)
    else:
        yield start, start + len(text[start : _end(_WORD, text, start)].rstrip(",}]"))


def _kind(text: str, lowered: str, start: int, end: int, value_start: int) -> str | None:
    name = lowered[start:end]
    if name == "identified":
        return "password" if _QUOTE.match(text, value_start) else None
    if name.startswith("--no-") or (name == "pwd" and text.startswith("/", value_start)):
        return None
    if text[start - 1 : start] in ("?", "&") and _QUERY_NAMES.fullmatch(name):
        return "key" if name == "key" else "signature"
    if name == "key" and (qualifier := _KEY_QUALIFIER.search(lowered, max(0, start - 8), start)):
        start = qualifier.start()
    return secret_kind(text[start:end])


def find_assignments(text: str) -> Iterator[tuple[int, int, str, Secrecy]]:
    """Start, end, kind, and how sure it is."""
    # Unlike `str.lower`, this never changes the length, so positions carry over.
    lowered = text.encode("ascii", "replace").lower().decode()
    position, nested_until, code = 0, 0, SourceCode(text)
    while match := search(_NAME_END, lowered, position):
        lead = text[max(position, match.start() - 48) : match.start()]
        name_start = match.start() - len(lead) + len(lead.rstrip(_NAME_CHARACTERS))
        name_end, position = match.start("close" if match["close"] else match.lastgroup or 0), match.end()
        if not (kind := _kind(text, lowered, name_start, name_end, position)):
            continue
        name, separator = text[name_start:name_end], text[name_end:position]
        if separator.rstrip() == ":" and position >= nested_until:
            for start, nested_until in _nested(text, name_start, position):
                if nested_until > start:
                    yield start, nested_until, kind, Secrecy.SURE
        assigns = match.lastgroup in ("spaced", "tight") and not _JSON_START.match(text, position)
        if assigns and code.is_expression(name_start, name, separator, position):
            continue
        for start, position in _values(text, name_start, match, kind):
            if position > start:
                secrecy = weigh(name, kind, text[start:position])
                if secrecy == Secrecy.GUESS and follows_a_scheme(text, start, position):
                    secrecy = Secrecy.SURE
                if secrecy != Secrecy.NONE:
                    yield start, position, kind, secrecy


def follows_a_scheme(text: str, start: int, end: int) -> bool:
    """One word after `Bearer` or `Basic` is a credential, however it looks."""
    return text[max(0, start - 7) : start].lower().endswith(("bearer ", "basic ")) and " " not in text[start:end]


def read_word(text: str, start: int) -> tuple[int, int]:
    """The range of the shell word at `start`, without its quotes. It is empty for a variable or other code."""
    if opening := _QUOTE.match(text, start):
        return _quoted(text, opening, "password")
    return start, start if _NOT_A_SECRET.match(text, start) else _end(_WORD, text, start)
