"""What a value's place in a JSON document says about it."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from approvals.previews.commands import passwords_in_argv
from approvals.previews.names import secret_kind
from approvals.previews.shell import NEXT_OPTION
from approvals.previews.values import Secrecy
from core.secret_paths import SecretPath, parse_secret_path


class Context(NamedTuple):
    kind: str | None = None  # set when the whole value is taken for a secret
    name: str = ""  # the name that suggests so. Empty where it is certain, as for a declared path.
    shown: int = 0  # leading characters of that value which are only its name, as in `--password=`
    paths: tuple[SecretPath, ...] = ()  # what is left of the secret paths that lead through here
    public: tuple[SecretPath, ...] = ()  # the same for public paths
    named_items: bool = False  # in a list of headers or variables
    program: str = ""  # in the list of this program's arguments
    guess: bool = False  # a program's option says that this is a password, but it may not be that program which runs


ORDINARY = Context()

_NAME_KEYS = ("name", "Name", "key", "Key", "header", "field", "ParameterKey")
_VALUE_KEYS = frozenset({"value", "Value", "values", "Values", "ParameterValue"})
_PROGRAM_KEYS = ("command", "cmd", "program", "executable")
_ARGV_KEYS = frozenset({"args", "argv", "arguments"})
_NAMED_ITEMS = re.compile(r"(?i:headers|env|environ|environment|params|query|variables)\Z")
_FLAG = re.compile(r"--?+(?!no-)[\w-]{1,64}")
_ASSIGNMENT = re.compile(r"(-{0,2})[\w-]{1,64}=")
_LONGEST_ARGV = 200
_SCALARS = frozenset({int, float, bool, type(None)})


def arguments_context(secret_paths: Sequence[str], public_paths: Sequence[str] = ()) -> Context:
    return Context(
        paths=tuple(map(parse_secret_path, secret_paths)), public=tuple(map(parse_secret_path, public_paths))
    )


def named(name: str, shown: int = 0) -> Context:
    kind = secret_kind(name)
    return Context(kind, name, shown) if kind else ORDINARY


def _follow(paths: tuple[SecretPath, ...], step: str | int) -> tuple[SecretPath, ...]:
    return tuple(path[1:] for path in paths if path and path[0] in (None, str(step)))


def _step(parent: Context, step: str | int, own: Context) -> Context:
    """`own` is what the child's key or neighbours say of it."""
    if parent.kind and not parent.name:
        return Context(own.kind or parent.kind)
    if parent.kind and not own.kind:
        own = Context(parent.kind, f"{parent.name}.{step}")
    if not parent.paths and not parent.public:
        return own
    paths, public = _follow(parent.paths, step), _follow(parent.public, step)
    if () in paths:
        return Context("secret")
    if () in public and own.name:
        own = ORDINARY
    return own._replace(paths=paths, public=public)


def is_unremarkable(value: Any, context: Context) -> bool:
    """Whether it has no text and stands under no secret's name, so that it is shown as it is: `5`, `[1, 2]` or `{}`."""
    if context.kind or isinstance(value, str):
        return False
    if isinstance(value, list) and not context.paths:
        return _SCALARS.issuperset(map(type, value))
    return not value or not isinstance(value, dict | list)


def entries(value: dict[str, Any], context: Context) -> Iterator[tuple[str, Any, Context]]:
    for key, child in value.items():
        own = named(key)
        if key in _VALUE_KEYS:
            names = (value.get(name_key) for name_key in _NAME_KEYS)
            own = next((named(name) for name in names if isinstance(name, str) and secret_kind(name)), ORDINARY)
        elif own.kind and key.lower() == "pwd" and isinstance(child, str) and child.startswith("/"):
            own = ORDINARY  # the working directory
        if isinstance(child, list) and child:
            programs = (value.get(each) for each in _PROGRAM_KEYS if key in _ARGV_KEYS)
            program = next((each[-200:] for each in programs if isinstance(each, str)), "")
            own = own._replace(named_items=bool(_NAMED_ITEMS.search(key)), program=program)
        yield key, child, _step(context, key, own)


def _named_by_neighbour(value: list[Any], index: int, named_items: bool) -> Context:
    item, previous = value[index], value[index - 1] if index else None
    text = item if isinstance(item, str) else ""
    if isinstance(previous, str):
        if previous.startswith("-"):
            if _FLAG.fullmatch(previous) and not NEXT_OPTION.match(text) and secret_kind(previous):
                return named(previous)
        elif len(value) == 2 and _FLAG.fullmatch(f"-{previous}"):
            kind = secret_kind(previous)
            if kind and (named_items or kind == "authorization"):
                return named(previous)
    # Elsewhere `PASSWORD=x reboot` may be a command line, of which only `x` is the secret.
    name = "=" in text and not text.startswith("PWD=/") and _ASSIGNMENT.match(text)
    if name and (name[1] or named_items):
        return named(name[0][:-1], name.end())
    return Context(named_items=True) if named_items and isinstance(item, list) else ORDINARY


def items(value: list[Any], context: Context) -> Iterator[tuple[int, Any, Context]]:
    may_be_argv = not context.kind and len(value) + bool(context.program) > 1 and isinstance(value[0], str)
    passwords = passwords_in_argv(value[:_LONGEST_ARGV], context.program) if may_be_argv else {}
    is_text = False
    for index, child in enumerate(value):
        follows_text, is_text = is_text, isinstance(child, str)
        if index in passwords:
            shown, secrecy = passwords[index]
            own = Context("password", shown=shown, guess=secrecy == Secrecy.GUESS)
        elif context.kind or not (is_text or follows_text or context.named_items):
            own = ORDINARY
        else:
            own = _named_by_neighbour(value, index, context.named_items)
        yield index, child, _step(context, index, own)
