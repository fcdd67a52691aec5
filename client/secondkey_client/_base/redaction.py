"""Makes other people's text safe to show: no terminal controls, no obvious secrets, bounded.

The patterns are left for `re` to compile on first use, as most runs of the hook need none.
"""

import re

from .token_shapes import TOKEN

MASK = "[masked]"
_MAX_ERROR = 2000

# Controls other than tab and newline, bidi overrides, line separators, surrogates and tag characters.
_CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\U000e0000-\U000e007f]"
_SECRET_NAME = (
    r"pass(?:word|wd|phrase)|pwd|secret|token|credentials?|authorization|cookie"
    r"|(?:api|access|private)[_-]?key"
)
_SECRET_KEY = rf"(?i){_SECRET_NAME}|(?<![a-z])(?:pass|pin|otp|cvv|cvc|auth)(?![a-z])"
# Each pattern's first group is kept, such as `password=`. The rest of the match is masked.
_SECRETS = [
    r"(?s)()-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----.*?(?:-----END [A-Z ]{0,30}KEY-----|\Z)",
    r"(://[^\s/:@]{0,256}:)[^\s/]{1,512}(?=@)",
    r"(?i)(\b(?:bearer|basic) )(?=[a-z]{0,64}[\d_=+/.~-]|[a-z]{16})[\w.~+/=-]{8,}",
    (
        rf"""(?i)((?:{_SECRET_NAME})[\w-]{{0,32}}["']?[ \t]{{0,4}}[=:][ \t]{{0,4}}"""
        rf"""|--(?:{_SECRET_NAME})["', ]{{1,4}})"""
        r"""(?:"[^"\n]{0,512}"|'[^'\n]{0,512}'|(?:(?:bearer|basic|token) )?[^\s&]+)"""
    ),
    r"()\b(?:[sr]k[_-]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|whsec_|hf_|npm_|AIza|eyJ)[\w.-]{16,}",
    r"()secondkey_[\w-]{43}",
    r"()\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"()(?<!\d)\d{8,12}:[\w-]{35}",
]


def printable(text: str) -> str:
    return text if text.isprintable() else re.sub(_CONTROLS, lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def is_secret_key(key: str) -> bool:
    return bool(re.search(_SECRET_KEY, key))


def without_secrets(text: str) -> str:
    """For text that people or models read."""
    return masked(re.sub(TOKEN, MASK, text))


def masked(text: str) -> str:
    """Call ids and target digests are derived from this and `is_secret_key`, so neither may ever change its answer.

    If an id shifted, a script that is run again would repeat its call. New shapes go in token_shapes.py.
    """
    for pattern in _SECRETS:
        text = re.sub(pattern, rf"\g<1>{MASK}", text)
    return text


def error_text(error: BaseException) -> str:
    try:
        detail = str(error)
    except Exception:
        detail = ""
    whole = f"{type(error).__name__}: {detail}" if detail else type(error).__name__
    return safe_error(whole)


def safe_error(whole: str, *, limit: int = _MAX_ERROR, escape: bool = True) -> str:
    # Mask before truncating, so that a secret that straddles the limit is still recognised.
    text = without_secrets(whole[: limit * 10])
    text = printable(text) if escape else text
    if len(text) > limit or len(whole) > limit * 10:
        return f"{text[:limit]}... (cut from {len(whole)} characters)"
    return text
