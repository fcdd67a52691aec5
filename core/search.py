"""What a search box understands: words, and phrases in quotes. All must occur, in any case."""

import re
import unicodedata
from collections.abc import Iterable

_QUOTES = "\"'\u201c\u201d\u201e\u2018\u2019\u00ab\u00bb"
# A phrase ends with the kind of quote that it began with. One inside a word, as in it's or "tool":"refund", is text.
_TERM = re.compile(r"""(?:".*?"|'.*?'|[\u201c\u201e].*?[\u201c\u201d]|\u2018.*?\u2019|\u00ab.*?\u00bb)(?!\S)|\S+""")


def terms(query: str) -> list[str]:
    found = (_folded(each.strip(_QUOTES)) for each in _TERM.findall(" ".join(query.split())))
    return [each for each in found if each]


def contains_all(texts: Iterable[str], wanted: list[str]) -> bool:
    """A phrase must lie within one of the texts."""
    haystack = "\n".join(map(_folded, texts))
    return all(each in haystack for each in wanted)


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())
