"""Finds words that pass for others by mixing alphabets, such as `example` with a Cyrillic a."""

import re
from collections.abc import Iterator

_LATIN = r"A-Za-z\xc0-\xd6\xd8-\xf6\xf8-\u024f\u1e00-\u1eff"
_CYRILLIC = r"\u0400-\u0481\u048a-\u052f"
_GREEK = r"\u037f\u0386\u0388-\u03f5\u03f7-\u03ff"
# Armenian, Georgian, Cherokee, Canadian syllabics, Coptic, Tifinagh and Lisu, then copies of Latin letters: phonetic,
# Roman, full-width and mathematical.
_OTHERS = (
    r"\u0531-\u0556\u0561-\u0587\u10a0-\u10ff\u13a0-\u13f5\u1401-\u166c\u2c80-\u2ce4\u2d30-\u2d67\ua4d0-\ua4f7"
    r"\u210a\u210e\u212f\u2134\u2146-\u2149"
    r"\u0251\u0261\u1d00-\u1d22\u212a\u2160-\u217f\uff21-\uff3a\uff41-\uff5a\U0001d400-\U0001d6a3"
)
# Other Greek letters are ordinary beside Latin ones in units and formulas, such as micrometres and delta t.
_GREEK_TWINS = (
    r"\u037f\u0391\u0392\u0395-\u0397\u0399\u039a\u039c\u039d\u039f\u03a1\u03a4\u03a5\u03a7"
    r"\u03b9\u03bd\u03bf\u03c1\u03c5\u03f2\u03f3\u03f9"
)
# These stand beside a Latin letter or two in formulas and units, so they count only in a longer word.
_NEAR_TWINS = r"\u03b1\u03b3\u03b5\u03b7\u03ba\u03c4\u03c7\u03c9\u2113"
# Hebrew, Arabic and the scripts of South and South-East Asia join Latin words, so they count only inside one.
_JOINING = r"\u05d0-\u05ea\u0621-\u06ff\u0904-\u0eff\u1000-\u1049"
_CYRILLIC_TWINS = r"\u0430\u0435\u043e\u0440\u0441\u0443\u0445\u0455\u0456\u0458\u04bb\u04cf\u0501\u051b\u051d"
_FOREIGN = _CYRILLIC + _OTHERS + _GREEK_TWINS
# Digits and accents do not part a word.
_BETWEEN = r"0-9\u0300-\u036f"
_LETTER = f"[{_LATIN}{_CYRILLIC}{_GREEK}{_OTHERS}{_NEAR_TWINS}{_JOINING}{_BETWEEN}]"

_JOINT = "|".join(
    [
        # In source code, the n of `\n` and the s of `%s` are no part of the word that follows.
        rf"(?!(?<=[\\%])[nrtsd])[{_LATIN}][{_BETWEEN}]{{0,4}}[{_FOREIGN}]",
        rf"[{_FOREIGN}][{_BETWEEN}]{{0,4}}[{_LATIN}]",
        rf"[{_CYRILLIC}][{_GREEK}]|[{_GREEK}][{_CYRILLIC}]",
        rf"[a-z][{_NEAR_TWINS}{_JOINING}]{{1,2}}[a-z]|[a-z]{{3}}[{_NEAR_TWINS}]|[{_NEAR_TWINS}][a-z]{{3}}",
    ]
)
# A host's label can be all Cyrillic and still read as Latin, with only `.com` to give it away.
_WHOLE_LABEL = (
    rf"(?:(?<=[.@])|(?<=://))[{_CYRILLIC_TWINS}]{{2,63}}+(?=\.[a-z])"
    rf"|[{_CYRILLIC_TWINS}]{{2,63}}+(?=\.(?:com|net|org|io|co|dev|app)\b)"
)
_MIXED_WORD = re.compile(rf"(?<!{_LETTER})(?:{_LETTER}*?(?:{_JOINT}){_LETTER}*+|{_WHOLE_LABEL})")
_ANY_FOREIGN = re.compile(f"[{_CYRILLIC}{_GREEK}{_OTHERS}{_NEAR_TWINS}{_JOINING}](?:(?<![{_JOINING}])|[a-z])")


def find_lookalikes(text: str) -> Iterator[re.Match[str]]:
    """Only the lines that hold a letter of another alphabet are searched word by word, as that is slow."""
    end = len(text) if text.isascii() else 0
    while foreign := _ANY_FOREIGN.search(text, end):
        start = text.rfind("\n", end, foreign.start()) + 1
        end = line_break if (line_break := text.find("\n", foreign.end())) >= 0 else len(text)
        yield from _MIXED_WORD.finditer(text, start, end)
