"""Finds secrets that can be told by their own shape: private keys and passwords in URLs."""

import re
from collections.abc import Iterator

from approvals.previews.shell import OPERATOR, SUBSTITUTION
from approvals.previews.values import is_placeholder
from core.token_shapes import Found

_KEY_START = re.compile(r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_GAP = r"""(?:[\s"',]|\\{1,2}[nr]){0,200}+"""
# A short word counts only as the last line, so that a header cannot hide the words that follow it.
_KEY_LINE = re.compile(
    rf"{_GAP}(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{{0,100}}"
    rf"|([A-Za-z0-9+/=]{{16,}}|[A-Za-z0-9+/=]++(?={_GAP}(?:=\S{{4}}{_GAP})?-----END)))"
)


def find_private_keys(text: str) -> Iterator[Found]:
    """One find for each line of a key, so that masking keeps the text's lines."""
    position = 0
    while start := _KEY_START.search(text, position):
        position = start.end()
        while line := _KEY_LINE.match(text, position):
            position = line.end()
            if line[1]:
                yield line.start(1), position, "private key"


# In `https://a.example:443#@b.example` the host is the first name: there is no password to hide.
_USERINFO = re.compile(
    r"""://(?:[^\s/:?#\\"'\[]{0,256}+:(?!\d*+[/?#\\])((?:[^\s"/]|/(?!/)){1,2048}?)@(?![^\s"'/?#@\\]*+@)"""
    r"|([A-Za-z0-9_-]{20,}+)@)"
)
_BARE_SCHEME = re.compile(r"\s[\w+.-]+\Z")


def find_url_passwords(text: str) -> Iterator[Found]:
    for match in _USERINFO.finditer(text):
        if match[2]:
            yield *match.span(2), "token"
            continue
        start, end = match.span(1)
        unquoted = _BARE_SCHEME.search(text, max(0, match.start() - 32), match.start())
        if syntax := (OPERATOR if unquoted else SUBSTITUTION).search(text, start, end):
            end = syntax.start()
        if end > start and not is_placeholder(text[start:end]):
            yield start, end, "password"
