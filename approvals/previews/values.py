"""Weighs a value that stands under a secret's name: plainly no secret, surely one, or a guess."""

import re
from enum import Enum, auto

from approvals.previews.names import names_a_password, names_an_asset, secret_kind
from core.token_shapes import find_tokens


class Secrecy(Enum):
    NONE = auto()
    GUESS = auto()
    SURE = auto()


_SWITCH = re.compile(
    r"(?i:true|false|null|none|nil|undefined|yes|no|on|off|enabled?|disabled?|required|optional)|[01~]|-1|DEFAULT"
)
# Permissions and ways to sign in. Under "password" any of these could be the password.
_SETTING = re.compile(
    r"(?i:read|write|read-?only|read-write|(?:read|write)-all|allow|deny|always|never|auto|default|inherit|include|omit"
    r"|same-origin|anonymous|basic|bearer|digest|negotiate|ntlm|kerberos|gssapi|ldap|saml|sso|oidc|oauth2?|jwt|mtls"
    r"|iam|trust|peer|ident|md5|scram-sha-256|api[_-]?key|latest|(?:re)?set-password|(?:new|current)-password)|\d"
)
# These are settings only under a name such as `auth`.
_AUTH_METHOD = re.compile(r"(?i:password|token|key|cert|certificate|cookie|session|rbac|public|private|internal)")
# The name of a session's field, as in `SESSION_KEY = "_auth_user_id"`.
_PRIVATE_FIELD = re.compile(r"_[a-z]{1,16}(?:_[a-z]{1,16}){1,5}")
_NUMBERS = r"\d{1,4}(?:\.(?:\d{1,4}|[x*])){1,2}(?:-(?:alpha|beta|rc|next|dev)[.\d]{0,6})?"
_RANGE = (
    rf"(?:(?:[\^~=v]|[<>~=!]=|[<>]) ?(?:{_NUMBERS}|\d\d?)(?:,? ?<=? ?[\d.]{{1,12}})?"
    rf"|(?=\d\d?\.(?:\d\d?(?!\d)|[x*])){_NUMBERS})"
)
_VERSION = re.compile(
    rf"(?:workspace:|npm:[@/a-z.-]{{1,80}}@)?{_RANGE}(?: \|\| {_RANGE}){{0,5}}"
    r"|workspace:[*^~]|(?:file|link):\.[./a-z_-]{1,100}|alpha|beta|canary|next"
)
_PACKAGE = re.compile(r"[a-z]+(?:-[a-z]+)+")
_PLACEHOLDER = re.compile(
    r"\$(?:[A-Z]{1,32}_[A-Z_]{1,64}\d?|\d)|\$\{[\w.]{1,64}\}|\$?\{\{[\w .|()-]{1,100}\}\}"
    r"|\{(?:[A-Za-z_.]{1,64}(?:![rs])?|\d?)\}"
    r"|%(?:\(\w{1,64}\))?[srd]|%[A-Z_]{1,64}%|<[A-Za-z _-]{1,64}>|\?|\*+|\.\.\.|…|(?i:x{3,}|\[?redacted\]?)"
    r"|(?i:your[_-][a-z_-]{1,40}[_-]here)|[\[\](){},/]{1,4}"
)
# `$password` is a reference, while `$ecret` may be a password.
_REFERENCE = re.compile(r"\$([A-Za-z_]{1,64})")
_RUN = re.compile(r"[A-Za-z0-9]+")
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_LONG_HEX = re.compile(r"[0-9a-fA-F-]{16,200}")
# A digit and a symbol, as password rules demand. Small letters with a hyphen are a name, such as `rds!db-1`.
_COMPLEX = re.compile(r"(?![^A-Z]*-[^A-Z]*\Z)(?=.*?\d).*?\w[!#%^*+]")
# Something that a call could act on: several words, a path, a URL, an AWS resource or a blockchain address.
_SUBJECT = re.compile(r"\s|\A(?:~|\.\.?)?/[a-z0-9_.-]*+(?:/|\Z)|://|\Aarn:|\A0x[0-9a-fA-F]{40}\Z|`|\$\(")
_JOINED_WORDS = re.compile(r"[A-Za-z]{2,}+(?:[-_./:@](?:[A-Za-z]++|\d{1,4}+))++")
_SAMPLE = 200
# Anything shorter that looks random can as well be a name, such as `prodDbV2Key`.
_SHORTEST_KEY = 12


def is_placeholder(value: str) -> bool:
    reference = _REFERENCE.fullmatch(value)
    return bool(_PLACEHOLDER.fullmatch(value) or (reference and secret_kind(reference[1])))


def looks_random(value: str) -> bool:
    """Whether most of it is letters and digits in no readable order, unlike `prod-db-2` or `BillingServiceKey`."""
    if _LONG_HEX.fullmatch(value):
        return True
    random = readable = 0
    for run in _RUN.findall(value[:_SAMPLE]):
        pieces = len(_PIECE.findall(run))
        if len(run) >= 8 and ((pieces >= 4 and pieces * 3 > len(run)) or (len(run) >= 20 and not run.isalpha())):
            random += len(run)
        elif run.isalpha():
            readable += len(run)
    return random > 2 * readable


def _is_harmless(name: str, kind: str, value: str) -> bool:
    if _SWITCH.fullmatch(value) or is_placeholder(value):
        return True
    if kind == "password":
        return bool(_VERSION.fullmatch(value) and (value[0] in "^~" or ("." in value and _PACKAGE.fullmatch(name))))
    return bool(
        _SETTING.fullmatch(value)
        or _VERSION.fullmatch(value)
        or (kind == "authorization" and _AUTH_METHOD.fullmatch(value))
        or ("session" in name.lower() and _PRIVATE_FIELD.fullmatch(value))
    )


def weigh(name: str, kind: str, value: str) -> Secrecy:
    """`name` gave the value its `kind`, and nothing else says that it is a secret."""
    if kind == "security code":
        return Secrecy.SURE
    if len(value) <= _SAMPLE and _is_harmless(name, kind, value):
        return Secrecy.NONE
    if value.startswith("-----BEGIN ") or any(each[:2] == (0, len(value)) for each in find_tokens(value)):
        return Secrecy.SURE
    if _SUBJECT.search(value) or names_an_asset(name):
        return Secrecy.GUESS
    # People choose passwords, so one word is what a password looks like.
    if kind == "password" and names_a_password(name):
        return Secrecy.GUESS if _JOINED_WORDS.fullmatch(value) else Secrecy.SURE
    is_random = len(value) >= _SHORTEST_KEY and looks_random(value)
    return Secrecy.SURE if is_random or _COMPLEX.match(value[:_SAMPLE]) else Secrecy.GUESS
