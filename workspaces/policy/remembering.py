"""A rule's `over`, `after` and `unless_after`: what they may hold, and which changes make them count something new."""

import hashlib
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Self

from core import strict_json
from workspaces.policy import conditions, patterns

if TYPE_CHECKING:  # the model's validators call this module
    from workspaces.models import Rule

KEYS = ("over", "after", "unless_after")
LONGEST_WINDOW = 10 * 366 * 86400
MOST_EXPRESSIONS = 10
ACROSS = ("run", "runner")
# A comment, a quoted text, a word or a sign. Raw and triple-quoted texts end by other rules.
_TOKEN = re.compile(r"""//[^\n]*|("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+|\S)""")
_UNUSUAL_QUOTES = re.compile(r"""\b[bB]?[rR][bB]?["']|'{3}|"{3}""")


@dataclass(frozen=True)
class Over:
    max: Decimal
    sum: str
    per: tuple[str, ...]
    seconds: int | None
    #: Equal for rules that count the same thing, whatever their names, limits and windows.
    counter: str

    @classmethod
    def of(cls, rule: "Rule") -> Self:
        over = rule.over
        amount, per = over.get("sum", ""), _distinct(over.get("per", ()))
        counter = _hash(_coverage(rule), _tokens(amount or "1"), [_tokens(each) for each in per])
        return cls(Decimal(str(over["max"])), amount, per, over.get("seconds"), counter)


@dataclass(frozen=True)
class Earlier:
    """The earlier calls that an `after` or an `unless_after` looks for."""

    tools: tuple[str, ...]
    when: str
    same: tuple[str, ...]
    seconds: int | None
    across_runs: bool
    #: Equal where the same calls are looked for, whatever the window.
    watch: str

    @classmethod
    def of(cls, stated: dict[str, Any]) -> Self:
        tools, when, same = sorted(set(stated["tools"])), stated.get("when", ""), _distinct(stated.get("same", ()))
        across_runs = stated.get("across") == "runner"
        watch = _hash(tools, _tokens(when), [_tokens(each) for each in same], across_runs)
        return cls(tuple(tools), when, same, stated.get("seconds"), across_runs, watch)


@dataclass(frozen=True)
class Memory:
    """What one rule remembers. If it has several parts, all must hold for it to match."""

    over: Over | None
    #: By the key that states it: `after`, `unless_after`, or both.
    earlier: dict[str, Earlier]
    #: Equal for rules that match the same calls, so that a renamed one is recognised.
    signature: str

    @classmethod
    def of(cls, rule: "Rule") -> Self:
        over = Over.of(rule) if rule.over else None
        earlier = {key: Earlier.of(stated) for key in KEYS[1:] if (stated := getattr(rule, key))}
        windows = {key: [each.watch, each.seconds] for key, each in earlier.items()}
        limit = over and [over.counter, str(over.max.normalize()), over.seconds]
        return cls(over, earlier, _hash(_coverage(rule), limit, windows))


def check_over(over: Any) -> None:
    """Raise ValueError, with the reason, unless a rule may have this as `over`."""
    _check_keys(over, ("max", "sum", "per", "seconds"), required="max")
    if type(over["max"]) not in (int, float) or not 0 <= over["max"] < 10**30:
        raise ValueError("`max` must be a number from 0 up, with at most 30 digits.")
    if "sum" in over:
        _check_expression("sum", over["sum"], conditions.check_value)
    _check_expressions("per", over.get("per", []))
    _check_seconds(over)


def check_earlier(stated: Any) -> None:
    """The same for `after` and `unless_after`."""
    _check_keys(stated, ("tools", "when", "same", "seconds", "across"), required="tools")
    if not isinstance(stated["tools"], list) or not stated["tools"]:
        raise ValueError("`tools` must list at least one tool.")
    for tool in stated["tools"]:
        if not isinstance(tool, str) or not patterns.PATTERN.match(tool):
            raise ValueError(f"`tools`: {tool!r} is not a tool name: use {patterns.ALPHABET}, and * as a wildcard.")
    if "when" in stated:
        _check_expression("when", stated["when"], conditions.check)
    _check_expressions("same", stated.get("same", []))
    _check_seconds(stated)
    if stated.get("across", "run") not in ACROSS:
        raise ValueError("`across` must be run or runner.")
    if stated.get("across") == "runner" and "seconds" not in stated:
        raise ValueError("`across: runner` needs `seconds`: say how far back to look.")


def _check_keys(stated: Any, known: Collection[str], *, required: str) -> None:
    if not isinstance(stated, dict):
        raise ValueError(f"Give an object, with the keys {', '.join(known)}.")
    if unknown := sorted(set(stated) - set(known)):
        raise ValueError(f"{unknown[0]!r} is not a known key. Use one of: {', '.join(known)}.")
    if required not in stated:
        raise ValueError(f"`{required}` is required.")


def _check_seconds(stated: dict[str, Any]) -> None:
    seconds = stated.get("seconds", 1)
    if type(seconds) is not int or not 1 <= seconds <= LONGEST_WINDOW:
        raise ValueError(f"`seconds` must be a whole number from 1 to {LONGEST_WINDOW}. Leave it out for no limit.")


def _check_expressions(key: str, sources: Any) -> None:
    if not isinstance(sources, list) or len(sources) > MOST_EXPRESSIONS:
        raise ValueError(f"`{key}` must be a list of at most {MOST_EXPRESSIONS} expressions, such as [args.customer].")
    for source in sources:
        _check_expression(key, source, conditions.check_value)


def _check_expression(key: str, source: Any, check: Callable[[str], None]) -> None:
    if not isinstance(source, str) or not source.strip():
        raise ValueError(f"`{key}` needs an expression, as text.")
    try:
        check(source)
    except ValueError as error:
        raise ValueError(f"`{key}`: {error}") from None


def _coverage(rule: "Rule") -> list[Any]:
    return [sorted(set(rule.tools)), sorted(set(rule.runners)), _tokens(rule.when)]


def _distinct(sources: Collection[str]) -> tuple[str, ...]:
    by_tokens = {tuple(_tokens(each)): each for each in sources}
    return tuple(by_tokens[tokens] for tokens in sorted(by_tokens))


def _tokens(source: str) -> list[str]:
    """An expression without its layout and comments, so that reformatting a rule does not reset its total."""
    return [source] if _UNUSUAL_QUOTES.search(source) else list(filter(None, _TOKEN.findall(source)))


def _hash(*parts: Any) -> str:
    """Stored totals are found by this, so changing what goes into it resets them."""
    return hashlib.sha256(strict_json.canonical(parts)).hexdigest()
