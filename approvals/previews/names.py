"""Decides from a name (a key, a variable, a header, a flag) whether its value is a secret."""

import re
from functools import lru_cache

# Every secret name holds one of these, which lets text be searched for them quickly.
STEMS = "pass|pw|secret|token|key|auth|cookie|credential|jwt|bearer|session|mnemonic|cvv|cvc"

_STEM = re.compile(STEMS)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_NOT_A_LETTER = re.compile(r"[^a-z]+")
_LONGEST_NAME = 128

# Words that say which copy or encoding of a secret this is: `token_value`, `API_KEY_PROD`.
_QUALIFIER = re.compile(
    "values?|val|str|string|text|plain|plaintext|raw|b|base|hex|pem|json|data|hash|header|v"
    "|old|new|prod|production|dev|test|staging|live|ci"
)
# A last word that makes the name a fact about a secret: `password_file`, `secret_id`.
_ABOUT = re.compile(
    "(?:id|name|file|path|dir|url|uri|arn|ref|env|type|kind|count|length|len|size|limit|field|label|hint"
    "|prompt|version|format|method|mode|rule|error|provider|manager|store|day|second)s?"
    "|policy|timeout|prefix|hashers|validators|required|enabled|at|expiry|expires|ttl|age|stdin|reset|strength|authentication"
    "|form|class|view|template|widget|button|message|title|help|pattern|regex"
)
_ANYWHERE = [
    (re.compile(r"pass ?(?:word|wd|phrase|code)(?!less)"), "password"),
    (re.compile(r"private ?keys?\b"), "private key"),
    (re.compile(r"api ?keys?\b"), "API key"),
    (re.compile(r"secrets?(?:key|accesskey)?\b"), "secret"),
]
_NOT_CREDENTIALS = (
    "page|next|continuation|pagination|sync|idempotency|cancellation|max|min|per|stop|eos|bos|pad|unk|cls|sep|mask"
)
# Words that make a token a currency, whose symbol or address is what the call is about.
_ASSET = re.compile(
    r"(?:from|to|buy|sell|base|quote|in|out|input|output|src|dst|source|dest|destination|target|pay|payment|fee|gas"
    r"|reward|stake|staking|collateral|deposit|asset|swap|lp)[_-]?token(?:\.|\Z)",
    re.IGNORECASE,
)
_AT_THE_END = [
    (re.compile(rf"(?:\b|^next)(?:{_NOT_CREDENTIALS}) ?token$"), None),
    (re.compile(r"token$|(?:access|api|auth|refresh|bearer|session) ?tokens$|\b(?:jwt|bearer)$"), "token"),
    (re.compile(r"\b(?:pass|pwd|pw|mnemonic)$|\b(?:db|pg|ssh)pass$"), "password"),
    (
        re.compile(
            r"(?:access|account|app|auth|client|encryption|hmac|licen[cs]e|master|priv|session|shared"
            r"|signing|ssh|subscription|admin|deploy|service|role|anthropic|aws|openai|stripe) ?keys?$"
        ),
        "key",
    ),
    (re.compile(r"authori[sz]ation$|\bauth$"), "authorization"),
    (re.compile(r"cookies?$|^j?sessionid$"), "cookie"),
    (re.compile(r"credentials?$"), "credential"),
    (re.compile(r"\bcv[vc]$"), "security code"),
]
_PASSWORD_ITSELF = re.compile(r"pass ?(?:word|wd|phrase|code)(?: (?:confirm|confirmation|again|repeat|current))?$")
_WHOLE_NAMES = {
    kind.lower().replace(" ", ""): kind
    for kind in ("password", "secret", "token", "API key", "private key", "authorization", "cookie")
}


def _words(name: str) -> list[str]:
    """In small letters, and without the qualifiers at its end."""
    words = [word.lower() for word in _WORD.findall(name)] or [""]
    while len(words) > 1 and _QUALIFIER.fullmatch(words[-1]):
        words.pop()
    return words


@lru_cache(maxsize=4096)
def _kind(name: str) -> str | None:
    letters = _NOT_A_LETTER.sub("", name.lower())
    if not _STEM.search(letters):
        return None
    words = _words(name)
    if _ABOUT.fullmatch(words[-1]):
        return None
    phrase = " ".join(words)
    for pattern, kind in _ANYWHERE:
        if pattern.search(phrase):
            return kind
    for pattern, last_kind in _AT_THE_END:
        if pattern.search(phrase):
            return last_kind
    # Odd capitals or an invisible character can split a word anywhere.
    return _WHOLE_NAMES.get(letters)


def secret_kind(name: str) -> str | None:
    """The kind of secret that goes by this name, in any case style, or None."""
    return _kind(name[-_LONGEST_NAME:])


def names_a_password(name: str) -> bool:
    """True of `db_password`, but not of `password_action`, `passwords` or `pass`, which could name something else."""
    return _PASSWORD_ITSELF.search(" ".join(_words(name[-_LONGEST_NAME:]))) is not None


def names_an_asset(name: str) -> bool:
    return _ASSET.match(name.lstrip("-")) is not None
